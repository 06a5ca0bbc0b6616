"""Anthropic's Messages format, as the loopback vendor reads and writes it."""

import hashlib
import json
import re

from tests.support.vendor_rules import Rejected, blocks, require, text_part, tool_part
from tests.support.vendor_script import Part

NAME, TYPE, CALL_PREFIX = "anthropic", "anthropic", "toolu"
TOO_LONG = "prompt is too long: {input} tokens + {output} max_tokens > {window} maximum"
BREAK = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
_STOPS = {"end": "end_turn", "context_exceeded": "model_context_window_exceeded", "paused": "pause_turn"}
_ERRORS = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def error(status, message, code):
    kind = _ERRORS.get(status, "api_error" if status >= 500 else "invalid_request_error")
    return {"type": "error", "error": {"type": kind, "message": message}}


def read(body, thought):
    """The request's parts and output cap. `thought` holds the replies that had thinking, by call id."""
    require(body["max_tokens"] >= 0, "max_tokens must not be negative")
    if (thinking := body.get("thinking") or {}).get("type") == "enabled":
        budget = thinking["budget_tokens"]
        require(1_024 <= budget < body["max_tokens"], "budget_tokens must be from 1024 to below max_tokens")
    parts = [_tool(tool) for tool in body.get("tools", [])]
    system = [{"role": "system", "content": body["system"]}] if body.get("system") else []
    for message in [*system, *body["messages"]]:
        require(message["role"] in ("system", "user", "assistant"), f"unexpected role {message['role']!r}")
        for block in blocks(message["content"]):
            parts += _block(message["role"], block)
            parts[-1].breakpoint |= bool(block.get("cache_control"))
    if body.get("cache_control") and parts:
        parts[-1].breakpoint = True
    require(sum(part.breakpoint for part in parts) <= 4, "at most 4 blocks may have cache_control")
    _check_thinking(parts, thought)
    return parts, body["max_tokens"]


