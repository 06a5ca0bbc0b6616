"""A morning in the office with fixed times and costs, and an editor that types what it is told to."""

from contextlib import asynccontextmanager
from datetime import UTC, datetime
from types import SimpleNamespace

from engine.office import schedules
from store.database import Store
from store.money import nanos
from store.office import Comment, Item, Mail, Memory, Page
from store.records import Charge, Run, ToolCall, Turn
from tests.office.rig import ROLES, seats
from tests.support.console import console, screen_text, sees, type_ahead
from tests.support.world import until

# In the future, so that the engine's real clock never reaches a schedule.
NINE = datetime(2057, 3, 5, 9, tzinfo=UTC).timestamp()
STANDUP = {"name": "standup", "cron": "0 9 * * 1-5", "task": "Sum up what changed since yesterday."}
AUDIT = {"name": "dependency audit", "cron": "30 6 * * 5", "task": "Look for outdated packages."}
GUIDE = """\
# Releasing

A release is cut from `main` on **Thursdays**.

1. Run the whole suite.
2. Tag it, and push the tag.

```sh
git tag -s v1.4.0 && git push --tags
```

| Step | Owner |
|---|---|
| Changelog | Ada |
| Smoke test | Cy |
"""
ITEMS = [
    ("Export orders as CSV for the accountants", "in_review", "high", "ben"),
    ("Totals are rounded twice", "in_progress", "urgent", "ben"),
    ("Document the refund flow", "todo", "low", "cy"),
    ("Search is slow above ten thousand orders", "todo", "normal", ""),
    ("Move to Python 3.13", "done", "normal", "ben"),
    ("A dark theme", "cancelled", "normal", ""),
]


def small_org(world, **keys):
    world.org(**{"roles": ROLES, "timezone": "UTC"} | keys)
    world.vendor.script = seats()


def set_clock(monkeypatch, at):
    monkeypatch.setattr(schedules, "time", SimpleNamespace(time=lambda: at))


def exchange(number, seat, trigger, thread, text, reply, minute, sender="", from_turn="", **turn):
    """A mail, the finished turn that took it, and what that cost."""
    at, id = NINE + 60 * minute, f"t{number}"
    both = {"seat": seat, "trigger": trigger, "thread": thread, "sender": sender, "created_at": at}
    both |= {"reply": "tool" if trigger == "assignment" else "engine"}
    turn = {"status": "done", "artifact": reply, "ended_at": at + 90} | turn
    charge = {"run_id": "", "purpose": "execute", "slice": "", "provider": "default", "model": "test-model"}
    charge |= {"cost": nanos(0.03 * (number % 7 + 1)), "tokens": 9000, "input_tokens": 8000}
    return [
        Mail(id=f"m{number}", text=text, status="done", turn_id=id, from_turn=from_turn, **both),
        Turn(id=id, key=id, title=text.partition("\n")[0], task=text, **both, **turn),
        Charge(id=f"c{number}", seat=seat, turn_id=id, status="settled", created_at=at, **charge),
    ]


async def a_morning(world, monkeypatch):
    ada, ben, cy, _ = ROLES
    ben = ben | {"plays": ["builder"], "token_budget": {"day": 200_000, "week": 1_000_000}}
    ben |= {"responsibilities": ["The shop's code and its tests"], "llm": "default"}
    unit = {"name": "Engineering", "lead": "ben", "knowledge": ["notes"], "roles": [ben, cy]}
    small_org(world, roles=[ada | {"schedules": [STANDUP]}], units=[unit | {"schedules": [AUDIT]}])
    (world.org_file.parent / "notes").mkdir()
    (world.org_file.parent / "notes" / "style.md").write_text("# Style\n\nShort functions.\n")
    set_clock(monkeypatch, NINE + 7200)
    async with await Store.open(world.state) as store:
        await store.save(*_mail(), *_work(), *_knowledge())


