"""A week of history with fixed times and costs, so that pictures of it never vary."""

import itertools
import random
from datetime import UTC, datetime

from engine.workspace.workspace import Workspace
from store.database import Store
from store.money import nanos
from store.records import Approval, Artifact, Charge, Check, Round, Run, Stage, ToolCall, Turn

MONDAY = datetime(2026, 3, 2, 9, 30, tzinfo=UTC).timestamp()
DAY = 86_400
ORDERS = '''"""Orders, as the shop keeps them."""

from dataclasses import dataclass


@dataclass
class Order:
    id: int
    customer: str
    total: float


def find(orders: list[Order], customer: str) -> list[Order]:
    return [order for order in orders if order.customer == customer]
'''
EXPORT = '''"""Orders as CSV."""

import csv
import io

from shop.orders import Order

COLUMNS = ("id", "customer", "total")  # the order that the accountants' import expects


def to_csv(orders: list[Order]) -> str:
    out = io.StringIO()
    writer = csv.writer(out)
    writer.writerow(COLUMNS)
    writer.writerows((o.id, o.customer, f"{o.total:.2f}") for o in orders)
    return out.getvalue()
'''
BEFORE = {"shop/orders.py": ORDERS, "shop/dump.sh": "#!/bin/sh\nsqlite3 shop.db 'select * from orders'\n"}
AFTER = {
    "shop/export.py": EXPORT,
    "shop/orders.py": ORDERS.replace("float", "Decimal").replace(
        "dataclass\n\n", "dataclass\nfrom decimal import Decimal\n\n"
    ),
    "shop/dump.sh": None,
    "tests/test_export.py": "def test_the_heading():\n    assert 'total' in to_csv([])\n",
}
SEATS = {
    "ada": "claude-opus-5-6",
    "ben": "claude-sonnet-5-6",
    "fay": "claude-sonnet-5-6",
    "cleo": "gpt-6-sol",
}
PLAN = (
    "## Plan\n\n1. Write `to_csv` in `shop/export.py`.\n2. Keep totals exact, with **Decimal**.\n3. Test it."
)


async def commits(world, before, after):
    """Two real snapshots. The workspace is left as it was before. None deletes a file."""
    workspace, made = Workspace(world.workspace.resolve(), world.state.resolve()), []
    for files in (before, after, dict.fromkeys(after) | before):
        for name, text in files.items():
            path = world.workspace / name
            path.parent.mkdir(exist_ok=True)
            path.unlink(missing_ok=True) if text is None else path.write_bytes(text.encode())
        made.append(await workspace.snapshot())
    return {"base": made[0], "head": made[1], "workspace": str(workspace.root)}


async def save(world, *records):
    async with await Store.open(world.state) as store:
        await store.save(*records)


def run(id, brief="Fix add.", **fields):
    usual = {"pipeline": "code-change", "status": "done", "limit": nanos(5), "created_at": MONDAY}
    return Run(id=str(id), brief=brief, **usual | fields)


