"""The reasons for which any vendor answers 400."""

import json
import re

from tests.support.vendor_script import Part


class Rejected(Exception):
    def __init__(self, reason, code=None):
        super().__init__(reason)
        self.code = code


def require(condition, reason, code=None):
    if not condition:
        raise Rejected(reason, code)


def text_part(role, text):
    require(isinstance(text, str) and text.strip(), f"{role} text content must be non-empty")
    return Part(role, "text", text)


def blocks(content, text_type="text"):
    """A message's content as a list of blocks."""
    require(content, "a message's content must be non-empty")
    return [{"type": text_type, "text": content}] if isinstance(content, str) else content


def tool_part(tool, schema, longest_name):
    name = tool["name"]
    require(re.fullmatch(rf"[a-zA-Z0-9_-]{{1,{longest_name}}}", name), f"invalid tool name {name!r}")
    require(
        isinstance(schema, dict) and schema.get("type") == "object",
        f"the schema of tool {name} must have the type 'object'",
    )
    require(
        not {"oneOf", "anyOf", "allOf"} & set(schema),
        f"the schema of tool {name} must not have oneOf, anyOf or allOf at the top level",
    )
    definition = f"{tool.get('description') or ''} {json.dumps(schema, ensure_ascii=False)}"
    return Part("tools", "tool", definition, name=name)


def check(seen, window, too_long):
    choice = seen.body.get("tool_choice", "auto")
    choice = choice.get("type") if isinstance(choice, dict) else choice
    require(choice in ("auto", "none"), "a forced tool_choice is not supported by this model")
    require(len(set(seen.tools)) == len(seen.tools), "tool names must be unique")
    require(any(part.role == "user" for part in seen.parts), "at least one user message is required")
    _check_calls(seen.parts)
    size = seen.input_tokens
    require(
        size + seen.max_output <= window,
        too_long.format(input=size, output=seen.max_output, total=size + seen.max_output, window=window),
        "context_length_exceeded",
    )


def _check_calls(parts):
    """Each call's result comes straight after the reply that holds it."""
    made, waiting, answering = set(), set(), False
    for part in parts:
        if part.kind == "result":
            require(part.id in waiting, f"the tool result {part.id} has no call in the message before it")
            waiting.remove(part.id)
            answering = True
        elif not part.attached:
            if answering or part.role != "assistant":
                require(not waiting, f"tool calls without a result straight after them: {sorted(waiting)}")
            answering = False
        if part.kind == "call":
            require(part.id and part.id not in made, f"tool call ids must be unique: {part.id!r}")
            made.add(part.id)
            waiting.add(part.id)
    require(not waiting, f"tool calls without a result straight after them: {sorted(waiting)}")
