"""Removing from the private repository what no run needs any more."""

from collections.abc import Collection

from engine.workspace.disk import remove, to_the_end
from engine.workspace.git import lines
from engine.workspace.repository import Repository

_SECONDS = 3600


async def collect(repository: Repository, commits: Collection[str]) -> None:
    """Keep `commits` and their ancestors. Nothing else may be using the repository."""
    git, path = repository.git, repository.path
    needed = set((await git.line("rev-list", "--ignore-missing", "--stdin", stdin=lines(commits))).split())

    def unlist() -> None:
        # The index spares the next snapshot some reading, and would name objects that are gone.
        for index in (path / "snapshot.index", *path.glob("sharedindex*")):
            remove(index)
        # A clone has hard links of its own to the packs that it needs.
        for leftover in (path / "snapshot-packs", path / "contents", *path.glob("tmp-*")):
            remove(leftover)
        for ref in (path / "refs/kept").iterdir():
            if ref.name.startswith(".") or ref.read_text().strip() not in needed:
                ref.unlink()

    await to_the_end(unlist)
    await git.run("prune", "--expire=now", seconds=_SECONDS)  # first, as it needs no free space
    if await git.line("for-each-ref", "--count=1"):
        await git.run("repack", "-adlnq", "--window=0", "--no-write-bitmap-index", seconds=_SECONDS)
    else:  # git would have nothing to pack, and keep the old packs
        await to_the_end(remove, path / "objects/pack")
        (path / "objects/pack").mkdir()
    (path / "refs/kept").mkdir(exist_ok=True)
