"""What every seat of a run reads first. The engine finds it at no model cost, and it never changes."""

import asyncio
import platform
import re
import shutil
from datetime import datetime
from functools import partial
from pathlib import Path, PurePath

from engine.code.failures import causes, failure_digest
from engine.code.gather import Excerpt, Gathered, Suspect, gather
from engine.core.secrets import Secrets
from engine.core.text import plain
from engine.runs.active import ActiveRun
from engine.tools.reading import numbered
from engine.turn.prompt import Section, bullets, fill
from engine.workspace.workspace import Workspace
from store.records import Check

MOST_GATHERED = 40_000  # bytes
_CAUSES = 3  # lines
_PROGRAMS = (
    *("python3", "python", "pytest", "uv", "node", "npm", "pnpm", "yarn", "cargo", "go"),
    *("java", "mvn", "gradle", "dotnet", "ruby", "php", "cc", "make", "cmake", "rg"),
)


def room_for_files(window: int) -> int:
    """Bytes: about a tenth of a window of so many tokens."""
    return min(MOST_GATHERED, window * 3 // 8)


async def gathered(run: ActiveRun, window: int) -> Gathered:
    record, secrets = run.record, run.equipment.turns.services.secrets
    asked = record.base, record.brief, await baseline_failure(run), room_for_files(window)
    return await run.once(_gather, run.equipment.workspace, secrets, *asked)


async def _gather(
    workspace: Workspace, secrets: Secrets, commit: str, brief: str, failure: str, room: int
) -> Gathered:
    return await gather(workspace, commit, brief, failure, room, partial(secrets.clean, keep_lines=True))


async def sections(run: ActiveRun, window: int, text_protocol: bool) -> list[Section]:
    found = await gathered(run, window)
    excerpts = sorted(found.excerpts, key=lambda one: not one.test)
    shown = "\n\n".join(map(_fenced if text_protocol else _numbered, excerpts))
    failure = failure_digest(await baseline_failure(run), room_for_files(window) // 6)
    bodies = {
        ("environment", "The environment"): "" if text_protocol else await _environment(run),
        ("outline", "The workspace"): "" if text_protocol and shown else found.outline or "It is empty.",
        ("files", "Files, as they were when the run began"): shown,
        ("baseline", f"`{run.record.verify}` failed before any change"): failure,
    }
    for n, (name, content) in enumerate(await run.attached(), 1):
        bodies[f"attachment_{n}", f"Attached: {name}"] = content.get(
            "text", "The image is with this message."
        )
    return [Section(key, title, body, elastic=True, shared=True) for (key, title), body in bodies.items()]


async def suspects(run: ActiveRun, window: int) -> list[Suspect]:
    """The functions that may be behind a failing test. None if no test fails."""
    return (await gathered(run, window)).suspects if await failed_baseline(run) else []


async def failure_causes(run: ActiveRun) -> Section:
    """The failure without its traceback, which quotes the code."""
    lines = [line for line in causes(await baseline_failure(run)) if not line.startswith(">")]
    return Section("baseline", "A test fails", "\n".join(lines[:_CAUSES]), elastic=True)


async def baseline(run: ActiveRun) -> Check | None:
    """How the operator's verify command ended on the untouched snapshot, before the first stage."""
    where = "run_id = ? AND purpose = 'baseline' AND stage_id = '' AND command = ?"
    return await run.store.last(Check, where, run.record.id, run.record.verify)


async def failed_baseline(run: ActiveRun) -> Check | None:
    check = await baseline(run)
    return check if check and check.status == "failed" else None


async def baseline_failure(run: ActiveRun) -> str:
    return plain(check.output) if (check := await failed_baseline(run)) else ""


async def _environment(run: ActiveRun) -> str:
    record, root = run.record, run.equipment.workspace.root
    confined = await run.equipment.sandbox.available()
    programs = await run.once(asyncio.to_thread, _programs, root, *record.share)
    return bullets(
        [
            f"{platform.system()}, on {datetime.fromtimestamp(record.created_at, run.org.zone):%Y-%m-%d}.",
            fill("sandboxed" if confined else "unconfined", __package__),
            f"On the PATH: {programs}.",
            *([fill("git_history", __package__)] if record.history else []),
            *([f"Already installed: {', '.join(record.share)}."] if record.share else []),
        ]
    )


def _programs(root: Path, *shared: str) -> str:
    folders = [root / folder / "bin" for folder in shared]
    found = (n for n in _PROGRAMS if shutil.which(n) or any((folder / n).exists() for folder in folders))
    return ", ".join(found) or "none of the usual toolchains"


def _numbered(excerpt: Excerpt) -> str:
    whole = sum(len(text.splitlines()) for _, text in excerpt.parts) >= excerpt.lines
    parts = "\n…\n".join(numbered(text, first).removesuffix("\n") for first, text in excerpt.parts)
    return f"### {excerpt.path} ({'whole' if whole else f'parts of its {excerpt.lines:,} lines'})\n{parts}"


def _fenced(excerpt: Excerpt) -> str:
    """In the form in which the text protocol asks for changes, since small models copy what they see."""
    code = "\n\n".join(text.strip("\n") for _, text in excerpt.parts)
    return f"{excerpt.path}\n{block(excerpt.path, code)}"


def block(path: str, code: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}{PurePath(path).suffix[1:]}\n{code.rstrip()}\n{fence}"
