from contextlib import ExitStack

import pytest

from engine.models import retries
from tests.models.rig import Rig
from tests.support.vendor import WIRES, Vendor


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for vendor in ("ANTHROPIC", "OPENAI"):
        for name in ("API_KEY", "BASE_URL", "CUSTOM_HEADERS"):
            monkeypatch.delenv(f"{vendor}_{name}", raising=False)
    monkeypatch.setattr(retries, "_FIRST_WAIT", 0.002)


@pytest.fixture
def vendor():
    with Vendor() as vendor:
        yield vendor


@pytest.fixture
def vendors():
    """A vendor for each wire format, each knowing nothing of the others."""
    with ExitStack() as stack:
        yield {wire: stack.enter_context(Vendor()) for wire in WIRES}


@pytest.fixture
async def rig(tmp_path):
    async with Rig(tmp_path) as rig:
        yield rig
