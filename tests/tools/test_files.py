import asyncio
import base64
import json
import os
import re
import subprocess

import pytest

from engine.core.secrets import MASK
from engine.tools import files, images, reading, web
from engine.tools.shell import shell_tool
from engine.tools.tool import ToolError
from engine.workspace.paths import confine
from tests.support.folders import picture, write
from tests.support.toolbox import KEY, Toolbox, org_with


@pytest.fixture
async def box(workspace, root, tmp_path):
    write(root, {"a.txt": "one\ntwo\nthree\n", "src/m.py": "x = 1\n", "src/ui/v.ts": "let X\n"})
    write(root, {".venv/lib/dep.py": "dep\n", ".venv/out": f"-> {root}/a.txt"})
    clone = await workspace.clone("1/ben", await workspace.snapshot(), share=[".venv"])
    return Toolbox(org_with(tmp_path), clone)


async def refusal(box, name, **arguments):
    with pytest.raises(ToolError) as error:
        await box.call(name, **arguments)
    return str(error.value)


async def test_reading_a_file_or_some_of_its_lines(box):
    assert await box.text("read_file", path="a.txt") == "1\tone\n2\ttwo\n3\tthree"
    assert await box.text("read_file", path=f"{box.clone.path}/a.txt", start_line=2, end_line=2) == "2\ttwo"
    assert await box.text("read_file", path="src/../a.txt", start_line=3, end_line=99) == "3\tthree"
    assert await box.text("read_file", path="a.txt", start_line=0, end_line=2) == "1\tone\n2\ttwo"
    assert await box.text("read_file", file_path="a.txt", offset=2, limit=1) == "2\ttwo"
    assert "tail" in await refusal(box, "read_file", path="a.txt", offset=-2)
    assert "last line is 3" in await refusal(box, "read_file", path="a.txt", start_line=4)
    assert "comes before" in await refusal(box, "read_file", path="a.txt", start_line=3, end_line=2)
    assert await box.text("read_file", path=".venv/lib/dep.py") == "1\tdep"


@pytest.mark.parametrize("line", ["línea {} 日本\n", "\n"])
async def test_following_the_pages_of_a_long_file_gives_all_of_it(box, line):
    whole = "".join(map(line.format, range(70_000)))
    write(box.clone.path, {"long": whole})
    pages, start = [], 1
    while start:
        text = await box.text("read_file", path="long", start_line=start)
        assert len(text) <= box.tools["read_file"].result_limit
        more = re.search(r"\[Lines .* start_line=(\d+)\.\]$", text)
        pages.append(text[: more.start()] if more else text)
        start = more and int(more[1])
    assert "".join(pages) == reading.numbered(whole)


async def test_a_cut_line_shows_no_part_of_a_secret(box):
    write(box.clone.path, {"min.js": f"{KEY}," * 9_000, "b": "needle" + " " * 480 + KEY})
    text = await box.text("read_file", path="min.js")
    assert "Line 1 is cut" in text and "sk-" not in text
    assert "sk-" not in await box.text("grep", pattern="needle")


async def test_files_that_are_not_text(box):
    png = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
    write(box.clone.path, {"p.jpg": png, "big.png": png + bytes(images.LARGEST), "bin": b"\0\1", "e": ""})
    os.truncate(box.clone.path / "bin", 5 * 10**9)
    os.mkfifo(box.clone.path / "pipe")
    (box.clone.path / "loop").symlink_to("loop")
    image = (await box.call("read_file", path="p.jpg")).images[0]
    assert (image["media_type"], base64.b64decode(image["data"])) == ("image/png", png)
    assert "empty" in await box.text("read_file", path="e")
    reasons = {"big.png": "Scale", "bin": "binary", "pipe": "pipe", "loop": "loop", "src": "list_dir"}
    reasons |= {
        "": "list_dir",
        "no": "does not exist",
        "a.txt/x": "Not a dir",
        "a\0": "NUL",
        "x" * 999: "long",
    }
    for path, reason in reasons.items():
        assert reason in await refusal(box, "read_file", path=path)
    assert "pipe" in await refusal(box, "write_file", path="pipe", content="x")


