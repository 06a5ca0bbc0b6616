"""What the engine finds out about a model by using it: whether it calls tools, and its true window."""

import re
from dataclasses import replace

from engine.core.events import Bus, Notice
from engine.models.access import is_local
from engine.models.catalogue import Model
from engine.models.door import Door
from engine.models.families import NANO_BILLIONS, billions, vendor_id
from engine.models.messages import Request
from store.database import Store
from store.records import Setting

LEAST_WINDOW = 2_000  # a smaller count is a server that does not count, and no window
LEAST_WINDOW_FOR_TOOLS = 6_000  # their definitions alone take a third of this
TRUSTED_AFTER = 10  # replies that called a tool
_PIECE = re.compile(r"[^\W\d]+|\d+|[^\w\s]+")  # no tokenizer joins much more than this into a token


class Quirks:
    def __init__(self, store: Store, bus: Bus, door: Door) -> None:
        self._store = store
        self._bus = bus
        self._door = door
        self._sizes: dict[tuple[str, str], float] = {}  # billions of parameters, or 0
        # Not stored, since the remedy is to restart the server with a larger window.
        self._windows: dict[tuple[str, str], int] = {}

    def adjusted(self, model: Model) -> Model:
        window = self._windows.get(model.identity)
        if window is None:
            return model
        return replace(model, window=window, max_output=min(model.max_output, window // 4))

    def narrow(self, model: Model, counted: int) -> str:
        """Take note that the server read only `counted` tokens of a longer prompt. Returns the reason."""
        self._windows[model.identity] = counted
        reason = (
            f"The server of {model.id} cut a longer prompt to {counted:,} tokens, so that is taken as its"
            f" window in place of {model.window:,}. Give the server more (in Ollama: OLLAMA_CONTEXT_LENGTH)."
        )
        self._bus.publish(Notice(reason, "warning"))
        return reason

    async def needs_text(self, model: Model) -> bool:
        if model.provider.tool_calls != "auto" or model.type == "cli-agent":
            return model.provider.tool_calls == "text"
        narrowed = self._windows.get(model.identity, LEAST_WINDOW_FOR_TOOLS)
        if narrowed < LEAST_WINDOW_FOR_TOOLS or not _unfamiliar(model):
            return narrowed < LEAST_WINDOW_FOR_TOOLS
        return await self._store.get(Setting, _key(model)) is not None or await self._is_tiny(model)

    async def _is_tiny(self, model: Model) -> bool:
        """A local model of this size takes a minute to show that it will not call tools."""
        if not (model.type == "openai-compatible" and model.free and is_local(model.base_url)):
            return False
        if model.identity not in self._sizes:
            self._sizes[model.identity] = billions(model.id) or await self._door.billions(model)
        return 0 < self._sizes[model.identity] < NANO_BILLIONS

    async def may_need_text(self, model: Model) -> bool:
        """Whether a reply with no call would mean that the model cannot call tools, and not just a slip."""
        if model.provider.tool_calls != "auto" or not _unfamiliar(model):
            return False
        sql = "SELECT 1 FROM rounds WHERE model = ? AND stop = 'tool_use' LIMIT 1 OFFSET ?"
        return not await self._store.rows(sql, model.id, TRUSTED_AFTER - 1)

    async def use_text(self, model: Model) -> None:
        await self._store.save(Setting(id=_key(model), value={}))
        self._bus.publish(
            Notice(
                f"{model.id} does not call tools, so it gets the text protocol from now on."
                f" `tool_calls: native` on {model.key} turns that off."
            )
        )


def was_cut(model: Model, request: Request, counted: int) -> bool:
    """Whether the server counted far fewer tokens than the request can possibly hold."""
    if not _unfamiliar(model) or not LEAST_WINDOW <= counted < model.window:
        return False
    texts = [request.system, *(message.text for message in request.messages)]
    # The first test is free, and spares nearly every round the second.
    return sum(map(len, texts)) > 5 * counted and sum(len(_PIECE.findall(t)) for t in texts) > 1.3 * counted


def _unfamiliar(model: Model) -> bool:
    """Claude and GPT models call tools, and their vendors refuse a prompt that is too long."""
    return (model.type == "openai-compatible" or model.free) and not vendor_id(model.id)


def _key(model: Model) -> str:
    return f"text_protocol/{model.key}/{model.id}"
