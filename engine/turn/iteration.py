"""One iteration of a turn: the executor's phase, the reviewer's, and what the next is told of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from engine.core.text import gist
from engine.tools.tool import Tool
from engine.turn import briefing, handbook, ledger
from engine.turn.assignment import Backdrop
from engine.turn.checks import Checks
from engine.turn.conversation import Conversation
from engine.turn.phase import Opening, Plan
from engine.turn.phases import Phases
from engine.turn.prompt import Section, fill
from engine.turn.submissions import Review, closing
from engine.turn.surface import Surface
from store.records import Json, Phase, ToolCall

REVIEW_ROUNDS = 4
LONGEST_DRAFT = 4_000
LONGEST_REVIEWED_DIFF = 120_000


@dataclass
class Attempt:
    """The executor's account of one iteration, beside the engine's record of it."""

    phase: Phase
    outcome: str
    summary: str
    artifact: str
    calls: list[ToolCall]
    review: Json

    @classmethod
    def of(cls, conversation: Conversation, closing: str, *, builds: bool = False) -> "Attempt":
        phase = conversation.phase
        calls = [call for call in conversation.all_calls if call.name != closing]
        if phase.ending == "answered" and (answer := conversation.last_words()):
            return cls(phase, "delivered", gist(answer, 200), answer, calls, {})
        if phase.ending == "restarted":
            return cls(phase, "incomplete", "", "", calls, {})
        if phase.ending != "submitted":  # the rescue: this word is the engine's, not the model's
            ending = "declined" if phase.ending == "answered" else phase.ending
            said = conversation.last_words() if ending == "declined" else ""
            return cls(phase, "incomplete", fill(f"rescue_{ending}"), said or conversation.prose(), calls, {})
        work = phase.submission
        summary = work.get("summary") or work.get("notes") or ""
        # Beside its edits and commands a builder only narrates. In the text protocol it is mostly code.
        narrates = (
            builds and summary and any(c.name != closing for made in conversation.calls[-1:] for c in made)
        )
        said = "" if narrates or phase.text_protocol else conversation.last_words()
        artifact = work.get("artifact") or (said if summary in said else f"{said}\n\n{summary}".strip())
        return cls(phase, work.get("outcome", "delivered"), summary, artifact, calls, {})


@dataclass(frozen=True)
class Iterations:
    phases: Phases
    backdrop: Backdrop
    tools: Sequence[Tool]
    checks: Checks

    async def execute(self, number: int, earlier: list[Attempt]) -> Attempt:
        turn = self.phases.turn
        assignment, settings = turn.assignment, turn.org.file.turn_engine
        route = await turn.route(assignment.purpose)
        where = "turn_id = ? AND kind = 'execute' AND status = 'done'"
        continues = assignment.continues and not earlier
        before = await turn.services.store.last(Phase, where, assignment.continues) if continues else None
        plan = Plan(
            id=f"{turn.record.id}.e{number}",
            kind="execute",
            iteration=number,
            chain=route.chain,
            effort=route.effort,
            temperature=assignment.temperature,
            opening=partial(self._executor_prompt, earlier),
            continues=before.id if before else "",
            follow_up=partial(self._follow_up, before) if before else None,
            tools=self.tools,
            closing=closing(assignment.submission, self.checks.on_submission),
            expected=None if turn.record.reply == "tool" else assignment.expected,
            prose_answers=assignment.is_question,
            cap=settings.max_tool_rounds,
            ceiling=settings.execute_max_tool_rounds_ceiling if settings.extension_enabled else 0,
            images=assignment.images,
        )
        builds = assignment.stage_kind in ("build", "integrate")
        return Attempt.of(await self.phases.run(plan), assignment.submission.tool, builds=builds)

    async def review(self, attempt: Attempt, earlier: list[Attempt]) -> Json:
        """A reviewer that never submits has not approved."""
        turn = self.phases.turn
        plan = Plan(
            id=self.review_id(attempt),
            kind="review",
            iteration=attempt.phase.iteration,
            chain=(await turn.route("review")).chain,
            opening=partial(self._reviewer_prompt, attempt, earlier),
            closing=closing(Review),
            cap=REVIEW_ROUNDS,
        )
        phase = (await self.phases.run(plan)).phase
        review = phase.submission or {"decision": "self_iterate", "notes": fill("rescue_review")}
        phase.decision, phase.notes = review["decision"], review["notes"]
        await turn.services.store.save(phase)
        return review

    async def has_begun(self, number: int) -> bool:
        turn = self.phases.turn
        return await turn.services.store.get(Phase, f"{turn.record.id}.e{number}") is not None

    def review_id(self, attempt: Attempt) -> str:
        return f"{attempt.phase.turn_id}.r{attempt.phase.iteration}"

    async def _executor_prompt(self, earlier: list[Attempt], surface: Surface) -> Opening:
        turn = self.phases.turn
        assignment, record, as_text = turn.assignment, turn.record, surface.text_protocol
        # Advice on using tools would only crowd a model that cannot call them.
        usable = () if as_text else [name for name in surface.tools if assignment.usable(name)]
        library, secrets = await turn.library(), turn.services.secrets
        skills = library.select(turn.seat, turn.task_class, await assignment.subject(), usable)
        record.skills = [skill.id for skill in skills]
        profile = [
            one
            for one in briefing.profile(turn.org, turn.seat)
            if one.key != "team" or not (as_text and assignment.run)
        ]
        # Vendors cache a prefix. A run's seats share it, and in the office one seat's turns do.
        system = [
            *([] if assignment.run else profile),
            *briefing.company(turn.org),
            *self._rules(as_text),
            await self._guide(),
            handbook.skill_catalogue(library.readable() if "read_file" in usable else (), secrets),
            *([briefing.workers(turn.org, turn.seat)] if "delegate" in surface.tools else []),
            *briefing.catalogue(surface),
        ]
        earlier = [attempt for attempt in earlier if attempt.calls or attempt.phase.ending != "restarted"]
        user = [
            *await assignment.context(surface.window, as_text),
            *await self._nested_guides(surface.window),
            *(profile if assignment.run else []),
            handbook.chosen_skills(skills),
            *await self.backdrop.recall(turn.seat, record),
            Section("task", "Task", assignment.task(as_text)),
            Section("guidance", "How to go about it", assignment.guidance(as_text), headed=False),
            Section("reply", "Who is waiting", self._who_waits()),
            Section(
                "prior_work", "Already done earlier in this turn", await self._ledger(earlier), elastic=True
            ),
            Section("correction", "What is left to do", earlier[-1].phase.notes if earlier else ""),
        ]
        return system, user

    def _rules(self, as_text: bool) -> list[Section]:
        assignment, rounds = (
            self.phases.turn.assignment,
            self.phases.turn.org.file.turn_engine.max_tool_rounds,
        )
        if as_text:
            return [Section("your_turn", "Your turn", fill("text_executor"))]
        if assignment.is_question:
            return [Section("your_turn", "Your turn", fill("answering", rounds=rounds))]
        return [
            Section("your_turn", "Your turn", fill("executor", rounds=rounds)),
            Section("setting", "Where you are", fill("in_run" if assignment.run else "in_office")),
        ]

    async def _follow_up(self, before: Phase, surface: Surface) -> list[Section]:
        turn = self.phases.turn
        sections = await turn.assignment.follow_up(surface.text_protocol)
        if not (await turn.assignment.handbook()).has_nested_guides:
            return sections
        earlier = await Conversation.load(turn.services.store, before)
        earlier.take_results()
        return [await self._guides_of_the_changes(own=False, seen=earlier.heard()), *sections]

    async def _guide(self) -> Section:
        turn = self.phases.turn
        guides = handbook.shown((await turn.assignment.handbook()).top, turn.services.secrets)
        return Section("workspace_guide", "The workspace's own guidance", guides, elastic=True)

    async def _nested_guides(self, window: int) -> list[Section]:
        turn = self.phases.turn
        guides = await (await turn.assignment.handbook()).beside(await turn.assignment.gathered_paths(window))
        shared = handbook.nested(guides, turn.services.secrets, shared=True)
        return [shared, await self._guides_of_the_changes(own=False, seen=[f"\n{shared.body}"])]

    async def _guides_of_the_changes(self, *, own: bool, seen: Sequence[str] = ()) -> Section:
        turn = self.phases.turn
        book = await turn.assignment.handbook()
        paths = await turn.assignment.changed_paths(own=own) if book.has_nested_guides else ()
        return handbook.nested(await book.beside(paths, seen), turn.services.secrets)

    def _who_waits(self) -> str:
        record = self.phases.turn.record
        if record.run_id:
            return ""
        if record.reply == "none":
            return "Nobody. If there is nothing for you to do, report `no_action`."
        return f"Whoever sent this must hear from you, even if you decline. {self.checks.remedy()}"

    async def _reviewer_prompt(self, attempt: Attempt, earlier: list[Attempt], surface: Surface) -> Opening:
        turn = self.phases.turn
        work = attempt.phase.submission

        async def whole(payload: str) -> str:
            return payload  # what was sent to somebody is the work under review

        log = await ledger.render(attempt.calls, whole, results=True)
        diff = await turn.assignment.diff()
        system = [briefing.identity(turn.org, turn.seat), Section("review_phase", "Review", fill("reviewer"))]
        system += [await self._guide()] if diff else []
        user = [
            await self._guides_of_the_changes(own=True),
            Section("task", "The task that it was given", turn.record.task),
            Section("earlier_rounds", "Earlier iterations", await self._ledger(earlier), elastic=True),
            Section("outcome", "Outcome", f"{attempt.outcome}: {attempt.summary}"),
            Section("blocked_by", "What blocked it", work.get("evidence", "")),
            Section("tool_log", "What it did, as the engine recorded it", log or "No calls.", elastic=True),
            Section("diff", "What it changed", diff, elastic=True, most=LONGEST_REVIEWED_DIFF),
            Section("open_questions", "Open questions", work.get("open_questions", "")),
            Section("produced", "What it produced", attempt.artifact, elastic=True),
        ]
        return system, user

    async def _ledger(self, earlier: list[Attempt]) -> str:
        condense = self.phases.advisers.condense
        blocks = [fill("ledger")] if earlier else []
        for attempt in earlier:
            draft = attempt.artifact
            if len(draft) > LONGEST_DRAFT:
                draft = await condense(draft, words=500) or draft
            parts = {
                "Calls": await ledger.render(attempt.calls, condense),
                "Produced": draft,
                "Already landed": attempt.review.get("completed_work", ""),
                "Sent back because": attempt.phase.notes,
            }
            lines = (f"{label}:\n{text}" for label, text in parts.items() if text)
            blocks.append("\n".join([f"### Iteration {attempt.phase.iteration}: {attempt.outcome}", *lines]))
        return "\n\n".join(blocks)
