"""Every other feature at a usual size and at ten times that, and how quickly the read commands start."""

import asyncio
import re
import statistics
import subprocess
import sys
import time

from benchmarks import harness, material
from benchmarks.harness import ms, timed
from benchmarks.terminal import FIRST_FRAME, console, longest_stall
from engine.workspace.workspace import Workspace
from store.database import Store
from store.records import Run, ToolCall
from tests.support.world import COMMAND

HEAVY = {"anthropic", "openai", "mcp", "textual", "httpx", "httpx2", "genai_prices"}


async def workspace(site, scale, took):
    """Two builders each rewrite ten files in every thousand. Their merged work is stored as a run."""
    folder = Workspace(site.workspace, site.state)
    took["Snapshot, first"], _ = await timed(folder.snapshot())
    await asyncio.sleep(1)  # git rereads what was written in the same second as its index
    await folder.snapshot()
    (site.workspace / "file_0.txt").write_text("Edited.\n")
    took["Snapshot, later"], base = await timed(folder.snapshot())
    commits = []
    for builder in range(2):
        took["Clone"], clone = await timed(folder.clone(f"bench/{builder}", base))
        for n in range(builder, 1000 * scale, 100):
            (clone.path / f"package_{n // 25}" / f"module_{n}.py").write_text(material.text(-n - 1, 8000))
        took["Commit a builder's work"], commit = await timed(clone.commit("Work"))
        commits.append(commit)
    took["Grep"], _ = await timed(clone.grep(r"def \w+_socket"))
    took["Merge"], merged = await timed(folder.merge(*commits))
    async with await Store.open(site.state) as store:
        work = {"workspace": str(site.workspace), "base": base, "head": merged.commit}
        await store.save(
            Run(id=await store.new_id(Run), brief="Edit.", pipeline="job", status="done", **work)
        )


def on_screen(site, took, name, screen, keys, text):
    screen.settle()
    since = time.monotonic()
    took[f"{name}, console"] = screen.press(keys, text)
    screen.settle()
    took[f"{name}, console: longest stall"] = longest_stall(site, since)


def diff_and_apply(site, took):
    for command in ("diff", "apply", "undo"):
        took[f"`{command}`"] = site.cli(command, "last")
    with console(site, probed=True) as screen:
        on_screen(site, took, "Diff", screen, "d", "@@")
        screen.press("A", "Apply run")
        on_screen(site, took, "Apply", screen, "y", "Applied")


def long_run(site, scale, took):
    asyncio.run(material.history(site, runs=1, rounds=1000 * scale))
    took["`show`"] = site.cli("show", "last")
    for suffix in ("md", "html"):
        took[f"`export` to .{suffix}"] = site.cli("export", "last", "--output", site.folder / f"run.{suffix}")
    with console(site, probed=True) as screen:
        on_screen(site, took, "Timeline", screen, "gt", "the whole run")
        on_screen(site, took, "Runs", screen, "gr", "step1")
        screen.press("E", "Export")
        on_screen(site, took, "Export", screen, "\r", "Exported")


async def swell(site, characters):
    async with await Store.open(site.state) as store:
        call = await store.last(ToolCall)
        call.arguments, call.result = (
            '{"path": "swollen"}',
            (material.text(0, 998) + "é") * (characters // 1000),
        )
        await store.save(call)


def huge_result(site, scale, took):
    asyncio.run(material.history(site, runs=1, rounds=100))
    asyncio.run(swell(site, 2_000_000 * scale))
    with console(site, probed=True) as screen:
        screen.settle()
        screen.press("[", "s2")
        on_screen(site, took, "A turn with a huge result", screen, "]", "swollen")


def run_and_resume(site, scale, took):
    """Both builders fail at their last call, so a resume re-enters two conversations."""
    brief = f"Add a note. READS={9 * scale} TRIP="
    took["`run`, up to a failure"] = site.cli("run", f"{brief}{scale}1", "--pipeline", "job", status=1)
    took["`resume`"] = site.cli("resume", "last")
    site.cli("run", f"{brief}{scale}2", "--pipeline", "job", status=1)
    with console(site, probed=True) as screen:
        on_screen(site, took, "Resume", screen, "p", "step0 ✓")


def large_org(site, url, scale, took):
    site.org(harness.crew(harness.provider(url, "m"), seats=min(200 * scale, 1000)))
    took["`check` of a large org"] = site.cli("check")
    with console(site) as screen:
        took["Launch with a large org, console"] = screen.sees(FIRST_FRAME)


def measure(url, scale):
    took = {}
    with harness.site(harness.crew(harness.provider(url, "m"), seats=2, kind="build")) as site:
        material.project(site.workspace, files=1000 * scale)
        asyncio.run(workspace(site, scale, took))
        diff_and_apply(site, took)
        long_run(site, scale, took)
        huge_result(site, scale, took)
        run_and_resume(site, scale, took)
        large_org(site, url, scale, took)
    return took


def start_up(url):
    with harness.site(harness.sample_crew(url)) as site:
        asyncio.run(material.history(site, runs=20, rounds=100))
        commands = [
            ["--help"],
            site.arguments("runs"),
            site.arguments("show", "last"),
            site.arguments("check"),
        ]
        for arguments in commands:
            argv = [sys.executable, "-X", "importtime", COMMAND, *arguments]
            trace = subprocess.run(argv, env=harness.ENVIRONMENT, capture_output=True, text=True, check=True)
            imported = set(re.findall(r"\| +(\w+)$", trace.stderr, re.M))
            assert "click" in imported
            seconds = statistics.median(harness.seconds([COMMAND, *arguments]) for _ in range(3))
            heavy = ", ".join(sorted(HEAVY & imported)) or "no SDK and no Textual"
            yield [f"Start of `{arguments[0]}`, which imports {heavy}", ms(seconds), "", ""]


def rows():
    yield ["Feature", "Usual size", "Ten times that", "Ratio"]
    with harness.server("strict_server") as url:
        yield from start_up(url)
        usual, large = measure(f"{url}/v1", 1), measure(f"{url}/v1", 10)
    for name, seconds in usual.items():
        ratio = "" if name.endswith("stall") else f"{large[name] / seconds:.1f}"
        yield [name, ms(seconds), ms(large[name]), ratio]
