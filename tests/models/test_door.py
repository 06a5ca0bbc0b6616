"""Keys, chains, waits and the meter."""

import asyncio
import time

import pytest

from engine.core.errors import Failure, Parked
from engine.models.door import Door
from engine.models.messages import Assistant, Reply, Usage, User
from store.money import nanos
from store.records import Round
from tests.models.rig import until
from tests.support.vendor import KEY, WIRES, http_error, say

KEYS = ["sk-first-0123456789", "sk-second-0123456789"]


@pytest.mark.parametrize("wire", WIRES)
@pytest.mark.parametrize("fault", [http_error(429, 3600), http_error(429), http_error(401)])
async def test_a_refused_key_is_benched_and_the_next_one_serves(rig, vendor, wire, fault):
    await rig.use(vendor.provider(wire, api_keys=KEYS))
    vendor.play(fault, say("One."), say("Two."))
    first, second = await rig.step(), await rig.step()
    assert [seen.key for seen in vendor.requests] == [KEYS[0], KEYS[1], KEYS[1]]
    assert (len(first.attempts), second.attempts, rig.waits) == (1, [], [])
    assert await rig.statuses() == ["released", "settled", "settled"]


@pytest.mark.parametrize("status", [401, 404, 429, 500, 529])
async def test_the_next_model_serves_at_once(rig, vendor, status):
    await rig.use(vendor.provider(), vendor.provider("chat", "spare"))
    vendor.play(http_error(status), say("Done."))
    answer = await rig.ask()
    assert (answer.reply.message.provider, rig.waits) == ("m2", [])
    assert answer.attempts[0].startswith(f"m1/test-model: HTTP {status}")


async def test_a_server_error_does_not_spend_the_other_keys(rig, vendor):
    await rig.use(vendor.provider(api_keys=KEYS, retry_seconds=0.01))
    vendor.script = lambda seen: http_error(500)
    with pytest.raises(Parked):
        await rig.ask()
    assert [seen.key for seen in vendor.requests] == [KEYS[0]] * 4


async def test_when_all_fail_the_error_lists_each_attempt_and_has_the_last_members_kind(rig, vendor):
    await rig.use(vendor.provider(), vendor.provider("chat", "spare"))
    vendor.script = lambda seen: http_error(401 if seen.model == "spare" else 404, message=f"No, {KEY}.")
    with pytest.raises(Failure, match=r"^llm_unavailable: ") as failure:
        await rig.ask()
    text = str(failure.value)
    assert (failure.value.kind, text.count("m1/test-model"), text.count("m2/spare")) == ("auth", 1, 1)
    assert KEY not in text + str(rig.waits)
    assert await rig.spent() == 0


async def test_a_plain_400_is_not_tried_down_the_chain(rig, vendor):
    await rig.use(vendor.provider(), vendor.provider("chat", "spare"))
    vendor.play(http_error(400, message="Unknown field."))
    with pytest.raises(Failure, match="Unknown field") as failure:
        await rig.ask()
    assert failure.value.kind == "bad_request"


async def test_an_hours_retry_after_is_a_visible_wait_that_holds_nothing_and_binds_other_calls(rig, vendor):
    await rig.use(vendor.provider())
    vendor.play(http_error(429, 3600))
    calls = [asyncio.create_task(rig.ask())]
    await until(lambda: rig.waits)
    calls.append(asyncio.create_task(rig.ask()))
    await until(lambda: len(rig.waits) == 2)
    assert all(wait.until > time.time() + 3000 for wait in rig.waits)
    assert await rig.statuses() == ["released"]
    rig.halt.request(Parked("operator", "Paused."))
    assert [type(end) for end in await asyncio.gather(*calls, return_exceptions=True)] == [Parked] * 2


@pytest.mark.parametrize("wire", WIRES)
async def test_a_server_that_never_answered_soon_pauses_with_its_address(rig, vendor, wire):
    await rig.use(vendor.provider(wire))
    vendor.down()
    with pytest.raises(Parked, match=f"cannot reach {vendor.url}") as failure:
        await rig.ask()
    assert (failure.value.kind, await rig.spent()) == ("provider", 0)


@pytest.mark.parametrize("known_by", ["this process", "the conversation"])
async def test_an_outage_is_waited_out_at_no_cost(rig, vendor, known_by):
    await rig.use(vendor.provider(retry_seconds=None))
    if known_by == "this process":
        await rig.ask()
    else:
        rig.messages += [Assistant("Earlier.", provider="m1"), User("Go on.")]
    vendor.down()
    asking = asyncio.create_task(rig.ask())
    await until(lambda: len(rig.waits) > 6)
    vendor.up()
    assert (await asking).reply.message.text == "OK."
    assert await rig.spent() == nanos(vendor.bill)


