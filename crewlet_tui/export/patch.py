"""Git's patch, cut into files."""

import re
from itertools import groupby


def split_patch(patch: bytes) -> list[str]:
    """One text for each changed path, in the order of `Workspace.changes`."""
    parts = re.split(r"(?m)^(?=diff --git )", patch.decode(errors="replace"))[1:]
    # A file that became a symlink is two parts under the same first line.
    return ["".join(same) for _, same in groupby(parts, key=lambda part: part[: part.index("\n")])]
