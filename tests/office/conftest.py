import pytest

from engine.org import watch
from tests.office.rig import ROLES, seats


@pytest.fixture
def world(world):
    world.org(roles=ROLES)
    world.vendor.script = seats()
    return world


@pytest.fixture
def quick_reload(monkeypatch):
    monkeypatch.setattr(watch, "_SECONDS", 0.01)
