"""Keeping the ignored files that a builder wrote, which no diff holds and which would go with its clone."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from engine.workspace import ignores
from engine.workspace.clone import Clone
from engine.workspace.disk import to_the_end, write_whole
from engine.workspace.staging import survey
from engine.workspace.threeway import named

MAX_BYTES = 100_000_000
MAX_FILES = 1_000


async def keep(clone: Clone, folder: Path, note: Path) -> str:
    """Copy them into `folder`, beside those of earlier turns. Returns what to say, which `note` holds too."""
    async with clone.view() as git:
        rebuilt = {*ignores.patterns(clone.shared), *ignores.BUILD_OUTPUT}

        async def untracked(but_for: set[str]) -> list[str]:
            options = (f"--exclude={pattern}" for pattern in but_for)
            return ignores.without_tagged(await git.names("ls-files", "--others", *options))

        with_output = await untracked(rebuilt.difference(ignores.OUTPUT_FOLDERS))
        candidates = set(with_output).difference(await clone.new_files(git) if with_output else ())
        ignored = candidates.intersection(await untracked(rebuilt) if candidates else ())
        ignored.update(path for path in candidates if path.endswith(ignores.RESULTS))
    return await to_the_end(_keep, clone.path, ignored, folder, note)


def _keep(root: Path, ignored: set[str], folder: Path, note: Path) -> str:
    earlier = [os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names]
    kept = {os.path.relpath(path, folder): os.path.getsize(path) for path in earlier}
    found = survey(root, ignored).files
    sizes = {path: size for path, size in found.items() if not (root / path).is_symlink()}
    if not (kept or sizes):
        return ""
    lost, used = set(sizes), sum(kept.values())
    for path in sorted(sizes, key=lambda path: (sizes[path], path)):
        growth = sizes[path] - kept.get(path, 0)
        if used + growth <= MAX_BYTES and (path in kept or len(kept) < MAX_FILES):
            with suppress(OSError):  # a full disk must not fail a turn that is paid for
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(root / path, folder / path)
                kept[path], used = sizes[path], used + growth
                lost.remove(path)
    lines = [f"Ignored by git, so kept in {folder} and not in the diff: {named(kept)}"] if kept else []
    if lost:
        limit = f"{MAX_BYTES // 10**6} MB and {MAX_FILES:,} files"
        lines.append(f"Ignored by git, and no room to keep (the limit is {limit}): {named(lost)}")
    data = "\n".join(lines).encode(errors="replace")
    with suppress(OSError):
        note.parent.mkdir(parents=True, exist_ok=True)
        write_whole(note, data)
    return data.decode()