def _tool(tool):
    part = tool_part(tool, tool.get("input_schema"), 128)
    for key in tool["input_schema"].get("properties") or {}:
        require(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", key), f"invalid property key {key!r} in {part.name}")
    part.breakpoint = bool(tool.get("cache_control"))
    return part


def _block(role, block):
    match role, block["type"]:
        case _, "text":
            return [text_part(role, block["text"])]
        case "user", "image":
            kind = block["source"]["media_type"]
            require(re.fullmatch("image/(png|jpeg|gif|webp)", kind), f"unsupported image type {kind}")
            return [Part(role, "image", block["source"]["data"])]
        case "user", "tool_result":
            content = block.get("content")
            require(content or not block.get("is_error"), "the content of an error result must be non-empty")
            inner = [part for item in (blocks(content) if content else []) for part in _block(role, item)]
            text = "\n".join(part.text for part in inner if part.kind == "text")
            images = [Part(role, "image", p.text, attached=True) for p in inner if p.kind == "image"]
            return [Part(role, "result", text, block["tool_use_id"]), *images]
        case "assistant", "tool_use":
            require(re.fullmatch(r"[a-zA-Z0-9_-]+", block["id"]), f"invalid tool_use id {block['id']!r}")
            require(isinstance(block["input"], dict), "tool_use.input must be an object")
            arguments = json.dumps(block["input"], ensure_ascii=False)
            return [Part(role, "call", arguments, block["id"], block["name"])]
        case "assistant", "thinking" | "redacted_thinking":
            require("cache_control" not in block, "thinking cannot have cache_control")
            if block["type"] == "thinking":
                return [Part(role, "thinking", block["thinking"], seal=block["signature"])]
            return [Part(role, "redacted", seal=block["data"])]
    raise Rejected(f"a {role} message cannot hold a block of type {block['type']!r}")


def _thinking(parts):
    """Each thinking block, with a digest of it, the set of tools, the system prompt and all said before."""
    digest = hashlib.sha1(b"".join(sorted(part.identity for part in parts if part.kind == "tool")))
    for part in parts:
        if part.thinks:
            own = digest.copy()
            own.update(part.identity)
            yield part, own.hexdigest()
        elif part.kind != "tool":
            digest.update(part.identity)


def _check_thinking(parts, thought):
    """A seal is `its name.the name of the thinking before it.its digest`."""
    previous = None
    for part, digest in _thinking(parts):
        name, before, sealed = [*part.seal.split("."), "", ""][:3]
        require(sealed == digest, "thinking was altered, or is bound to a different conversation")
        require(previous in (None, before), "thinking is out of order, or has a gap")
        previous = name
    kept = set()
    for part in parts:
        if part.thinks:
            kept.add(part.seal)
        elif kept and part.kind == "call" and part.id in thought and thought[part.id].seen.wire == NAME:
            last = [block.seal for block in thought[part.id].parts if block.thinks][-1]
            require(last in kept, "thinking has a gap: it may only be removed from the front")


def _seal(answer):
    previous = ""
    for at, (part, digest) in enumerate(_thinking(answer.seen.parts + answer.parts)):
        part.seal = part.seal or f"{answer.serial}-{at}.{previous}.{digest}"
        previous = part.seal.partition(".")[0]


def document(answer):
    _seal(answer)
    message = {
        "id": f"msg_{answer.serial:05}",
        "type": "message",
        "role": "assistant",
        "model": answer.seen.model,
        "content": [_written(part) for part in answer.parts],
        "stop_reason": _STOPS.get(answer.stop, answer.stop),
        "stop_sequence": None,
        "stop_details": None,
    }
    if answer.stop == "refusal":
        explanation = answer.say.text or "This request was declined."
        message["stop_details"] = {"type": "refusal", "category": None, "explanation": explanation}
    if answer.say.usage:
        message["usage"] = {
            "input_tokens": answer.seen.input_tokens - answer.cache_read - answer.cache_write,
            "cache_read_input_tokens": answer.cache_read,
            "cache_creation_input_tokens": answer.cache_write,
            "output_tokens": answer.output,
            "inference_geo" if answer.say.tier[0] == "us" else "speed": answer.say.tier[0] or "standard",
        }
    return message


def _written(part):
    if part.kind == "text":
        return {"type": "text", "text": part.text}
    if part.kind == "thinking":
        return {"type": "thinking", "thinking": part.text, "signature": part.seal}
    if part.kind == "redacted":
        return {"type": "redacted_thinking", "data": part.seal}
    try:
        arguments = json.loads(part.text)
    except ValueError:
        arguments = {}
    return {"type": "tool_use", "id": part.id, "name": part.name, "input": arguments}


def events(answer):
    """Each event, and whether it is a delta of the model's writing."""
    message = document(answer)
    stop = {key: message[key] for key in ("stop_reason", "stop_sequence", "stop_details")}
    start = message | dict.fromkeys(stop) | {"content": []}
    end = {"type": "message_delta", "delta": stop}
    if answer.say.usage:
        start["usage"] = message["usage"] | {"output_tokens": 1}
        end["usage"] = {"output_tokens": answer.output}
    yield {"type": "message_start", "message": start}, False
    yield {"type": "ping"}, False
    for index, (part, block) in enumerate(zip(answer.parts, message["content"], strict=True)):
        blank, kind, key = {
            "text": ({"text": ""}, "text_delta", "text"),
            "thinking": ({"thinking": "", "signature": ""}, "thinking_delta", "thinking"),
            "redacted": ({}, "", ""),
            "call": ({"input": {}}, "input_json_delta", "partial_json"),
        }[part.kind]
        yield {"type": "content_block_start", "index": index, "content_block": block | blank}, False
        delta = {"type": "content_block_delta", "index": index}
        # A call without arguments arrives as one empty piece.
        for piece in [""] if (part.kind, part.text) == ("call", "{}") else answer.say.pieces(part.text):
            yield delta | {"delta": {"type": kind, key: piece}}, True
        if part.kind == "thinking":
            yield delta | {"delta": {"type": "signature_delta", "signature": part.seal}}, False
        yield {"type": "content_block_stop", "index": index}, False
    yield end, False
    yield {"type": "message_stop"}, False
