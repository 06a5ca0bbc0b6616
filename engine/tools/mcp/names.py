"""The names under which models see MCP tools."""

import hashlib
import json
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter

from engine.workspace.disk import write_whole

_LONGEST = 64


def acceptable(name: str, taken: Collection[str] = ()) -> str:
    """The nearest thing to `name` that every vendor accepts and that is not taken."""
    plain = re.sub(r"[^a-zA-Z0-9_-]", "_", name)
    while plain in taken or not 0 < len(plain) <= _LONGEST or not plain.strip("_"):
        name = hashlib.sha256(name.encode(errors="replace")).hexdigest()
        plain = f"{plain[: _LONGEST - 9]}_{name[:8]}"
    return plain


class Names:
    """Who gets a name that two servers want depends on which starts first, so the outcome is kept in a file.

    Otherwise a resumed conversation could find a name leading to another server's tool.
    """

    def __init__(self, path: Path) -> None:
        self._path = path

    def assign(
        self, server: str, wanted: list[str], servers: Collection[str], reserved: Collection[str]
    ) -> dict[str, str]:
        """The name given for each name wanted. It reads and writes the file, so run it in a thread."""
        known: dict[str, dict[str, str]] = {}
        with suppress(OSError, ValueError):
            known = TypeAdapter(dict[str, dict[str, str]]).validate_json(self._path.read_bytes())
        known = {other: names for other, names in known.items() if other in servers}
        own = {want: name for want, name in known.get(server, {}).items() if name not in reserved}
        known[server] = own
        taken = {*reserved, *(name for names in known.values() for name in names.values())}
        # Names that need no change go first, so that `a.b` cannot take the name of `a_b`.
        for want in sorted(set(wanted) - set(own), key=lambda want: (acceptable(want) != want, want)):
            name = acceptable(want)
            own[want] = acceptable(f"{server}_{want}", taken) if name in taken else name
            taken.add(own[want])
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_whole(self._path, json.dumps(known, indent=1).encode())
        return own
