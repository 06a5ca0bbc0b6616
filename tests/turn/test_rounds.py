"""The round loop: correctives, the judge, repeated calls and replies that did not finish."""

from decimal import Decimal

import pytest

from store.money import nanos
from store.records import Charge, Message, Round, ToolCall
from tests.support.vendor import WIRES, call, http_error, raw_call, say
from tests.support.world import fix, submit
from tests.turn.rig import asked, busy, done, org, phases, resume, review, script, take

PROSE = say("It subtracts.")


def caps(world, cap, ceiling, **more):
    org(world, turn_engine={"max_tool_rounds": cap, "execute_max_tool_rounds_ceiling": ceiling} | more)


async def told(world):
    return [message.kind for message in await world.find(Message, "phase_id = 't1.e1' AND kind != 'task'")]


async def test_prose_gets_two_correctives_and_then_the_rescue_keeps_it_once(world):
    script(world, execute=[PROSE, say(""), PROSE], review=review())
    turn = await take(world, "checked")
    assert await told(world) == ["corrective"] * 2
    assert "submit_work" in asked(world)[1].said[-1]
    assert (turn.status, turn.outcome, turn.artifact) == ("done", "incomplete", "It subtracts.")
    [reviewed] = asked(world, "review")
    assert reviewed.task.count("It subtracts.") == 1 and "incomplete" in reviewed.task
    assert not any("tool_choice" in seen.body for seen in world.vendor.requests)


async def test_any_call_renews_the_allowance_even_one_that_fails(world):
    script(world, execute=[PROSE, PROSE, busy, PROSE, PROSE, done("Explained.")])
    turn = await take(world)
    assert await told(world) == ["corrective"] * 4
    assert (turn.outcome, turn.artifact) == ("delivered", "It subtracts.\n\nExplained.")


async def test_a_corrective_earned_at_the_cap_is_read_past_it_without_the_judge(world):
    caps(world, 2, 9)
    script(world, execute=[busy, PROSE, PROSE, done()])
    assert (await take(world)).outcome == "delivered"


async def test_working_and_declining_by_turns_gains_two_rounds_at_most(world):
    caps(world, 1, 9, extension_round_step=1)
    script(world, execute=[PROSE, busy, PROSE, busy, PROSE], judge=say("extend"))
    await take(world)
    [phase] = await phases(world, "execute")
    assert (phase.ending, phase.grace, len(asked(world))) == ("declined", 2, 5)


@pytest.mark.parametrize("settings", [{"ceiling": 2}, {"ceiling": 9, "extension_enabled": False}])
async def test_with_no_room_to_extend_the_cap_is_hard_and_nothing_is_left_unread(world, settings):
    caps(world, 2, **settings)
    script(world, execute=[busy, PROSE])
    assert (await take(world)).outcome == "incomplete"
    assert len(world.vendor.requests) == 2 and not await told(world)


async def test_a_submission_on_the_last_round_asks_no_judge(world):
    caps(world, 2, 9)
    script(world, execute=[busy, done()])
    assert (await take(world)).status == "done"


async def test_the_judge_extends_by_steps_up_to_the_ceiling_and_is_charged(world):
    caps(world, 12, 18, extension_round_step=3)
    script(world, execute=busy, judge=[say("**Extend** 5000\nGoing well."), say("Decision: extend by 1")])
    turn = await take(world)
    assert (turn.status, turn.error_kind, turn.outcome) == ("failed", "max_iter", "incomplete")
    assert len(asked(world)) == 18
    judges = await phases(world, "judge")
    assert [(judge.id, judge.host, judge.decision) for judge in judges] == [
        (f"t1.e1.j{round}", "t1.e1", "extend") for round in (12, 15, 16, 17)
    ]
    second = asked(world, "judge")[1]
    assert not second.tools and "The last 12 of 15 calls" in second.task
    assert sum(charge.cost for charge in await world.find(Charge)) == nanos(world.vendor.bill)


@pytest.mark.parametrize(
    "verdict",
    [say("I would not extend this.\nrescue"), say(""), say("extend", stop="refusal"), http_error(400)],
    ids=["no", "silent", "refusing", "broken"],
)
async def test_anything_but_a_clear_yes_from_the_judge_is_the_rescue(world, verdict):
    caps(world, 1, 9)
    script(world, execute=busy, judge=verdict, review=review())
    turn = await take(world, "checked")
    assert (turn.status, turn.outcome, len(asked(world))) == ("done", "incomplete", 1)


async def test_a_resume_after_a_broken_judge_asks_a_new_one(world):
    caps(world, 1, 9)
    script(world, execute=[busy, busy, done()], judge=[http_error(400), say("extend 2")])
    assert (await take(world)).status == "failed"
    assert (await resume(world)).outcome == "delivered"


async def test_the_third_identical_call_is_corrected_and_the_fifth_ends_the_phase(world):
    script(world, execute=say(call("read_file", path="calc.py")))
    turn = await take(world)
    assert (turn.status, turn.error_kind) == ("failed", "stall") and "repeated-call guard" in turn.error
    assert [len(seen.said) for seen in asked(world)] == [1, 1, 1, 2, 3]


async def test_the_same_call_with_a_new_result_is_no_repetition(world):
    script(world, execute=[*[say(call("run_shell", command="echo x >> log; cat log"))] * 5, done()])
    assert (await take(world, "build")).status == "done"
    assert not await told(world)


