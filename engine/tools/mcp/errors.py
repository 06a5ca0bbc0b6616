"""The ways in which a call to a server fails that say whether it was carried out."""

from engine.tools.tool import ToolError


class NotSent(ToolError):
    """The call never reached the server, so it is safe to send again."""


class Unanswered(ToolError):
    """The server may have carried out the call."""
