import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest

from tests.support import mcp_server
from tests.support.vendor import KEY


class Listing(BaseHTTPRequestHandler):
    def do_GET(self):
        known = self.path.startswith("/v1/models") and self.headers["Authorization"] == f"Bearer {KEY}"
        self.send_response(200 if known else 401)
        self.end_headers()
        self.wfile.write(json.dumps({"data": [{"id": "test-model"}]}).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def url():
    with ThreadingHTTPServer(("127.0.0.1", 0), Listing) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_doctor_tries_each_part_and_says_how_to_mend_it(shell, world, url):
    provider = world.vendor.provider
    models = {
        "good": provider("chat", base_url=f"{url}/v1"),
        "claude": provider("anthropic", base_url=url),
        "typo": provider("chat", "test-modle", base_url=f"{url}/v1"),
        "unpriced": provider("chat", base_url=f"{url}/v1", price=None),
        "unlisted": provider("chat"),
        "locked": provider("chat", base_url=f"{url}/v1", api_keys=[KEY, "sk-wrong-0123456789"]),
        "keyless": provider("chat", api_keys=["${NO_SUCH_KEY}"]),
        "found": {"type": "cli-agent", "cli": {"command": [sys.executable]}},
        "lost": {"type": "cli-agent", "cli": {"command": ["no-such-agent"]}},
    }
    servers = [mcp_server.entry(), {"name": "gone", "command": "no-such-server"}]
    world.org(providers={"llm": models}, mcp_servers=servers)

    found = {one["name"]: one for one in shell.json("doctor", status=1)["checks"]}

    expected = {
        "ok": {"git", "store", "model good", "model claude", "agent found", "MCP server toy"},
        "warning": {"keys", "model typo", "model unpriced", "model unlisted"},
        "failed": {"model locked", "agent lost", "MCP server gone"},
    }
    del found["sandbox"]  # it depends on the machine
    assert {status: {n for n in found if found[n]["status"] == status} for status in expected} == expected
    assert "NO_SUCH_KEY" in found["keys"]["remedy"] and "test-model" in found["model typo"]["remedy"]
    assert not world.vendor.requests
    assert not any(mcp_server.__file__ in child.cmdline() for child in psutil.Process().children(True))


def test_doctor_exits_0_only_while_the_model_answers(shell, world):
    shell("doctor")
    world.vendor.down()
    assert "Start the server" in shell("doctor", status=1).stdout
