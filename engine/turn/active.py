"""A turn while it runs, and the services that it draws on."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace

from engine.budget.meter import Meter
from engine.core.events import Bus
from engine.core.halt import Halt
from engine.core.needs import Ask, Needs
from engine.core.secrets import Secrets
from engine.models import router
from engine.models.catalogue import Model
from engine.models.door import Door
from engine.models.quirks import Quirks
from engine.org.chart import Org, Seat
from engine.tools.mcp.servers import McpServers
from engine.tools.skills import Library
from engine.turn.acp import agents
from engine.turn.assignment import Assignment
from engine.turn.steer import Notes
from store.database import Store
from store.records import Approval, Turn


@dataclass(frozen=True, kw_only=True)
class Services:
    org: Callable[[], Org]
    models: Callable[[], Awaitable[dict[str, Model]]]
    store: Store
    bus: Bus
    secrets: Secrets
    needs: Needs
    meter: Meter
    door: Door
    quirks: Quirks
    mcp: McpServers
    notes: Notes


@dataclass
class ActiveTurn:
    """The org, the seat, the models and the skills stay as they were when the turn was entered."""

    services: Services
    assignment: Assignment
    org: Org
    seat: Seat
    models: dict[str, Model]
    skills: Library
    _routes: dict[str, router.Route] = field(default_factory=dict)

    @property
    def record(self) -> Turn:
        return self.assignment.turn

    @property
    def halt(self) -> Halt:
        return self.assignment.halt

    @property
    def task_class(self) -> str:
        return router.task_class(self.assignment.stage_kind)

    @property
    def complexity(self) -> float:
        assignment = self.assignment
        return router.complexity(
            stage_kind=assignment.stage_kind,
            text=assignment.run.brief if assignment.run else self.record.task,
            touches_files=assignment.owes_change,
            files_written=assignment.files_written,
            seniority=self.seat.role.seniority,
        )

    async def library(self) -> Library:
        """The org's skills with the project's."""
        return self.skills.with_project((await self.assignment.handbook()).skills)

    async def skill_file(self, path: str) -> str:
        return (await self.library()).file(path)

    async def ask(self, key: str, ask: Ask) -> Approval:
        return await self.services.needs.ask(
            key, ask, self.halt, seat=self.seat.handle, run_id=self.record.run_id, turn_id=self.record.id
        )

    async def route(self, purpose: str) -> router.Route:
        """`purpose` is a key of a role's `llm` map."""
        assignment, executes = self.assignment, purpose == self.assignment.purpose
        if purpose not in self._routes:
            left, _ = await self.services.meter.left(assignment.run, self.seat.handle)
            seat, models = self.seat, self.models
            if purpose == "sandbox":
                seat, models = agents.for_job(seat, models)
            evidence = assignment.evidence if executes else router.Evidence()
            stumbled = executes and self.record.route.get("stumbled", False)
            self._routes[purpose] = router.route(
                self.org,
                models,
                seat,
                purpose,
                task_class=self.task_class,
                complexity=self.complexity,
                left=left,
                vision=purpose == "default" and bool(assignment.images),
                tokens=len(self.record.task) // 3,
                evidence=replace(evidence, setbacks=evidence.setbacks + stumbled),
                chosen=assignment.run.model if assignment.run else "",
            )
        route = self._routes[purpose]
        return replace(route, chain=tuple(map(self.services.quirks.adjusted, route.chain)))

    async def record_route(self, *, stumbled: bool = False) -> router.Route:
        """Route the executor afresh, and say so on the turn. `stumbled`: its tool calls keep failing."""
        self.record.route["stumbled"] = stumbled = stumbled or self.record.route.get("stumbled", False)
        self._routes.pop(self.assignment.purpose, None)
        route = await self.route(self.assignment.purpose)
        head = route.chain[0]
        self.record.route |= {
            "chain": [model.key for model in route.chain],
            "model": head.id,
            "reason": route.reason,
            "tier": route.tier,
            "complexity": self.complexity,
            "external": head.type == "cli-agent",
            "free": head.free,
            "cheap": route.cheap,
            "stumbled": stumbled,
        }
        return route
