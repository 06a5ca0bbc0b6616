"""How words on the command line become a command and its values."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import click

KINDS = ("spend", "shell", "mcp", "network")
CONSOLE = "console"
_OPTION = re.compile(r"--?[A-Za-z][\w./-]*(=.*)?", re.S)


class Commands(click.Group):
    """Options may stand anywhere, text may begin with a dash, and no command means the console."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options, words = self._split(args)
        if not words and {"--help", "-h", "--version"} & set(options):
            return super().parse_args(ctx, options)
        # The console takes one word at most, so more are a mistyped command, which click then names.
        name = words.pop(0) if len(words) > 1 or (words and words[0] in self.commands) else CONSOLE
        fence = ["--"] if any(word.startswith("-") for word in words) else []
        return super().parse_args(
            ctx, [name, *options, *fence, *words] if fence else [name, *words, *options]
        )

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def _split(self, args: Sequence[str]) -> tuple[list[str], list[str]]:
        valued = {
            name
            for command in self.commands.values()
            for param in command.params
            if isinstance(param, click.Option) and not param.is_flag
            for name in param.opts
        }
        options: list[str] = []
        words: list[str] = []
        rest = iter(args)
        for arg in rest:
            if arg == "--":
                words += rest
            elif _OPTION.fullmatch(arg):
                value = next(rest, None) if arg in valued else None
                options += [arg] if value is None else [arg, value]
            else:
                words.append(arg)
        return options, words


def dollars(ctx: click.Context, param: click.Parameter, text: Any) -> Decimal | None:
    if text is None:
        return None
    amount = re.fullmatch(r"\$?(\d+\.?\d*|\.\d+)", text.strip())
    if not amount or not 0 < Decimal(amount[1]) <= 1_000_000:
        raise click.BadParameter(
            f"{text!r} is not an amount above 0 and at most 1000000. Write it as 5, 0.50 or '$5', in quotes."
        )
    return Decimal(amount[1])


def kinds(ctx: click.Context, param: click.Parameter, texts: Any) -> frozenset[str]:
    named = set(" ".join(texts).lower().replace(",", " ").split())
    if unknown := sorted(named - {*KINDS, "all"}):
        raise click.BadParameter(f"{unknown[0]!r} is not one of {', '.join(KINDS)} or all.")
    return frozenset(KINDS if "all" in named else named)
