"""Applies and undos that die at random, beside an operator who edits, takes the patch by hand and commits.

The operator acts between commands, and also just before any of the engine's calls on their folder. A death
fails that call and every later one, so that, like a killed process, the engine cleans nothing up. Each
line that the operator writes is unique, and must be in the folder for ever after.
CREWLET_SIMULATIONS sets how many are run.
"""

import itertools
import os
import random
import shutil
from contextlib import suppress

import pytest

from engine.core.errors import Refused
from engine.runs.results import Results
from engine.workspace import journal, syscalls
from engine.workspace.receipts import Receipts
from engine.workspace.workspace import Workspace
from store.database import Store
from store.records import Run
from tests.support.folders import LINES, built, git, home, picture, repository, root, write

__all__ = ["home", "root"]

FILES = dict.fromkeys(("a", "b", "c", "old/d", "old/e"), LINES)
FIRST = {"a": LINES + "crew\n", "b": LINES + "crew\n", "old/d": None, "old/e": None, "new/f": LINES}
REVISION = {"a": LINES + "revised\n", "b": LINES, "c": None, "new/g": LINES}
PATHS = sorted({*FIRST, *REVISION})
CALLS = [
    *((os, name) for name in ("link", "unlink", "rename", "mkdir", "rmdir")),
    *((syscalls, name) for name in ("exchange", "move")),
    (journal, "_draft"),
    (journal.Journal, "_log"),
    (Receipts, "_write"),
    (Store, "execute"),
]


class Death(BaseException):
    pass


class Simulation:
    def __init__(self, root, state, seed):
        self.root, self.state, self.rng = root, state, random.Random(seed)
        self.serial, self.lines = itertools.count(), set()
        self.calls_left, self.meddling, self.inside = None, 0, False
        self.touched = False

    def watch(self, monkeypatch):
        for owner, name in CALLS:
            monkeypatch.setattr(owner, name, self.mortal(getattr(owner, name), everywhere=owner is not os))
        if self.rng.random() < 0.3:  # a disk that cannot swap
            monkeypatch.setattr(syscalls, "_rename", lambda *_: False)

    def mortal(self, call, everywhere):
        def watched(*args, **options):
            ours = str(args[0]).startswith((str(self.root), str(self.state / "applies")))
            if self.inside and (everywhere or ours):
                if self.calls_left == 0:
                    raise Death
                self.calls_left = self.calls_left and self.calls_left - 1
                if self.rng.random() < self.meddling:
                    aimed = [path for path in PATHS if self.root / path in args]
                    self.inside = False
                    self.rng.choice([self.edit, self.edit, self.edit, self.commit])(*aimed)
                    self.inside = True
            return call(*args, **options)

        return watched

    def edit(self, name=None):
        path, line = self.root / (name or self.rng.choice(PATHS)), f"mine {next(self.serial)}\n"
        path.parent.mkdir(exist_ok=True)
        text = line + (path.read_text() if path.exists() else "")
        if self.rng.random() < 0.5:
            path.write_text(text)
        else:
            path.with_name("editor.swp").write_text(text)
            path.with_name("editor.swp").replace(path)
        self.lines.add(line)
        self.touched = True

    def commit(self, name=None):
        git(self.root, "add", "-A", "--", ".", ":!*.crewlet-tui-*")
        git(self.root, "commit", "-qm", "Mine", "--allow-empty")
        self.touched = True

    def take_by_hand(self):
        """Write each file that they have not edited as the run has it, and commit."""
        for name, text in FIRST.items():
            path = self.root / name
            if not (path.exists() and "mine" in path.read_text()) and (text or path.exists()):
                write(self.root, {name: text})
        self.commit()

    async def command(self, name, *, lucky=False):
        """One process. Returns whether it did what it was asked."""
        rng = self.rng
        self.calls_left = None if lucky or rng.random() < 0.3 else rng.randrange(45)
        self.meddling = 0 if lucky else rng.choice([0, 0, 0.04, 0.15])
        async with await Store.open(self.state) as store:
            results, run = Results(store, Workspace(self.root, self.state)), await store.get(Run, "1")
            self.inside = True
            try:
                with suppress(Death, Refused):
                    await (results.recover() if name == "open" else getattr(results, name)(run))
                    return True
            finally:
                self.inside = False
        return False

    def files(self):
        return {name: data for name, (_, data) in picture(self.root, with_git=False).items() if data}

    def check_lines(self):
        held = b"".join(self.files().values()).decode()
        assert not [line for line in self.lines if line not in held], "A line of the operator's is lost."

    async def play(self):
        rng, workspace = self.rng, Workspace(self.root, self.state)
        repository(self.root, FILES)
        base = await workspace.snapshot()
        run = Run(id="1", brief="Go.", pipeline="", status="done", workspace=str(self.root), base=base)
        run.head = await built(workspace, base, FIRST)
        revised, revised_at = await built(workspace, run.head, REVISION), rng.randrange(8)
        async with await Store.open(self.state) as store:
            await store.save(run)
            for life in range(6):
                if life == revised_at:
                    await store.execute("UPDATE runs SET head = ?", revised)
                await self.command(rng.choice(["apply", "apply", "undo"]))
                self.check_lines()
                if act := rng.choice([None, None, self.edit, self.commit, self.take_by_hand]):
                    act()
                if rng.random() < 0.6:
                    await self.reopen(store, by_hand=act == self.take_by_hand)
        await self.command("open", lucky=True)
        await self.command("undo", lucky=True)
        self.check_lines()
        assert not [name for name in self.files() if ".crewlet-tui-" in name]
        if not self.touched:
            assert self.files() == {name: text.encode() for name, text in FILES.items()}

    async def reopen(self, store, by_hand):
        """A command that only starts an engine, as a question does."""
        before = self.files()
        await self.command("open", lucky=True if by_hand else self.rng.random() < 0.5)
        await self.command("open", lucky=True)
        self.check_lines()
        if by_hand:
            after = self.files()
            assert all(after.get(name) == before[name] for name in PATHS if name in before), (
                "Work is reverted."
            )
        receipts = Receipts(self.state)
        receipt = receipts.get("1")
        assert (await store.get(Run, "1")).applied == (receipt.commit if receipt else "")
        unfinished = [one for one in receipts.news() if one.outcome == "unfinished"]
        assert bool(unfinished) == bool(receipt and receipt.unfinished)


