import gc
import os
import subprocess
import uuid

import pytest
import pytest_textual_snapshot

from engine.workspace.sandbox import Sandbox
from tests.support.vendor import Vendor
from tests.support.world import World

pytest_textual_snapshot.SVGImageExtension.file_extension = "svg"
gc.set_threshold(20_000, 20, 50)  # with the SDKs loaded, the usual ones cost a twelfth of the tests' time


@pytest.fixture(autouse=True)
def no_real_vendor(monkeypatch, tmp_path_factory):
    """No test can reach a real model, or the history and the ledger of whoever runs it."""
    for name in list(os.environ):
        if name.startswith(("ANTHROPIC_", "OPENAI_", "OTEL_")):
            monkeypatch.delenv(name)
    home = tmp_path_factory.getbasetemp() / "homes" / uuid.uuid4().hex
    for name in ("XDG_DATA_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(home / name.lower()))
    if "CREWLET_TEST_URL" not in os.environ:  # or each client loads certificates that it never uses
        monkeypatch.delenv("SSL_CERT_FILE", raising=False)
        monkeypatch.setenv("SSL_CERT_DIR", str(home))


@pytest.fixture(autouse=True, scope="session")
def one_probe_for_each_sandbox():
    """Every engine tries its sandbox first. A program that has passed once is not started for that again."""
    probe, passed = Sandbox._probe, set()

    async def remembered(sandbox, program):
        if program not in passed and (why_not := await probe(sandbox, program)):
            return why_not
        passed.add(program)
        return ""

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Sandbox, "_probe", remembered)
        yield


@pytest.fixture
def vendor():
    with Vendor() as vendor:
        yield vendor


@pytest.fixture
def world(tmp_path, vendor):
    yield World(tmp_path, vendor)
    assert not vendor.rejected


@pytest.fixture
def disk(world):
    """The state folder, on a disk of 16 MB."""
    world.state.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", world.state]).returncode:
        pytest.skip("mounting a small disk needs root on Linux")
    yield world.state
    subprocess.run(["umount", "--lazy", world.state], check=True)


def pytest_xdist_auto_num_workers():
    """A test spends a third of its time waiting for a child process or a timer."""
    return (os.cpu_count() or 1) * 3 // 2
