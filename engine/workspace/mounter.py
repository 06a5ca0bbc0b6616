"""Mounts overlays, and keeps its namespaces alive until its input ends: `mounter.py [ORIGIN LAYERS]...`.

It prints its process id, and then 1 or 0 for each overlay, as it was mounted or not.
"""

import ctypes
import os
import sys


def _mount(origin: str, layers: str) -> bool:
    try:
        # By descriptor, since a comma or a colon in a path would end the option.
        lower, mask, upper, work = (
            f"/proc/self/fd/{os.open(path, os.O_RDONLY | os.O_DIRECTORY)}"
            for path in (origin, f"{layers}/mask", f"{layers}/upper", f"{layers}/work")
        )
        # Unless it is volatile, unmounting waits for the whole disk to be flushed.
        options = f"lowerdir={mask}:{lower},upperdir={upper},workdir={work},userxattr,volatile"
        merged = os.fsencode(f"{layers}/merged")
        return bool(ctypes.CDLL(None).mount(b"overlay", merged, b"overlay", 0, options.encode()) == 0)
    except OSError:
        return False
    finally:
        os.closerange(3, 64)


if __name__ == "__main__":
    print(os.getpid(), *(int(done) for done in map(_mount, sys.argv[1::2], sys.argv[2::2])), flush=True)
    sys.stdin.read()
