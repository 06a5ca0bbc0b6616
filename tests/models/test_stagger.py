"""Conversations that open together with one prefix."""

import asyncio
import threading

import pytest

from engine.budget.meter import Payer
from engine.models import stagger
from engine.models.messages import Request, User
from tests.models.rig import until
from tests.support.vendor import http_error, say

SHARED = "The project's files. " * 400


def opening(rig, own, shared=SHARED):
    request = Request(rig.system, rig.tools, [User(shared + own, shared=len(shared))])
    payer = Payer("ada", "t1", own, "execute")
    return asyncio.create_task(rig.door.call(rig.chain, request, payer, rig.halt, lambda answer: (), round=1))


@pytest.fixture
async def silence(rig, vendor, monkeypatch):
    """The vendor says nothing to the first request until this is set."""
    monkeypatch.setattr(stagger, "LONGEST_WAIT", 600)
    await rig.use(vendor.provider())
    over = threading.Event()
    yield over
    over.set()


def after(silence, reply):
    async def script(seen):
        await until(silence.is_set)
        return reply

    return script


async def test_the_others_wait_until_the_first_reply_begins_and_then_read_its_cache(rig, vendor, silence):
    finish = threading.Event()
    vendor.play(after(silence, say("First.", gate=finish)), *[say("OK.")] * 3)
    first, *others = (opening(rig, seat) for seat in ("ada", "ben", "cy"))
    await until(lambda: vendor.requests)
    await opening(rig, "dee", "Another project. ")
    assert len(vendor.requests) == 2
    silence.set()
    for answer in await asyncio.gather(*others):
        assert answer.reply.message.usage.cache_read > len(SHARED) // 4
    assert not first.done()
    finish.set()
    await first


@pytest.mark.parametrize("end", ["fails", "is cancelled", "stays silent"])
async def test_nobody_is_left_waiting_for_a_first_call_that_never_begins(
    rig, vendor, silence, monkeypatch, end
):
    vendor.play(after(silence, http_error(400)), say("OK."))
    first = opening(rig, "ada")
    await until(lambda: vendor.requests)
    if end == "stays silent":
        monkeypatch.setattr(stagger, "LONGEST_WAIT", 0.01)
    second = opening(rig, "ben")
    if end == "fails":
        silence.set()
    elif end == "is cancelled":
        first.cancel()
    assert (await second).reply.message.text == "OK."
    first.cancel()
    await asyncio.gather(first, return_exceptions=True)