async def test_no_tool_leaves_the_clone(box, root):
    write(box.clone.path, {"out": f"-> {root}", "leak": f"-> {root}/a.txt", "dangling": f"-> {root}/new"})
    before = picture(root)
    for path in ["../x", "src/../../x", f"{root}/../x", f"{root}2/a.txt", "out/a.txt", "leak", "dangling"]:
        calls = {"read_file": {}, "list_dir": {}, "write_file": {"content": "x"}, "glob": {"pattern": "*"}}
        calls |= {"edit_file": {"old": "one", "new": "x"}, "grep": {"pattern": "one"}}
        for name, more in calls.items():
            reason = await refusal(box, name, path=path, **more)
            assert "outside" in reason and "Use" in reason
    assert "outside" in await refusal(box, "glob", pattern="../*")
    assert "outside" in await refusal(box, "read_file", path=".venv/out")
    assert await box.text("grep", pattern="three") == "a.txt:3:three"
    await box.text("write_file", path=f"{root}/b.txt", content="x")  # as commands name the clone
    assert await box.text("glob", pattern=f"{root}/b.*") == "b.txt"
    assert picture(root) == before


async def test_a_link_made_after_the_check_is_not_followed(box, root):
    place = confine(box.clone, "late/a.txt", write=True)
    (box.clone.path / "late").symlink_to(root)
    with pytest.raises(OSError):
        place.write(b"x")
    assert (root / "a.txt").read_text() == "one\ntwo\nthree\n"


async def test_git_and_shared_paths_are_not_written(box):
    write(box.clone.path, {"meta": "-> .git", "deps": "-> .venv"})
    for path in [".git/config", ".GIT/hooks/x", "src/.git", "src/../.git/x", "meta/config"]:
        assert ".git" in await refusal(box, "write_file", path=path, content="x")
    for path in [".venv/lib/dep.py", ".VENV/x", "deps/x"]:
        assert "read-only" in await refusal(box, "write_file", path=path, content="x")
    assert "Created" in await box.text("write_file", path=".github/.gitignore", content="x")


async def test_changes_keep_the_mode_and_links_and_give_diffs_that_apply(box, root):
    path = box.clone.path
    (path / "a.txt").chmod(0o751)
    write(path, {"alias": "-> a.txt"})
    diffs = [
        await box.call("write_file", path="alias", content="one\r\nform\ffeed\nend"),
        await box.call("edit_file", path="a.txt", old="end", new="fin"),
        await box.call("write_file", path="new/deep/日本.txt", content="é\n"),
    ]
    assert (path / "a.txt").stat().st_mode & 0o777 == 0o751 and (path / "alias").is_symlink()
    assert not list(path.rglob("*.tmp"))
    for result in diffs:
        subprocess.run(["git", "apply"], input=result.diff.encode(), cwd=root, check=True)
    assert (root / "a.txt").read_bytes() == (path / "a.txt").read_bytes() == b"one\r\nform\ffeed\nfin"
    assert (root / "new/deep/日本.txt").read_text() == "é\n"