class Story:
    """Writes one run's records, moving its own clock."""

    def __init__(self, run):
        self.run, self.now, self.records = run, run.created_at, [run]
        self._dice, self._ids = random.Random(run.id), (f"{run.id}0{n}" for n in itertools.count())
        self._stages = []

    def stage(self, name, mode="single", artifact="", status="done", **fields):
        position = len(self._stages) + 1
        stage = Stage(
            id=f"{self.run.id}/{position}", run_id=self.run.id, position=position, name=name, kind=name,
            mode=mode, seats=[], status=status, summary=artifact, started_at=self.now, **fields,
        )  # fmt: skip
        self._stages.append(stage)
        self.records.append(stage)
        if artifact:
            self.artifact(kind=name, title=name, body=artifact)

    def artifact(self, **fields):
        self.records.append(Artifact(**self._in_stage(""), **fields))

    def turns(self, title, rounds, **summaries):
        """Side by side, one for each seat."""
        self._move(max([self._turn(seat, title, text, rounds) for seat, text in summaries.items()]))

    def check(self, exit_code, output):
        facts = {"purpose": "verify", "command": "pytest -q", "chosen_by": self.run.verify_by, "tree": ""}
        facts |= {"status": "failed" if exit_code else "passed", "exit_code": exit_code, "output": output}
        self.records.append(Check(**self._in_stage(""), **facts, commit="", started_at=self.now, seconds=14))
        self._move(self.now + 14)

    def ask(self, seconds):
        asked = {"key": "", "kind": "spend", "subject": "Go on?", "status": "approved", "run_id": self.run.id}
        times = {"created_at": self.now, "answered_at": self.now + seconds}
        self.records.append(Approval(id=f"a{next(self._ids)}", **asked, **times))
        self._move(self.now + seconds)

    def _move(self, now):
        self.now = self._stages[-1].ended_at = self.run.ended_at = now

    def _in_stage(self, prefix):
        return {"id": prefix + next(self._ids), "run_id": self.run.id, "stage_id": self._stages[-1].id}

    def _turn(self, seat, title, summary, rounds):
        ids, at, dice = self._in_stage("t"), self.now + 1, self._dice
        model = SEATS.get(seat, "qwen3-coder")
        for number in range(1, rounds + dice.randrange(3) + 1):
            thought, worked = dice.randrange(4, 13), dice.choice([0.1, 0.1, 3, 9])
            where = {"id": next(self._ids), "turn_id": ids["id"], "phase_id": ""}
            call = {"call_id": "", "name": "run_shell", "arguments": "{}", "status": "ok"}
            charge = Charge(
                id=f"c{where['id']}", seat=seat, run_id=self.run.id, turn_id=ids["id"], purpose="", slice="",
                provider="", model=model, status="settled", tokens=9000, input_tokens=8000, created_at=at,
                cache_read_tokens=6900, cost=thought * 6_000_000 if seat in SEATS else None,
            )  # fmt: skip
            self.records += [
                Round(**where, number=number, model=model, started_at=at, seconds=thought),
                ToolCall(**where, **call, round=number, started_at=at + thought, seconds=worked),
                charge,
            ]
            at += thought + worked
        times = {
            "created_at": self.now,
            "started_at": self.now,
            "ended_at": at,
            "worked_seconds": at - self.now,
        }
        told = {"trigger": "stage", "title": title, "task": "", "reply": "engine", "summary": summary}
        self.records.append(Turn(**ids, **times, **told, key=ids["id"], seat=seat, status="done"))
        self._stages[-1].seats.append(seat)
        return at


async def a_week(world):
    world.org(timezone="UTC")
    work = await commits(world, BEFORE, AFTER)
    idle = work | {"head": work["base"]}
    earlier = [
        ("How are refunds rounded?", {"pipeline": "quick-answer", **idle}, "quinn"),
        ("Fix the off-by-one in pagination", {"applied": work["head"], **work}, "ben"),
        ("Move the settings to pyproject.toml", {"status": "cancelled", **idle}, "fay"),
        (
            "Make checkout work without JavaScript",
            {"status": "failed", "verification": "failed", **work},
            "ben",
        ),
        ("Speed up the search index", {"status": "paused", "error": "You paused this run.", **idle}, "cleo"),
    ]
    for number, (brief, fields, seat) in enumerate(earlier, 1):
        story = Story(run(number, brief, created_at=MONDAY + number * 0.7 * DAY, **fields))
        story.stage("build")
        story.turns("Build", 3 * (number % 3) + number, **{seat: "Done."})
        await save(world, *story.records)
    await save(world, *_the_export(work).records)


def _the_export(work):
    checked = {"verify": "pytest -q", "verify_by": "model", "verification": "verified", "verdict": "approve"}
    outcome = (
        "Orders can now be exported as CSV, with exact totals.\n\n- `to_csv` is new\n- `dump.sh` is gone"
    )
    story = Story(
        run(6, "Add CSV export for orders", created_at=MONDAY + 4 * DAY, outcome=outcome, **work | checked)
    )
    story.stage("intake", artifact="Export orders as CSV, in the accountants' column order.")
    story.turns("Intake", 1, ada="A small feature in one package.")
    story.stage("plan", artifact=PLAN)
    story.turns("Plan", 2, ada="Two workstreams.")
    story.stage("build", "parallel", artifact="Added to_csv and its test.")
    story.turns("Build", 6, ben="Added to_csv.", fay="Made totals exact.")
    story.check(1, "FAILED tests/test_export.py\n1 failed, 41 passed")
    story.ask(25)
    story.turns("Repair 1", 2, ben="Wrote the heading for an empty list.")
    story.check(0, "42 passed")
    for path in sorted(AFTER):
        story.artifact(kind="file", title=path, path=path, body="modified")
    story.stage(
        "review", "review-loop", "Approved. Totals are exact, and the columns match.", commit=work["head"]
    )
    story.turns("Review", 2, cleo="No objection.")
    story.turns("Verdict", 1, ada="Approved.")
    story.stage("test", status="skipped")
    return story
