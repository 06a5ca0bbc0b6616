"""What the tables share: a model server in another process, and a folder in which to run the product."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path
from sqlite3 import connect

import yaml

from crewlet_tui.launch import SAMPLE_ORG
from tests.support.world import COMMAND

PRICE = {"input": 3, "output": 15}
NO_LIMITS = {
    "run_usd": 100_000,
    "day_usd": 100_000,
    "soft_usd": 0,
    "run_tokens": 10**10,
    "day_tokens": 10**10,
}
_data_home = tempfile.TemporaryDirectory()
os.environ["XDG_DATA_HOME"] = _data_home.name  # what is spent here must stay out of the user's ledger
# An installed copy has its bytecode.
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}


@contextmanager
def server(module):
    """Yields its URL."""
    argv = [sys.executable, "-m", f"benchmarks.{module}"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()


def provider(url, model, kind="openai-compatible"):
    where = {"type": kind, "model": model, "base_url": url, "api_keys": ["sk-bench-0123456789"]}
    return where | {"price": PRICE, "context_window": 1_000_000}


def sample_crew(url):
    """The bundled crew with its Anthropic models, one for each tier, served from `url`."""
    org = yaml.safe_load(SAMPLE_ORG.read_text())
    org["providers"]["llm"] = {
        key: entry | {"base_url": url, "api_keys": ["sk-bench-0123456789"]}
        for key, entry in org["providers"]["llm"].items()
        if entry["type"] == "anthropic"
    }
    return org


def crew(model, seats=1, stages=1, kind="test"):
    """An org whose pipeline `job` has all its seats work side by side, `stages` times over."""
    names = [f"s{n}" for n in range(seats)]
    stage = {"kind": kind, "mode": "parallel", "roles": names[:16], "review": False}
    return {
        "name": "Bench",
        "providers": {"llm": {"default": model}},
        "roles": [{"name": name} for name in names],
        "max_concurrency": 16,
        "turn_engine": {"max_tool_rounds": 100, "execute_max_tool_rounds_ceiling": 100},
        "pipelines": {"job": {"stages": [stage | {"name": f"step{n}"} for n in range(stages)]}},
    }


class Site:
    def __init__(self, folder):
        self.folder = folder
        self.org_file, self.workspace, self.state = folder / "org.yaml", folder / "project", folder / "state"
        self.workspace.mkdir()

    def org(self, org):
        rules = {"budget": NO_LIMITS, "approvals": {"shell": "allow"}}
        self.org_file.write_text(yaml.safe_dump(org | rules, sort_keys=False))

    def arguments(self, command, *more):
        return [command, self.org_file, *more, "--workspace", self.workspace, "--state", self.state]

    def cli(self, command, *more, status=0):
        """The seconds that a command takes."""
        return seconds([COMMAND, *self.arguments(command, *more)], status)

    def rows(self, sql):
        with closing(connect(self.state / "crew.db")) as database:
            return database.execute(sql).fetchall()

    def value(self, sql):
        return self.rows(sql)[0][0]


@contextmanager
def site(org=None):
    with tempfile.TemporaryDirectory() as folder:
        made = Site(Path(folder).resolve())
        if org:
            made.org(org)
        yield made


def seconds(argv, status=0):
    start = time.perf_counter()
    done = subprocess.run(argv, env=ENVIRONMENT, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == status, done.stdout[-2000:] + done.stderr[-2000:]
    return time.perf_counter() - start


async def timed(work):
    """The seconds that `work` takes, and its result."""
    start = time.perf_counter()
    result = await work
    return time.perf_counter() - start, result


def ms(seconds):
    return f"{seconds * 1000:,.0f} ms" if seconds >= 0.01 else f"{seconds * 1000:.1f} ms"
