"""Who is waiting, and whether the turn's record shows that they were answered.

Every check reads the calls of the whole turn: an answer given in one iteration is not owed again.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from engine.tools.tool import Tool
from engine.turn.active import ActiveTurn
from store.records import Json, ToolCall


@dataclass(frozen=True)
class Checks:
    turn: ActiveTurn
    tools: Sequence[Tool]  # the executor's built-in ones

    async def on_submission(self, work: Json) -> str:
        """The first check, while the executor can still mend its claim. Returns the objection."""
        record, outcome = self.turn.record, work.get("outcome")
        if outcome == "blocked" and not work["evidence"].strip():
            return "`blocked` needs `evidence`: what you tried, and what stopped you."
        if outcome == "no_action" and record.run_id and not work["summary"].strip():
            return "`no_action` needs its reason in `summary`."
        if outcome == "no_action" and not record.run_id and record.reply != "none":
            return (
                f"Somebody is waiting, and silence is not a decline. If you decline, say so. {self.remedy()}"
            )
        if outcome == "delivered":
            if missing := await self.unmet():
                return missing
            if record.reply == "engine" and not (work["summary"] + work["artifact"]).strip():
                return f"That would pass on nothing. {self.remedy()}"
            citable = sorted({call.name for call in self._reached(await self._calls())})
            if self._owed_by_tool() and not set(citable) & set(work["deliveries"]):
                return f"`deliveries` must name a call that reached whoever is waiting: {', '.join(citable)}."
        return await self.turn.assignment.objection(work)

    async def before_review(self, outcome: str) -> tuple[str, str]:
        """The second check, which may settle the iteration at no model cost. Returns decision and notes."""
        if outcome == "no_action" and self.turn.record.reply == "none":
            if not any(call.surface or call.effect == "write" for call in await self._calls()):
                return "skipped", ""
        elif outcome == "delivered" and (missing := await self.unmet()):
            return "self_iterate", missing
        return "", ""

    async def after_review(self, outcome: str) -> str:
        """The third check: why the reviewer's `done` cannot stand."""
        if outcome in ("blocked", "no_action", "needs_crew"):  # each excuses a change, but never a reply
            return await self._unanswered()
        return await self.unmet()

    async def unmet(self) -> str:
        assignment = self.turn.assignment
        if assignment.owes_change and not await assignment.diff() and not self._stands_by_its_work():
            return (
                "No file in the workspace has changed in this turn, so make the change."
                " If none is possible or needed, report `blocked` or `no_action`, and why."
            )
        return await self._unanswered()

    def remedy(self) -> str:
        """How to deliver where the asker is."""
        surface = self._surface()
        if self.turn.record.reply == "engine":
            return "Put your answer in `artifact` and report `delivered`; the engine passes it on."
        if surface in self._servers():
            return f"Reply through the MCP server {surface}: list_mcp_server_tools, then activate_tool."
        names = [tool.name for tool in self.tools if tool.surface and surface in ("", tool.surface)]
        return f"Reply with one of: {', '.join(names or ['the tools of your MCP servers'])}."

    def _stands_by_its_work(self) -> bool:
        """In the text protocol, answering an objection with the same code is how a model says so."""
        return self.turn.assignment.expected == "revision" and "text_protocol" in self.turn.record.route

    async def _unanswered(self) -> str:
        calls = await self._calls()
        if not self._owed_by_tool() or self._reached(calls):
            return ""
        where = f" on {self._surface()}" if self._surface() else ""
        if elsewhere := sorted({f"{call.name} reached {call.surface}" for call in calls if call.surface}):
            where += f" ({', '.join(elsewhere)})"
        return f"Nothing has reached whoever is waiting{where}. {self.remedy()}"

    def _servers(self) -> list[str]:
        return self.turn.services.mcp.names(self.turn.seat)

    def _held(self) -> set[str]:
        return {tool.surface for tool in self.tools if tool.surface} | set(self._servers())

    def _owed_by_tool(self) -> bool:
        return self.turn.record.reply == "tool" and bool(self._held())

    def _surface(self) -> str:
        """Where the reply is owed. Any delivery counts if that is unknown, or the seat has no tool there."""
        surface = self.turn.record.surface
        return surface if surface in self._held() else ""

    def _reached(self, calls: list[ToolCall]) -> list[ToolCall]:
        return [call for call in calls if call.surface and self._surface() in ("", call.surface)]

    async def _calls(self) -> list[ToolCall]:
        where = "turn_id = ? AND status = 'ok' AND effect != 'read'"
        return await self.turn.services.store.find(ToolCall, where, self.turn.record.id)
