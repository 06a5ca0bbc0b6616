"""What a seat knows from outside its turn."""

from collections.abc import Sequence
from dataclasses import dataclass

from engine.org.chart import Seat
from engine.tools.tool import Tool
from engine.turn.active import Services
from engine.turn.prompt import Section
from store.records import Turn


@dataclass
class OfficeBackdrop:
    services: Services

    async def onboarding_pages(self, seat: Seat) -> list[Section]:
        return []

    async def recall(self, seat: Seat, turn: Turn) -> list[Section]:
        return []

    async def tools(self, seat: Seat) -> Sequence[Tool]:
        return []
