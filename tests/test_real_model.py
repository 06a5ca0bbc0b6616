"""Opt-in: a brief through each wire format, against a real server. A hosted one bills you for it.

CREWLET_TEST_URL     the server, without /v1, such as http://127.0.0.1:8080
CREWLET_TEST_MODEL   the model's id
CREWLET_TEST_KEY     its key, if it needs one
CREWLET_TEST_WINDOW  its window in tokens; 8192 by default

Choose formats with -k, such as `-k compatible` for a server that speaks only the Chat API.
"""

import json
import os
import subprocess

import pytest

from tests.support.world import BROKEN

URL, MODEL = os.environ.get("CREWLET_TEST_URL", "").rstrip("/"), os.environ.get("CREWLET_TEST_MODEL")
pytestmark = [
    pytest.mark.skipif(not (URL and MODEL), reason="CREWLET_TEST_URL and CREWLET_TEST_MODEL are not set"),
    pytest.mark.timeout(900),
]


@pytest.mark.parametrize("kind", ["anthropic", "openai", "openai-compatible"])
def test_a_run_ends_cleanly_and_is_never_done_without_a_change(world, kind):
    provider = {
        "type": kind,
        "model": MODEL,
        "base_url": URL if kind == "anthropic" else f"{URL}/v1",
        "api_keys": ["${CREWLET_TEST_KEY}"] if os.environ.get("CREWLET_TEST_KEY") else [],
        "context_window": os.environ.get("CREWLET_TEST_WINDOW", 8192),
        "max_output_tokens": 400,
        "timeout_seconds": 300,
    }
    world.org(
        providers={"llm": {"default": provider}},
        roles=[{"name": "Ben", "tools": ["read_file", "write_file", "edit_file"]}],
        turn_engine={"max_tool_rounds": 4, "max_iterations": 1, "extension_enabled": False},
        budget={"run_usd": 0.5, "run_tokens": 100_000},
    )
    argv = world.argv(
        "run", "In calc.py, add subtracts. Make it add.", "--pipeline", "solo", "--apply", "--json"
    )

    ran = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True)

    assert ran.stderr == ""
    *events, result = map(json.loads, ran.stdout.splitlines())
    rounds = [event for event in events if event["type"] == "round"]
    print(
        kind,
        result["status"],
        result["error"],
        result["budget"],
        [(r["stop"], r["text"][:60]) for r in rounds],
    )
    assert (result["status"], ran.returncode) in [("done", 0), ("failed", 1)]
    assert "crashed" not in (result["error"] or "")
    assert rounds and all(one["input_tokens"] and not one["estimated"] for one in rounds)
    assert result["budget"]["tokens"] == sum(one["input_tokens"] + one["output_tokens"] for one in rounds)
    untouched = {path.name: path.read_text() for path in world.workspace.iterdir()} == {"calc.py": BROKEN}
    assert untouched == (result["status"] != "done")
