"""What the operator's git holds for the paths that an apply changes."""

import hashlib
import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from engine.workspace.disk import obstacle, parents
from engine.workspace.git import Git, split


@dataclass(frozen=True)
class Tracked:
    digest: str  # changes when any of the paths is staged, committed or checked out
    absent: list[str]  # paths in a part of the repository that is not checked out


async def tracked(root: Path, paths: Collection[str]) -> Tracked:
    folders = {parent for path in paths for parent in parents(path)}
    nested = [f"{folder}/" for folder in sorted(folders) if os.path.lexists(root / folder / ".git")]
    digest, absent = hashlib.sha256(), set()
    for prefix in ["", *(folder for folder in nested if not obstacle(root, folder))]:
        # Outside a repository it fails, and prints nothing.
        _, listing, _ = await Git.as_operator(root / prefix).attempt("ls-files", "-z", "-t", "--stage")
        for record in split(listing):
            about, _, name = record.partition("\t")
            path = prefix + name
            if path in paths:
                digest.update(os.fsencode(f"{about} {path}\0"))
            sparse = about.startswith("S ") and (
                path in paths or path in folders or any(parent in paths for parent in parents(path))
            )
            if sparse and not os.path.lexists(root / path):
                absent |= {path, *parents(path)}.intersection(paths) or _under(path, paths)
            elif about[2:].startswith("160000") and path in folders and f"{path}/" not in nested:
                absent |= _under(path, paths)  # a submodule that was never fetched
    return Tracked(digest.hexdigest(), sorted(absent))


def _under(folder: str, paths: Collection[str]) -> set[str]:
    return {path for path in paths if path.startswith(f"{folder}/")}
