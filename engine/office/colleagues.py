"""Finding a colleague, and asking one."""

from dataclasses import dataclass

from pydantic import Field

from engine.core.text import gist
from engine.office.post import Post
from engine.org.chart import Seat
from engine.org.names import fold
from engine.runs.options import checked_text
from engine.tools.tool import Arguments, Context, Output, Tool, ToolError, tool
from engine.turn.prompt import bullets
from store.office import Mail

MOST_LISTED = 30


class Lookup(Arguments):
    query: str = Field("", description="A name, unit or subject. Empty lists everyone")


class Question(Arguments):
    target: str
    brief: str


@dataclass(frozen=True)
class Colleagues:
    post: Post

    def tools(self) -> list[Tool]:
        return [tool(self.lookup_colleague, "read"), tool(self.a2a_ask, "record", surface="a2a")]

    async def lookup_colleague(self, context: Context, asked: Lookup) -> str:
        """Find who does what."""
        words = fold(asked.query).split()
        scores = {
            seat.handle: sum(word in fold(_card(seat, 10_000)) for word in words)
            for seat in context.org.seats.values()
        }
        found = sorted(filter(scores.__getitem__, scores), key=lambda handle: -scores[handle])
        heading = "Nobody matches. Everyone:\n" if words and not found else ""
        handles = found or list(scores)
        more = f"\n{len(handles) - MOST_LISTED} more. Narrow the query." * (len(handles) > MOST_LISTED)
        return heading + bullets(_card(context.org.seats[h], 240) for h in handles[:MOST_LISTED]) + more

    async def a2a_ask(self, context: Context, asked: Question) -> Output:
        """Ask a colleague one self-contained question. The answer wakes you in a later turn."""
        turn, store = context.turn, self.post.services.store
        seat = self.post.services.org().seat(asked.target)
        if seat.handle == turn.seat:
            raise ToolError("You cannot ask yourself. See lookup_colleague.")
        text = store.scrub(checked_text(asked.brief, "brief"))
        if await store.last(Mail, "from_turn = ? AND seat = ? AND text = ?", turn.id, seat.handle, text):
            raise ToolError(f"You have already asked @{seat.handle} that. The answer comes after this turn.")
        thread = f"@{turn.seat}/{turn.thread}"
        mail = Mail(id="", seat=seat.handle, trigger="ask", thread=thread, text=text, reply="engine")
        mail.item = turn.item
        records = await self.post.address(turn, mail)
        return Output(f"Asked.{self.post.receipt(records)} Do not wait for the answer.", records=records)


def _card(seat: Seat, characters: int) -> str:
    facts = [
        f"@{seat.handle} {seat.name}",
        "a person" * (seat.kind == "human"),
        " / ".join(seat.path),
        ", ".join(seat.role.plays),
        f"reports to {', '.join(seat.managers)}" * bool(seat.managers),
        gist(" ".join([seat.role.goal, *seat.role.responsibilities]), characters),
    ]
    return "; ".join(filter(None, facts))
