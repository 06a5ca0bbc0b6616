"""File operations of Linux and macOS that the standard library lacks."""

import ctypes
import errno
import fcntl
import os
import signal
import struct
import sys
from pathlib import Path

_LIBC = ctypes.CDLL(None, use_errno=True)
_AT_FDCWD = -100
_EXCHANGE, _NO_REPLACE = 2, 4 if sys.platform == "darwin" else 1
_UNSUPPORTED = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP)
_STATX_BTIME, _BTIME_OFFSET = 0x800, 80


def exchange(one: Path, other: Path) -> bool:
    """Swap two files in one step. False if the file system cannot, as on NFS."""
    return _rename(one, other, _EXCHANGE)


def move(source: Path, target: Path) -> None:
    """Rename, but raise FileExistsError rather than replace what is there."""
    if _rename(source, target, _NO_REPLACE):
        return
    try:
        os.link(source, target, follow_symlinks=False)
    except OSError:  # the name is taken, or this is a folder or a disk with no hard links
        if os.path.lexists(target):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(target)) from None
        os.rename(source, target)
    else:
        os.unlink(source)


def _rename(source: Path, target: Path, flag: int) -> bool:
    if hasattr(_LIBC, "renameat2"):
        failed = _LIBC.renameat2(_AT_FDCWD, bytes(source), _AT_FDCWD, bytes(target), flag)
    elif hasattr(_LIBC, "renamex_np"):
        failed = _LIBC.renamex_np(bytes(source), bytes(target), flag)
    else:
        return False
    if failed and (code := ctypes.get_errno()) not in _UNSUPPORTED:
        raise OSError(code, os.strerror(code), str(source), None, str(target))
    return not failed


def is_being_written(path: Path) -> bool:
    """Whether a program has the file open for writing. Only Linux tells, and only on a local disk."""
    if sys.platform != "linux" or path.is_symlink():
        return False
    with path.open("rb") as file:
        try:
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)  # a broken lease would send the fatal SIGIO
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        except OSError as error:
            # Network file systems give the same answer for any file that they hold no delegation for.
            return error.errno == errno.EAGAIN and _is_local(file.fileno())
    return False


def _is_local(descriptor: int) -> bool:
    about = ctypes.create_string_buffer(256)
    _LIBC.fstatfs(descriptor, about)
    return struct.unpack_from("I", about)[0] not in (0x6969, 0xFF534D42, 0xFE534D42)  # NFS, CIFS, SMB2


def created_at(path: Path) -> float:
    """When the file or folder was made, which a rename keeps and a copy does not. 0 if that is not known."""
    if not hasattr(_LIBC, "statx"):
        return float(getattr(path.stat(), "st_birthtime", 0))
    about = ctypes.create_string_buffer(256)
    if _LIBC.statx(_AT_FDCWD, bytes(path), 0, _STATX_BTIME, about):
        return 0
    seconds, nanoseconds = struct.unpack_from("qI", about, _BTIME_OFFSET)
    return float(seconds + nanoseconds / 1e9) if struct.unpack_from("I", about)[0] & _STATX_BTIME else 0
