"""Money is kept in whole nanodollars, so that sums are exact."""

from decimal import ROUND_CEILING, Decimal

NANO = 10**9


def nanos(usd: Decimal | float) -> int:
    """Round up, so that the meter never reads below the bill."""
    return int((Decimal(str(usd)) * NANO).to_integral_value(ROUND_CEILING))


def usd(amount: int) -> float:
    return amount / NANO


def dollars(amount: int | None) -> str:
    """For people: `$1.62`, `$0.0042`, or `unpriced`."""
    if amount is None:
        return "unpriced"
    if 0 < amount < NANO // 10_000:
        return "<$0.0001"
    return f"${usd(amount):,.{4 if 0 < amount < NANO // 100 else 2}f}"
