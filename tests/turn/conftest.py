import pytest

from tests.turn.rig import org


@pytest.fixture
def world(world):
    org(world)
    return world
