"""The floor: HTTP, JSON and nothing else."""

import asyncio
import json

import httpx
from workload import MODEL, SCHEMAS, URL, each_seat, measure, read_file

client = httpx.AsyncClient(timeout=60)


async def turn(task):
    messages = [{"role": "user", "content": task}]
    while True:
        text, calls = [], []
        body = {"model": MODEL, "messages": messages, "tools": SCHEMAS, "stream": True}
        async with client.stream("POST", f"{URL}/chat/completions", json=body) as response:
            async for line in response.aiter_lines():
                for choice in json.loads(line[6:])["choices"] if line.startswith("data: {") else ():
                    text.append(choice["delta"].get("content", ""))
                    calls += choice["delta"].get("tool_calls", ())
        if not calls:
            return
        result = read_file(**json.loads(calls[0]["function"]["arguments"]))
        messages.append({"role": "assistant", "content": "".join(text), "tool_calls": calls})
        messages.append({"role": "tool", "tool_call_id": calls[0]["id"], "content": result})


asyncio.run(measure(each_seat(turn)))
