"""How each contender is started on a job, and what is read from its output."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import httpx
import yaml

from benchmarks.jobs.job import Job, environment

WINDOW = 16_384


@dataclass
class Attempt:
    """One contender's go at one job. `folder` holds the project, a scratch home and the output."""

    job: Job
    folder: Path
    base_url: str
    model: str
    seconds: float

    def __post_init__(self) -> None:
        self.project, self.home = self.folder / "project", self.folder / "home"
        self.output = self.folder / "stdout.txt"
        self.env = environment(self.home)
        self.home.mkdir(parents=True)
        (self.home / ".gitconfig").write_text("[user]\nname = Operator\nemail = operator@example.com\n")
        self.job.create(self.project)
        for command in ["init --quiet --initial-branch main", "add --all", "commit --quiet --message Start"]:
            subprocess.run(["git", *command.split()], cwd=self.project, env=self.env, check=True)

    def run(self, command: list[str | Path]) -> dict[str, object]:
        self.wait_for_model()
        with self.output.open("w") as out, (self.folder / "stderr.txt").open("w") as err:
            start = time.monotonic()
            process = subprocess.Popen(
                command,
                cwd=self.project,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
            try:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(self.seconds)
                seconds, timed_out = round(time.monotonic() - start, 1), process.poll() is None
            finally:
                stop(process)
        return {"seconds": seconds, "timed_out": timed_out, "exit_status": process.returncode}

    def wait_for_model(self) -> None:
        """A server may still be busy with a request of the last job, which must not cost this one time."""
        body = {"model": self.model, "messages": [{"role": "user", "content": "Hello"}], "max_tokens": 1}
        httpx.post(f"{self.base_url}/chat/completions", json=body, timeout=300).raise_for_status()


def stop(process: subprocess.Popen[bytes]) -> None:
    for sign in (signal.SIGTERM, signal.SIGKILL):
        with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, sign)
            process.wait(5)


def crewlet(attempt: Attempt) -> dict[str, object]:
    program = Path(sys.executable).with_name("crewlet-tui")
    org = attempt.folder / "org.yaml"
    subprocess.run(
        [program, "init", "--ollama"], cwd=org.parent, env=attempt.env, check=True, stdout=subprocess.DEVNULL
    )
    settings = yaml.safe_load(org.read_text())
    for model in settings["providers"]["llm"].values():
        model.update(base_url=attempt.base_url, model=attempt.model)
    org.write_text(yaml.safe_dump(settings, sort_keys=False))
    job = attempt.job
    outcome = attempt.run([program, "run", org, job.brief, "--verify", job.verify, "--apply", "--json"])
    # A process that was killed may leave half a line at the end.
    events = [json.loads(line) for line in attempt.output.read_text().split("\n")[:-1]]
    result = next((event for event in events if event["type"] == "result"), {})
    return outcome | {
        "verification": result.get("verification"),
        "verdict": result.get("verdict"),
        "calls": len({event["id"] for event in events if event["type"] == "round"}),
        "tokens": result.get("budget", {}).get("tokens"),
    }


def aider(attempt: Attempt) -> dict[str, object]:
    """Aider is told which file to edit, and starts with the output of the failing tests in its chat."""
    job, model = attempt.job, f"openai/{attempt.model}"
    metadata, commands = attempt.folder / "model.json", attempt.folder / "commands.txt"
    limits = dict.fromkeys(["max_tokens", "max_input_tokens", "max_output_tokens"], WINDOW)
    prices = dict.fromkeys(["input_cost_per_token", "output_cost_per_token"], 0)
    metadata.write_text(json.dumps({model: limits | prices | {"litellm_provider": "openai", "mode": "chat"}}))
    commands.write_text(f"/test {job.verify}\n")
    attempt.env["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"  # Or it tries to download a price list.
    return attempt.run(
        [
            os.environ.get("AIDER", "aider"),
            *("--model", model, "--model-metadata-file", metadata),
            *("--openai-api-base", attempt.base_url, "--openai-api-key", "none"),
            *("--test-cmd", job.verify, "--auto-test", "--yes-always"),
            "--no-auto-commits",  # A commit message would cost it a model call before each test run.
            *("--map-tokens", "0"),  # It has the right file, and a slow model takes long to read a map.
            *("--no-analytics", "--no-check-update", "--no-show-release-notes", "--no-detect-urls"),
            *("--no-pretty", "--no-fancy-input", "--llm-history-file", attempt.folder / "calls.txt"),
            *("--load", commands, "--message", job.brief, job.file),
        ]
    )


CONTENDERS = {"crewlet": crewlet, "aider": aider}
