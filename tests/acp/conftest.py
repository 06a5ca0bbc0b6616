import psutil
import pytest

from tests.support.acp_agent import Script


@pytest.fixture
def agent(world, tmp_path):
    """The seat ben runs on the scripted agent. `agent.org(cli, **keys)` writes the org file again."""
    script = Script(tmp_path / "agent")

    def org(cli=(), model="", **keys):
        llm = {"default": world.vendor.provider(), "coder": script.provider(**dict(cli)) | {"model": model}}
        world.org(**{"providers": {"llm": llm}, "roles": [{"name": "Ben", "llm": "coder"}]} | keys)

    script.org = org
    org()
    yield script
    assert not [start["pid"] for start in script.seen("start") if psutil.pid_exists(start["pid"])]