@pytest.mark.parametrize("wire", WIRES)
async def test_a_connection_lost_after_the_request_went_out_is_counted(rig, vendor, wire):
    await rig.use(vendor.provider(wire))
    await rig.ask()
    vendor.play(say("Lost.", delay=600), say("Done."))
    asking = asyncio.create_task(rig.ask())
    await until(lambda: len(vendor.requests) == 2)
    vendor.down()
    vendor.up()
    assert "hung up" in (await asking).attempts[0]
    assert await rig.spent() >= nanos(vendor.bill)


@pytest.mark.parametrize("wire", WIRES)
@pytest.mark.parametrize("address", ["http://127.0.0.1:port", "http://a:Hunter22@127.0.0.1:{port}"])
async def test_a_bad_address_is_named_without_its_password_and_costs_nothing(rig, vendor, wire, address):
    await rig.use(vendor.provider(wire, base_url=address.format(port=vendor.port)))
    vendor.down()
    with pytest.raises((Failure, Parked), match=r"cannot (use|reach) http") as failure:
        await rig.ask()
    assert "Hunter22" not in str(failure.value)
    assert await rig.spent() == 0


async def test_the_answers_records_are_committed_with_its_charge(rig, vendor):
    await rig.use(vendor.provider())
    commits = []
    rig.store.on_commit = commits.append
    await rig.ask(
        keep=lambda answer: [Round(id="1", turn_id="t1", phase_id="p1", number=1, cost=answer.cost)]
    )
    assert [(record.type, record.cost) for record in commits[1:]] == [
        ("charge", nanos(vendor.bill)),
        ("round", nanos(vendor.bill)),
    ]


async def test_the_charge_is_settled_even_if_its_records_cannot_be_made(rig, vendor):
    await rig.use(vendor.provider())
    with pytest.raises(ZeroDivisionError):
        await rig.ask(keep=lambda answer: 1 / 0)
    assert await rig.statuses() == ["settled"]


async def test_a_reply_cut_by_the_meters_lower_cap_is_starved_and_within_the_limit(rig, vendor):
    await rig.use(vendor.provider(), budget={"day_usd": 0.05})
    vendor.play(say("Long.", output_tokens=30_000))
    assert (await rig.ask()).starved
    with pytest.raises(Parked):
        await rig.ask()
    assert 0.04 < vendor.bill <= 0.05


async def test_the_output_cap_shrinks_to_fit_the_window(rig, vendor):
    await rig.use(vendor.provider(context_window=8000, max_output_tokens=7000))
    rig.messages = [User("word " * 3000)]
    vendor.play(say("Long.", output_tokens=7000))
    assert (await rig.ask()).reply.stop == "context_exceeded"
    assert not vendor.rejected


async def test_a_request_goes_only_to_a_model_whose_window_holds_it(rig, vendor):
    await rig.use(vendor.provider(context_window=2000), vendor.provider(model="roomy"))
    rig.messages = [User("word " * 3000)]
    assert (await rig.ask()).reply.message.model == "roomy"
    with pytest.raises(Failure, match="window of 2,000") as failure:
        await rig.ask(rig.chain[:1])
    assert (failure.value.kind, len(vendor.requests)) == ("context_exceeded", 1)


async def test_a_cli_agent_is_never_sent_to(rig, vendor):
    await rig.use({"type": "cli-agent", "cli": {"agent": "codex"}}, vendor.provider())
    assert (await rig.ask()).reply.message.provider == "m2"
    with pytest.raises(Failure, match="cli-agent"):
        await rig.ask(rig.chain[:1])


async def test_warming_registers_the_keys(rig, vendor):
    await rig.use(vendor.provider())
    await rig.door.warm(rig.chain)
    assert rig.secrets.found_in(KEY)


async def test_a_stand_in_wire_replaces_the_real_ones(rig, vendor):
    class Scripted:
        async def send(self, model, key, request, max_output, on_delta):
            return Reply(Assistant(f"{max_output} tokens.", usage=Usage(1000, 100)), "end")

    await rig.use(vendor.provider())
    rig.door = Door(rig.meter, rig.bus, rig.secrets, Scripted())
    answer = await rig.ask(max_output=500)
    assert (answer.reply.message.text, answer.cost, vendor.requests) == ("500 tokens.", 4_500_000, [])
    assert answer.reply.message.binding
