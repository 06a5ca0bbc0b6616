"""HTTP through the vendors' SDKs: post a request that is already encoded, and read what comes back."""

import asyncio
import email.utils
import json
import math
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, Protocol

from engine.core.imports import load
from engine.models.catalogue import Model
from engine.models.messages import Json, Reply
from engine.models.progress import Progress
from engine.models.wire import Fault, StreamError, WebPage, broken, rejection

MAX_STREAM_BYTES = 64 * 2**20
CONNECT_SECONDS = 5
# A proxy that answers with one of these after so long has given up on a model that was at work.
_GAVE_UP = (408, 502, 504, 524)
SLOW_REFUSAL_SECONDS = 20
# Reading on to the end of a finished stream lets its connection be used again.
_DRAIN_SECONDS = 0.25
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError)


class Reader(Protocol):
    """Puts one reply together."""

    progress: Progress
    started: bool  # the model has taken the request up
    finished: bool  # the model has stopped writing
    closed: bool  # and the server has nothing to add

    def begin(self) -> None: ...

    def event(self, event: Json) -> None: ...

    def whole(self, body: Json) -> None:
        """Take the answer of a server that does not stream."""

    def reply(self) -> Reply: ...


class Transport:
    """One client, and so one pool of connections, for each server."""

    def __init__(self) -> None:
        self._clients: dict[tuple[str, str], Any] = {}
        self._building = asyncio.Lock()

    async def client(self, model: Model) -> Any:
        server = (_sdk(model), model.base_url)
        if server not in self._clients:
            async with self._building:
                if server not in self._clients:
                    sdk, httpx = await load(_sdk(model)), await load("httpx2")
                    try:
                        self._clients[server] = await asyncio.to_thread(_build, sdk, model)
                    except (httpx.InvalidURL, ValueError) as error:
                        raise Fault("not_found", f"cannot use {model.base_url}: {error}") from error
        return self._clients[server]

    async def close(self) -> None:
        while self._clients:
            await self._clients.popitem()[1].close()

    async def exchange(self, model: Model, key: str, path: str, body: bytes, reader: Reader) -> Reply:
        httpx = await load("httpx2")
        response = await self._post(model, key, path, body)
        try:
            try:
                await _read(response, reader)
            except (httpx.HTTPError, OSError, (await load(_sdk(model))).APIConnectionError) as error:
                if not reader.finished:
                    cause = error.__cause__ or error
                    stalled = isinstance(cause, httpx.TimeoutException | TimeoutError)
                    if stalled or isinstance(error, httpx.TimeoutException):
                        raise _silence(model) from error
                    raise Fault("network", "the connection broke in mid-reply", billed=True) from error
            return reader.reply()
        except StreamError as error:
            error.billed = reader.started or reader.progress.streamed
            raise
        except _MALFORMED as error:
            raise Fault("server", f"the reply could not be read: {error}", billed=True) from error
        finally:
            await response.aclose()

    async def billions(self, model: Model) -> float:
        """The count of parameters that llama.cpp lists for a model, or 0 from any other server."""
        sdk, httpx = await load(_sdk(model)), await load("httpx2")
        options = {"headers": {"Authorization": sdk.omit}, "timeout": CONNECT_SECONDS}
        with suppress(Fault, sdk.APIError, *_MALFORMED):
            response = await (await self.client(model)).get(
                "/models", cast_to=httpx.Response, options=options
            )
            listed = response.json()["data"]
            found = listed if len(listed) == 1 else [one for one in listed if one["id"] == model.id]
            return float(found[0]["meta"]["n_params"]) / 1e9
        return 0

    async def _post(self, model: Model, key: str, path: str, body: bytes) -> Any:
        if not (key.isascii() and key.isprintable()):
            raise Fault("auth", "the key holds a character that no key has")
        client, sdk, httpx = await self.client(model), await load(_sdk(model)), await load("httpx2")
        options = {
            "headers": {"Authorization": f"Bearer {key}" if key else sdk.omit},
            "timeout": httpx.Timeout(model.provider.timeout_seconds, connect=CONNECT_SECONDS),
        }
        sent_at = time.monotonic()
        try:
            response = await client.post(
                path, content=body, cast_to=httpx.Response, stream=True, options=options
            )
        except sdk.APIStatusError as error:
            fault = rejection(error.status_code, error.body, _retry_after(error.response.headers))
            if fault.kind in ("not_found", "auth") and _is_page(error.response):
                fault = WebPage(fault.kind, f"{model.base_url} answered with a web page: {fault}")
            elif fault.kind == "not_found":
                fault = Fault(fault.kind, f"{fault} (at {model.base_url})")
            elif error.status_code in _GAVE_UP and time.monotonic() - sent_at > SLOW_REFUSAL_SECONDS:
                fault.billed = fault.stopped = True
            raise fault from error
        except sdk.APIConnectionError as error:
            cause = error.__cause__ or error
            if isinstance(cause, httpx.ReadTimeout):
                raise _silence(model) from error
            if isinstance(cause, httpx.ReadError | httpx.RemoteProtocolError):
                # The request went out, and nothing shows that it did not arrive.
                raise Fault("network", f"{model.base_url} hung up without a reply", billed=True) from error
            reason = str(cause) or type(cause).__name__
            raise Fault("network", f"cannot reach {model.base_url}: {reason}") from error
        if _is_page(response):
            await response.aclose()
            raise WebPage("not_found", f"{model.base_url} answered with a web page, not as a model")
        return response


