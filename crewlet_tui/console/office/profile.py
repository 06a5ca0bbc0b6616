"""A seat on one sheet: who it is, its place in the chart, its models, its token windows and its spend."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

from textual.content import Content

from crewlet_tui.console.look import spread, when
from crewlet_tui.console.text.lines import labelled, plain, text_of
from crewlet_tui.console.widgets.gauge import bar
from crewlet_tui.wording import counted, joined, one_line, tokens
from engine.budget.meter import Gauge
from engine.crew import Crew
from engine.models.access import needed_variables
from engine.org.chart import Org, Seat
from store.reports import Spend, spend_by_model

_PHASES = ("review", "subagent", "auxiliary", "judge", "sandbox")
_LABEL = 9


@dataclass(frozen=True)
class Profile:
    org: Org
    seat: Seat
    windows: list[Gauge]
    by_model: dict[str, Spend]

    @classmethod
    async def read(cls, crew: Crew, seat: Seat) -> Self:
        gauges = await crew.meter.gauges(None, [seat.handle])
        windows = [gauge for gauge in gauges if gauge.limit.unit == "tokens"]
        return cls(crew.org, seat, windows, await spend_by_model(crew.store, seat.handle))

    @property
    def spend(self) -> Spend:
        return sum(self.by_model.values(), Spend())

    def lines(self, width: int) -> list[Content]:
        role, runs = self.seat.role, self.seat.kind == "agent"
        sections = {
            "": self._who(width),
            "In the chart": self._chart(),
            "Models": self._models(width) if runs else (),
            "Token windows": self._windows(width) if runs else (),
            "Spend": self._spend(width) if runs else (),
            "Answers for": _facts((("•", text) for text in role.responsibilities), width, 2),
            "Works by": _facts((("•", text) for text in role.behavioral_guidelines), width, 2),
            "Backstory": _text(role.backstory, width),
        }
        lines: list[Content] = []
        for heading, section in sections.items():
            if body := list(section):
                lines += [Content(), Content.styled(heading, "bold $primary")] * bool(heading) + body
        return lines

    def _who(self, width: int) -> Iterator[Content]:
        seat, role = self.seat, self.seat.role
        facts = {
            "Goal": role.goal,
            "Unit": " › ".join(seat.path),
            "Plays": joined(", ".join(role.plays), f"{role.seniority} level") * (seat.kind == "agent"),
            "Kind": "A person. What is sent here reaches you." * (seat.kind == "human"),
            "Skills": ", ".join(role.skills),
            "Tools": "" if role.tools is None else ", ".join(role.tools) or "none",
        }
        return _facts(facts.items(), width)

    def _chart(self) -> Iterator[Content]:
        def name(handle: str, style: str = "") -> Content:
            known = one_line(self.org.seats[handle].name)
            return Content.assemble((known, style), (f" @{one_line(handle)}", "$muted"))

        seat = self.seat
        yield from map(name, seat.managers)
        yield Content.styled("└ " * bool(seat.managers), "$muted") + name(seat.handle, "bold")
        for handle in seat.reports:
            branch = "  " * bool(seat.managers) + ("└ " if handle == seat.reports[-1] else "├ ")
            yield Content.styled(branch, "$muted") + name(handle)

    def _models(self, width: int) -> Iterator[Content]:
        providers, role = self.org.file.providers.llm, self.seat.role

        def named(key: str) -> str:
            return (providers[key].model or key) + " (no key)" * bool(needed_variables(providers[key]))

        own = role.chain("default")
        facts = [("Pinned", ", then ".join(map(named, own)))] if own else []
        facts += [("Routed", " or ".join(map(named, providers)))] * (not own)
        for phase in _PHASES:
            if (chain := role.chain(phase)) != own:
                facts.append((phase.capitalize(), ", then ".join(map(named, chain))))
        return _facts(facts, width)

    def _windows(self, width: int) -> Iterator[Content]:
        if not self.windows:
            yield from _text("None. Its role can set a token_budget in the org file.", width, "$muted")
        for gauge in self.windows:
            limit = gauge.limit
            resets = f"resets {when(self.org, limit.resets_at)}" if limit.resets_at else ""
            yield spread(Content(one_line(limit.name)), Content.styled(resets, "$muted"), width)
            figures = f"{tokens(gauge.spent)} / {tokens(limit.cap)}".rjust(15)
            yield bar(gauge.spent, gauge.reserved, 0, limit.cap, max(3, width - len(figures))) + figures

    def _spend(self, width: int) -> Iterator[Content]:
        for model, spend in sorted(self.by_model.items(), key=lambda pair: -pair[1].cost):
            yield spread(Content(one_line(model)), Content(spend.text), width)
        total = self.spend
        facts = (
            counted(total.calls, "call"),
            f"{tokens(total.tokens)} tokens",
            f"{total.cache_share:.0%} cached",
        )
        yield from _text(joined(*facts) if total.calls else "It has made no model call yet.", width, "$muted")


def _text(text: str, width: int, style: str = "") -> Iterator[Content]:
    return (Content.styled(text_of(line), style) for line in plain(text, width))


def _facts(facts: Iterable[tuple[str, str]], width: int, label: int = _LABEL) -> Iterator[Content]:
    for name, value in facts:
        for (margin, _), *rest in labelled((f"{name} ".ljust(label), ""), value, width) if value else ():
            yield Content.assemble((margin, "$muted"), text_of(rest))
