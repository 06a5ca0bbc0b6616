"""The office's records, put in words."""

from crewlet_tui.console.look import mark, when
from crewlet_tui.console.office.talk import Said
from crewlet_tui.console.text.lines import Span
from crewlet_tui.wording import GLYPHS, joined, one_line, parked_for, verification
from engine.org.chart import Org
from store.office import Comment, Mail
from store.records import Run, Turn
from store.reports import Spend

_SENT = {
    "operator": "wrote to",
    "external": "wrote to",
    "ask": "asked",
    "answer": "answered",
    "assignment": "assigned it to",
    "mention": "mentioned",
    "schedule": "woke",
}


def who(handle: str) -> str:
    return one_line(f"@{handle}") if handle else "You"


def ending(turn: Turn) -> Span:
    """How a turn stands, or how it ended."""
    if turn.status == "parked":
        return mark("parked", parked_for(turn.parked_for))
    if turn.status == "done" and turn.outcome in ("blocked", "incomplete"):
        return mark("parked", turn.outcome)
    kind = f": {turn.error_kind.replace('_', ' ')}" * bool(turn.status == "failed" and turn.error_kind)
    return mark(turn.status, turn.status + kind)


def sender(mail: Mail) -> str:
    return {"external": one_line(mail.surface), "schedule": "Schedule"}.get(mail.trigger) or who(mail.sender)


def of_mail(org: Org, mail: Mail) -> Said:
    verb = "sent it to" if (mail.trigger, mail.reply) == ("assignment", "none") else _SENT[mail.trigger]
    heading = [(sender(mail), "bold"), (f" {verb} {who(mail.seat)}  ", "muted")]
    if mail.status == "waiting":
        heading.append(mark("queued", "waiting"))
    elif mail.status == "taken" and mail.approval_id:
        heading.append((f"{GLYPHS['needs']} needs you (a)", "needs"))
    return Said(
        mail.id,
        tuple(heading),
        when(org, mail.created_at),
        mail.text,
        is_markdown=bool(mail.sender),
        turn_id=mail.turn_id or mail.from_turn,
    )


def of_turn(org: Org, turn: Turn, spend: Spend | None) -> Said:
    return Said(
        turn.id,
        ((who(turn.seat), "bold"), ("  ", ""), ending(turn)),
        joined(spend.text if spend else "", when(org, turn.ended_at or turn.created_at)),
        turn.artifact or turn.summary,
        is_markdown=True,
        problem=turn.error * (turn.parked_for != "job"),
        turn_id=turn.id,
    )


def of_run(org: Org, run: Run) -> Said:
    changed = run.head not in ("", run.base)
    diff = "applied" if run.applied == run.head else "d to review"
    return Said(
        f"run {run.id}",
        ((f"{'Coding job' if run.job_of else 'Run'} #{run.id}  ", "bold"), mark(run.status)),
        when(org, run.created_at),
        facts=(
            ("Brief", one_line(run.brief)),
            ("Diff", joined(verification(run), diff) if changed else "no change" * (run.status == "done")),
        ),
        problem=run.error,
        run_id=run.id,
    )


def of_comment(org: Org, comment: Comment) -> Said:
    did, _, text = (
        comment.body.partition("\n") if comment.kind == "change" else ("commented", "", comment.body)
    )
    return Said(
        comment.id,
        ((who(comment.author), "bold"), (f" {one_line(did)}", "muted")),
        when(org, comment.created_at),
        text,
        is_markdown=bool(comment.author),
        turn_id=comment.turn_id,
    )
