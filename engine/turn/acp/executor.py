"""A phase run by an outside coding agent."""

from engine.core.errors import Failure
from engine.models.catalogue import Model
from engine.turn.phase import ActivePhase


class AcpExecutor:
    async def __call__(self, phase: ActivePhase, model: Model) -> str:
        raise Failure("error", f"{model.key} is a cli-agent, and outside agents are not built yet.")
