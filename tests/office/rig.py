"""A small org, and a way to script each of its seats."""

from store.office import Mail
from store.records import ToolCall, Turn
from tests.support.vendor import call, say
from tests.support.world import fix, submit

ROLES = [
    {"name": "Ada Lind", "handle": "ada", "goal": "Lead the work", "manages": ["ben", "cy"]},
    {"name": "Ben Okafor", "handle": "ben", "goal": "Write the code"},
    {"name": "Cy Marsh", "handle": "cy", "goal": "Know the arithmetic"},
    {"name": "Dee", "kind": "human"},
]


def task_of(seen):
    """The task alone, without the ledger and the memories above it."""
    return seen.task.rpartition("## Task\n")[2]


def steps(*replies):
    """One reply for each round. Calls alone stand for a reply, and a function is asked for one."""

    def script(seen):
        reply = replies[min(seen.round, len(replies)) - 1]
        reply = reply(seen) if callable(reply) else reply
        reply = [reply] if hasattr(reply, "arguments") else reply
        return say("", *reply) if isinstance(reply, list) else reply

    return script


def answer(text, *deliveries, **more):
    return submit(text, artifact=text, deliveries=list(deliveries), **more)


def seats(coder=None, **scripts):
    """A seat's script is a function, or a dict of them by a phrase of the task. Reviewers approve."""

    def script(seen):
        if "submit_review" in seen.tools:
            return say("", call("submit_review", decision="done"))
        if "write_file" in seen.tools:
            return (coder or steps(fix(), submit("Fixed the sign.")))(seen)
        own = scripts.get(seen.seat, {})
        if isinstance(own, dict):
            own = next((s for phrase, s in own.items() if phrase in task_of(seen)), steps(answer("Noted.")))
        return own(seen)

    return script


def openings(world, seat):
    """The first request of each of the seat's executors."""
    return [
        seen
        for seen in world.vendor.requests
        if "submit_work" in seen.tools and seen.round == 1 and seen.seat == seat
    ]


async def talk(crew, seat, text, **options):
    """The replies, once the office has nothing left to do."""
    mail = await crew.send(seat, text, **options)
    assert not await crew.office.idle()
    return [turn.artifact for turn in await crew.office.replies(mail)]


async def turns(crew, seat=""):
    return await crew.store.find(Turn, "run_id = '' AND ? IN ('', seat)", seat)


async def mails(crew, seat=""):
    return await crew.store.find(Mail, "? IN ('', seat)", seat)


async def results(crew, name):
    return [call.result for call in await crew.store.find(ToolCall, "name = ?", name)]


THE_WHOLE = seats(
    ada={
        "add is wrong": steps(
            call("create_work_item", title="Fix add", body="It subtracts.", project="ENG", assignee="ben"),
            answer("Filed ENG-1 for Ben."),
        )
    },
    ben={
        "assigned": steps(
            [
                call("update_work_item", item="ENG-1", status="in_progress"),
                call("a2a_ask", target="cy", brief="Which sign should add use?"),
            ],
            answer("I have asked Cy.", "update_work_item"),
        ),
        "answers you": steps(
            call("run_sandbox", brief="Make add use a plus."),
            lambda seen: [
                call("comment_on_work_item", item="ENG-1", body=seen.results[0].splitlines()[0]),
                call("update_work_item", item="ENG-1", status="in_review"),
            ],
            answer("The fix is ready."),
        ),
    },
    cy=steps(answer("A plus.")),
)
