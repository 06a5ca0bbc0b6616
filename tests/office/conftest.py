import pytest

from tests.office.rig import ROLES, seats


@pytest.fixture
def world(world):
    world.org(roles=ROLES)
    world.vendor.script = seats()
    return world
