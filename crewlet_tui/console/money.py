"""Asking the operator for a spending limit."""

from decimal import Decimal, InvalidOperation
from typing import TYPE_CHECKING

from engine.core.errors import Refused
from store.money import NANO, dollars, nanos
from store.records import Run

if TYPE_CHECKING:
    from crewlet_tui.console.app import Console


def parse_usd(text: str) -> Decimal:
    from engine.runs.options import checked_budget  # not needed for the first frame

    try:
        return checked_budget(Decimal(text.strip().removeprefix("$")))
    except InvalidOperation:
        raise Refused(f"{text.strip()[:40]!r} is not an amount. Write dollars as in 7.50.") from None


async def ask_limit(app: "Console", run: Run, *, higher: bool) -> Decimal | None:
    def check(text: str) -> None:
        if nanos(parse_usd(text)) <= run.limit and higher:
            raise Refused(f"The limit is already {dollars(run.limit)}. Give a higher one.")

    proposed = f"{max(Decimal(2 * run.limit) / NANO, Decimal('0.01')):.2f}"
    detail = run.error or f"Its limit is {dollars(run.limit)} now."
    text = await app.ask_text(
        f"New limit for run #{run.id}, in dollars", proposed, detail=detail, check=check
    )
    return None if text is None else parse_usd(text)


def stopped_by_own_limit(run: Run) -> bool:
    """The other limits are raised in the org file, and the run's error says so."""
    return run.paused_for == "budget" and "org file" not in run.error
