"""How everything in a turn but a tool call is drawn."""

from crewlet_tui.console.text.lines import (
    Line,
    Span,
    hang,
    indent,
    labelled,
    plain,
    shorten,
    spread,
    width_of,
    wrap,
)
from crewlet_tui.console.text.markdown import markdown
from crewlet_tui.console.transcript.block import arrow
from crewlet_tui.console.transcript.calls import NARROW
from crewlet_tui.wording import counted, decided, duration, headline, result, sign
from store.money import dollars
from store.records import Note, Phase, Round, Turn

MARGIN = "     "  # under a round's number
_ROOMY = 90  # from this width on, narration keeps clear of the column of times and costs
_FIGURES = 19
_ENDINGS = {
    "exhausted": "It used all its rounds without submitting.",
    "declined": "It stopped without submitting.",
    "restarted": "The engine starts again, in a way that suits this model.",
    "repeating": "It kept repeating one call, so the engine ended it.",
}


def cost(amount: int | None, *, estimated: bool, external: bool) -> str:
    if amount is None:
        return "external" if external else "unpriced"
    return dollars(amount) + " estimated" * estimated


def figures(round: Round, external: bool) -> str:
    return f"{duration(round.seconds)} {cost(round.cost, estimated=round.estimated, external=external):>8}"


def draw_text(width: int, text: str) -> list[Line]:
    return plain(text, width, "muted") or [[]]


def draw_folded(width: int, margin: str, label: Span, gist: str, text: str, open: bool) -> list[Line]:
    head = shorten([arrow(open), label, (f"  {headline(gist)}" * (not open), "muted")], width - len(margin))
    return indent([head, *indent(plain(text, width - len(margin) - 2) if open else [])], margin)


def draw_route(width: int, model: str, reason: str) -> list[Line]:
    return labelled(("  Route  ", "bold"), f"{model} · {reason}", width, "muted")


def draw_continuation(width: int, turn_id: str) -> list[Line]:
    return labelled(
        ("  ↳  ", "primary"), f"Continues the seat's conversation of turn {turn_id}", width, "muted"
    )


def draw_phase(width: int, name: str, detail: str) -> list[Line]:
    return [
        [],
        spread([("── ", "line"), (name, "bold keyword")], [(detail, "muted")] * bool(detail), width, "─"),
    ]


def draw_round(
    width: int,
    number: int,
    text: str,
    reasoning: str,
    open: bool,
    setbacks: tuple[str, ...],
    right: Line,
    live: bool,
) -> list[Line]:
    """The first line holds the number and the figures, and the start of the round if that fits."""
    label = (f"{number:>3}  ", "bold primary" if live else "bold muted")
    room = width - len(label[0])
    measure = room - _FIGURES if width >= _ROOMY else room
    body = [line for setback in setbacks for line in labelled(("↻ ", "needs"), setback, measure, "muted")]
    beside = room - width_of(right) - 2
    if reasoning.strip():
        gist = "" if open else f"  {headline(reasoning)}"
        body.insert(0, shorten([arrow(open), ("Reasoning", "muted"), (gist, "muted italic")], beside))
        body[1:1] = indent(plain(reasoning, measure - 2, "muted italic") if open else [])
    if text.strip():
        body += markdown(text, measure)
        body[-1] = [*body[-1], ("▌" * live, "primary")] if body else []
    if body and width_of(body[0]) <= beside:
        return hang(label, [spread(body[0], right, room), *body[1:]])
    return hang(label, [spread([], right, room, "┄"), *body])


def draw_remark(width: int, glyph: Span, heading: str, text: str) -> list[Line]:
    lines = [*plain(heading, width - 5, f"bold {glyph[1]}"), *plain(text, width - 5)]
    return hang((f"  {glyph[0]}  ", glyph[1]), lines)


def draw_note(width: int, note: Note) -> list[Line]:
    receipt = {
        "queued": ("queued", "needs"),
        "read": (f"read in round {note.round}", "done"),
        "expired": ("expired unread", "error"),
    }[note.status]
    room = width - len(MARGIN)
    lines = labelled(("You: ", "bold primary"), note.text, room, "primary")
    if width_of(lines[-1]) + len(receipt[0]) + 2 > room:
        lines.append([])
    lines[-1] = spread(lines[-1], [receipt], room)
    return hang(("  ➜  ", "primary"), lines)


def draw_aside(width: int, phase: Phase, open: bool, glyph: Span, gist: str, right: str) -> list[Line]:
    """A worker, a judge or a summary, in one line."""
    name = f"worker {headline(phase.title, 64)}" if phase.kind == "worker" else phase.kind
    left = [arrow(open), glyph, (f" {name}  ", "bold"), (headline(gist), "muted")]
    margin = MARGIN if phase.kind == "worker" else "   "
    return indent(
        [spread(left, [(right, "muted")] * (width >= NARROW or bool(phase.decision)), width - len(margin))],
        margin,
    )


def closing_remarks(phase: Phase) -> list[tuple[Span, str, str]]:
    """How one of a turn's own phases ended."""
    remarks = [(("!", "needs"), _ENDINGS[phase.ending], "")] if phase.ending in _ENDINGS else []
    if phase.kind == "review" and phase.decision:
        notes = "" if phase.submission else phase.notes  # a submission has shown its own
        glyph, heading = {
            "done": (sign("done"), "The reviewer accepted the work"),
            "failed": (sign("failed"), "The reviewer failed the work"),
        }.get(phase.decision, (("↩", "needs"), "The reviewer sent the work back"))
        remarks.append((glyph, heading, notes))
    return remarks


def draw_ending(width: int, turn: Turn, rounds: int) -> list[Line]:
    glyph, tone = sign(turn.status)
    why = turn.error_kind or turn.parked_for or (result(turn) if turn.status == "done" else "")
    why = why or "waiting for its seat" * (turn.status == "queued")
    if turn.status == "done" and why in ("blocked", "incomplete", decided("revise")):
        glyph, tone = "!", "needs"
    facts = [counted(rounds, "round"), duration(turn.worked_seconds)] if turn.ended_at else []
    head = [
        (turn.status.capitalize(), f"bold {tone}"),
        (f" · {headline(why)}" * bool(why), tone),
        ("".join(f" · {fact}" for fact in facts), "muted"),
    ]
    return hang((f"  {glyph}  ", tone), [*wrap(head, width - 5), *plain(turn.error, width - 5)])
