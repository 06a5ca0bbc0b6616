"""The outside coding agents that an org file may name."""

from dataclasses import dataclass

from engine.org.names import slug
from engine.org.variables import expand


@dataclass(frozen=True)
class Known:
    command: tuple[str, ...]
    package: str  # on npm


KNOWN = {
    "claude-code": Known(("claude-agent-acp",), "@agentclientprotocol/claude-agent-acp"),
    "codex": Known(("codex-acp",), "@agentclientprotocol/codex-acp"),
    "gemini-cli": Known(("gemini", "--acp"), "@google/gemini-cli"),
    "opencode": Known(("opencode", "acp"), "opencode-ai"),
}
BUILT_IN = "builtin"
_ALSO = {
    "claude": "claude-code",
    "codex-cli": "codex",
    "gemini": "gemini-cli",
    "open-code": "opencode",
    "built-in": BUILT_IN,
}


def usual(name: str) -> str:
    """An agent's name as KNOWN spells it."""
    plain = slug(expand(name))
    return _ALSO.get(plain, plain)
