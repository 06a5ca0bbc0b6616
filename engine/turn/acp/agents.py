"""How an outside agent starts, and which does a seat's coding jobs."""

import shutil
from dataclasses import replace
from pathlib import Path

from engine.core.errors import Failure
from engine.models.catalogue import DEFAULT_MAX_OUTPUT, DEFAULT_WINDOW, Model
from engine.org.agents import BUILT_IN, KNOWN, usual
from engine.org.chart import Org, Seat
from engine.org.names import quoted, suggest
from engine.org.schema import Chains, Cli, Provider
from engine.org.variables import expand, unset


def command(org: Org, model: Model) -> list[str]:
    """The agent's command line, with its program found."""
    cli = model.provider.cli
    if missing := unset(" ".join([*cli.command, *cli.env.values()])):
        raise Failure("auth", f"The outside agent {model.key} cannot start: set {' and '.join(missing)}.")
    if cli.command:
        (program, *arguments), remedy = map(expand, cli.command), "Install it, or correct `cli.command`."
    elif known := KNOWN.get(usual(cli.agent)):
        (program, *arguments), remedy = known.command, f"Install it: npm install -g {known.package}"
    else:
        raise Failure(
            "not_found",
            f"No outside agent is called {quoted(cli.agent)}. {suggest(cli.agent, KNOWN)}"
            " Any other that speaks ACP needs `cli.command`.",
        )
    # A relative path must never be looked up in the clone, which models write.
    found = shutil.which(org.path.parent / Path(program).expanduser() if "/" in program else program)
    if not found:
        raise Failure("not_found", f"The outside agent {model.key} needs the program {program}. {remedy}")
    return [str(Path(found).absolute()), *arguments]


def for_job(seat: Seat, models: dict[str, Model]) -> tuple[Seat, dict[str, Model]]:
    """The seat with its coding jobs pinned as `sandbox.coding_agent` says, and the models to route among."""
    role = seat.role
    name, pins = role.sandbox.coding_agent, role.chain("sandbox")
    outside = {key: model for key, model in models.items() if model.type == "cli-agent"}
    if name in models:
        pins = [name]
    elif not name and (role.llm_sandbox or role.llm.sandbox):
        pass
    elif usual(name) in ("", BUILT_IN):
        pins = [key for key in pins if key not in outside]
    else:
        entries = (outside[key] for key in (*pins, *outside) if key in outside)
        entry = next((m for m in entries if usual(m.provider.cli.agent) == usual(name)), None)
        model = entry or _without_entry(seat, name, models)
        pins, models = [model.key], models | {model.key: model}
    return replace(seat, role=role.model_copy(update={"llm_sandbox": pins, "llm": Chains()})), models


def _without_entry(seat: Seat, name: str, models: dict[str, Model]) -> Model:
    if usual(name) not in KNOWN:
        raise Failure(
            "not_found",
            f"The `sandbox.coding_agent` of @{seat.handle}, {quoted(name)}, is neither a known agent nor a"
            f" provider that has its key. {suggest(name, [BUILT_IN, *KNOWN, *models])}",
        )
    return Model(
        key=name,
        type="cli-agent",
        id=name,
        base_url="",
        keys=(),
        tier="standard",
        window=DEFAULT_WINDOW,
        max_output=DEFAULT_MAX_OUTPUT,
        vision=True,
        provider=Provider(type="cli-agent", cli=Cli(agent=name)),
    )
