"""Turns written straight into a store, with fixed times, for reading in the console."""

import json

from store.database import Store
from store.money import nanos
from store.records import Charge, Message, Note, Phase, Round, Run, ToolCall, Turn

NOON = 1_780_056_000.0
MODEL = "claude-sonnet-5-6"
DIFF = """--- a/shop/export.py
+++ b/shop/export.py
@@ -1,3 +1,6 @@
 import csv
-def export(orders): ...
+def to_csv(orders: list[Order]) -> str:
+    out = io.StringIO()
+    csv.writer(out).writerows(map(row, orders))
+    return out.getvalue()
"""
PLAN = """The export belongs **beside the serialisers**, as `to_csv`:

```python
def row(order: Order) -> list[str]:
    return [order.id, f"{order.total:.2f}"]  # cents stay exact
```

- one row for each order
- no new dependency"""


class Written:
    """One turn. Rounds go into the phase that was begun last."""

    def __init__(self, id="t1", **fields):
        route = {"model": MODEL, "reason": "standard tier for a build of moderate complexity"}
        usual = {"title": "build: Add CSV export", "task": "Add CSV export.\nKeep it small.", "route": route}
        usual |= {"status": "done", "outcome": "delivered", "worked_seconds": 41, "ended_at": NOON + 41}
        self.turn = Turn(
            id=id, key=id, seat="ben", trigger="stage", reply="engine", run_id="1", **usual | fields
        )
        self.records = [
            Run(id="1", brief="Add CSV export", pipeline="solo", status="done", created_at=NOON),
            self.turn,
        ]

    def add(self, kind, /, **fields):
        self.records.append(kind(turn_id=self.turn.id, **fields))
        return self.records[-1]

    def begin(self, name="e1", kind="execute", **fields):
        id = f"{self.turn.id}.{name}"
        self.phase, self.number = (
            self.add(Phase, id=id, kind=kind, **{"status": "done", "cap": 24} | fields),
            0,
        )
        return self.phase

    def round(self, text="", **fields):
        self.number, self.calls = self.number + 1, 0
        usual = {"model": MODEL, "cost": nanos(0.03), "seconds": 2.1, "started_at": NOON + len(self.records)}
        id, fields = f"{self.phase.id}.{self.number}", usual | fields
        status = "estimated" if fields.get("estimated") else "settled"
        charge = {"seat": "ben", "run_id": "1", "purpose": "execute", "slice": "", "provider": "default"}
        self.add(
            Charge,
            id=f"c{len(self.records)}",
            model=MODEL,
            status=status,
            cost=fields["cost"],
            created_at=NOON,
            **charge,
        )
        return self.add(Round, id=id, phase_id=self.phase.id, number=self.number, text=text, **fields)

    def call(self, name, arguments, result="", **fields):
        self.calls += 1
        id = f"{self.phase.id}.{self.number}.{self.calls}"
        fields = {"status": "ok", "started_at": NOON, "seconds": 0.004, "result": result} | fields
        place = {"phase_id": self.phase.id, "round": self.number, "call_id": id}
        return self.add(ToolCall, id=id, name=name, arguments=json.dumps(arguments), **place, **fields)

    def tell(self, kind, text, **fields):
        id = f"{self.phase.id}.m{len(self.records)}"
        self.add(
            Message,
            id=id,
            phase_id=self.phase.id,
            before_round=self.number + 1,
            kind=kind,
            text=text,
            **fields,
        )

    def note(self, text, status="read"):
        place = {"phase_id": self.phase.id, "round": self.number + 1} if status == "read" else {}
        self.add(Note, id=f"n{len(self.records)}", run_id="1", seat="ben", text=text, status=status, **place)

    async def save(self, folder):
        async with await Store.open(folder) as store:
            await store.save(*self.records)
        return self


def eventful():
    """A turn in which a little of everything happens."""
    turn = Written()
    system = ["You are Ben Okafor, a builder at Acme.\n\n", "## Your turn\nWork, then call submit_work."]
    outline = [{"title": t, "bytes": len(s)} for t, s in zip(["Identity", "Your turn"], system, strict=True)]
    first = turn.begin(system="".join(system), outline=outline, size={"tool_bytes": 5120}, decision="done")
    turn.tell("task", "## Task\nAdd CSV export.", outline=[{"title": "Task", "bytes": 23}])
    turn.round("Reading the order model first.", attempts=["default: 529 overloaded"])
    turn.call("read_file", {"path": "shop/orders.py"}, "class Order:\n    id: str")
    host = turn.call(
        "delegate", {"tasks": [{"id": "callers", "prompt": "Who calls export?"}]}, "[]", seconds=8
    )
    found = {"result": "Only the admin page calls it."}
    turn.begin("e1.1.2.w1", "worker", host=host.id, title="callers", ending="submitted", submission=found)
    turn.round("Looking for callers.")
    turn.call("grep", {"pattern": "export(", "path": "shop"}, "shop/admin.py:12")
    turn.phase, turn.number = first, 1
    turn.round(PLAN, reasoning="The serialisers already know the columns, so reuse them.", cost=nanos(0.05))
    turn.call("edit_file", {"path": "shop/export.py", "old": "a", "new": "b"}, "Edited.", diff=DIFF)
    turn.note("keep the column order")
    turn.round("Now the tests.")
    failure = "F.\nFAILED test_export.py::test_header\n1 failed, 1 passed\n[exit status 1]"
    turn.call("run_shell", {"command": "pytest -q"}, failure, status="error", seconds=6.2)
    turn.round("That is all.", estimated=True)
    turn.tell("corrective", "Call submit_work to end your turn.")
    turn.round()
    work = {"outcome": "delivered", "summary": "Orders export as CSV.", "open_questions": "Include refunds?"}
    turn.call("submit_work", work, "Recorded.")
    turn.begin("r1", "review", decision="done", submission={"decision": "done"})
    turn.round()
    turn.call("submit_review", {"decision": "done", "notes": "Small and clear."}, "Recorded.")
    return turn


def long(rounds, failing=()):
    turn = Written()
    turn.begin()
    for number in range(1, rounds + 1):
        turn.round(f"Step {number} of the work.")
        status = "error" if number in failing else "ok"
        turn.call("read_file", {"path": f"file{number}.py"}, f"line of {number}", status=status)
    return turn
