"""OpenAI's Chat Completions format and its dialects, as the loopback vendor reads and writes it."""

from tests.support.vendor_rules import blocks, require, text_part, tool_part
from tests.support.vendor_script import Part

NAME, TYPE, CALL_PREFIX = "chat", "openai-compatible", "call"
TOO_LONG = "This model's maximum context length is {window} tokens. However, you requested {total} tokens."
BREAK = {"error": {"message": "The server is overloaded.", "type": "server_error", "code": None}}
_CODES = {401: "invalid_api_key", 404: "model_not_found", 429: "rate_limit_exceeded"}


def error(status, message, code):
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": code or _CODES.get(status)}}


def read(body, thought):
    require(body.get("tools") != [], "tools must be non-empty if given")
    functions = [tool["function"] for tool in body.get("tools", [])]
    parts = [tool_part(function, function.get("parameters"), 64) for function in functions]
    for message in body["messages"]:
        role = message["role"]
        if role == "assistant":
            parts += _assistant(message, thought)
        elif role == "tool":
            content = message["content"] and blocks(message["content"])
            require(all(block["type"] == "text" for block in content), "a tool message holds only text")
            parts.append(Part("user", "result", "".join(b["text"] for b in content), message["tool_call_id"]))
        else:
            require(role in ("system", "developer", "user"), f"unexpected role {role!r}")
            parts += _content("user" if role == "user" else "system", message["content"])
    return parts, body.get("max_completion_tokens") or body.get("max_tokens") or 0


def _content(role, content):
    return [
        Part(role, "image", block["image_url"]["url"])
        if block["type"] == "image_url"
        else text_part(role, block["text"])
        for block in blocks(content)
    ]


def _assistant(message, thought):
    calls = message.get("tool_calls")
    require(calls != [], "tool_calls must be non-empty if given")
    text = "".join(block["text"] for block in blocks(message["content"])) if message.get("content") else ""
    text = text or message.get("refusal")
    require(text or calls, "an assistant message's content must be non-empty unless it has tool_calls")
    reasoning = message.get("reasoning_content") or message.get("reasoning")
    parts = [Part("assistant", "thinking", reasoning)] if reasoning else []
    parts += [Part("assistant", "text", text)] if text else []
    for call in calls or []:
        function, earlier = call["function"], thought.get(call["id"])
        require(call["type"] == "function", "a tool call's type must be 'function'")
        require(isinstance(function["arguments"], str), "a tool call's arguments must be a string")
        if earlier and earlier.seen.wire == NAME and "reasoning_content" in earlier.say.dialect:
            sent = message.get("reasoning_content")
            require(sent == earlier.say.thinking, "reasoning_content must be passed back with its tool calls")
        parts.append(Part("assistant", "call", function["arguments"], call["id"], function["name"]))
    return parts


def _field(answer, part):
    if part.kind == "thinking":
        return "reasoning_content" if "reasoning_content" in answer.say.dialect else "reasoning"
    return "refusal" if answer.stop == "refusal" else "content"


def _call(part, arguments):
    return {"id": part.id, "type": "function", "function": {"name": part.name, "arguments": arguments}}


def _finish(answer):
    if answer.stop == "tool_use" and "stop_with_calls" not in answer.say.dialect:
        return "tool_calls"
    if answer.stop == "refusal" and not answer.say.text:
        return "content_filter"
    return "length" if answer.stop == "max_tokens" else "stop"


def _envelope(answer, kind):
    return {"id": f"chatcmpl-{answer.serial:05}", "object": kind, "created": 0, "model": answer.seen.model}


def _usage(answer):
    read = min(answer.seen.input_tokens, answer.say.reads or answer.seen.input_tokens)
    return {
        "prompt_tokens": read,
        "completion_tokens": answer.output,
        "total_tokens": read + answer.output,
        "prompt_tokens_details": {"cached_tokens": answer.cache_read},
        "completion_tokens_details": {"reasoning_tokens": answer.thinking_tokens},
    }


def document(answer):
    message = {"role": "assistant", "content": None}
    message |= {_field(answer, part): part.text for part in answer.parts if part.kind in ("thinking", "text")}
    if answer.calls or "empty_tool_calls" in answer.say.dialect:
        message["tool_calls"] = [_call(part, part.text) for part in answer.calls]
    choice = {"index": 0, "message": message, "finish_reason": _finish(answer)}
    usage = {"usage": _usage(answer)} if answer.say.usage else {}
    return _envelope(answer, "chat.completion") | {"choices": [choice]} | usage


def events(answer):
    """Each event, and whether it is a delta of the model's writing."""
    envelope, dialect = _envelope(answer, "chat.completion.chunk"), answer.say.dialect
    envelope["service_tier"] = answer.say.tier[0] or "default"
    beside = {"tool_calls": []} if "empty_tool_calls" in dialect else {}

    def chunk(delta, finish=None):
        return envelope | {"choices": [{"index": 0, "delta": beside | delta, "finish_reason": finish}]}

    yield chunk({"role": "assistant", "content": ""}), False
    for part in answer.parts:
        if part.kind != "call":
            for piece in answer.say.pieces(part.text):
                yield chunk({_field(answer, part): piece}), True
    for at, part in enumerate(answer.calls):
        index = {"index": 0 if "index_zero" in dialect else at}
        yield chunk({"tool_calls": [index | _call(part, "")]}), True
        for piece in answer.say.pieces(part.text):
            yield chunk({"tool_calls": [index | {"function": {"arguments": piece}}]}), True
    yield chunk({}, _finish(answer)), False
    if answer.say.usage and (answer.seen.body.get("stream_options") or {}).get("include_usage"):
        yield envelope | {"choices": [], "usage": _usage(answer)}, False
    yield "[DONE]", False