async def simulate(root, seed):
    state = root.with_name("state")
    for folder in (root, state):
        shutil.rmtree(folder, ignore_errors=True)
    simulation = Simulation(root, state, seed)
    with pytest.MonkeyPatch.context() as patch:
        simulation.watch(patch)
        await simulation.play()


@pytest.mark.parametrize("seed", range(1, 1 + int(os.environ.get("CREWLET_SIMULATIONS", 6))))
async def test_no_byte_of_the_operators_is_ever_lost(root, seed):
    await simulate(root, seed)


def trusts_its_check(monkeypatch):
    monkeypatch.setattr(journal, "_is_idle", lambda path, expected: True)
    return "is lost"


def rolls_back_whatever_looks_like_its_own(monkeypatch):
    def roll_back(self, contents):
        for step in reversed(self.steps):
            if step.before and step.after and journal.look(self.root, step.path) == step.after:
                (self.root / step.path).write_text(LINES)

    recover = journal.Journal.tidy
    monkeypatch.setattr(journal.Journal, "tidy", lambda self: (recover(self), roll_back(self, None)))
    return "is reverted"


@pytest.mark.parametrize(
    ("plant", "first"), [(trusts_its_check, 4), (rolls_back_whatever_looks_like_its_own, 20)]
)
async def test_the_simulation_finds_a_planted_fault(root, monkeypatch, plant, first):
    """`first` is a seed that is known to find it, which only saves time."""
    with pytest.raises(AssertionError, match=plant(monkeypatch)):
        for seed in range(first, first + 60):
            await simulate(root, seed)
