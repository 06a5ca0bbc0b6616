"""Taking a yes or a text from the operator. A text that is left or refused is kept as a draft."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from crewlet_tui.console.widgets.dialogs import AskText, Confirm
from engine.core.errors import Refused

if TYPE_CHECKING:
    from crewlet_tui.console.app import Console

Save = Callable[[str], Awaitable[object]]


async def confirm(app: "Console", question: str) -> bool:
    return await app.push_screen_wait(Confirm(question))


def _not_blank(text: str) -> None:
    if not text.strip():
        raise Refused("Write something, or press Esc.")


async def draft(app: "Console", kind: str, title: str, hint: str) -> str:
    """Empty on Esc. Either way the text stays the draft of `kind` until it has been sent."""
    return await app.push_screen_wait(AskText(title, detail=hint, check=_not_blank, draft=kind)) or ""


async def write(app: "Console", kind: str, key: str, title: str, hint: str, save: Save) -> bool:
    """True once it is saved. `key` is the one that brings the draft back."""
    if text := await draft(app, kind, title, hint):
        with app.main.drafts.sending(kind, text, key):
            await save(text)
    return bool(text)


async def edit(app: "Console", kind: str, key: str, original: str, save: Save) -> None:
    """Like `write`, in $EDITOR. Saving an empty file gives up the draft."""
    drafts = app.main.drafts
    text = await app.edit(drafts.texts.get(kind, original))
    if text is None:
        app.notify("Nothing was saved: the editor ended with an error.", severity="warning")
    elif text.strip() in ("", original.strip()):
        drafts.texts.pop(kind, None)
        app.notify("No change.", timeout=2)
    else:
        with drafts.sending(kind, text, key):
            await save(text)


async def message(app: "Console", handle: str, key: str, thread: str = "") -> bool:
    seat = app.org.seat(handle)
    return await write(
        app,
        f"message {handle} {thread}",
        key,
        f"Message {seat.name}" + f" in {thread}" * bool(thread),
        "It wakes the seat, which replies in this thread.",
        lambda text: app.crew.send(handle, text, thread=thread),
    )