def _is_page(response: Any) -> bool:
    return bool(response.headers.get("content-type", "").startswith("text/html"))


def _sdk(model: Model) -> str:
    return "anthropic" if model.type == "anthropic" else "openai"


def _build(sdk: Any, model: Model) -> Any:
    # Each request names its own key. Giving one here stops the SDK from looking for credentials.
    settings: Json = {"api_key": "unused", "base_url": model.base_url, "max_retries": 0}
    if not model.at_vendor:
        # What the environment holds for the vendor is no business of another host.
        lines = os.environ.get(f"{_sdk(model).upper()}_CUSTOM_HEADERS", "").splitlines()
        names = [line.partition(":")[0].strip() for line in lines]
        settings["default_headers"] = dict.fromkeys(
            [*names, "OpenAI-Organization", "OpenAI-Project"], sdk.omit
        )
    if model.type == "anthropic":
        return sdk.AsyncAnthropic(**settings, open_telemetry=False)
    return sdk.AsyncOpenAI(**settings)


def _silence(model: Model) -> Fault:
    seconds = model.provider.timeout_seconds
    return Fault(
        "timeout", f"{model.base_url} sent nothing for {seconds:g} seconds", billed=True, stopped=True
    )


def _retry_after(headers: Mapping[str, str]) -> float:
    """Seconds, from either header and either form; 0 if the server named no time."""
    value = headers.get("retry-after", "")
    seconds = 0.0
    with suppress(ValueError, OverflowError):
        if "retry-after-ms" in headers:
            seconds = float(headers["retry-after-ms"]) / 1000
        elif date := email.utils.parsedate_tz(value):
            seconds = email.utils.mktime_tz(date) - time.time()
        else:
            seconds = float(value)
    return max(seconds, 0) if math.isfinite(seconds) else 0


async def _read(response: Any, reader: Reader) -> None:
    events, size = Events(), 0
    async with asyncio.timeout(None) as drain:
        async for chunk in response.aiter_bytes():
            if not size:
                reader.begin()
            size += len(chunk)
            if size > MAX_STREAM_BYTES:
                raise Fault("too_large", f"the reply passed {MAX_STREAM_BYTES >> 20} MiB", billed=True)
            for data in events.feed(chunk):
                _take(data, reader)
            if reader.closed and drain.when() is None:
                drain.reschedule(asyncio.get_running_loop().time() + _DRAIN_SECONDS)
    if events.plain:
        reader.whole(_parse(events.rest()))
    else:
        for data in events.feed(b"\n\n"):
            with suppress(json.JSONDecodeError):  # half an event: the reader will find the reply unfinished
                _take(data, reader)


def _take(data: bytes, reader: Reader) -> None:
    if data == b"[DONE]":
        reader.closed = True
    elif not reader.closed:
        reader.event(_parse(data))


def _parse(data: bytes) -> Json:
    body: Json = json.loads(data.decode(errors="replace"))
    if body.get("error") or body.get("type") == "error":
        raise broken(body)
    return body


class Events:
    """Splits bytes into the data of server-sent events, or keeps them whole if they are plain JSON.

    The SDKs' own decoders cost several times as much a chunk, set no limit and skip a plain body.
    """

    def __init__(self) -> None:
        self.plain: bool | None = None  # not known before the first byte
        self._pending: list[bytes] = []
        self._data: list[bytes] = []

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        if self.plain is None and chunk.strip():
            self.plain = chunk.lstrip().startswith(b"{")
        self._pending.append(chunk)
        if self.plain or b"\n" not in chunk:
            return
        *lines, rest = self.rest().split(b"\n")
        self._pending = [rest]
        for line in lines:
            if line.startswith(b"data:"):
                self._data.append(line[5:].strip())
            elif self._data and line in (b"", b"\r"):
                data, self._data = b"\n".join(self._data), []
                if data:
                    yield data

    def rest(self) -> bytes:
        return b"".join(self._pending)