async def test_a_failed_write_leaves_the_file_whole(box, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    before = picture(box.clone.path)
    monkeypatch.setattr(os, "fsync", full)
    assert "No space" in await refusal(box, "write_file", path="a.txt", content="new")
    assert picture(box.clone.path) == before


async def test_edits_at_the_same_time_all_land(box):
    words = ("one", "two", "three")
    await asyncio.gather(*(box.call("edit_file", path="a.txt", old=word, new=word.upper()) for word in words))
    assert (box.clone.path / "a.txt").read_text() == "ONE\nTWO\nTHREE\n"


async def test_an_edit_needs_a_file_and_a_change(box):
    assert "does not exist" in await refusal(box, "edit_file", path="no/file", old="a", new="b")
    assert "write_file" in await refusal(box, "edit_file", path="a.txt", old="", new="b")
    assert not (box.clone.path / "no").exists()


async def test_the_mask_never_replaces_a_secret(box):
    write(box.clone.path, {"conf": f"key={KEY}\nport=1\n", "doc": f"We show {MASK}.\n"})
    assert "lose" in await refusal(box, "write_file", path="conf", content=f"key={MASK}\nport=2\n")
    assert "edit around" in await refusal(box, "edit_file", path="conf", old=f"key={MASK}", new="key=")
    await box.call("edit_file", path="conf", old="port=1", new="port=2")
    assert (box.clone.path / "conf").read_text() == f"key={KEY}\nport=2\n"
    assert "Wrote" in await box.text("write_file", path="doc", content=f"We print {MASK}.\n")


async def test_listing_and_searching(box):
    assert await box.text("list_dir") == "a.txt\nsrc/"
    assert await box.text("list_dir", path=".venv/lib") == "dep.py"
    for pattern in ["*.py", "**/*.py", "./src/*.py", f"{box.clone.path}/src/m.py"]:
        assert await box.text("glob", pattern=pattern) == "src/m.py"
    assert await box.text("glob", pattern="src/**/*.{py,ts}") == "src/m.py\nsrc/ui/v.ts"
    assert await box.text("glob", pattern="*.rs") == "No files match."
    assert await box.text("grep", pattern="x", glob="*.ts", ignore_case=True) == "src/ui/v.ts:1:let X"
    assert await box.text("grep", pattern="one", path="src") == "No matches."
    assert "parenthesis" in await refusal(box, "grep", pattern="(")
    assert "does not exist" in await refusal(box, "grep", pattern="x", path="lib")
    assert "run_shell" in await refusal(box, "grep", pattern="dep", path=".venv/lib")
    write(box.clone.path, {"many": "hit\n" * 300})
    assert (await box.text("grep", pattern="hit")).endswith(
        "many:200:hit\n[There are more matches. Narrow the search.]"
    )


async def test_glob_in_a_folder(box):
    assert await box.text("glob", pattern="*", path="src/ui") == "src/ui/v.ts"
    assert await box.text("glob", pattern="ui/*.{ts,{js,py}}", path="src") == "src/ui/v.ts"
    assert "does not exist" in await refusal(box, "glob", pattern="*", path="lib")
    for name, pattern in [("glob", "pattern"), ("grep", "glob")]:
        assert "too many" in await refusal(box, name, **{"pattern": "x", pattern: "{a,b}" * 40})


async def test_grep_with_context_or_files_only(box):
    write(box.clone.path, {"n": "a\nhit\nb\nc\nd\nhit\n", "o": "hit\n--\n"})

    async def found(**more):
        return (await box.text("grep", pattern="hit", **more)).split("\n")

    assert await found(**{"-A": 1}) == ["n:2:hit", "n-3-b", "--", "n:6:hit", "--", "o:1:hit", "o-2---"]
    assert await found(path="n", before=1) == ["n-1-a", "n:2:hit", "--", "n-5-d", "n:6:hit"]
    assert await found(path="n", context=1) == ["n-1-a", "n:2:hit", "n-3-b", "--", "n-5-d", "n:6:hit"]
    assert await found(path="n", context=1, after=0) == await found(path="n", before=1)
    assert await found(output_mode="files_with_matches", context=2) == ["n", "o"]
    assert await found(head_limit=1) == ["n:2:hit", "[There are more matches. Narrow the search.]"]


async def test_a_secret_of_several_lines_stays_masked_among_line_numbers(box):
    box.context.secrets.add("BEGIN-4f9a\nMIIEvQ-77")
    write(box.clone.path, {"pem": "top line\nBEGIN-4f9a\nMIIEvQ-77\nlast\n"})
    assert await box.text("read_file", path="pem") == f"1\ttop line\n2\t{MASK}\n3\t\n4\tlast"
    missed = await refusal(box, "edit_file", path="pem", old="top lines", new="x")
    edited = await box.text("edit_file", path="pem", old="top", new="first")
    assert MASK in missed and MASK in edited and "4f9a" not in missed + edited


async def test_the_todo_list_is_its_own_result(box):
    todos = [{"content": "Read", "status": "completed"}, {"content": "Fix"}]
    assert await box.text("todo_write", todos=todos) == "[x] Read\n[ ] Fix"


def test_the_schemas_stay_small(plain):
    specs = [tool.spec for tool in (*files.TOOLS, *web.TOOLS, shell_tool(plain))]
    assert len(json.dumps([[spec.name, spec.description, spec.schema] for spec in specs])) < 3_100
