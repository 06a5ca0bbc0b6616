"""What the command line and the console share: where things are, and how an engine is started."""

import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from engine.crew import Crew
    from engine.models.wire import Wire
    from engine.org.chart import Org

SAMPLE_ORG = Path(__file__).parent / "orgs" / "sample_org.yaml"


@dataclass(frozen=True, kw_only=True)
class Launch:
    org: "Org"
    workspace: Path
    state: Path
    approve: frozenset[str] = frozenset()
    pointers: Sequence[str] = ()  # to history that the operator may be looking for
    wire: "Wire | None" = None  # the demo's scripted model

    @property
    def demo(self) -> bool:
        return self.wire is not None

    @asynccontextmanager
    async def crew(self, *, attended: bool = True, handover: bool = True) -> AsyncIterator["Crew"]:
        """The engine, logging to the state folder. With `handover` it takes other processes' commands."""
        from logging.handlers import RotatingFileHandler

        from crewlet_tui.handover import Desk
        from engine.crew import open_crew  # the commands that only read never pay for this import

        async with open_crew(
            self.org, self.workspace, self.state, approve=self.approve, attended=attended, wire=self.wire
        ) as crew:
            logs = self.state / "logs"
            logs.mkdir(mode=0o700, exist_ok=True)
            log = RotatingFileHandler(logs / "crew.log", maxBytes=2_000_000, backupCount=1, delay=True)
            log.setFormatter(_Masking(crew))
            logging.getLogger().addHandler(log)
            try:
                async with Desk(crew) if handover else nullcontext():
                    yield crew
            finally:
                logging.getLogger().removeHandler(log)
                log.close()


class _Masking(logging.Formatter):
    def __init__(self, crew: "Crew") -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")
        self._clean = crew.secrets.clean

    def format(self, record: logging.LogRecord) -> str:
        return self._clean(super().format(record))
