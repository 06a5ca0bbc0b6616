"""The tools that one phase may call, and the ways in which it can add to them."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from engine.models.messages import ToolSpec
from engine.tools import shell
from engine.tools.skill_files import MAX_BYTES, ToolSkill
from engine.tools.tool import Arguments, Context, Output, Tool, ToolError, tool
from engine.turn.active import ActiveTurn
from engine.turn.prompt import bullets, weigh
from store.records import Phase, ToolCall

OWN_TOOLS = ("read_result", "list_mcp_server_tools", "activate_tool", "load_tool_skill")
_PAGE_HEADING = 150


class ResultPage(Arguments):
    id: str
    offset: int = 0


class ServerName(Arguments):
    server: str


class ToolName(Arguments):
    name: str


class SkillKey(Arguments):
    key: str


class Surface:
    def __init__(
        self, turn: ActiveTurn, phase: Phase, tools: Sequence[Tool], closing: Tool | None, window: int
    ) -> None:
        self._turn = turn
        self._phase = phase
        self.closing = closing
        self.window = window
        self.text_protocol = phase.text_protocol
        working = phase.kind in ("execute", "worker", "onboarding")
        self.servers = turn.services.mcp.names(turn.seat) if working else []
        self._listed = list(dict.fromkeys(entry.rpartition("/")[0] for entry in phase.activated))
        self.tools = {tool.name: tool for tool in tools if phase.text_protocol or not tool.text_only}
        self.skills: list[ToolSkill] = []
        self.specs: tuple[ToolSpec, ...] = ()
        own = [tool(self.read_result, "read")] if working else []
        if "run_shell" in self.tools:
            own.append(shell.OUTPUT_TOOL)
        if self.servers:
            own.append(tool(self.list_mcp_server_tools, "read", result_limit=32_000))
            own.append(tool(self.activate_tool, "record"))
        self._add(*own, *([closing] if closing else []))

    @property
    def room(self) -> int:
        """For one result: under a quarter of the window in any script."""
        return self.window // 2

    async def restore(self) -> None:
        """A re-entered phase has the tools that it had activated, as far as their servers still do."""
        for server in self._listed:
            with suppress(ToolError):
                self._add(
                    *(t for t in await self._served(server) if f"{server}/{t.name}" in self._phase.activated)
                )

    def lookup(self, name: str) -> Tool:
        found = self.tools.get(name)
        if found is None:
            more = " A tool of an MCP server needs activate_tool first." if self.servers else ""
            raise ToolError(f"There is no tool {name!r} here. You have: {', '.join(self.tools)}.{more}")
        if self.skills and name not in OWN_TOOLS:
            library, phase = self._turn.skills, self._phase
            if keys := library.missing(phase.kind, found, phase.loaded_skills, self.tools, self.servers):
                raise ToolError(
                    f"Not run. First call load_tool_skill for {', '.join(keys)}, then call {name} again."
                )
        return found

    async def read_result(self, context: Context, page: ResultPage) -> str:
        """Read on in a long tool result whose middle was left out."""
        call = await self._turn.services.store.get(ToolCall, page.id)
        if call is None or call.turn_id != context.turn.id:
            raise ToolError(
                f"This turn has no result {page.id!r}. Use the id given where the text was left out."
            )
        start = max(0, page.offset)
        if start >= len(call.result):
            raise ToolError(f"That result has only {len(call.result)} characters.")
        text = call.result[start : start + Tool.result_limit - _PAGE_HEADING]
        while weigh(text) > max(self.room - _PAGE_HEADING, _PAGE_HEADING):  # or it would be cut in its turn
            text = text[: len(text) * 9 // 10]
        return f"[characters {start} to {start + len(text)} of {len(call.result)}]\n{text}"

    async def list_mcp_server_tools(self, context: Context, asked: ServerName) -> str:
        """List the tools of one MCP server."""
        if asked.server not in self.servers:
            raise ToolError(f"There is no server {asked.server!r}. You have: {', '.join(self.servers)}.")
        served = await self._served(asked.server)
        self._listed = list(dict.fromkeys([asked.server, *self._listed]))
        lines = (
            f"{t.name}{' (read)' * (t.effect == 'read')}: {' '.join(t.description.split())[:160]}"
            for t in served
        )
        return bullets(lines) or "That server has no tool that you may use."

    async def activate_tool(self, context: Context, asked: ToolName) -> Output:
        """Make a tool of an MCP server callable, from your next reply on."""
        if asked.name in self.tools:
            return Output(f"{asked.name} is already active.")
        # Servers that were listed come first, so that the others need not be started.
        problems = [f"No server has a tool {asked.name!r} that you may use. See list_mcp_server_tools."]
        for servers in (self._listed, [server for server in self.servers if server not in self._listed]):
            for served in await asyncio.gather(*map(self._served, servers), return_exceptions=True):
                if isinstance(served, BaseException):
                    problems.append(str(served))
                elif found := next((t for t in served if t.name == asked.name), None):
                    self._add(found)
                    self._phase.activated.append(f"{found.server}/{found.name}")
                    return Output(f"{found.name} is active.", records=[self._phase])
        raise ToolError("\n".join(problems))

    async def load_tool_skill(self, context: Context, asked: SkillKey) -> Output:
        """Read a tool skill: how this org wants a tool to be used."""
        skill = next((skill for skill in self.skills if skill.key == asked.key), None)
        if skill is None:
            raise ToolError(
                f"There is no tool skill {asked.key!r}. You have: {', '.join(s.key for s in self.skills)}."
            )
        self._phase.loaded_skills = list(dict.fromkeys([*self._phase.loaded_skills, skill.key]))
        return Output(skill.body, records=[self._phase])

    async def _served(self, server: str) -> list[Tool]:
        served = await self._turn.services.mcp.tools(self._turn.seat, server)
        return [tool for tool in served if self._phase.kind == "execute" or tool.effect == "read"]

    def _add(self, *tools: Tool) -> None:
        self.tools |= {added.name: added for added in tools}
        if self._phase.kind in ("execute", "worker"):  # a tool that is activated may bring a skill with it
            self.skills = self._turn.skills.tool_skills(self._phase.kind, self.tools, self.servers)
        if self.skills:
            self.tools["load_tool_skill"] = tool(self.load_tool_skill, "record", result_limit=MAX_BYTES)
        self.specs = tuple(each.spec for each in self.tools.values())
