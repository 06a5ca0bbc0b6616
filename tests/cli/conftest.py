import pytest

from tests.cli.shell import Shell


@pytest.fixture
def shell(world):
    world.org("chat")
    shell = Shell(world)
    yield shell
    shell.close()
