"""The engine's events as lines for people, with a live line beneath them on a terminal."""

import asyncio
import time

from crewlet_tui.cli.output import Output, indented
from crewlet_tui.tool_calls import summary
from crewlet_tui.wording import arguments_of, joined, result, terms
from engine.core.events import Activity, CommandOutput, Delta, Event, Notice, OrgReloaded
from engine.runs.evidence import check_name
from store.money import dollars
from store.records import UNANSWERED, Approval, Charge, Check, Note, Phase, Round, Run, Stage, ToolCall, Turn

_FRAME_SECONDS = 0.2
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_FAILING_LINES = 8
_GOOD_NEWS = ("", "delivered", "approves", "no action")
Line = tuple[str, str]  # text and colour


class Progress:
    def __init__(self, out: Output) -> None:
        self._out, self._gist = out, out.gist
        self._statuses: dict[tuple[str, str], str] = {}
        self._names: dict[str, str] = {}  # of who takes each turn
        self._attempts: dict[str, int] = {}  # by commit
        self._expected: list[str] = []  # the seats that the stage's heading announced, until each starts
        self._doing: dict[str, str] = {}  # by turn, or by check
        self._saying = ""
        self._speaker = ""
        self._spent = 0
        self._drawing = False

    def __call__(self, event: Event) -> None:
        if isinstance(event, Turn):
            self._names[event.id] = f"@{event.seat}" + (
                f" (attempt {event.candidate})" if event.candidate else ""
            )
            if event.candidate and event.commit:
                self._attempts[event.commit] = event.candidate
        if self._is_news(event) and (line := self._line(event)):
            self._out.say(*line)
        if self._out.live:
            self._follow(event)

    def _is_news(self, event: Event) -> bool:
        """A record is saved many times, but only a change of its status is told."""
        if not isinstance(event, Run | Stage | Turn | Phase | Check | Note | Approval):
            return True
        key = (event.type, event.id)
        known, self._statuses[key] = self._statuses.get(key), event.status
        return known != event.status

    def _line(self, event: Event) -> Line | None:
        who = f"  {self._names.get(getattr(event, 'turn_id', ''), '')}"
        match event:
            case Run(status="running"):
                return f"Run {event.id} · {terms(event)} · limit {dollars(event.limit)}", "bold"
            case Stage(status="running"):
                self._expected = list(event.seats)
                return f"▸ {event.name}: {', '.join(f'@{seat}' for seat in event.seats)}", "bold"
            case Turn():
                return self._turn(event)
            case Phase(status="open") if event.continues:
                return f"{who} continues the conversation of turn {event.continues.partition('.')[0]}", "dim"
            case Round() if event.text.strip():
                return f"{who} {self._gist(event.text, 300)}", ""
            case ToolCall() if not (event.name.startswith("submit_") and event.status == "ok"):
                return self._call(who, event)
            case Check() if not (event.status == "running" and self._out.live):
                return self._check(event)
            case Note():
                return f"  ➜ note to @{event.seat}, {event.status}: {self._gist(event.text)}", "cyan"
            case Approval():
                asker = f"@{event.seat} " if event.seat else ""
                state = "needs you" if event.status == "open" else event.status
                return f"  ◆ {asker}{state} ({event.id}, {event.kind}): {self._gist(event.subject)}", "yellow"
            case Activity(state="waiting"):
                seconds = f" {max(1, round(event.until - time.time()))} s to retry" if event.until else ""
                return f"{who} waits{seconds}: {self._gist(event.text, 300)}", "yellow"
            case Notice():
                return f"! {indented(event.text).lstrip()}", "red" if event.level == "error" else "yellow"
            case OrgReloaded():
                return "The org file was reloaded.", "dim"
        return None

    def _call(self, who: str, call: ToolCall) -> Line | None:
        if call.status in UNANSWERED:
            return None
        arguments = arguments_of(self._out.clean(call.arguments))
        what = f"{call.name} {self._gist(summary(call.name, arguments), 80)}".strip()
        if call.status == "ok":
            return f"{who} ✓ {what}", "dim"
        return f"{who} ✗ {what}: {self._gist(call.result, 160) or call.status}", "red"

    def _turn(self, turn: Turn) -> Line | None:
        who = f"  {self._names[turn.id]}"
        if turn.status == "running" and not turn.run_id:
            return f"▸ @{turn.seat}: {self._gist(turn.title)}", "bold"
        if turn.status == "running" and turn.seat in self._expected:
            self._expected.remove(turn.seat)
        elif turn.status == "running" and not turn.candidate:
            return f"{who} starts: {self._gist(turn.title)}", "bold"
        if turn.status == "done":
            word = result(turn)
            outcome = f" ({word})" if word not in ("", "delivered") else ""
            said = self._gist(turn.summary or turn.artifact or turn.title, 300)
            return f"{who} finished{outcome}: {said}", "green" if word in _GOOD_NEWS else "yellow"
        if turn.status == "failed":
            return f"{who} failed ({turn.error_kind}): {self._gist(turn.error, 300)}", "red"
        if turn.status == "parked" and turn.parked_for != "declined":  # a declined one is cancelled next
            return f"{who} is parked ({turn.parked_for})", "yellow"
        return None

    def _check(self, check: Check) -> Line:
        attempt = f" (attempt {number})" if (number := self._attempts.get(check.commit)) else ""
        line = f"  {check_name(check)}{attempt} {check.status}: {self._gist(check.command)}"
        if check.status == "failed" and check.purpose not in ("baseline", "old_code"):
            ending = "\n".join(
                self._gist(line, 200) for line in check.output.strip().splitlines()[-_FAILING_LINES:]
            )
            return f"{line}\n{indented(ending)}".rstrip(), "red"
        return line, "green" if check.status == "passed" else "dim"

    def _follow(self, event: Event) -> None:
        match event:
            case Activity():
                doing = event.text if event.state == "working" else event.state
                self._doing[event.turn_id] = f"{self._names.get(event.turn_id, f'@{event.seat}')} {doing}"
            case Delta(kind="text"):
                earlier = self._saying if self._speaker == event.phase_id else ""
                self._speaker, self._saying = event.phase_id, (earlier + event.text)[-1000:]
            case CommandOutput(background=False):
                earlier = self._saying if self._speaker == (event.call_id or event.check_id) else ""
                self._speaker, self._saying = event.call_id or event.check_id, (earlier + event.text)[-1000:]
            case Round() | ToolCall():
                self._saying = ""
            case Check(status="running"):
                self._doing[event.id] = check_name(event)
            case Turn() | Check() if event.status != "running":
                self._doing.pop(event.id, None)
                self._saying = "" if self._speaker == event.id else self._saying
            case Charge(status="settled" | "estimated"):
                self._spent += event.cost or 0
        if self._doing and not self._drawing:
            self._draw()

    def _draw(self) -> None:
        self._drawing = bool(self._doing)
        if not self._drawing:
            self._out.status("")
            return
        # The word being written is left out, since half a secret would not be masked.
        saying = self._out.clean(self._saying).rpartition(" ")[0][-50:]
        spinner = _SPINNER[int(time.monotonic() / _FRAME_SECONDS) % len(_SPINNER)]
        spent = self._spent and f"{dollars(self._spent)} so far"
        self._out.status(f"{spinner} {joined(spent, *self._doing.values(), saying)}")
        asyncio.get_running_loop().call_later(_FRAME_SECONDS, self._draw)
