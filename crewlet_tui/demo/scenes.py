"""Which line of the script a request calls for. Nothing is remembered, so a pause changes nothing."""

import re
from string import Template

from crewlet_tui.literal import literal
from engine.models.messages import Assistant, Request, User
from engine.turn.prompt import fill
from store.records import Json

_BLANK = "\0"
_DELIMITERS = {"semi": ";", ";": ";", r"\btabs?\b": r"\t", r"\bpipes?\b": "|", r"\bcommas?\b": ","}


def next_reply(script: Json, request: Request) -> Json:
    replies = _part(script, request)
    if not replies:
        apology = script["off_script"]
        work = {"outcome": "blocked", "summary": apology, "evidence": "No script."}
        return {"say": apology, "calls": [{"submit_work": work}] if request.tools else []}
    said = [message.text for message in request.messages if isinstance(message, Assistant)]
    notes, fresh = _notes(request)
    ahead = [
        reply
        for reply in replies
        if not (notes and reply.get("lingers"))
        and ((fresh and reply.get("steered")) or not any(text.endswith(reply["say"]) for text in said))
    ]
    reply = (ahead or replies[-1:])[0]
    if reply.get("steered"):
        reply = reply | {"calls": [_steered(call, notes) for call in reply["calls"]]}
    return reply | {"say": f"You wrote: “{fresh}”. Noted. {reply['say']}"} if fresh else reply


def _part(script: Json, request: Request) -> list[Json]:
    """The seat's replies in the scene that its latest task opens."""
    told = [message.text for message in request.messages if isinstance(message, User)]
    seat = re.search(r"You are .+ \(@([^)]+)\)", told[0])
    if script["brief"] not in told[0] or not seat:
        return []
    task = next(text for text in reversed(told) if "## Task\n" in text).rpartition("## Task\n")[2]
    values = {"stage": "debate", "failure": _BLANK}
    scenes = script["scenes"]
    scene = next((name for name in scenes if _opening(fill(name, "engine.runs", **values)) in task), "")
    return list(scenes.get(scene, {}).get(seat[1], []))


def _opening(template: str) -> str:
    return template.partition(_BLANK)[0]


def _notes(request: Request) -> tuple[list[str], str]:
    """All the operator's notes in this conversation, and the last if it has not been answered yet."""
    opening = _opening(fill("note", note=_BLANK))
    notes, fresh = [], ""
    for message in request.messages[1:]:
        if isinstance(message, Assistant):
            fresh = ""
        elif isinstance(message, User) and opening in message.text:
            fresh = " ".join(literal(message.text.partition(opening)[2]).split())
            notes.append(fresh)
    return notes, fresh


def _steered(call: Json, notes: list[str]) -> Json:
    asked = (
        mark for note in notes[::-1] for word, mark in _DELIMITERS.items() if re.search(word, note, re.I)
    )
    content = Template(call["write_file"]["content"]).substitute(
        notes="".join(f"# The operator asked: {note}\n" for note in notes), delimiter=next(asked, ",")
    )
    return {"write_file": call["write_file"] | {"content": content}}
