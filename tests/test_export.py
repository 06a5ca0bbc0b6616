import random
import shutil
import subprocess
import sys
import threading

import pytest
from bs4 import BeautifulSoup
from markdown_it import MarkdownIt

from crewlet_tui.export import export, html, markdown
from crewlet_tui.export.blocks import Line, Passage, Section, Table
from crewlet_tui.literal import literal
from crewlet_tui.wording import duration
from engine.runs.options import Options
from engine.workspace.workspace import Workspace
from store.database import Store
from tests.support import history
from tests.support.vendor import call, say
from tests.support.world import VERIFY, fix, submit, until

FORMATS = ["markdown", "html"]
HOSTILE = "</pre><script>alert(1)</script>\n```\n# out\n````\n![x](http://127.0.0.1/x) <img src=x> \x1b[2J"


def parsed(text, format):
    return BeautifulSoup(MarkdownIt("gfm-like").render(text) if format == "markdown" else text, "html.parser")


async def pages(crew, run):
    return [
        parsed("".join(await export(crew.store, crew.workspace, run, format)), format) for format in FORMATS
    ]


async def test_an_export_holds_the_whole_record_of_a_run(world):
    gate = threading.Event()
    world.vendor.play(
        say("Reading first.", call("read_file", path="missing.py"), gate=gate),
        say("Fixing the sign.", fix()),
        say("", submit(artifact="The sign was wrong.")),
    )
    async with world.crew() as crew:
        run = await crew.start("Fix add.\nAnd mind the tests.", Options(pipeline="bare", verify=VERIFY))
        await until(lambda: world.vendor.requests)
        await crew.steer("ben", "Keep the name.")
        gate.set()
        exported = await pages(crew, await crew.runs.wait(run))
    story = [
        *("Run 1: Fix add.", "verified", "And mind the tests.", "1. build", "The sign was wrong."),
        *("@ben: Build", "Round 1", "Reading first.", "read_file", "error", "path: missing.py"),
        *("read in round 2", "Keep the name.", "Round 2", "Fixing the sign.", "write_file"),
        *("verify before any change", "exit status 1", "verify", "exit status 0"),
        *("Total", f"{world.vendor.tokens:,}"),
        *("calc.py", "-    return a - b", "+    return a + b"),
    ]
    for page in exported:
        rest = page.get_text()
        for words in story:
            _, found, rest = rest.partition(words)
            assert found, words


async def test_text_from_the_operator_a_model_and_a_file_stays_text(world):
    name = "<img src=x>|`[a](b).txt"
    world.vendor.play(
        say(HOSTILE, call("write_file", path=name, content=HOSTILE)), say("", submit(artifact=HOSTILE))
    )
    async with world.crew() as crew:
        run = await crew.runs.wait(await crew.start(HOSTILE, Options(pipeline="bare")))
        exported = await pages(crew, run)
    for page in exported:
        assert not page.select("script, img, a, link, iframe, [src], [href]")
        assert len(page.select("h1")) == 1
        assert page.get_text().count(literal(HOSTILE)) >= 4
        assert name in [cell.get_text() for cell in page.select("td")]
        assert "\x1b" not in page.get_text()
    assert "url(" not in exported[1].style.string and "@import" not in exported[1].style.string


@pytest.mark.parametrize(("format", "render"), [("markdown", markdown.render), ("html", html.render)])
def test_no_text_changes_the_shape_of_a_document(format, render):
    pieces = [*"`~*_#|\\<>&[]()!-+=$ \n\r\t", "```", "<b>", "&lt;", "http://a.test", "www.a.test", "a@b.co"]
    dice = random.Random(7)

    def page(text):
        blocks = [Line(text), Passage(text, label=text), Table([text], [[text]]), Passage(text, "code")]
        return parsed("".join(render(Section(text, blocks, "done", text))), format)

    shape = [tag.name for tag in page("plain").find_all()]
    for _ in range(150):
        text = "".join(dice.choices(pieces, k=12)) + "x"
        found = page(text)
        assert [tag.name for tag in found.find_all()] == shape, text
        assert found.pre.get_text().strip() == literal(text).strip()
        assert found.td.get_text().split() == literal(text).split()


async def test_each_path_gets_its_own_part_of_the_diff(world):
    script = "rm calc.py; ln -s z.txt calc.py; printf '\\0\\1' > logo.bin; echo 'diff --git a/x b/x' > z.txt"
    world.vendor.play(say("", call("run_shell", command=script)), say("", submit()))
    async with world.crew() as crew:
        _, page = await pages(crew, await crew.runs.wait(await crew.start("Go.", Options(pipeline="bare"))))
    parts = page.find("h2", string="Diff").parent.select("section")
    assert [part.h3.get_text().split()[0] for part in parts] == ["calc.py", "logo.bin", "z.txt"]
    assert [line.get_text() for line in parts[2].select(".added")] == ["+diff --git a/x b/x\n"]


async def test_a_run_whose_repository_is_gone_still_exports_its_record(world):
    world.vendor.play(say("Fixing the sign.", fix()), say("", submit()))
    async with world.crew() as crew:
        run = await crew.runs.wait(await crew.start("Fix add.", Options(pipeline="bare")))
        shutil.rmtree(world.state / "work.git")
        for page in await pages(crew, run):
            assert "Fixing the sign." in page.get_text() and "The diff could not be read" in page.get_text()


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(0.004, "4 ms"), (0.9999, "1.0 s"), (42.4, "42 s"), (59.7, "1 m 00 s"), (3725, "1 h 02 m")],
)
def test_a_duration_is_rounded_before_its_unit_is_chosen(seconds, text):
    assert duration(seconds) == text


def test_exporting_needs_neither_textual_nor_a_vendor_sdk():
    code = "import sys, crewlet_tui.export; print({'textual', 'anthropic', 'openai'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


async def test_a_secret_beside_a_change_is_masked_with_no_engine_running(world):
    env = "API_TOKEN=tok-9f8e7d6c5b4a\nDEBUG={}\n"
    work = await history.commits(
        world, {".env": env.format(0), "a.py": env.format(0)}, {"a.py": env.format(1)}
    )
    async with await Store.open(world.state) as store:
        text = "".join(
            await export(store, Workspace(world.workspace, world.state), history.run(1, **work), "html")
        )
    assert "API_TOKEN=[secret hidden]" in text and "tok-9f8e" not in text
