"""A server that counts far more input than it is sent, as a gateway with a prompt of its own does."""

import pytest

from engine.budget.meter import Meter
from engine.core.errors import Failure, Parked
from engine.core.needs import Needs
from engine.models.door import Door
from engine.models.messages import Assistant, Reply, Usage, User
from store.money import nanos


class Gateway:
    async def send(self, model, key, request, max_output, on_delta):
        return Reply(Assistant("Hello.", usage=Usage(150_000, 10)), "end")


async def behind_a_gateway(rig, vendor, window=None, **org):
    entry = {key: value for key, value in vendor.provider().items() if key != "context_window"}
    await rig.use(entry | ({"context_window": window} if window else {}), **org)
    rig.door = Door(rig.meter, rig.bus, rig.secrets, Gateway())


async def test_a_new_conversation_reserves_what_the_server_has_been_seen_to_add(rig, vendor):
    await behind_a_gateway(rig, vendor, budget={"day_usd": 0.8})
    await rig.ask()
    rig.meter = Meter(rig.store, rig.ledger, lambda: rig.org, Needs(rig.store))  # as after a restart
    await rig.meter.recover()
    rig.door = Door(rig.meter, rig.bus, rig.secrets, Gateway())
    rig.messages = [User("Something else.")]
    with pytest.raises(Parked, match="day limit"):
        await rig.ask()
    assert nanos(0.45) < await rig.spent() < nanos(0.8)


async def test_its_count_does_not_fill_a_window_that_is_only_guessed(rig, vendor):
    await behind_a_gateway(rig, vendor)
    await rig.step()
    assert (await rig.step()).reply.stop == "end"
    await behind_a_gateway(rig, vendor, window=128_000)
    with pytest.raises(Failure, match="no room in a window"):
        await rig.step()
