"""What the record says of where a run's result has gone."""

from typing import Literal

from store.database import Store
from store.records import Run, Setting


async def set_column(store: Store, run: str, column: Literal["applied", "branch"], value: str) -> None:
    """Only that column is written: an engine may have resumed the run meanwhile."""
    await store.execute(f"UPDATE runs SET {column} = ? WHERE id = ?", value, run)
    if saved := await store.get(Run, run):
        store.on_commit(saved)


async def old_intents(store: Store) -> dict[str, tuple[str, str]]:
    """By run, the commits between which version 0.1 last set out to move the operator's files."""
    found = await store.find(Setting, "id GLOB 'apply/*'")
    return {one.id.removeprefix("apply/"): (one.value["start"], one.value["end"]) for one in found}
