"""What a wire format does, and how an attempt at a model call fails."""

import re
from typing import Any, Protocol

from engine.models.catalogue import Model
from engine.models.messages import Reply, Request
from engine.models.progress import Progress

_TOO_LONG = re.compile(
    r"(prompt|input) (is )?too long|context.(length|window|size|limit)|too many (input )?tokens"
    r"|maximum (prompt|model) length|input token count|request.too.large\b(?! for)",
    re.I,
)
_NO_CREDIT = re.compile(
    r"insufficient_quota|spend_limit|credit balance|billing_(hard_limit|not_active)|API usage limit", re.I
)
_BUSY = re.compile(r"overloaded|rate.?limit.?(exceeded|reached|error)|too many requests", re.I)
_LONGEST_BUSY = 400  # a longer error may be quoting the request
_POLICY = re.compile(
    r"invalid_prompt|(bio|cyber)_policy|policy.violation|content.(filter|management policy)"
    r"|usage polic|input was flagged",
    re.I,
)
_NOT_LIVE = re.compile(r"eager_input_streaming|reasoning.summar", re.I)
_NO_IMAGES = re.compile(
    r"(image|vision|multimodal).{0,40}(not |un|only )supported|support image input"
    r"|not (support|a) .{0,20}(image|vision|multimodal)|unknown variant .image_url",
    re.I,
)
_NO_TOOLS = re.compile(
    r"(not|no endpoints found that) support (tool|function)|tool.{0,40}(not supported|requires? .{0,3}--)",
    re.I,
)
_BAD_REPLAY = re.compile(r"bound to a different|signature.{0,20}thinking|encrypted.content", re.I)
_KINDS = {
    401: "auth",
    402: "auth",
    403: "auth",
    404: "not_found",
    405: "not_found",
    408: "timeout",
    409: "server",
    413: "context_exceeded",
    429: "rate_limit",
    498: "server",  # Groq is out of capacity
    499: "server",  # a proxy's word for a request that was dropped behind it
}
# The status that each error's code or type has when it comes before the response, and not inside it.
_STATUSES = {
    r"rate_limit|too_many_requests|throttl|resource_exhausted": 429,
    r"overloaded|server_error|api_error|timeout|unavailable": 500,
    r"authentication|invalid_api_key|permission|billing": 401,
    r"not_found": 404,
    r"invalid|image|mismatch": 400,
}


class Wire(Protocol):
    async def send(
        self, model: Model, key: str, request: Request, max_output: int, progress: Progress, /
    ) -> Reply:
        """One attempt. Raises Fault unless a whole reply arrived."""


class Fault(Exception):
    """One attempt failed.

    `billed`: the server took the request, so it may charge for it.
    `stopped`: it ended the reply itself, or we hung up on it, so it is not still writing.
    """

    def __init__(
        self, kind: str, reason: str, *, billed: bool = False, stopped: bool = False, retry_after: float = 0
    ) -> None:
        super().__init__(reason)
        self.kind = kind
        self.billed = billed
        self.stopped = stopped
        self.retry_after = retry_after

    @property
    def unreachable(self) -> bool:
        return self.kind == "network" and not self.billed


class StreamError(Fault):
    """The server's own error, inside a response that began well. It is free if the model had not started."""


class WebPage(Fault):
    """A wrong address, unless a model has answered there: then it is a sign of an outage."""


def rejection(status: int, body: Any, retry_after: float) -> Fault:
    """An HTTP error status, which costs nothing."""
    return Fault(_kind(status, str(body)), f"HTTP {status}: {_explanation(body)}", retry_after=retry_after)


def broken(error: Any) -> StreamError:
    reason = f"the reply broke off: {_explanation(error)}"
    return StreamError(_kind(_status(error), str(error)), reason, billed=True, stopped=True)


def _status(error: Any) -> int:
    if not isinstance(error, dict):
        return 429 if "rate_limit" in str(error) else 500
    if inner := error.get("error"):
        return _status(inner)
    for label in (str(error.get(name)).lower() for name in ("code", "type", "status")):
        if re.fullmatch(r"[45]\d\d", label):
            return int(label)
        if status := next((status for words, status in _STATUSES.items() if re.search(words, label)), None):
            return status
    return 500


def cut_short() -> Fault:
    return Fault("server", "the stream ended before the reply did", billed=True)


def refuses_tools(error: str) -> bool:
    return bool(_NO_TOOLS.search(error))


def _kind(status: int, body: str) -> str:
    """Servers agree on no status for some causes, so their words decide."""
    kind = _KINDS.get(status, "server" if status >= 500 else "bad_request")
    if _NO_CREDIT.search(body):
        return "auth"
    if status in (400, 403) and len(body) < _LONGEST_BUSY and _BUSY.search(body):
        return "rate_limit"
    if kind in ("bad_request", "server") and _TOO_LONG.search(body):
        return "context_exceeded"
    if kind in ("bad_request", "server", "auth") and _POLICY.search(body):
        return "refusal"
    if kind == "bad_request" and _NOT_LIVE.search(body):
        return "not_live"
    if kind in ("bad_request", "server", "not_found") and _NO_IMAGES.search(body):
        return "no_vision"
    if kind in ("server", "not_found") and refuses_tools(body):
        return "bad_request"
    return "bad_replay" if kind == "bad_request" and _BAD_REPLAY.search(body) else kind


def _explanation(body: Any) -> str:
    if isinstance(body, dict) and (inner := body.get("error") or body.get("message") or body.get("detail")):
        return _explanation(inner)
    return str(body or "no reason given")
