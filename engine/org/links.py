"""Checking that each name in the file refers to something."""

from collections.abc import Collection, Iterable, Iterator
from functools import cache
from itertools import islice

from engine.org.agents import BUILT_IN, KNOWN, usual
from engine.org.charting import Draft
from engine.org.names import fold, nearest, quoted, suggest
from engine.org.problems import MAX_PROBLEMS, Place, Problem
from engine.org.schema import PARTS, Chains, OrgFile, Role, UnitSpec, Worker

BUILT_IN_TOOLS = (
    *("read_file", "write_file", "edit_file", "list_dir", "glob", "grep", "run_shell", "web_fetch"),
    *("shell_output", "read_result", "todo_write", "ask_operator", "start_run", "run_sandbox", "delegate"),
    *("submit_work", "submit_review", "submit_verdict", "submit_result"),
    *("list_mcp_server_tools", "activate_tool", "a2a_ask", "lookup_colleague"),
    *("reflect_and_persist", "query_episodes", "use_skill", "load_tool_skill", "mark_onboarded"),
    *("list_work_items", "get_work_item", "create_work_item", "update_work_item", "comment_on_work_item"),
    *("search_knowledge", "list_pages", "get_page", "write_page", "save_page", "comment_on_page"),
)


def check_links(file: OrgFile, draft: Draft) -> Iterator[Problem]:
    yield from _repeats([server.name for server in file.mcp_servers], ("mcp_servers",))
    for place, role in draft.roles:
        yield from _role(file, role, place)
    for place, spec in draft.specs:
        yield from _owner(file, spec, place)
    yield from _workers(file)
    yield from _stages(file, draft)
    for place, name, known in _unknown_agents(file, draft):
        if meant := nearest(name, known, cutoff=0.8):
            yield Problem(place, f"no coding agent is called {quoted(name)}. Did you mean {meant!r}?")
    if not file.mcp_servers:
        yield from _misspelt_tools(file, draft)


def doubts(file: OrgFile, draft: Draft) -> list[str]:
    """A server's tools are unknown until it starts, so with one about, a near miss may be a real tool."""
    causes = dict.fromkeys(each.cause for each in islice(_misspelt_tools(file, draft), MAX_PROBLEMS))
    # Crewlet knows more agents than we do, and its files must still open.
    agents = dict.fromkeys(name for _, name, _ in islice(_unknown_agents(file, draft), MAX_PROBLEMS))
    return [
        *(f"Unless an MCP server has it, a grant has no effect: {cause}" for cause in causes),
        *(f"The agent {quoted(name)} cannot start without a provider's `cli.command`." for name in agents),
    ]


def _unknown_agents(file: OrgFile, draft: Draft) -> Iterator[tuple[Place, str, list[str]]]:
    """Each with the names that could stand in its place."""
    outside = {key: entry.cli for key, entry in file.providers.llm.items() if entry.type == "cli-agent"}
    for key, cli in outside.items():
        if not cli.command and "${" not in cli.agent and usual(cli.agent) not in KNOWN:
            yield ("providers", "llm", key, "cli", "agent"), cli.agent, [*KNOWN]
    agents = [BUILT_IN, *KNOWN, *(usual(cli.agent) for cli in outside.values())]
    for place, role in draft.roles:
        name = role.sandbox.coding_agent
        if name and "${" not in name and name not in file.providers.llm and usual(name) not in agents:
            yield (*place, "sandbox", "coding_agent"), name, [*agents, *file.providers.llm]


def _role(file: OrgFile, role: Role, place: Place) -> Iterator[Problem]:
    for phase in Chains.model_fields:
        yield from _among(getattr(role.llm, phase), file.providers.llm, "provider", (*place, "llm", phase))
        flat = f"llm_{phase}"
        yield from _among(getattr(role, flat, []), file.providers.llm, "provider", (*place, flat))
    yield from _among(role.workers, file.workers, "worker", (*place, "workers"))
    yield from _owner(file, role, place)


def _owner(file: OrgFile, owner: Role | UnitSpec, place: Place) -> Iterator[Problem]:
    servers = [server.name for server in file.mcp_servers]
    for name in owner.mcp_env:
        yield from _among([name], servers, "MCP server", (*place, "mcp_env", name))
    yield from _repeats([schedule.name for schedule in owner.schedules], (*place, "schedules"))


def _workers(file: OrgFile) -> Iterator[Problem]:
    ceiling = file.turn_engine.delegation.max_turns_ceiling
    for name, worker in file.workers.items():
        place = ("workers", name)
        if worker.model:
            yield from _among([worker.model], file.providers.llm, "provider", (*place, "model"))
        if (worker.max_turns or 0) > ceiling:
            yield Problem(
                (*place, "max_turns"), f"above turn_engine.delegation.max_turns_ceiling, {ceiling}."
            )


def _stages(file: OrgFile, draft: Draft) -> Iterator[Problem]:
    for name, pipeline in file.pipelines.items():
        for number, stage in enumerate(pipeline.stages):
            for index, ref in enumerate(stage.roles):
                place = ("pipelines", name, "stages", number, "roles", index)
                handle = "" if fold(ref) in PARTS else draft.find(ref, place, PARTS)
                if handle and draft.seats[handle].kind == "human":
                    yield Problem(place, f"{handle} is a human seat, which never takes a turn.")


def _misspelt_tools(file: OrgFile, draft: Draft) -> Iterator[Problem]:
    known = [*BUILT_IN_TOOLS, *(server.name for server in file.mcp_servers)]
    owners: list[tuple[Place, Role | Worker]] = [*draft.roles]
    owners += [(("workers", name), worker) for name, worker in file.workers.items()]
    meant = cache(lambda name: nearest(name, known, cutoff=0.8))
    for place, owner in owners:
        for index, name in enumerate(owner.tools or []):
            if name not in known and meant(name):
                cause = f"no built-in tool is called {quoted(name)}. Did you mean {meant(name)!r}?"
                yield Problem((*place, "tools", index), cause)


def _among(names: Iterable[str], known: Collection[str], what: str, place: Place) -> Iterator[Problem]:
    for index, name in enumerate(names):
        if name not in known:
            yield Problem((*place, index), f"no {what} is called {quoted(name)}. {suggest(name, known)}")


def _repeats(names: list[str], place: Place) -> Iterator[Problem]:
    seen = set()
    for index, name in enumerate(names):
        if fold(name) in seen:
            yield Problem((*place, index, "name"), f"duplicate name {quoted(name)}.")
        seen.add(fold(name))
