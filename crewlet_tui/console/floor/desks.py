"""What the floor shows, as plain values. Two equal pictures need no repaint."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from functools import lru_cache

from crewlet_tui.console.scene import Scene
from crewlet_tui.tool_calls import summary
from crewlet_tui.wording import arguments_of, one_line, parked_for, result
from engine.org.chart import Org, Seat
from store.records import Approval, Stage, Turn

_MOST_LINKS = 8


@dataclass(frozen=True)
class Desk:
    handle: str
    name: str
    part: str
    state: str = "idle"
    doing: str = "idle"
    task: str = ""
    round: int = 0
    line: str = ""  # the last thing it said, or else its goal
    queue: int = 0
    workers: tuple[tuple[str, str], ...] = ()  # the state and title of each


@dataclass(frozen=True)
class Meeting:
    title: str
    seats: tuple[str, ...]
    speaker: str
    line: str


@dataclass(frozen=True)
class Picture:
    desks: dict[str, Desk]
    meeting: Meeting | None
    links: tuple[tuple[str, str], ...]  # seats that are talking outside the meeting room


def picture(org: Org, scene: Scene) -> Picture:
    turns: dict[str, list[Turn]] = defaultdict(list)
    for turn in scene.turns.values():
        turns[turn.seat].append(turn)
    asks = {ask.seat: ask for ask in sorted(scene.approvals.values(), key=lambda ask: ask.kind != "message")}
    desks = {h: _desk(seat, turns[h], asks.get(h), scene, org.zone) for h, seat in org.seats.items()}
    debate = next((stage for stage in scene.stages.values() if _is_debating(stage, scene)), None)
    links = [
        (turn.seat, other)
        for turn in scene.running
        if not (debate and turn.stage_id == debate.id)
        for other in _listeners(turn)
        if other != turn.seat and other in desks and turn.seat in desks
    ]
    for _, listener in links:
        if desks[listener].state == "idle":
            desks[listener] = replace(desks[listener], state="talking", doing="listening")
    return Picture(desks, _meeting(debate, desks, scene) if debate else None, tuple(links[:_MOST_LINKS]))


def _is_debating(stage: Stage, scene: Scene) -> bool:
    run = scene.runs.get(stage.run_id)
    return stage.mode == "debate" and len(stage.seats) > 1 and run is not None and run.status == "running"


def _listeners(turn: Turn) -> list[str]:
    return turn.audience or ([turn.sender] if turn.trigger in ("ask", "answer") else [])


def _meeting(stage: Stage, desks: dict[str, Desk], scene: Scene) -> Meeting:
    seats = tuple(seat for seat in stage.seats if seat in desks)
    turn = next((turn for turn in scene.running if turn.stage_id == stage.id), None)
    speaker, line = turn.seat if turn else "", _last_line(scene.lines.get(turn.id, "")) if turn else ""
    spoken = [t for seat in seats if (t := scene.last.get(seat)) and t.stage_id == stage.id]
    if spoken and not line:  # what was said last stays on the table until the next speaker begins
        before = max(spoken, key=lambda turn: turn.ended_at)
        speaker, line = before.seat, one_line(before.artifact or before.summary)
    return Meeting(one_line(turn.title if turn else stage.name.capitalize()), seats, speaker, line)


def _desk(seat: Seat, turns: list[Turn], ask: Approval | None, scene: Scene, zone: tzinfo | None) -> Desk:
    desk = _vacant(seat.handle, seat.name, tuple(seat.role.plays), seat.role.goal, seat.kind == "human")
    running = next((turn for turn in turns if turn.status == "running"), None)
    last = scene.last.get(seat.handle)
    if running:
        desk = _at_work(desk, running, scene, zone)
    elif seat.handle in scene.paused_seats:
        desk = replace(desk, state="stopped", doing="paused")
    elif parked := next((turn for turn in turns if turn.status == "parked"), None):
        state = "working" if parked.parked_for == "job" else "stopped"
        desk = replace(desk, state=state, doing=parked_for(parked.parked_for))
        desk = replace(desk, task=one_line(parked.title))
    elif last and last.status == "failed":
        doing = f"failed: {last.error_kind.replace('_', ' ')}"
        desk = replace(desk, state="error", doing=doing, task=one_line(last.title), line=one_line(last.error))
    elif last and last.status == "done":
        doing = result(last) if last.outcome == "needs_crew" else f"✓ {one_line(last.title)}"
        desk = replace(desk, doing=doing, line=one_line(last.summary))
    if ask and not (running and ask.kind == "message"):
        desk = replace(desk, state="needs", doing=f"needs you: {ask.kind}", line=one_line(ask.subject))
    queue = sum(turn.status == "queued" for turn in turns) + scene.mail.get(seat.handle, 0)
    return replace(desk, queue=queue) if queue else desk


@lru_cache(maxsize=1024)
def _vacant(handle: str, name: str, plays: tuple[str, ...], goal: str, human: bool) -> Desk:
    return Desk(
        handle, one_line(name), ", ".join(plays), doing="human" if human else "idle", line=one_line(goal)
    )


def _at_work(desk: Desk, turn: Turn, scene: Scene, zone: tzinfo | None) -> Desk:
    activity, call = scene.doing.get(turn.id), scene.calls.get(turn.id)
    state, doing = "thinking", "reviewing" if turn.id in scene.reviewing else "thinking"
    line = _last_line(scene.lines.get(turn.id, ""))
    if activity and activity.state == "working":
        about = _subject(call.name, call.arguments) if call and call.id == activity.call_id else ""
        state, doing = "working", one_line(f"{activity.text} {about}")
    elif activity and activity.until:
        state, doing = "stopped", f"retry at {datetime.fromtimestamp(activity.until, zone):%H:%M:%S}"
        line = one_line(activity.text)
    elif activity and activity.state == "waiting":
        state, doing = "stopped", one_line(f"waiting: {activity.text}")
    elif listeners := [other for other in _listeners(turn) if other != turn.seat]:
        state, doing = "talking", one_line(f"to @{listeners[0]}") if len(listeners) == 1 else "speaking"
    workers = tuple(
        (
            "working" if (now := scene.doing.get(id)) and now.state == "working" else "thinking",
            one_line(w.title),
        )
        for id, w in scene.workers.items()
        if w.turn_id == turn.id
    )
    desk = replace(desk, task=one_line(turn.title, 80), round=activity.round if activity else 0)
    return replace(desk, state=state, doing=doing, line=line, workers=workers)


def _last_line(text: str) -> str:
    return one_line(text.strip().rpartition("\n")[2])


@lru_cache(maxsize=32)
def _subject(name: str, arguments: str) -> str:
    return summary(name, arguments_of(arguments))
