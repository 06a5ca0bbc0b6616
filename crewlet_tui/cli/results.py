"""`diff`, `apply`, `undo`, `edit` and `export`: what becomes of a run's result."""

from collections.abc import AsyncIterator, Coroutine, Sequence
from contextlib import asynccontextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Literal

import click

from crewlet_tui.cli import signals
from crewlet_tui.cli.exits import as_misuse
from crewlet_tui.cli.inputs import read
from crewlet_tui.cli.output import Output
from crewlet_tui.cli.place import Place
from crewlet_tui.cli.saying import say_changes
from crewlet_tui.export.patch import read_patch
from crewlet_tui.wording import doubts
from engine.core import lock
from engine.core.errors import Refused
from engine.runs import candidates, evidence
from engine.runs.results import Results
from engine.workspace.workspace import Change
from store.records import Run

_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan", "d": "bold"}


@asynccontextmanager
async def _opened(place: Place, ref: str) -> AsyncIterator[tuple[Results, Run]]:
    workspace = await place.workspace()
    async with place.store() as store:
        yield Results(store, workspace), await place.run(store, ref)


async def _recover(place: Place, run: Run) -> None:
    """The record of a run whose process died says that it is running until an engine has opened."""
    if run.paused_for == "crash" and not lock.is_held(place.state):
        async with (await place.launch()).crew(attended=False, handover=False):
            pass


async def diff(out: Output, place: Place, ref: str, attempt: int | None) -> None:
    async with _opened(place, ref) as (results, run):
        notes = [evidence.warning(run)]
        if attempt is not None:
            run = candidates.as_attempt(run, attempt)
            facts = candidates.describe(run.candidates[attempt - 1])
            heading = f"Attempt {attempt} of {len(run.candidates)}: {facts}."
            notes = [heading, evidence.warning(run), *evidence.findings(run)]
        for note in filter(None, () if out.json else notes):
            out.warn(note)  # standard output is the patch
        if not (out.terminal or out.json):
            out.document(await results.diff(run, binary=True))
            return
        files = await read_patch(results.store, results.workspace, run)
    text = "".join(part for _, part in files)
    out.data({"id": run.id, "files": [asdict(change) for change, _ in files], "diff": text})
    for line in (text or f"Run {run.id} has changed no files.").removesuffix("\n").split("\n"):
        out.say(line, _DIFF_COLOURS.get(line[:1], ""))


async def apply(out: Output, place: Place, ref: str, branch: str | None) -> None:
    async with _opened(place, ref) as (results, run):
        await _recover(place, run)
        for doubt in doubts(run) if run.head != run.base else ():
            if out.json:
                out.warn(doubt)
            out.say(doubt, "yellow")
        if branch is None:
            _say_changed(out, run, "Applied", await results.apply(run))
        else:
            commit = await results.branch(run, branch)
            out.data({"id": run.id, "branch": branch, "commit": commit})
            out.say(f"Committed {commit[:10]} to the new branch {branch}. Your files are as they were.")


async def undo(out: Output, place: Place, ref: str) -> None:
    async with _opened(place, ref) as (results, run):
        await _recover(place, run)
        _say_changed(out, run, "Restored", await results.undo(run))


def _say_changed(out: Output, run: Run, verb: str, changes: Sequence[Change]) -> None:
    out.data({"id": run.id, "files": [asdict(change) for change in changes]})
    say_changes(out, verb, changes)


def edit(out: Output, place: Place, ref: str, stage: str, file: Path | None) -> Coroutine[None, None, None]:
    return _edit(out, place, ref, stage, read(file) if file else None)


async def _edit(out: Output, place: Place, ref: str, stage: str, body: str | None) -> None:
    async with _opened(place, ref) as (results, run):
        with as_misuse():
            artifact = await results.artifact(run, stage)
        before = artifact.body
        await results.edit(artifact, _from_editor(before) if body is None else body)
    edited = artifact.body != before
    out.data({"id": run.id, "stage": artifact.title, "edited": edited})
    out.say(f"The artifact of {artifact.title} is {'now your version' if edited else 'unchanged'}.")
    if run.status == "paused":
        out.say(f"Go on: {place.command('resume', run.id)}")


def _from_editor(text: str) -> str:
    try:
        edited = click.edit(text, extension=".md", require_save=False)
    except click.ClickException as error:
        raise Refused(f"{error.message} Set $EDITOR, or give the new text with --file.") from None
    return text if edited is None else edited


async def export(
    out: Output, place: Place, ref: str, format: Literal["markdown", "html"] | None, output: Path | None
) -> None:
    from crewlet_tui.export import export as write_out

    format = format or ("html" if output and output.suffix.lower() in (".html", ".htm") else "markdown")
    async with _opened(place, ref) as (results, run):
        text = "".join(await write_out(results.store, results.workspace, run, format))
    if output and str(output) != "-":
        with signals.interrupting():
            output.write_bytes(text.encode())
        out.data({"id": run.id, "format": format, "file": str(output)})
        out.say(f"Wrote {output}.")
    elif out.json:
        out.data({"id": run.id, "format": format, "text": text})
    else:
        out.document(text.encode())
