"""What is waited out, what pauses, and what is not tried again."""

import time
from types import SimpleNamespace

import pytest

from engine.core.errors import Failure, Parked
from engine.core.halt import Halt
from engine.models import door, retries
from store.money import nanos
from tests.support.vendor import WIRES, broken, http_error, say
from tests.support.world import agreeable


@pytest.fixture
def clock(monkeypatch):
    """The real back-off, on a clock that each wait moves on at once."""
    clock = SimpleNamespace(waited=0, time=lambda: time.time() + clock.waited)
    wait = Halt.wait

    async def skip(halt, future=None, *, timeout=None):
        if future is not None:
            return await wait(halt, future, timeout=timeout)
        clock.waited += timeout
        return False

    monkeypatch.setattr(retries, "_FIRST_WAIT", 0.5)
    monkeypatch.setattr(Halt, "wait", skip)
    for module in (door, retries):
        monkeypatch.setattr(module, "time", clock)
    return clock


@pytest.mark.parametrize("wire", WIRES)
@pytest.mark.parametrize("in_stream", [False, True])
@pytest.mark.parametrize("status", [429, 500, 529])
async def test_minutes_of_overload_are_waited_out_visibly_and_free(
    rig, vendor, clock, wire, in_stream, status
):
    await rig.use(vendor.provider(wire, retry_seconds=None))
    vendor.script = lambda seen: (
        http_error(status, in_stream=in_stream) if clock.waited < 120 else say("Back.")
    )
    assert (await rig.ask()).reply.message.text == "Back."
    assert len(rig.waits) == len(vendor.requests) - 1 < 12
    assert await rig.spent() == nanos(vendor.bill)


@pytest.mark.parametrize("fault", [http_error(529), http_error(429, 0.001), None])
async def test_a_longer_outage_pauses_the_run_and_resume_goes_on(world, clock, fault):
    world.org(
        providers={"llm": {"default": world.vendor.provider(retry_seconds=None)}}, budget={"soft_usd": 0}
    )

    def script(seen):
        return agreeable(seen) if seen.round == 1 else fault or broken(say("Half"), "drop")

    world.vendor.script = script
    run = await world.run()
    assert (run.status, run.paused_for) == ("paused", "provider")
    if fault:
        assert 599 < clock.waited < 660
    else:  # each of these may be billed, so few are made
        assert len(world.vendor.requests) == 1 + 4 and clock.waited > 50
    world.vendor.script = agreeable
    assert (await world.resume()).status == "done"
    assert [seen.round for seen in world.vendor.requests].count(1) == 1


async def test_a_refused_fallback_does_not_turn_an_outage_into_a_failure(rig, vendor, clock):
    await rig.use(vendor.provider(), vendor.provider("chat", "spare"))
    vendor.script = lambda seen: http_error(401 if seen.model == "spare" else 503)
    with pytest.raises(Parked, match=r"HTTP 503.*HTTP 401"):
        await rig.ask()


async def test_a_fallback_that_rejects_the_request_leaves_the_outage_to_be_waited_out(rig, vendor, clock):
    await rig.use(vendor.provider(), vendor.provider("chat", "spare"))
    vendor.play(http_error(529), http_error(400), http_error(529), say("Back."))
    assert (await rig.ask()).reply.message.provider == "m1"


@pytest.mark.parametrize("wire", WIRES)
@pytest.mark.parametrize("how", ["error_event", "drop"])
async def test_replies_that_break_off_for_half_a_minute_are_waited_out(rig, vendor, clock, wire, how):
    await rig.use(vendor.provider(wire, retry_seconds=None))
    vendor.script = lambda seen: broken(say("Half of it"), how) if clock.waited < 30 else say("Back.")
    assert (await rig.ask()).reply.message.text == "Back."


@pytest.mark.parametrize("code", ["ThrottlingException", "RESOURCE_EXHAUSTED"])
async def test_a_rate_limit_in_other_words_is_not_taken_for_a_full_window(rig, vendor, code):
    await rig.use(vendor.provider("chat"))
    vendor.play(http_error(400, message="Too many tokens, please wait.", code=code, in_stream=True), say())
    assert len((await rig.ask()).attempts) == 1


@pytest.mark.parametrize(
    "wire, fault",
    [
        ("anthropic", http_error(400, message="You have reached your specified API usage limits.")),
        ("anthropic", http_error(400, message="You have reached your specified workspace API usage limits.")),
        ("responses", http_error(429, code="insufficient_quota")),
        ("responses", http_error(429, code="insufficient_quota", in_stream=True)),
        ("chat", http_error(400, code="billing_hard_limit_reached")),
    ],
)
async def test_an_account_at_its_limit_is_left_for_the_next_model(rig, vendor, wire, fault):
    await rig.use(vendor.provider(wire), vendor.provider("chat", "spare"))
    vendor.play(fault, say("One."), say("Two."))
    assert [(await rig.step()).reply.message.model for _ in range(2)] == ["spare"] * 2
    assert await rig.spent() == nanos(vendor.bill)


@pytest.mark.parametrize("in_stream", [False, True])
@pytest.mark.parametrize(
    "wire, said",
    [
        ("anthropic", {"message": "Output blocked by content filtering policy"}),
        ("responses", {"code": "invalid_prompt"}),
        ("chat", {"code": "content_policy_violation"}),
    ],
)
async def test_a_policy_refusal_is_sent_nowhere_again(rig, vendor, wire, said, in_stream):
    await rig.use(vendor.provider(wire), vendor.provider("chat", "spare"))
    vendor.play(http_error(400, in_stream=in_stream, **said))
    with pytest.raises(Failure) as failure:
        await rig.ask()
    assert (failure.value.kind, await rig.statuses()) == ("refusal", ["released"])


@pytest.mark.parametrize(
    "wire, asked, refusal",
    [
        ("anthropic", "eager_input_streaming", "tools.0.custom.eager_input_streaming: not permitted"),
        ("responses", "summary", "Your organization must be verified to generate reasoning summaries."),
    ],
)
async def test_a_model_is_asked_not_to_be_silent_unless_its_server_refuses(rig, vendor, wire, asked, refusal):
    await rig.use(vendor.provider(wire, reasoning_effort="high"))
    vendor.play(http_error(400, message=refusal), say("One."), say("Two."))
    await rig.step()
    await rig.step()
    assert [asked in str(seen.body) for seen in vendor.requests] == [True, False, False]
