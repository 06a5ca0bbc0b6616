import pytest

from tests.support.mcp_crew import Rig


@pytest.fixture
async def rig(tmp_path):
    rig = Rig(tmp_path)
    yield rig
    await rig.servers.close()
