"""A strict model vendor on loopback, in all three wire formats, that keeps its own bill.

with Vendor() as vendor:
    vendor.play(say("Looking.", call("read_file", path="a.py")), http_error(529), say("Done."))
    org = {"providers": {"llm": {"default": vendor.provider("anthropic")}}, ...}
    ...
    assert not vendor.rejected and spent == vendor.bill
"""

import asyncio
import inspect
import json
import socket
import threading
from collections import deque
from contextlib import suppress
from decimal import Decimal
from http.client import responses as phrases

from aiohttp import web

from tests.support import vendor_anthropic, vendor_chat, vendor_responses
from tests.support.vendor_bill import Cache, write
from tests.support.vendor_rules import Rejected, check
from tests.support.vendor_script import (
    Broken,
    Fault,
    HttpError,
    Say,
    Seen,
    broken,
    call,
    http_error,
    raw_call,
    say,
)

__all__ = [
    "KEY",
    "WIRES",
    "Fault",
    "Say",
    "Seen",
    "Vendor",
    "broken",
    "call",
    "http_error",
    "raw_call",
    "say",
]

KEY = "sk-test-0123456789abcdef"
PRICE = {"input": 3, "output": 15, "cache_read": 0.3, "cache_write": 3.75}
WINDOW = 200_000
_PATHS = {
    "/v1/messages": vendor_anthropic,
    "/v1/responses": vendor_responses,
    "/v1/chat/completions": vendor_chat,
}
_WIRES = {wire.NAME: wire for wire in _PATHS.values()}
WIRES = tuple(_WIRES)


