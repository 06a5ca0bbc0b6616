"""An office turn: the mail that it answers, what it is told, and what commits with its end."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime

from pydantic import Field

from engine.core import full_disk
from engine.core.errors import Parked, Refused
from engine.core.text import gist
from engine.models import retries
from engine.office.memory import Memories
from engine.office.text import who
from engine.office.threads import Threads
from engine.office.tracker import Tracker
from engine.tools.tool import ToolError
from engine.turn.assignment import Assignment
from engine.turn.handbook import Handbook, may_have_one
from engine.turn.prompt import Section, fill
from engine.turn.submissions import Work
from engine.workspace.clone import Clone
from engine.workspace.workspace import OFFICE_CLONES, Workspace
from store.office import Item, Mail
from store.records import ToolCall, Turn
from store.table import Record

# Failures that the operator can put right: at the vendor, which no event tells of, or in the org file.
# An `error` is an outside agent that broke down, or a workspace that was refused.
_FIXED_OUTSIDE = ("auth", "not_found")
_FIXED_IN_THE_ORG = ("bad_request", "context_exceeded", "prompt_cut", "max_tokens", "timeout", "error")
LEAST_CALLS_FOR_A_SKILL = 5
_STRENGTH = ("none", "engine", "tool")


class OfficeWork(Work):
    deliveries: list[str] = Field([], description="Names of the tools whose calls reached whoever is waiting")
    skill_name: str = ""
    skill: str = Field("", description="Only after five or more calls that you would repeat: the steps")


def draft_turn(id: str, mails: Sequence[Mail]) -> Turn:
    """One turn for the waiting mail of a thread. It owes the most that any of them asks for."""
    strongest = max(mails, key=lambda mail: (_STRENGTH.index(mail.reply), bool(mail.surface)))
    # The shallowest counts, so that a loop which has reached the cap cannot fail a fresh request with it.
    shallowest = min(mails, key=lambda mail: mail.depth)
    on_item = next((mail for mail in mails if mail.item), None)
    return Turn(
        id=id,
        key=f"mail/{mails[0].id}",
        seat=strongest.seat,
        trigger=strongest.trigger,
        title=gist(strongest.text, 80),
        task="\n\n".join(map(_framed, mails)),
        reply=strongest.reply,
        surface=strongest.surface if strongest.reply == "tool" else "",
        sender=strongest.sender,
        thread=strongest.thread,
        depth=shallowest.depth,
        chain=shallowest.chain,
        audience=list(dict.fromkeys(mail.sender for mail in mails if mail.sender)),
        item=on_item.item if on_item else "",
        item_basis="" if on_item is None else "asked_by" if on_item.trigger == "ask" else "trigger",
    )


def _framed(mail: Mail) -> str:
    name = "unassigned" if (mail.trigger, mail.reply) == ("assignment", "none") else mail.trigger
    place = f"page {mail.thread}" if mail.surface == "page" else mail.thread
    return fill(
        name, "engine.office", sender=who(mail.sender), place=place, source=mail.surface, text=mail.text
    )


@dataclass(kw_only=True)
class OfficeTurn(Assignment):
    mails: Sequence[Mail]
    tracker: Tracker
    workspace: Workspace
    submission: type[Work] = OfficeWork
    _snapshot: str = ""
    _clone: Clone | None = None
    _handbook: Handbook | None = None
    _lock: asyncio.Lock = field(default_factory=asyncio.Lock)

    def __post_init__(self) -> None:
        self._post = self.tracker.post
        self._store = self._post.services.store
        if all(mail.timeout for mail in self.mails):
            self.timeout = max(mail.timeout for mail in self.mails)

    async def clone(self) -> Clone:
        async with self._lock:
            if self._clone is None:
                name = f"{OFFICE_CLONES}/{self.turn.seat}"
                self._clone = await self.workspace.clone(name, await self._commit(), keep=True)
            return self._clone

    async def handbook(self) -> Handbook:
        if self._handbook is None and (self._snapshot or may_have_one(self.workspace.root)):
            with suppress(Refused):  # a chat needs no snapshot
                self._handbook = await Handbook.load(self.workspace, await self._commit())
        return self._handbook or Handbook()

    async def context(self, window: int, text_protocol: bool) -> list[Section]:
        item = await self._store.get(Item, self.turn.item)
        described = await self.tracker.describe(item, characters=1_500) if item else ""
        now = datetime.now(self._post.services.org().zone)
        return [
            Section("now", "Now", f"{now:%A %Y-%m-%d %H:%M %Z}"),
            Section("work_item", "The work item", described, elastic=True),
            Section(
                "thread", "Earlier in this thread", await Threads(self._store).ledger(self.turn), elastic=True
            ),
        ]

    async def conclude(self) -> Sequence[Record]:
        turn = self.turn
        if turn.status == "failed" and (problem := await self._in_the_way()):
            until = time.time() + retries.PAUSE_SECONDS if turn.error_kind in _FIXED_OUTSIDE else 0
            raise Parked("error", problem, until=until)
        for mail in self.mails:
            mail.status = "done"
        await self._charge_to_sole_write()
        return [*self.mails, *await self._answer(), *await self._skill()]

    async def _in_the_way(self) -> str:
        """Why the turn failed, if the operator can mend it."""
        turn, services = self.turn, self._post.services
        if turn.error_kind in (*_FIXED_OUTSIDE, *_FIXED_IN_THE_ORG) or full_disk.says_full(turn.error):
            return turn.error
        seat = services.org().seats.get(turn.seat)
        if seat is None or turn.surface not in services.mcp.names(seat):
            return ""
        try:
            replying = {tool.name for tool in await services.mcp.tools(seat, turn.surface) if tool.surface}
        except ToolError as error:
            return str(error)
        tried = [c for c in await self._store.find(ToolCall, "turn_id = ?", turn.id) if c.name in replying]
        if tried and all(call.status == "error" for call in tried):
            return f"The reply could not be sent on {turn.surface}: {gist(tried[-1].result, 400)}"
        return ""

    async def _commit(self) -> str:
        self._snapshot = self._snapshot or await self.workspace.snapshot()
        return self._snapshot

    async def _charge_to_sole_write(self) -> None:
        written = await self._store.rows(
            "SELECT DISTINCT subject FROM comments JOIN items ON items.id = subject WHERE turn_id = ?",
            self.turn.id,
        )
        if not self.turn.item and len(written) == 1:
            self.turn.item, self.turn.item_basis = written[0][0], "sole_write"

    async def _answer(self) -> list[Mail]:
        """However the turn ended, whoever asked hears of it. The asks of one thread all have one asker."""
        turn, asks = self.turn, [mail for mail in self.mails if mail.trigger == "ask"]
        if not asks:
            return await self._follow_up()
        text = turn.artifact or turn.summary
        if turn.status != "done":
            text = f"(No answer: the turn ended as {turn.error_kind or turn.status}. {gist(turn.error, 400)})"
        elif turn.outcome == "blocked":
            text += f"\n\nBlocked on: {turn.submission['evidence']}"
        return await self._post.answer(max(asks, key=lambda ask: ask.depth), text, turn.id)

    async def _follow_up(self) -> list[Mail]:
        """A seat that had to ask a third colleague passes on what it has learned."""
        turn = self.turn
        if (turn.trigger, turn.status) != ("answer", "done") or turn.outcome == "no_action":
            return []
        where = "seat = ? AND thread = ? AND \"trigger\" = 'ask' AND status = 'done'"
        asked = await self._store.last(Mail, where, turn.seat, turn.thread)
        if asked is None:
            return []
        return await self._post.answer(replace(asked, depth=turn.depth), turn.artifact, turn.id)

    async def _skill(self) -> Sequence[Record]:
        turn, work = self.turn, self.turn.submission
        if turn.status != "done" or not work.get("skill"):
            return ()
        [(calls,)] = await self._store.rows(
            "SELECT count(*) FROM tool_calls WHERE turn_id = ? AND status = 'ok' AND name NOT LIKE 'submit%'",
            turn.id,
        )
        if calls < LEAST_CALLS_FOR_A_SKILL:
            return ()
        return await Memories(self._post.services).skill(
            turn, work["skill_name"] or turn.title, work["skill"]
        )
