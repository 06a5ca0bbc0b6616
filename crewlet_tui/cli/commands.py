"""Every command and option, declared once. `--help` and the manual's reference are made from this."""

from pathlib import Path
from typing import Any

import click
from click import Argument, Option

from crewlet_tui.cli import parsing

_PATH = click.Path(path_type=Path)


def _flag(name: str, help: str) -> Option:
    return Option([name], is_flag=True, help=help)


def _budget(help: str) -> Option:
    return Option(["--budget"], metavar="USD", callback=parsing.dollars, help=help)


def _note(help: str) -> Option:
    return Option(["--note"], metavar="TEXT", default="", help=help)


def _optional(name: str, default: str, metavar: str = "") -> Argument:
    return Argument([name], default=default, metavar=f"[{metavar or name.upper()}]")


JSON = _flag("--json", "Print JSON and nothing else.")
FOLDERS = [
    Option(["--workspace"], type=_PATH, metavar="DIR", help="Your project. Default: the current folder."),
    Option(
        ["--state"],
        type=_PATH,
        metavar="DIR",
        help="Where history is kept. Default: one folder for each org and workspace, in your data folder.",
    ),
]
APPROVE = Option(
    ["--approve"],
    metavar="KINDS",
    multiple=True,
    callback=parsing.kinds,
    help=f"Say yes in advance to {','.join(parsing.KINDS)} or all.",
)
NEW_RUN = [
    Option(
        ["--pipeline"],
        metavar="NAME",
        help="The pipeline to take, such as code-change for the full crew. Default: chosen from the brief.",
    ),
    Option(["--verify"], metavar="COMMAND", help="The command that proves the change, such as 'pytest -q'."),
    Option(["--attach"], type=_PATH, metavar="FILE", multiple=True, help="Add a text file or an image."),
    Option(
        ["--attempts"],
        type=click.IntRange(1, 16),
        metavar="N",
        default=None,
        callback=lambda context, option, value: value or 0,
        help="Build N candidates side by side, and let the evidence pick one.",
    ),
    Option(["--model"], metavar="KEY", default="", help="Run every seat on this provider of the org file."),
    Option(["--until"], metavar="STAGE", default="", help="Pause after this stage, so that you can edit it."),
]
HEADLESS = [
    _budget("The run's limit, as 5, 0.50 or '$5'. It also answers the soft gate."),
    APPROVE,
    _flag("--apply", "Apply the diff if the run ends done, and no review objects."),
    _flag(
        "--require-verified",
        "Exit with 1, and apply nothing, unless the run ends verified and no review objects.",
    ),
]
RUN, LAST_RUN = Argument(["ref"], metavar="RUN"), _optional("ref", "last", "RUN")
RUN_OR_SEAT = _optional("ref", "last", "RUN|@HANDLE")
TEXT, HANDLE, REQUEST = Argument(["text"]), Argument(["handle"]), _optional("ref", "", "ID")
ANSWER = _note("Your answer to a question, or a word to the seat.")

cli = parsing.Commands(
    "crewlet-tui",
    help="Run and steer a crew of model-driven colleagues.\n\n"
    "With no command, `crewlet-tui [ORG] [--brief TEXT]` opens the console. "
    "`crewlet-tui --demo` shows it at work, and needs no key.\n\n"
    "ORG is an org file, or `sample` for the bundled crew. RUN is a run's id, or `last`. "
    "A BRIEF or TEXT of `-` is read from standard input.",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    subcommand_metavar="[COMMAND] [ORG] [ARGS]...",
)
click.version_option(package_name="crewlet-tui", prog_name="crewlet-tui")(cli)


def _command(module: str, name: str, help: str, *params: click.Parameter) -> None:
    """The function `name` of `module` does the work, and is imported only then."""

    def callback(**values: Any) -> None:
        from crewlet_tui.cli.dispatch import dispatch

        raise click.exceptions.Exit(dispatch(module, name, values))

    summary = help.partition(". ")[0].removesuffix(".") + "."
    cli.add_command(
        click.Command(name, callback=callback, params=list(params), help=help, short_help=summary)
    )


def _on_org(module: str, name: str, help: str, *params: click.Parameter) -> None:
    _command(module, name, help, Argument(["org"]), *params, *FOLDERS, JSON)


