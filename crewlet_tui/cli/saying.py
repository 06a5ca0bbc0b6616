"""What more than one command prints: marks, requests, changed files and times."""

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from crewlet_tui.cli.output import Output, indented
from crewlet_tui.cli.place import Place
from crewlet_tui.wording import counted, sign
from store.records import Approval

if TYPE_CHECKING:
    from engine.workspace.workspace import Change

# A colour always comes with a glyph or a word.
_COLOURS = {
    "done": "green",
    "working": "cyan",
    "stopped": "yellow",
    "needs": "yellow",
    "error": "red",
    "idle": "dim",
}


def mark(status: str) -> tuple[str, str]:
    glyph, state = sign(status)
    return glyph, _COLOURS[state]


def request(approval: Approval) -> str:
    who = f"@{approval.seat}" if approval.seat else "The engine"
    lines = [f"◆ {who} needs you ({approval.id}, {approval.kind}):", indented(approval.subject, "  │ ")]
    return "\n".join([*lines, *([indented(approval.reason)] if approval.reason else [])])


def say_requests(out: Output, place: Place, approvals: Sequence[Approval]) -> None:
    for approval in approvals:
        out.say(f"\n{request(approval)}", "yellow")
        answer = ["--note", "YOUR ANSWER"] if approval.kind in ("question", "message") else []
        out.say(f"  Yes: {place.command('approve', approval.id, *answer)}")
        out.say(f"  No:  {place.command('deny', approval.id)}")


def say_changes(out: Output, verb: str, changes: Sequence["Change"]) -> None:
    nothing = "Your files were already so. Nothing was changed."
    out.say(f"{verb} {counted(len(changes), 'file')}:" if changes else nothing)
    for change in changes:
        out.say(indented(f"{change.status:8} {change.path}  {change.size}", "  "))


def when(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment):%Y-%m-%d %H:%M}"
