"""What a wire format does, and how an attempt at a model call fails."""

import re
from typing import Any, Protocol

from engine.models.catalogue import Model
from engine.models.messages import OnDelta, Reply, Request

_TOO_LONG = re.compile(
    r"(prompt|input) (is )?too long|context.(length|window|size|limit)|too many (input )?tokens"
    r"|maximum (prompt|model) length|input token count|request.too.large\b(?! for)",
    re.I,
)
_NO_CREDIT = re.compile(r"insufficient_quota|spend_limit|credit balance", re.I)
_NO_IMAGES = re.compile(
    r"(image|vision|multimodal).{0,40}(not |un|only )supported|support image input"
    r"|not (support|a) .{0,20}(image|vision|multimodal)|unknown variant .image_url",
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
}


class Wire(Protocol):
    async def send(
        self, model: Model, key: str, request: Request, max_output: int, on_delta: OnDelta | None
    ) -> Reply:
        """One attempt. Raises Fault unless a whole reply arrived."""


class Fault(Exception):
    """One attempt failed. `billed`: the server took the request, so it may charge for it."""

    def __init__(self, kind: str, reason: str, *, billed: bool = False, retry_after: float = 0) -> None:
        super().__init__(reason)
        self.kind = kind
        self.billed = billed
        self.retry_after = retry_after

    @property
    def unreachable(self) -> bool:
        return self.kind == "network" and not self.billed


def rejection(status: int, body: Any, retry_after: float) -> Fault:
    """An HTTP error status, which costs nothing."""
    kind = _KINDS.get(status, "server" if status >= 500 else "bad_request")
    return Fault(_refine(kind, str(body)), f"HTTP {status}: {_explanation(body)}", retry_after=retry_after)


def broken(error: Any) -> Fault:
    """An error inside a response that began well."""
    kind = "rate_limit" if "rate_limit" in str(error) else "server"
    return Fault(_refine(kind, str(error)), f"the reply broke off: {_explanation(error)}", billed=True)


def cut_short() -> Fault:
    return Fault("server", "the stream ended before the reply did", billed=True)


def _refine(kind: str, body: str) -> str:
    """Servers agree on no status for these causes, so their words decide."""
    if _NO_CREDIT.search(body):
        return "auth"
    if kind in ("bad_request", "server") and _TOO_LONG.search(body):
        return "context_exceeded"
    if kind in ("bad_request", "server", "not_found") and _NO_IMAGES.search(body):
        return "no_vision"
    return "bad_replay" if kind == "bad_request" and _BAD_REPLAY.search(body) else kind


def _explanation(body: Any) -> str:
    if isinstance(body, dict) and (inner := body.get("error") or body.get("message") or body.get("detail")):
        return _explanation(inner)
    return str(body or "no reason given")