_command(
    "opening",
    parsing.CONSOLE,
    "Open the console. The word `console` may be left out, and no ORG is the bundled crew.",
    _optional("org", ""),
    Option(["--brief"], metavar="TEXT", help="Start this brief at once."),
    _flag("--demo", "Watch a scripted model work on a scratch project."),
    *NEW_RUN,
    _budget("The run's limit, as 5, 0.50 or '$5'."),
    APPROVE,
    *FOLDERS,
)
_on_org("running", "run", "Take a brief through a pipeline.", Argument(["brief"]), *NEW_RUN, *HEADLESS)
_on_org(
    "running",
    "resume",
    "Go on with a run or a paused seat. The run may be paused, failed or cancelled.",
    RUN_OR_SEAT,
    *HEADLESS,
)
_on_org(
    "running", "revise", "Have a builder go on from a run's result. The diff grows.", RUN, TEXT, *HEADLESS
)
_on_org(
    "running",
    "fork",
    "Start a new run from a stage of another. The earlier stages cost nothing.",
    RUN,
    Option(["--from", "stage"], metavar="STAGE", required=True, help="The first stage to do again."),
    _note("What the crew should do differently."),
    *HEADLESS,
)
_on_org(
    "office",
    "send",
    "Message a seat, wait until the crew is idle, and print the replies.",
    HANDLE,
    TEXT,
    Option(
        ["--source"], metavar="NAME", default="", help="Relay an event, to be answered on this MCP server."
    ),
    Option(["--thread"], metavar="KEY", default="", help="The conversation that the message belongs to."),
    APPROVE,
)
_on_org("office", "serve", "Keep the crew and its schedules up, with no screen.", APPROVE)
_on_org("steering", "steer", "Send a note to a seat's turn. It is read at the next round.", HANDLE, TEXT)
_on_org(
    "steering",
    "approve",
    "Say yes to a request. ID is its id, or a run for that run's oldest; without it, the oldest of all.",
    REQUEST,
    ANSWER,
    _flag("--like", "Say yes to its like too, for the rest of the run."),
    _budget("Set the run's limit as well."),
)
_on_org("steering", "deny", "Say no to a request. ID is as for `approve`.", REQUEST, ANSWER)
_on_org("steering", "pause", "Pause a run or a seat. What is in flight finishes first.", RUN_OR_SEAT)
_on_org(
    "steering", "cancel", "Cancel a run, or an office turn such as t7. Its work so far is kept.", LAST_RUN
)
_on_org(
    "reading",
    "runs",
    "List the runs, newest first.",
    Option(["--limit"], type=click.IntRange(1, 10**9), metavar="N", help="List only the latest N."),
)
_on_org("reading", "show", "Show a run's stages, outcome, verification and spend.", LAST_RUN)
_on_org(
    "results",
    "diff",
    "Print a run's diff. In a pipe it is a patch for `git apply`.",
    LAST_RUN,
    Option(["--attempt"], type=int, metavar="N", help="Print that attempt's diff and evidence instead."),
)
_on_org(
    "results",
    "apply",
    "Put a run's changes into your files, all or none. It first says what stands against them.",
    LAST_RUN,
    Option(["--branch"], metavar="NAME", help="Commit them to a new branch, and leave your files alone."),
)
_on_org("results", "undo", "Take an applied run's changes out of your files.", LAST_RUN)
_on_org(
    "results",
    "edit",
    "Edit a stage's artifact in $EDITOR. Later stages get your version. Default: the latest.",
    RUN,
    _optional("stage", ""),
    Option(["--file"], type=_PATH, metavar="FILE", help="Take the new text from this file, or `-`."),
)
_on_org(
    "results",
    "export",
    "Write a run out as Markdown or as one HTML page.",
    LAST_RUN,
    Option(
        ["--format"],
        type=click.Choice(["markdown", "html"], case_sensitive=False),
        help="Default: by the file's suffix, or else markdown.",
    ),
    Option(["-o", "--output"], type=_PATH, metavar="FILE", help="Default: standard output."),
)
_on_org(
    "reading",
    "search",
    "Search briefs, messages, narration, tool calls and artifacts.",
    Argument(["words"], nargs=-1, required=True),
    Option(["--limit"], type=click.IntRange(1, 10**9), metavar="N", default=20, help="Default: 20 matches."),
)
_on_org(
    "pruning",
    "delete",
    "Delete a run and all that only it holds. Its spend still counts, and your files stay as they are.",
    RUN,
    _flag("--force", "Even if it is paused, has changes that are not applied, or could still be undone."),
)
_on_org(
    "pruning",
    "prune",
    "Delete old runs, as `delete` does. It keeps those that are paused, not applied or could be undone.",
    Option(["--older-than"], type=click.IntRange(0, 10**6), metavar="DAYS", default=30, help="Default: 30."),
    _flag("--applied", "Delete applied runs too. They can then not be undone."),
    _flag("--force", "Delete applied, paused and unapplied runs too."),
    _flag("--dry-run", "Only list what would be deleted."),
)
_on_org("budgets", "budgets", "Show every limit, and what is spent of it.")
_on_org("org", "check", "Check an org file, and show its chart, casting and models. It uses no network.")
_on_org("doctor", "doctor", "Try the keys, models, git, sandbox, store and MCP servers. It spends nothing.")
_command(
    "org",
    "init",
    "Write an org file to start from. FILE is org.yaml by default, and is never overwritten.",
    Argument(["file"], type=_PATH, default="org.yaml", metavar="[FILE]"),
    _flag("--ollama", "A small crew for one local model."),
    JSON,
)
_command("org", "schema", "Print the org file's JSON Schema, for editors.", JSON)
