"""Runs a command and leaves none of its processes behind: `python -I -S guard.py PARENT_PID COMMAND...`.

There are two guards, one the child of the other and in a session of its own. Either clears up
when the other is killed, so a SIGKILL to our process, its group or the outer guard leaves nothing.
"""

import contextlib
import os
import signal
import sys
import time

_TICK = 0.1  # seconds between looks at the parent; no signal reports its death on every system
_GRACE = 0.5  # seconds between SIGTERM and SIGKILL
_AWAITED = (signal.SIGCHLD, signal.SIGALRM, signal.SIGTERM)
_PR_SET_CHILD_SUBREAPER = 36


def main(parent: int, argv: list[str]) -> int:
    # Ctrl+C and a hang-up are for the parent, which decides whether the command may finish.
    signal.pthread_sigmask(signal.SIG_BLOCK, (*_AWAITED, signal.SIGINT, signal.SIGHUP))
    signal.signal(signal.SIGCHLD, lambda *_: None)  # macOS drops a signal that has no handler
    if os.getppid() != parent:
        return 128 + signal.SIGTERM
    _adopt_orphans()
    outer = os.getpid()
    if inner := os.fork():
        return _watch(inner, parent, grace=_GRACE * 10)
    os.setsid()  # which also keeps the command away from our terminal
    _adopt_orphans()
    try:
        ignored_by_python = (signal.SIGPIPE, signal.SIGXFSZ)
        child = os.posix_spawnp(
            argv[0], argv, os.environ, setpgroup=0, setsigmask=(), setsigdef=ignored_by_python
        )
    except OSError as error:
        print(f"Cannot start {argv[0]}: {error.strerror}", file=sys.stderr, flush=True)
        return 127
    return _watch(child, outer, grace=_GRACE)


def _adopt_orphans() -> None:
    """Make a descendant whose parent dies our child, even one that called setsid."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _watch(child: int, parent: int, grace: float) -> int:
    """Wait for the child's end, SIGTERM or the parent's death, then clear up. Gives the exit status."""
    signal.setitimer(signal.ITIMER_REAL, _TICK, _TICK)
    deadline = None
    while (status := _reap(child)) is None and (deadline is None or time.monotonic() < deadline):
        if (signal.sigwait(_AWAITED) == signal.SIGTERM or os.getppid() != parent) and deadline is None:
            deadline = time.monotonic() + grace
            if not _send(-child, signal.SIGTERM):
                _send(child, signal.SIGTERM)
    _send(-child, signal.SIGKILL)
    while killed := [pid for pid in _children() if _send(pid, signal.SIGKILL)]:
        for pid in killed:
            os.waitpid(pid, 0)
    code = -signal.SIGKILL if status is None else os.waitstatus_to_exitcode(status)
    return code if code >= 0 else 128 - code


def _reap(child: int) -> int | None:
    """Collect whatever has ended. Gives the child's wait status if it is among them."""
    while (ended := os.waitpid(-1, os.WNOHANG))[0]:
        if ended[0] == child:
            return ended[1]
    return None


def _send(pid: int, number: int) -> bool:
    try:
        os.kill(pid, number)
    except OSError:
        return False
    return True


def _children() -> list[int]:
    """Those still ours. Only Linux hands us orphans."""
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return []
    found = []
    for name in filter(str.isdigit, os.listdir("/proc") if sys.platform == "linux" else ()):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as stat:
            if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(name))
    return found


if __name__ == "__main__":
    os._exit(main(int(sys.argv[1]), sys.argv[2:]))