def _mail():
    standup, task, on_item = "schedule:@ada/standup", STANDUP["task"], {"item": "ENG-1"}
    failed = {"status": "failed", "error_kind": "rate_limit", "error": "The vendor is rate limiting."}
    assigned, asked = f"ENG-1: {ITEMS[0][0]}", "Which columns do the accountants import?"
    answer, ready = "`id`, `customer` and `total`, in that order.", "The export is ready for **review**."
    call = {"phase_id": "t6.e1", "round": 1, "call_id": "1", "name": "run_sandbox", "arguments": "{}"}
    job = {"pipeline": "solo", "status": "done", "base": "a", "head": "b", "verification": "verified"}
    job |= {"origin": "job", "job_of": "t6", "created_at": NINE + 25.5 * 60}
    build = {"seat": "ben", "trigger": "stage", "title": "Build", "task": "", "reply": "engine"}
    build |= {"run_id": "1", "summary": "Wrote to_csv."}
    return [
        *exchange(1, "ada", "schedule", standup, task, "", -3 * 1440, **failed),
        *exchange(2, "ada", "schedule", standup, task, "Python 3.13 has landed. Nothing is blocked.", 0),
        *exchange(3, "ada", "operator", "operator", "We need orders as CSV.", "Filed ENG-1 for Ben.", 10),
        *exchange(4, "ben", "assignment", "ENG-1", assigned, "I have asked Cy.", 20, "ada", "t3", **on_item),
        *exchange(5, "cy", "ask", "@ben/ENG-1", asked, answer, 21, "ben", "t4", **on_item),
        *exchange(6, "ben", "answer", "ENG-1", answer, ready, 25, "cy", "t5", **on_item),
        ToolCall(id="job", turn_id="t6", status="ok", **call),
        Run(id="1", brief="Write shop/export.py with a test.", **job),
        Turn(id="t7", key="t7", status="done", created_at=NINE + 26 * 60, **build, **on_item),
    ]


def _work():
    body = "One row for each order. Totals have **two** decimals."
    for number, (title, status, priority, assignee) in enumerate(ITEMS, 1):
        fields = {"status": status, "priority": priority, "assignee": assignee, "updated_at": NINE - number}
        yield Item(id=f"ENG-{number}", project="ENG", number=number, title=title, body=body, **fields)
    for number, (subject, kind, author, text) in enumerate(
        [
            ("ENG-2", "change", "ada", "filed it for @ben"),
            ("ENG-1", "change", "ada", "filed it for @ben"),
            ("ENG-1", "comment", "ben", "The diff is ready, and `pytest` passes."),
            ("ENG-1", "change", "ben", "set status to in_review"),
            ("p1", "comment", "cy", "The smoke test takes ten minutes now."),
        ],
        1,
    ):
        at = NINE + 600 * number - 180
        yield Comment(id=f"k{number}", subject=subject, kind=kind, author=author, body=text, created_at=at)


def _knowledge():
    own = {"seat": "ben", "created_at": NINE}
    return [
        Page(id="p1", title="Releasing", body=GUIDE, author="ada", version=2, updated_at=NINE),
        Memory(id="a", kind="skill", title="add-an-export", body="Ask for the columns first.", **own),
        Memory(id="b", kind="long", body="Money is Decimal, never float.", edited=True, **own),
        Memory(id="c", kind="episode", title="ENG-1", body="Wrote the export.", turn_id="t6", **own),
    ]


@asynccontextmanager
async def opened(world, key, size=(120, 36)):
    """The console, on the screen that `g` and this key go to."""
    async with console(world, size) as (app, pilot):
        app.main.view.seat = "ben"
        await after(app, "g", key, see="Acme › ")
        await sees_no(app, "Reading…")
        yield app, pilot


async def after(app, *keys, see):
    """Type keys, or whole texts if they hold a space, and wait for what should follow."""
    app.notices.clear()
    type_ahead(app, *(k for key in keys for k in (key if " " in key else [key])))
    return await sees(app, *([see] if isinstance(see, str) else see))


async def sees_no(app, text):
    await until(lambda: text not in screen_text(app))


class Editor:
    """It saves what `types` was last given, as soon as it has been given."""

    def __init__(self, folder, monkeypatch):
        self._given, self._shown = folder / "editor-given", folder / "editor-shown"
        script = folder / "editor.sh"
        script.write_text(
            f'cp "$1" {self._shown}\nuntil [ -e {self._given} ]; do sleep 0.02; done\nmv {self._given} "$1"\n'
        )
        monkeypatch.setenv("VISUAL", f"sh {script}")

    def types(self, text):
        draft = self._given.with_suffix(".part")
        draft.write_text(text)
        draft.rename(self._given)

    @property
    def shown(self):
        return self._shown.read_text() if self._shown.exists() else None
