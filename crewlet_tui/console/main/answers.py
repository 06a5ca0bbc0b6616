"""What the operator can answer to each kind of thing that needs them."""

from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, Protocol

from crewlet_tui.console import commands
from crewlet_tui.console.actions import Action
from crewlet_tui.console.scene import Need
from crewlet_tui.console.widgets import asking
from crewlet_tui.console.widgets.dialogs import AskText
from store.records import Approval, Run

if TYPE_CHECKING:
    from crewlet_tui.console.app import Console

_PERMISSIONS = ("shell", "mcp", "network")


class _Queue(Protocol):
    @property
    def current(self) -> Need | None: ...

    @property
    def read_whole(self) -> bool: ...


def kind_of(need: Need) -> str:
    return need.kind if isinstance(need, Approval) else "until" if need.paused_for == "until" else "paused"


async def _yes(app: "Console", ask: Approval) -> None:
    await app.crew.answer(ask.id, yes=True)


async def _always(app: "Console", ask: Approval) -> None:
    await app.crew.answer(ask.id, yes=True, like=True)


async def _no(app: "Console", ask: Approval) -> None:
    note = await app.push_screen_wait(
        AskText("No", detail=ask.subject, placeholder="A note for the seat, if you like. Enter sends.")
    )
    if note is not None:
        await app.crew.answer(ask.id, yes=False, text=note.strip())


async def _stop(app: "Console", ask: Approval) -> None:
    if await asking.confirm(app, f"Stop spending, and cancel run #{ask.run_id}? Its work so far is kept."):
        await app.crew.answer(ask.id, yes=False)


async def _yes_with_limit(app: "Console", ask: Approval) -> None:
    if budget := await commands.ask_limit(app, await app.crew.runs.get(ask.run_id)):
        await app.crew.answer(ask.id, yes=True, budget=budget)


async def _answer(app: "Console", ask: Approval, title: str = "Your answer") -> None:
    async def send(text: str) -> None:
        await app.crew.answer(ask.id, yes=True, text=text.strip())

    await asking.write(app, ask.key, "a, then r", title, ask.subject, send)


async def _reply(app: "Console", ask: Approval) -> None:
    await _answer(app, ask, f"Reply to @{ask.seat}")  # the office turns the answer into mail


async def _edit(app: "Console", run: Run) -> None:
    await commands.edit_artifact(app, await app.crew.results.artifact(run))
    app.main.focus_requests(run.id)


def _offer(
    key: str,
    name: str,
    help: str,
    kinds: tuple[str, ...],
    answer: Callable[["Console", Any], Coroutine[Any, Any, None]],
    *,
    grants: bool = False,
) -> Action:
    def hidden(pane: _Queue) -> bool:
        need = pane.current
        return (
            need is None
            or kind_of(need) not in kinds
            or (answer is _always and not getattr(need, "like", ""))
        )

    def unread(pane: _Queue) -> str:
        return "" if pane.read_whole or not grants else "Read all of it first: Space shows more."

    return Action(key, name, help, unread, lambda pane: pane.answer(answer), hidden=hidden)


ACTIONS = (
    _offer(
        "y", "yes", "Say yes to a command, call or question", (*_PERMISSIONS, "question"), _yes, grants=True
    ),
    _offer("n", "no", "Say no, with a note if you like", (*_PERMISSIONS, "question"), _no),
    _offer(
        "A",
        "yes to its like",
        "Say yes to this and its like, for this run",
        _PERMISSIONS,
        _always,
        grants=True,
    ),
    _offer("r,enter", "answer", "Write the answer to a question", ("question",), _answer),
    _offer("y", "go on", "Let a run spend past the soft mark", ("spend",), _yes, grants=True),
    _offer("+", "new limit", "Let it go on, with a new limit", ("spend",), _yes_with_limit),
    _offer("n", "stop", "Refuse more spend, which cancels the run", ("spend",), _stop),
    _offer("y", "dismiss", "Dismiss a message", ("message",), _yes),
    _offer("r,enter", "reply", "Reply to a message", ("message",), _reply),
    _offer("y", "resume", "Resume a paused run", ("paused", "until"), commands.resume, grants=True),
    _offer("e", "edit", "Edit what the run made before it stopped for you", ("until",), _edit),
    _offer("+", "new limit", "Resume it with a new limit", ("paused",), commands.resume_with_limit),
    _offer("n", "cancel", "Cancel a paused run", ("paused", "until"), commands.cancel_run),
)
