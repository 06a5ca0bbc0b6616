"""`${VAR}` references, resolved at use so that loading an org needs no secrets."""

import os
import re

_REFERENCE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")


def expand(text: str) -> str:
    return _REFERENCE.sub(lambda match: os.environ.get(match[1], ""), text)


def unset(text: str) -> list[str]:
    """The variables that the text names and that are missing or empty."""
    return [name for name in dict.fromkeys(_REFERENCE.findall(text)) if not os.environ.get(name)]
