"""One turn at a time for each seat."""

import asyncio

from engine.core.errors import Parked
from engine.core.halt import Halt
from engine.turn.seats import Seats


async def test_turns_queue_in_order_with_those_that_had_parked_first_and_a_stopped_one_leaves():
    seats, order, stopped = Seats(), [], Halt()

    async def turn(name, halt):
        async with seats.hold("ben", halt, rejoining=name.startswith("parked")):
            order.append(name)
            await asyncio.sleep(0)
            assert order[-1] == name

    names = ["first", "new 1", "parked 1", "stopped", "parked 2", "new 2"]
    async with seats.hold("ben", Halt(), rejoining=False):
        tasks = [asyncio.create_task(turn(name, stopped if name == "stopped" else Halt())) for name in names]
        await asyncio.sleep(0)
        stopped.request(Parked("operator", "Paused."))
    ends = await asyncio.gather(*tasks, return_exceptions=True)
    assert order == ["parked 1", "parked 2", "first", "new 1", "new 2"]
    assert [end for end in ends if end] == [stopped.cause]
