"""Run `python -m tests.cli.reference` to write the reference in docs/command-line.md from the commands."""

from pathlib import Path

import click

from crewlet_tui.cli import commands

DOC = Path(__file__).parents[2] / "docs" / "command-line.md"
MARK = "<!-- The rest is written by `python -m tests.cli.reference`. -->\n"
COMMON = [*commands.FOLDERS, commands.JSON]


def _table(options, context):
    rows = [option.get_help_record(context) for option in options]
    cells = [f"| `{name.replace('|', chr(92) + '|')}` | {meaning} |" for name, meaning in rows]
    return ["", "| Option | Meaning |", "|---|---|", *cells] if rows else []


def current_doc():
    context = click.Context(commands.cli)
    lines = ["", "Every command that takes ORG takes these, except that the console has no `--json`."]
    lines += _table(COMMON, context)
    for name, command in commands.cli.commands.items():
        usage = " ".join([name, *command.collect_usage_pieces(context)[1:]])
        options = [p for p in command.params if isinstance(p, click.Option) and p not in COMMON]
        lines += ["", f"### `{usage}`", "", command.help, *_table(options, context)]
    return DOC.read_text(encoding="utf-8").partition(MARK)[0] + MARK + "\n".join(lines) + "\n"


if __name__ == "__main__":
    DOC.write_text(current_doc(), encoding="utf-8")