class Vendor:
    """`script` takes a Seen and gives a Say or a Fault. It runs on the vendor's loop, so it must not block.

    If it raises, the client gets a 400 and the error is raised again on leaving the `with` block.
    """

    def __init__(self):
        self.script = lambda seen: say("OK.")
        self.requests = []  # a Seen for each request that reached the script
        self.rejected = []  # the reason for each 400 that the vendor's own rules gave
        self.bill = Decimal(0)  # USD
        self.tokens = 0  # input and output
        self.input_tokens = 0  # with cache reads and writes
        self.cache_read_tokens = 0
        self.in_flight = 0
        self.peak = 0
        self.parameters = 0  # if set, it lists its model's size as llama.cpp does
        self._terms = {}
        self._thought = {}
        self._cache = Cache()
        self._errors = []
        self._listener = None

    def __enter__(self):
        self._socket = _bound(0)
        self.port = self._socket.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="vendor", daemon=True)
        self._thread.start()
        self.up()
        return self

    def __exit__(self, *exception):
        self._run(self._close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._socket.close()
        if self._errors:
            raise self._errors[0]

    def provider(self, wire="anthropic", model="test-model", **extra):
        """An org file's entry for this vendor. A key given as None is left out."""
        entry = {
            "type": _WIRES[wire].TYPE,
            "model": model,
            "base_url": self.url if wire == "anthropic" else f"{self.url}/v1",
            "api_keys": [KEY],
            "price": dict(PRICE),
            "context_window": WINDOW,
            "retry_seconds": 1,
        } | extra
        self._terms[wire, model] = entry["price"] or PRICE, entry["context_window"] or WINDOW
        return {key: value for key, value in entry.items() if value is not None}

    def play(self, *replies):
        """Answer with `replies` in order. Each is a Say, a Fault, or a script for that one request."""
        left = deque(replies)

        def script(seen):
            assert left, f"The vendor got a request after its {len(replies)} scripted replies"
            reply = left.popleft()
            return reply(seen) if callable(reply) else reply

        self.script = script

    def up(self):
        self._run(self._open())

    def down(self):
        """Drop every connection and refuse new ones."""
        self._run(self._close())

    def _run(self, work):
        asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _open(self):
        self._server = web.Server(self._handle, access_log=None)
        self._listener = await self._loop.create_server(self._server, sock=self._socket, backlog=512)

    async def _close(self):
        if self._listener is None:
            return
        self._listener.close()
        self._listener = None
        self._socket = _bound(self.port)  # held, so that no other test is given the port
        for connection in self._server.connections:
            if connection.transport:
                connection.transport.abort()
        await asyncio.sleep(0)
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _handle(self, request):
        if request.path == "/v1/models" and self.parameters:
            return web.json_response({"data": [{"id": "local", "meta": {"n_params": self.parameters}}]})
        wire = _PATHS.get(request.path)
        if wire is None or request.method != "POST":
            return _refuse(vendor_chat, HttpError(404))
        self.in_flight += 1
        self.peak = max(self.peak, self.in_flight)
        try:
            return await self._serve(wire, request)
        except ConnectionError:  # the client hung up
            return web.Response()
        except Rejected as rejection:
            self.rejected.append(str(rejection))
            return _refuse(wire, HttpError(400, message=str(rejection), code=rejection.code))
        except Exception as error:
            self._errors.append(error)
            return _refuse(wire, HttpError(400, message=f"The vendor's script failed: {error!r}"))
        finally:
            self.in_flight -= 1

    async def _serve(self, wire, request):
        seen = self._accept(wire, request.headers, await request.content.read())
        self.requests.append(seen)
        reply = self.script(seen)
        reply = await reply if inspect.isawaitable(reply) else reply
        if isinstance(reply, HttpError):
            return _refuse(wire, reply)
        reply, how = (reply.say, reply.how) if isinstance(reply, Broken) else (reply, None)
        if reply.stop == "context_exceeded" and wire is not vendor_anthropic:
            message = "Your input exceeds the context window of this model."
            return _refuse(wire, HttpError(400, message=message, code="context_length_exceeded"))
        answer = write(seen, reply, wire.CALL_PREFIX, half=how is not None)
        self._charge(answer)
        await asyncio.sleep(reply.delay)
        if how or (seen.body.get("stream") and not (wire is vendor_chat and "no_stream" in reply.dialect)):
            return await _stream(request, wire, answer, how)
        await _opened(reply.gate)
        return web.json_response(wire.document(answer))

    def _accept(self, wire, headers, content):
        key = headers.get("x-api-key") or headers.get("authorization", "").removeprefix("Bearer ")
        try:
            body = json.loads(content)
            parts, cap = wire.read(body, self._thought)
            seen = Seen(wire.NAME, body["model"], key, cap, body, parts)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise Rejected(f"the request is malformed: {error!r}") from error
        check(seen, self._terms_of(seen)[1], wire.TOO_LONG)
        return seen

    def _terms_of(self, seen):
        return self._terms.get((seen.wire, seen.model), (PRICE, WINDOW))

    def _charge(self, answer):
        """The bill comes before the first byte, so a client that hangs up still pays."""
        seen = answer.seen
        answer.cache_read, answer.cache_write = self._cache.use(seen)
        self.bill += answer.cost(self._terms_of(seen)[0])
        self.tokens += seen.input_tokens + answer.output
        self.input_tokens += seen.input_tokens
        self.cache_read_tokens += answer.cache_read
        if any(part.thinks for part in answer.parts):
            self._thought |= {part.id: answer for part in answer.calls}


def _bound(port):
    bound = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    bound.bind(("127.0.0.1", port))
    return bound


def _refuse(wire, error):
    headers = {} if error.retry_after is None else {"retry-after": str(error.retry_after)}
    body = wire.error(error.status, error.message or phrases.get(error.status, "Overloaded"), error.code)
    if error.in_stream:
        event = body["error"] | {"type": "error"} if wire is vendor_responses else body
        return web.Response(body=_frame(event), content_type="text/event-stream")
    return web.json_response(body, status=error.status, headers=headers)


async def _opened(gate):
    while gate and not gate.is_set():
        await asyncio.sleep(0.005)


async def _stream(request, wire, answer, how):
    events = list(wire.events(answer))
    written = max((at for at, (_, delta) in enumerate(events) if delta), default=0) + 1
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(request)
    for event, delta in events[:written]:
        await response.write(_frame(event))
        if delta and answer.say.pace:
            await asyncio.sleep(answer.say.pace)
    await _opened(answer.say.gate)
    if how is None:
        await response.write_eof(b"".join(_frame(event) for event, _ in events[written:]))
    elif how == "error_event":
        await response.write_eof(_frame(wire.BREAK))
    elif how == "drop":
        with suppress(AttributeError):  # no transport is left if the client went first
            request.transport.close()
    return response


def _frame(event):
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()
