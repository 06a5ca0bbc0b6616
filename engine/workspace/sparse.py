"""The files that a sparse checkout leaves off the disk, taken from the operator's repository."""

import os
from pathlib import Path

from engine.workspace.disk import obstacle
from engine.workspace.git import Git
from engine.workspace.repository import SUBMODULE, Entry, Repository, pack, sizes, with_objects


def absent(folder: Path, records: list[str]) -> dict[str, Entry]:
    """`records` are those that `git ls-files --stage -t` marks with S, as not expected on disk."""
    found = {}
    for record in records:
        about, _, path = record.partition("\t")
        _, mode, object_id, _ = about.split()
        if int(mode, 8) != SUBMODULE and not (obstacle(folder, path) or os.path.lexists(folder / path)):
            found[path] = Entry(int(mode, 8), object_id)
    return found


async def copy_objects(repository: Repository, folder: Path, entries: dict[str, Entry], most: int) -> bool:
    """False, with nothing copied, if they pass `most` bytes or a partial clone has not fetched them all."""
    ids = {entry.id for entry in entries.values()}
    known = await sizes(repository.git, ids)
    needed = ids - known.keys()
    # Through our repository, which has no remote, so that git cannot fetch with the operator's credentials.
    objects = folder / await Git.as_operator(folder).line("rev-parse", "--git-path", "objects")
    git = with_objects(repository.git, objects)
    known |= await sizes(git, needed)
    if ids - known.keys() or sum(known[entry.id] for entry in entries.values()) > most:
        return False
    if needed:
        await pack(git.using("core.fsync=pack,pack-metadata"), needed, repository.path / "objects/pack")
    return True
