"""OpenAI's Responses format, as the loopback vendor reads and writes it."""

import hashlib

from tests.support import vendor_chat
from tests.support.vendor_rules import Rejected, blocks, require, text_part, tool_part
from tests.support.vendor_script import Part

NAME, TYPE, CALL_PREFIX = "responses", "openai", "call"
TOO_LONG = "Your input exceeds the context window of this model: {total} tokens, of at most {window}."
BREAK = {"type": "error", "code": "server_error", "message": "The server is overloaded.", "param": None}
error = vendor_chat.error


def read(body, thought):
    require(body.get("store") is False, "store must be false: this organisation retains no data")
    cap = body.get("max_output_tokens")
    require(cap is None or cap >= 16, "max_output_tokens must be at least 16")
    parts = [tool_part(tool, tool.get("parameters"), 64) for tool in body.get("tools", [])]
    parts += [text_part("system", body["instructions"])] if body.get("instructions") else []
    items = body["input"]
    items = [{"role": "user", "content": items}] if isinstance(items, str) else items
    ids = [item["id"] for item in items if item.get("id")]
    require(len(set(ids)) == len(ids), "item ids must be unique")
    for item in items:
        parts += _item(item)
        if item.get("type") == "function_call" and item.get("id") and item["call_id"] in thought:
            reasoning = f"rs_{thought[item['call_id']].serial:05}_0"
            require(reasoning in ids[: ids.index(item["id"])], "a call came without its reasoning item")
    for part, after in zip(parts, [*parts[1:], None], strict=False):
        followed = after and after.role == "assistant"
        require(followed or not part.thinks, "a reasoning item came without its required following item")
    return parts, cap or 0


def _item(item):
    match item.get("type", "message"):
        case "message":
            role = "system" if item["role"] == "developer" else item["role"]
            require(role in ("system", "user", "assistant"), f"unexpected role {role!r}")
            text_type = "output_text" if role == "assistant" else "input_text"
            return [_block(role, block) for block in blocks(item["content"], text_type)]
        case "function_call":
            require(isinstance(item["arguments"], str), "a call's arguments must be a string")
            return [Part("assistant", "call", item["arguments"], item["call_id"], item["name"])]
        case "function_call_output":
            output = item["output"]
            if isinstance(output, str):
                return [Part("user", "result", output, item["call_id"])]
            inner = [_block("user", block) for block in output]
            text = "\n".join(part.text for part in inner if part.kind == "text")
            images = [Part("user", "image", p.text, attached=True) for p in inner if p.kind == "image"]
            return [Part("user", "result", text, item["call_id"]), *images]
        case "reasoning":
            text = "".join(summary["text"] for summary in item["summary"])
            sealed = item.get("encrypted_content") == _seal(item["id"], text)
            require(sealed, "reasoning was altered: its encrypted content could not be verified")
            return [Part("assistant", "thinking", text)]
    raise Rejected(f"unknown input item type {item['type']!r}")


def _block(role, block):
    match role == "assistant", block["type"]:
        case False, "input_text":
            return text_part(role, block["text"])
        case False, "input_image":
            return Part(role, "image", block["image_url"])
        case True, "output_text":
            return Part(role, "text", block["text"]) if block["text"] else text_part(role, "")
        case True, "refusal":
            return Part(role, "text", block["refusal"])
    raise Rejected(f"a {role} message cannot hold a block of type {block['type']!r}")


def _seal(id, text):
    return hashlib.sha1(f"{id} {text}".encode(errors="replace")).hexdigest()


def _written(answer, at, part):
    id = f"{answer.serial:05}_{at}"
    if part.thinks:
        summary = [{"type": "summary_text", "text": part.text}] if part.text else []
        seal = _seal(f"rs_{id}", part.text)
        return {"type": "reasoning", "id": f"rs_{id}", "summary": summary, "encrypted_content": seal}
    cut = answer.stop == "max_tokens" and at == len(answer.parts) - 1
    item = {"status": "incomplete" if cut else "completed"}
    if part.kind == "call":
        call = {"call_id": part.id, "name": part.name, "arguments": part.text}
        return {"type": "function_call", "id": f"fc_{id}"} | item | call
    content = {"type": "output_text", "text": part.text, "annotations": []}
    if answer.stop == "refusal":
        content = {"type": "refusal", "refusal": part.text}
    message = {"role": "assistant", "phase": "commentary" if answer.calls else "final_answer"}
    return {"type": "message", "id": f"msg_{id}", "content": [content]} | item | message


def document(answer):
    filtered = answer.stop == "refusal" and not answer.say.text
    reason = "content_filter" if filtered else "max_output_tokens" if answer.stop == "max_tokens" else None
    usage = {
        "input_tokens": answer.seen.input_tokens,
        "input_tokens_details": {"cached_tokens": answer.cache_read, "cache_write_tokens": 0},
        "output_tokens": answer.output,
        "output_tokens_details": {"reasoning_tokens": answer.thinking_tokens},
        "total_tokens": answer.seen.input_tokens + answer.output,
    }
    return {
        "id": f"resp_{answer.serial:05}",
        "object": "response",
        "created_at": 0,
        "model": answer.seen.model,
        "status": "incomplete" if reason else "completed",
        "error": None,
        "incomplete_details": reason and {"reason": reason},
        "output": [_written(answer, at, part) for at, part in enumerate(answer.parts)],
        "service_tier": answer.say.tier[0] or "default",
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": usage if answer.say.usage else None,
    }


def events(answer):
    """Each event, and whether it is a delta of the model's writing."""
    for number, (kind, fields) in enumerate(_events(answer)):
        yield {"type": f"response.{kind}", "sequence_number": number} | fields, kind.endswith(".delta")


def _events(answer):
    response = document(answer)
    begun = response | {"status": "in_progress", "output": [], "usage": None, "incomplete_details": None}
    yield "created", {"response": begun}
    yield "in_progress", {"response": begun}
    for index, item in enumerate(response["output"]):
        blank = {
            "reasoning": {"summary": [], "encrypted_content": None},
            "message": {"content": [], "status": "in_progress"},
            "function_call": {"arguments": "", "status": "in_progress"},
        }[item["type"]]
        yield "output_item.added", {"output_index": index, "item": item | blank}
        for kind, fields in _inside(item, answer.say):
            yield kind, {"output_index": index, "item_id": item["id"]} | fields
        yield "output_item.done", {"output_index": index, "item": item}
    yield response["status"], {"response": response}


def _inside(item, say):
    if item["type"] == "function_call":
        for piece in say.pieces(item["arguments"]):
            yield "function_call_arguments.delta", {"delta": piece}
        yield "function_call_arguments.done", {"arguments": item["arguments"]}
    for part in item.get("summary") or item.get("content") or []:
        holder, kind, key, where = {
            "summary_text": ("reasoning_summary_part", "reasoning_summary_text", "text", "summary_index"),
            "output_text": ("content_part", "output_text", "text", "content_index"),
            "refusal": ("content_part", "refusal", "refusal", "content_index"),
        }[part["type"]]
        common = {where: 0} | ({"logprobs": []} if kind == "output_text" else {})
        yield f"{holder}.added", {where: 0, "part": part | {key: ""}}
        for piece in say.pieces(part[key]):
            yield f"{kind}.delta", common | {"delta": piece}
        yield f"{kind}.done", common | {key: part[key]}
        yield f"{holder}.done", {where: 0, "part": part}
