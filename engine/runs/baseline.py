"""The verify command is first tried on the untouched snapshot, before any model is paid.

Tests that fail are the crew's job. Tests that cannot start, or that fail only in the crew's copy, are the
operator's question. Where the command is known to work, the try runs beside the first turn.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace

from engine.code import discovery, scope, symptoms, testing
from engine.code.reports import named, nothing_ran
from engine.core.events import Notice
from engine.core.needs import Ask
from engine.runs import commands, lacking, memory, options
from engine.runs.active import ActiveRun, StageFailed
from engine.runs.memory import Memory
from store.records import Approval, Check, Run, Setting

LONGEST_FOUND_SECONDS = 600  # a command that nobody chose may be a suite of hours
_ANSWERS = "yes with a verify command uses that one, no goes on unverified."


def settled(run: Run, *, beside: bool = False) -> Setting:
    """Stored once the run's baseline has nothing more to ask."""
    return Setting(id=f"baseline/{run.id}", value={"beside": True} if beside else {})


@asynccontextmanager
async def tried(run: ActiveRun) -> AsyncIterator[None]:
    """The block begins once the baseline is settled, or with it running beside."""
    record = run.record
    state = await run.store.get(Setting, settled(record).id)
    is_due = run.builds and record.verify and not any(stage.started_at for stage in run.stages)
    if state is None and is_due and not await run.equipment.workspace.is_empty(record.base):
        if not (beside := await _is_known_to_pass(run)):
            await _Baseline(run, await memory.suites_of(run)).settle()
        await run.store.save(record, state := settled(record, beside=beside))
    run.baseline = asyncio.create_task(_beside(run)) if state and state.value else None
    try:
        yield
    finally:
        if run.baseline:
            run.baseline.cancel()
            await asyncio.gather(run.baseline, return_exceptions=True)


async def _is_known_to_pass(run: ActiveRun) -> bool:
    """Neither can the copy be at fault, nor is a failing test likely to be what the brief is about."""
    changed = await (await Memory.of(run.store)).changes_since_a_pass(run.record, run.equipment.workspace)
    if changed is None or any(map(testing.bears_on_testing, changed)):
        return False
    return not (changed and scope.is_about_tests(run.record.brief))


async def _beside(run: ActiveRun) -> None:
    record = run.record
    await run.briefed.wait()  # until then, it would only delay the first call
    id = f"{record.id}/baseline/beside"
    earlier = await commands.finished(run, f"{id}/shared") or await commands.finished(run, id)
    if earlier and (earlier.status != "failed" or record.evidence):
        return
    check = earlier or await commands.verify(run, id, "", "baseline", record.base)
    if check.id == id and check.status == "failed" and (lack := await lacking.find(run, check)):
        answer = await _ask(run, lack.question("No goes on without it."), check, lack.names)
        if _is_a_yes(answer):
            await _share(run, lack)
            await run.store.save(record)
            check = await commands.verify(run, f"{id}/shared", "", "baseline", record.base)
    await memory.learn(run, record.base, passed=_passes(check))
    is_stuck = check.status == "failed" and not named(check.tests, "passed") and not earlier
    if is_stuck and await _cannot_start(run, check):
        raise StageFailed(
            f"`{check.command}` worked before, and now cannot start on your files as they are."
            f" Mend that and resume.\n{symptoms.cause(check.output)}"
        )