@pytest.mark.parametrize("stop", ["refusal", "paused", "context_exceeded"])
async def test_a_reply_that_did_not_finish_is_charged_runs_nothing_and_fails_by_name(world, stop):
    models = {"default": world.vendor.provider(), "spare": world.vendor.provider(model="spare")}
    org(world, providers={"llm": models}, role={"llm": ["default", "spare"]})
    world.vendor.play(say("Half of a long thought", fix(), stop=stop))
    turn = await take(world, "checked-build")
    [phase], [round] = await phases(world, "execute"), await world.find(Round)
    assert (turn.status, turn.error_kind, phase.error_kind, round.stop) == ("failed", stop, stop, stop)
    assert not await world.find(ToolCall) and round.cost == nanos(world.vendor.bill) > 0

    script(world, execute=[say(fix()), done("Fixed.")], review=review())
    assert (await resume(world)).artifact == "Fixed."
    assert "Half of a long thought" not in world.vendor.requests[-1].text


@pytest.mark.parametrize("wire", WIRES)
async def test_a_cut_off_reply_is_charged_runs_nothing_and_is_asked_for_in_smaller_parts(world, wire):
    org(world, wire, turn_engine={"max_tool_rounds": 2, "extension_enabled": False})
    cut = say("Half of a long thought", call("write_file", path="half.py", content=""), stop="max_tokens")
    world.vendor.play(cut, cut, say(fix()), cut, cut, done())
    turn = await take(world, "build")
    assert (turn.outcome, turn.wrote) == ("delivered", ["calc.py"])
    last = world.vendor.requests[-1]
    assert "smaller parts" in last.said[-1] and "Half of a long thought" not in last.text
    assert sum(round.cost for round in await world.find(Round)) == nanos(world.vendor.bill)


async def test_a_third_cut_off_reply_in_a_row_fails_by_name_and_a_resume_has_three_more(world):
    world.vendor.play(*[say("Long", stop="max_tokens")] * 5, done())
    assert ((await take(world)).error_kind, len(world.vendor.requests)) == ("max_tokens", 3)
    assert (await resume(world)).outcome == "delivered"


async def test_a_reply_cut_off_at_a_phases_own_low_cap_gets_the_models_whole_cap(world):
    caps(world, 1, 9)
    script(world, execute=[busy, done()], judge=[say("Hm", output_tokens=5_000), say("extend")])
    assert (await take(world)).outcome == "delivered"
    assert [seen.max_output for seen in asked(world, "judge")] == [4_000, 32_000]


async def test_a_reply_cut_by_the_budget_pauses_and_uses_up_no_round(world):
    caps(world, 1, 1)
    world.vendor.play(say("Long.", submit(), output_tokens=30_000), done())
    turn = await take(world, budget=Decimal("0.10"))
    assert (turn.status, turn.parked_for) == ("parked", "budget")
    assert (await resume(world, Decimal(2))).outcome == "delivered"


@pytest.mark.parametrize("wire", ["anthropic", "chat", "responses"])
async def test_unreadable_arguments_are_answered_and_not_run(world, wire):
    org(world, wire)
    texts = ['{"path": "calc.py"', "[1]", '{"path": NaN}', '{"path": "\\ud83d"}', '"calc.py"']
    calls = [*(raw_call("read_file", text) for text in texts), call("read_file"), call("no such tool")]
    script(world, execute=[say(*calls), done()])
    assert (await take(world)).status == "done"
    *unread, incomplete, unknown = asked(world)[1].results
    assert ["Not run" in result for result in unread] == [True] * 5
    assert "path: Field required" in incomplete and "You have: read_file" in unknown


async def test_a_submission_is_judged_after_the_other_calls_of_its_round(world):
    world.vendor.play(say(submit("First."), fix(), submit("Second.")))
    turn = await take(world, "build")
    assert (turn.status, turn.summary, turn.wrote) == ("done", "First.", ["calc.py"])


@pytest.mark.parametrize("failing", [call("run_shell", command="exit 1"), call("read_file", path="none.py")])
async def test_a_submission_is_refused_if_another_call_of_its_round_failed(world, failing):
    world.vendor.play(say(fix(), failing, submit("Too soon.")), done("Fixed."))
    assert (await take(world, "build")).summary == "Fixed."
    assert f"because {failing.name} failed in the same reply" in asked(world)[1].results[-1]


async def test_plain_text_answers_a_question_but_an_empty_reply_does_not(world):
    world.vendor.play(say("Looking.", call("read_file", path="calc.py")), say(""), PROSE)
    turn = await take(world, "answer")
    assert (turn.status, turn.outcome, turn.artifact) == ("done", "delivered", "It subtracts.")
    assert await told(world) == ["corrective"] and "no text" in asked(world)[-1].said[-1]


@pytest.mark.parametrize("second", ["So far.", ""])
async def test_an_empty_reply_where_text_is_the_answer_is_corrected_once(world, second):
    script(world, execute=[busy, say(stop="context_exceeded"), done()], summary=[say(""), say(second)])
    assert (await take(world)).status == "done"
    _, corrected = asked(world, "summary")
    assert "no text" in corrected.said[-1] and ("So far." in asked(world)[-1].task) == bool(second)
