"""`${VAR}` references, resolved at use so that loading an org needs no secrets."""

import os
import re

REFERENCE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")


def expand(text: str) -> str:
    return REFERENCE.sub(lambda match: os.environ.get(match[1], ""), text)


def unset(text: str) -> list[str]:
    """The variables that the text names and that are missing or empty."""
    return [name for name in dict.fromkeys(REFERENCE.findall(text)) if not os.environ.get(name)]