@dataclass
class _Baseline:
    run: ActiveRun
    suites: list[discovery.Suite]
    _checks: dict[str, Check] = field(default_factory=dict)  # by their conditions

    async def settle(self) -> None:
        run, record, seen = self.run, self.run.record, set()
        if await run.store.last(Check, "run_id = ?", record.id):  # the operator may have installed something
            await run.equipment.workspace.snapshot()
            now = await options.shared(run.org, run.store, run.equipment.workspace)
            record.share = list(dict.fromkeys([*record.share, *now]))
        while record.verify and memory.conditions(record) not in seen:
            seen.add(memory.conditions(record))
            check = await (self._choose() if record.verify_by == "project" else self._try(record.verify))
            seen.add(memory.conditions(record))
            await memory.learn(run, record.base, passed=_passes(check))
            if not _passes(check) and check.status != "denied":
                await self._mend(check)
        await run.equipment.turns.services.needs.withdraw(
            "run_id = ? AND \"key\" LIKE '%/baseline/%'", record.id
        )

    async def _try(self, command: str) -> Check:
        run, record = self.run, self.run.record
        record.verify = command
        if (conditions := memory.conditions(record)) not in self._checks:
            number = len(await run.store.find(Check, "run_id = ? AND stage_id = ''", record.id)) + 1
            seconds = None if record.verify_by == "operator" else LONGEST_FOUND_SECONDS
            id = f"{record.id}/baseline/{number}"
            self._checks[conditions] = await commands.verify(run, id, "", "baseline", record.base, seconds)
        return self._checks[conditions]

    async def _choose(self) -> Check:
        """Settle on the best way to run each of the project's suites, and leave out those that do not run."""
        first = discovery.together(suite.verify[0] for suite in self.suites)
        if (command := self.run.record.verify) != first and _is_clear(check := await self._try(command)):
            return check
        best = [await self._best_way(suite) for suite in self.suites] or [await self._try(command)]
        if stopped := next((check for check in best if _stops_the_search(check)), None):
            return stopped
        kept = [check for check in best if len(best) == 1 or await self._is_worth_keeping(check)]
        for check in best if kept else ():
            if check not in kept:
                self._tell(f"`{check.command}` is left out of the verify command", check)
        return await self._try(discovery.together(check.command for check in kept or best[:1]))

    async def _is_worth_keeping(self, check: Check) -> bool:
        return _is_clear(check) or bool(named(check.tests, "passed") or await lacking.find(self.run, check))

    async def _best_way(self, suite: discovery.Suite) -> Check:
        checks: list[Check] = []
        for way in suite.verify:
            # Another runner might pass only because it leaves out the tests that have just failed.
            if all(way in check.command or check.command in way for check in checks if check.tests):
                checks.append(check := await self._try(way))
                if _is_clear(check) or _stops_the_search(check):
                    return check
        started = [check for check in checks if not await self._shows_nothing(check)]
        return max(started or checks, key=lambda check: len(named(check.tests, "passed")))

    async def _shows_nothing(self, check: Check) -> bool:
        if named(check.tests, "passed"):
            return False
        return nothing_ran(check.tests, check.output) or await _cannot_start(self.run, check)

    async def _mend(self, check: Check) -> None:
        """Change the run's commands or what they are given, if that is called for."""
        run, record = self.run, self.run.record
        is_ours = record.verify_by != "operator"
        if check.purpose == "setup":
            return await self._mend_setup(check)
        if is_ours and check.exit_code is None:
            return await self._do_without(check)
        if check.status == "failed" and (lack := await lacking.find(run, check)):
            if await self._agrees(lack.question(f"Or answer: {_ANSWERS}"), check, lack.names):
                await _share(run, lack)
            return None
        stuck = await (self._shows_nothing(check) if is_ours else _cannot_start(run, check))
        if stuck and not nothing_ran(check.tests, check.output) and (setup := await self._setup(check)):
            why = f"`{check.command}` cannot start without it:\n{symptoms.cause(check.output)}\n"
            if await commands.allowed(run, setup, network=True, why=why):
                record.setup, record.setup_by = setup, "project"
            else:
                record.verify = ""
        elif symptoms.is_offline(check.output) and not record.verify_network and await _is_confined(run):
            choices = "Yes lets it use the network, localhost included. No goes on unverified."
            if await self._agrees(Ask("network", check.command, choices), check):
                record.verify_network = True
                if "network" not in run.equipment.turns.services.needs.granted:  # that is for one run
                    await options.remember(run.org, run.store, network=True)
        elif stuck and is_ours:
            await self._do_without(check)
        elif stuck or (symptoms.is_offline(check.output) and not is_ours):
            await self._cannot_start(check, "verify")
        return None

    async def _mend_setup(self, check: Check) -> None:
        record = self.run.record
        files = await self.run.equipment.workspace.files(record.base)
        if record.setup_by == "earlier":
            record.setup, record.setup_by = "", ""
        elif not (await _cannot_start(self.run, check) or symptoms.is_offline(check.output)):
            return
        elif instead := symptoms.without_lock_file(check.command, files):
            if await self._agrees(_lock_question(check, instead, "No goes on unverified."), check, instead):
                record.setup = instead
        else:
            await self._cannot_start(check, "setup")

    async def _setup(self, check: Check) -> str:
        """What would install the missing dependencies, if nothing has been tried and its program is there."""
        if self.run.record.setup:
            return ""
        own = [suite for suite in self.suites if check.command in suite.verify] or self.suites
        setup = (await Memory.of(self.run.store)).setup or discovery.together(suite.setup for suite in own)
        program = symptoms.missing_program(check.output)
        return "" if program and program in discovery.TOOLCHAINS else setup

    async def _cannot_start(self, check: Check, what: str) -> None:
        choices = f"Mend that and resume, or answer: yes keeps it, {_ANSWERS}"
        await self._agrees(
            Ask("question", f"The {what} command cannot start: {check.command}", choices), check
        )

    async def _agrees(self, ask: Ask, check: Check, about: str = "") -> bool:
        """Whether the answer is a plain yes. A no, or another verify command, is acted on here."""
        run, record = self.run, self.run.record
        answer = await _ask(run, ask, check, about or record.verify)
        if not _is_a_yes(answer):
            record.verify = ""  # if it was the operator's choice, no model may put another in its place
        elif ask.kind == "question" and _word(answer) not in ("", "yes", "y", "ok"):
            record.verify, record.verify_by = answer.answer.strip(), "operator"
            await options.remember(run.org, run.store, verify=record.verify)
        else:
            return True
        return False

    async def _do_without(self, check: Check) -> None:
        record, latest = self.run.record, (await Memory.of(self.run.store)).latest
        is_untried = latest and all(one.command != latest for one in self._checks.values())
        record.verify, record.verify_by = (latest, "earlier") if is_untried else ("", "")
        instead = f"`{latest}` is tried again" if is_untried else "the crew may choose one"
        self._tell(f"`{check.command}` is not used as the verify command, so {instead}", check)

    def _tell(self, what: str, check: Check) -> None:
        said = f"{what}. On your files as they are, it said:\n{symptoms.cause(check.output)}"
        self.run.equipment.turns.services.bus.publish(Notice(said, "warning"))


