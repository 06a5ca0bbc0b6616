from datetime import datetime

import pytest

from engine.office import dispatch, schedules
from engine.org import watch
from tests.office.rig import ROLES, seats


@pytest.fixture
def world(world):
    world.org(roles=ROLES)
    world.vendor.script = seats()
    return world


@pytest.fixture(autouse=True)
def nothing_crashes(caplog):
    """The office survives its own crashes, so only the log shows them."""
    yield
    assert not [r for r in caplog.get_records("call") if r.name.startswith("engine") and r.exc_info]


@pytest.fixture
def quick_reload(monkeypatch):
    monkeypatch.setattr(watch, "_SECONDS", 0.01)


class Clock:
    def set(self, moment):
        self.now = datetime.fromisoformat(moment).timestamp()

    def time(self):
        return self.now


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    clock.set("2027-06-01 08:00Z")
    monkeypatch.setattr(schedules, "time", clock)
    monkeypatch.setattr(dispatch, "time", clock)
    monkeypatch.setattr(dispatch, "GLANCE_SECONDS", 0.01)
    return clock
