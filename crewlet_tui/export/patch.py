"""A run's diff for reading: cut into files, with known secrets masked."""

import asyncio
import os
from itertools import groupby

from engine.core.secrets import Secrets
from engine.workspace.secrets import learn_secrets
from engine.workspace.workspace import Change, Workspace
from store.database import Store
from store.records import Run


async def read_patch(store: Store, workspace: Workspace, run: Run) -> list[tuple[Change, str]]:
    """Tests that the run passes only by changing come first."""
    changes, patch = await workspace.changes(run.base, run.head), await workspace.diff(run.base, run.head)

    def masked() -> list[tuple[Change, str]]:
        # The diff comes from git and not from the store, so nothing has masked it yet.
        secrets = Secrets()
        secrets.add_variables(os.environ)
        learn_secrets(secrets, workspace.root)
        return list(zip(changes, (store.scrub(secrets.clean(part)) for part in _split(patch)), strict=True))

    suspects = run.evidence.get("changed_tests", ())
    return sorted(await asyncio.to_thread(masked), key=lambda file: file[0].path not in suspects)


def _split(patch: bytes) -> list[str]:
    parts = [
        f"diff --git {part}\n" for part in f"\n{patch.decode(errors='replace')}"[:-1].split("\ndiff --git ")
    ]
    # A file that became a symlink is two parts under the same first line.
    return ["".join(same) for _, same in groupby(parts[1:], key=lambda part: part[: part.index("\n")])]