async def did_without_a_lock_file(run: ActiveRun, setup: Check) -> bool:
    """Whether a setup that failed on the work has been replaced. A new project has had no baseline."""
    record, needs = run.record, run.equipment.turns.services.needs
    instead = symptoms.without_lock_file(setup.command, await run.equipment.workspace.files(setup.commit))
    if not instead:
        return False
    ask = _lock_question(setup, instead, "No leaves it to the crew.")
    answer = await needs.ask(f"{record.id}/lock/{instead}", ask, run.halt, seat="", run_id=record.id)
    record.setup = instead if _is_a_yes(answer) else record.setup
    return _is_a_yes(answer)


def _lock_question(setup: Check, instead: str, otherwise: str) -> Ask:
    choices = f"Yes runs `{instead}` in its place, for this run. {otherwise}"
    return Ask("question", f"`{setup.command}` needs a lock file", choices)


async def _ask(run: ActiveRun, ask: Ask, check: Check, about: str) -> Approval:
    seen = f"On your files as they are, `{check.command}` said:\n{symptoms.cause(check.output)}\n"
    id, needs = run.record.id, run.equipment.turns.services.needs
    ask = replace(ask, reason=seen + ask.reason)
    return await needs.ask(f"{id}/baseline/{ask.kind}/{about}", ask, run.halt, seat="", run_id=id)


def _word(answer: Approval) -> str:
    return answer.answer.strip().casefold().rstrip(".")


def _is_a_yes(answer: Approval) -> bool:
    return answer.status == "approved" and _word(answer) not in ("no", "n")


async def _share(run: ActiveRun, lack: lacking.Lack) -> None:
    record = run.record
    record.share, record.env = [*record.share, *lack.share], [*record.env, *lack.env]
    await options.remember(run.org, run.store, share=lack.share, env=lack.env)


def _passes(check: Check) -> bool:
    ran_nothing = check.chosen_by == "project" and nothing_ran(check.tests, check.output)
    return check.status == "passed" and not ran_nothing


def _is_clear(check: Check) -> bool:
    """Whether it passes, or names tests that fail for no lack in their surroundings."""
    return _passes(check) or bool(named(check.tests, "failed") and not symptoms.lacks_something(check.output))


def _stops_the_search(check: Check) -> bool:
    return check.purpose == "setup" or check.exit_code is None  # it was denied, or ran out of time


async def _is_confined(run: ActiveRun) -> bool:
    return await run.equipment.sandbox.available()


async def _cannot_start(run: ActiveRun, check: Check) -> bool:
    manifests = await run.once(memory.manifests, run.equipment.workspace, run.record.base)
    if check.purpose == "setup":  # unless it is for a project that is yet to be written
        return bool(manifests) or not symptoms.wants_a_manifest(check.output)
    return symptoms.cannot_start(check.exit_code, check.output, manifests.values())
