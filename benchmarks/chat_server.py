"""A cheap Chat Completions server for the round workload: python -m benchmarks.chat_server

Each reply is 50 text chunks and one `read_file`, until the conversation has the rounds that its task asks
for as `ROUNDS=n`. The model `paced` sends its chunks 2 ms apart, and `steady` 10 to 30 ms.
Prints its URL.
"""

import asyncio
import json
import random
import re
from contextlib import suppress

from aiohttp import web


def chunk(delta=None, finish=None, **more):
    choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": finish}]
    body = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": choices}
    return f"data: {json.dumps(body | more)}\n\n".encode()


TEXT = [chunk({"role": "assistant", "content": "Reading "})] + [chunk({"content": "word "})] * 49


async def complete(request):
    raw = await request.read()
    done, wanted = raw.count(b'"tool_call_id"'), int(re.search(rb"ROUNDS=(\d+)", raw)[1])
    name, arguments = "read_file", {"path": f"file_{done % 8}.txt"}
    if done >= wanted:
        name, arguments = "submit_work", {"outcome": "delivered", "summary": "Read.", "artifact": "Read."}
    chunks = list(TEXT)
    calls = f'"{name}"'.encode() in raw
    if calls:
        function = {"name": name, "arguments": json.dumps(arguments)}
        chunks.append(
            chunk(
                {"tool_calls": [{"index": 0, "id": f"call_{done}", "type": "function", "function": function}]}
            )
        )
    usage = {"prompt_tokens": len(raw) // 4, "completion_tokens": 70, "total_tokens": len(raw) // 4 + 70}
    chunks += [chunk({}, "tool_calls" if calls else "stop"), chunk(usage=usage), b"data: [DONE]\n\n"]
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    pace = 0.002 if b'"paced"' in raw else random.uniform(0.01, 0.03) if b'"steady"' in raw else 0
    with suppress(ConnectionError):  # a console is killed once it has been measured
        for one in chunks:
            await response.write(one)
            if pace:
                await asyncio.sleep(pace)
        await response.write_eof()
    return response


async def serve():
    app = web.Application(client_max_size=2**30)
    app.router.add_post("/v1/chat/completions", complete)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    print(f"http://127.0.0.1:{runner.addresses[0][1]}/v1", flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(serve())
