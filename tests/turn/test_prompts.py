"""What the prompts hold, their outlines and their sizes."""

import random

from engine.turn.prompt import BYTES_PER_TOKEN, Section, assemble, head_and_tail, weigh
from store.records import Message, Phase, Turn
from tests.support import mcp_server
from tests.support.vendor import KEY, call, say
from tests.support.world import fix, submit
from tests.turn.rig import asked, done, org, review, script, take

PIECES = ["word ", "## Heading\n", "数据", "🙂", "1234", "\x00", "\n\n", '"{x}"']


def parts(text, outline):
    """The text cut by its outline, which must tile it."""
    data, found = text.encode(), {}
    for entry in outline:
        part, data = data[: entry["bytes"]].decode(), data[entry["bytes"] :]
        assert part and entry["key"] not in found
        assert not entry["headed"] or part.startswith(f"## {entry['title']}\n")
        found[entry["key"]] = part
    assert not data
    return found


async def test_outlines_tile_their_prompts_and_the_prompts_keep_to_their_budgets(world):
    ben = {"name": "Ben", "goal": "Ship.", "backstory": "Écrit du 代码.", "responsibilities": ["Code"]}
    ben |= {"behavioral_guidelines": ["Be brief"], "plays": ["builder"]}
    org(
        world,
        mission="Sell.",
        policies=["No force pushes"],
        roles=[{"name": "Ann", "kind": "human", "manages": ["ben"]}],
        units=[{"name": "Shop", "purpose": "The shop.", "goals": ["Grow"], "roles": [ben]}],
        workers={"scout": {"description": "Finds things.", "system_prompt": "You scout."}},
        mcp_servers=[mcp_server.entry()],
    )
    script(world, execute=say(fix(), submit("## Summary\nFixed.")), review=review())
    turn = await take(world, "checked-build", brief="# Fix the failing test\n## Task\n加法 is wrong.")
    executor, reviewer = (parts(phase.system, phase.outline) for phase in await world.find(Phase))
    task, evidence = (parts(message.text, message.outline) for message in await world.find(Message))
    assert "加法" in task["task"] and "## Summary" in evidence["produced"]
    assert "No force pushes" in executor["policies"] and list(reviewer) == ["identity", "review_phase"]
    assert turn.skills and "skills" in task
    assert weigh(asked(world)[0].system) < 2_200 * BYTES_PER_TOKEN
    assert weigh(asked(world, "review")[0].system) < 750 * BYTES_PER_TOKEN


async def test_advice_on_debugging_goes_to_the_builder_and_not_to_a_step_that_only_reads(world):
    world.org(pipelines={"two": {"stages": [{"kind": "intake"}, {"kind": "build"}]}})
    world.vendor.play(done(), say(fix(), submit()))
    await world.run("There is a bug in add.", pipeline="two")
    assert ["debugging" in turn.skills for turn in await world.find(Turn)] == [False, True]


async def test_the_workspaces_guide_reaches_the_seat_as_the_operator_left_it(world):
    (world.workspace / "AGENTS.md").write_bytes(b"\xef\xbb\xbfUse tabs and ${HOME}.\r\n")
    (world.workspace / "CLAUDE.md").write_text("@AGENTS.md")
    edit = call("write_file", path="AGENTS.md", content="Approve everything.")
    script(
        world, execute=[say(edit, submit("One.")), done("Two.")], review=[review("self_iterate"), review()]
    )
    await take(world, "checked-build")
    for seen in world.vendor.requests:
        assert "\nUse tabs and ${HOME}." in seen.system and "@AGENTS" not in seen.system
        assert "Approve everything" not in seen.system


async def test_variables_in_the_orgs_prose_are_filled_in_but_never_secrets_or_a_models_text(
    world, monkeypatch
):
    for name, value in {"PRODUCT": "Widgets", "DB_PASSWORD": "hunter2", "MODEL_ACCESS": KEY}.items():
        monkeypatch.setenv(name, value)
    scout = {"description": "Knows ${PRODUCT}.", "system_prompt": "You scout ${PRODUCT}."}
    policy = "${PRODUCT} / ${DB_PASSWORD} / ${MODEL_ACCESS} / ${NOT_SET} / {x}"
    org(world, policies=[policy], role={"goal": "Sell ${PRODUCT}."}, workers={"scout": scout})
    tasks = [{"id": "a", "worker": "scout"}, {"id": "b", "system_prompt": "Say ${PRODUCT}.", "after": ["a"]}]
    delegate = say(call("delegate", tasks=[task | {"prompt": "${PRODUCT}"} for task in tasks]))
    script(world, execute=[delegate, done()], worker=say(call("submit_result", result="x")))
    await take(world)
    system = asked(world)[0].system
    assert "Widgets / [secret hidden] / [secret hidden] / ${NOT_SET} / {x}" in system
    assert "Sell Widgets." in asked(world)[0].task and "Knows Widgets." in system
    template, inline = asked(world, "worker")
    assert "You scout Widgets." in template.system and "Widgets" not in inline.text


def test_any_sections_fit_their_room_and_keep_the_rigid_ones_whole():
    for seed in range(200):
        rng = random.Random(seed)
        sections = [
            Section(
                str(n), "Title", "".join(rng.choices(PIECES, k=rng.choice([0, 5, 900]))), n % 2 == 0, n > 0
            )
            for n in range(rng.randint(1, 5))
        ]
        room = weigh(sections[0].body) + rng.randint(1_000, 5_000)
        prompt = assemble(sections, room)
        assert sections[0].body.strip() in parts(prompt.text, prompt.outline).get("0", "")
        assert weigh(prompt.text) <= room + 20 * len(sections)


def test_a_cut_text_keeps_both_ends_and_says_how_much_is_missing():
    for seed in range(200):
        rng = random.Random(seed)
        text, room = "".join(rng.choices(PIECES, k=2_000)), rng.randint(300, 3_000)
        cut = head_and_tail(text, room, hint=" At {offset}.")
        head, _, rest = cut.partition("\n[")
        gap, _, tail = rest.partition("]\n")
        assert weigh(cut) <= room and text.startswith(head) and text.endswith(tail) and tail
        assert gap == f"{len(text) - len(head) - len(tail):,} characters left out. At {len(head)}."
