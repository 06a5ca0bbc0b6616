"""Small file operations that the workspace shares."""

import asyncio
import os
import shutil
import stat
import tempfile
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Iterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")


async def to_the_end(work: Callable[..., T], *args: object) -> T:
    """Run in a thread. A cancelled caller waits for it, so that its lock is not freed under the work."""
    job = asyncio.get_running_loop().run_in_executor(None, work, *args)
    try:
        return await asyncio.shield(job)
    except asyncio.CancelledError:
        await _outlast(job)
        raise


async def past_cancelling(work: Coroutine[Any, Any, T]) -> T:
    """For work that must be neither left half done nor unreported. A cancellation is dropped."""
    job = asyncio.ensure_future(work)
    await _outlast(job)
    return job.result()


async def _outlast(job: asyncio.Future[T]) -> None:
    while not job.done():
        with suppress(asyncio.CancelledError):
            await asyncio.wait([job])


@asynccontextmanager
async def temporary(parent: Path) -> AsyncIterator[Path]:
    folder = Path(tempfile.mkdtemp(prefix="tmp-", dir=parent))
    try:
        yield folder
    finally:
        await to_the_end(remove, folder)


def parents(path: str) -> Iterator[str]:
    """The folders above a relative path, outermost first."""
    end = path.find("/")
    while end > 0:
        yield path[:end]
        end = path.find("/", end + 1)


def outside(paths: Iterable[str], folders: Iterable[str]) -> list[str]:
    """Those of `paths` that neither are one of `folders` nor lie under one."""
    prefixes = tuple(f"{folder}/" for folder in folders)
    return [path for path in paths if not f"{path}/".startswith(prefixes)] if prefixes else list(paths)


def obstacle(root: Path, path: str) -> str | None:
    """The file or symlink that stands where `path` needs a folder."""
    for parent in parents(path):
        try:
            if not stat.S_ISDIR(os.lstat(f"{root}/{parent}").st_mode):
                return parent
        except FileNotFoundError:
            break
    return None


def write_whole(path: Path, data: bytes) -> None:
    """After a crash, the file is either as it was or complete."""
    descriptor, draft = tempfile.mkstemp(prefix=".", dir=path.parent)
    with open(descriptor, "wb") as file:
        file.write(data)
        file.flush()
        os.fsync(descriptor)
    os.replace(draft, path)


def link_all(files: Iterable[Path], folder: Path) -> None:
    for file in files:
        try:
            os.link(file, folder / file.name)
        except FileExistsError:  # packs are named for what they hold
            pass
        except OSError:  # a disk without hard links
            shutil.copy(file, folder)


def remove(path: Path) -> None:
    """Remove whatever is there, following no symlink."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():  # some tools, such as Go, leave read-only folders
        path.chmod(0o700)
        for child in path.iterdir():
            remove(child)
        path.rmdir()
