"""A limit as a bar."""

from textual.content import Content


def bar(spent: int, reserved: int, soft: int, cap: int, width: int) -> Content:
    """Any spend at all shows, and the bar is full only at the limit."""

    def cells(amount: int) -> int:
        return width if amount >= cap else max(amount > 0, min(width - 1, round(amount * width / cap)))

    full, held = cells(spent), cells(spent + reserved)
    ink = "$state-error" if spent >= 0.9 * cap else "$state-needs" if 0 < soft <= spent else "$state-done"
    parts = (
        [("█", ink)] * full + [("▒", "$state-working")] * (held - full) + [("░", "$line")] * (width - held)
    )
    if 0 < soft < cap and width > 2:
        parts[max(1, min(width - 1, soft * width // cap))] = ("┊", "bold $state-needs")
    return Content.assemble(*parts).simplify()
