"""Runs on a git repository of 100,000 files, in a running engine.

The repository is generated in the temporary folder, and left there for the next time. The runs take the
default pipeline, with a scripted model whose calls take no time.
"""

import asyncio
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks import harness, material
from benchmarks.harness import ms
from engine.crew import open_crew
from engine.org.load import load
from engine.runs.options import Options
from store.records import Charge

FILES = 100_000
RUNS = ("", "after an edit", "after an edit", "after a commit", "two builders", "two builders again")
VERIFY = "grep -q . file_0.txt"
ROOT = Path(tempfile.gettempdir(), "crewlet-tui-large")


def git(root, *arguments):
    who = ("-c", "user.name=Bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0")
    subprocess.run(["git", *who, *arguments], cwd=root, check=True, stdout=subprocess.DEVNULL)


def generate(root):
    if (root / ".git/refs/tags/v1").exists():
        git(root, "reset", "--hard", "v1")
        return
    root.mkdir(parents=True, exist_ok=True)
    material.project(root)
    for n in range(FILES):
        path = root / f"area_{n // 2500}" / f"package_{n // 25}" / f"module_{n}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(material.text(n, 1000))
    (root / ".gitignore").write_text("*.log\n")
    (root / "build.log").write_text("Ignored.\n")
    git(root, "init", "--initial-branch=main")
    git(root, "-c", "core.bigFileThreshold=1", "add", "--all")  # straight into one pack
    git(root, "commit", "--message", "Start")
    git(root, "tag", "v1")


def status_seconds(root):
    return statistics.median(harness.seconds(["git", "-C", root, "status"]) for _ in range(3))


def megabytes(path):
    return int(subprocess.run(["du", "-sk", path], capture_output=True, text=True).stdout.split()[0]) / 1000


def cpu_seconds():
    """Of this process and of those that it has waited for."""
    return sum(os.times()[:4])


async def measure(site, root):
    rows = []
    async with open_crew(load(site.org_file), root, site.state, attended=False) as crew:
        await crew.models()
        disk = 0
        for number, about in enumerate(RUNS, 1):
            (root / f"area_0/package_0/module_{number}.py").write_text(material.text(-number, 1000))
            if "commit" in about:
                (root / "area_0/new.py").write_text(material.text(0, 1000))
                git(root, "add", "--all")
                git(root, "commit", "--message", "Edits")
            await asyncio.sleep(1.1)  # git rereads what was written in the same second as its index
            status = status_seconds(root)
            began, cpu = time.time(), cpu_seconds()
            options = Options(verify=VERIFY, attempts=2 if "builders" in about else 0)
            run = await crew.runs.wait(await crew.start("Add a note. READS=1", options))
            assert run.verification == "verified", run.error
            await crew.workspace.sweep()
            cpu = cpu_seconds() - cpu
            first = min(one.created_at for one in await crew.store.find(Charge, "run_id = ?", run.id)) - began
            before, disk = disk, megabytes(site.state)
            name = f"{number}, {about}".rstrip(", ")
            times = [
                ms(status),
                f"{ms(first)}, {first / status:.1f} times that",
                f"{run.ended_at - began:.1f} s",
            ]
            rows.append([name, *times, f"{cpu:.1f} s", f"{disk:,.0f} MB", f"{disk - before:+,.1f} MB"])
    left = megabytes(site.state)
    return [
        *rows,
        ["After the engine has exited", "", "", "", "", f"{left:,.0f} MB", f"{left - disk:+,.1f} MB"],
    ]


def rows():
    root = ROOT.resolve()
    generate(root)
    size = f"{megabytes(root):,.0f} MB"
    yield [
        f"Run on {FILES:,} files ({size} with `.git`)",
        *("`git status`", "Brief to first model call", "Whole run", "CPU", "State folder", "Added"),
    ]
    with harness.server("strict_server") as url, harness.site(harness.sample_crew(url)) as site:
        yield from asyncio.run(measure(site, root))
