"""Loading and selecting skills, and the guard of tool skills."""

import random

import pytest

from engine.tools.skill_files import MAX_BYTES
from engine.tools.skills import Library
from engine.tools.tool import Tool
from tests.support.folders import write
from tests.support.mcp_crew import write_org

ALL_TOOLS = ("read_file", "edit_file", "run_shell")


def page(head, body="Do it well."):
    return f"---\n{head}\n---\n{body}\n"


@pytest.fixture
def shelf(tmp_path):
    """Gives the library of an org with these skill files, and its one seat."""

    def load(files, skills=(), **keys):
        (tmp_path / "skills").mkdir(exist_ok=True)
        for name, content in files.items():
            path = tmp_path / "skills" / name
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        roles = [{"name": "Ann", "skills": list(skills)}]
        org = write_org(tmp_path, roles=roles, **{"skill_folders": ["skills"]} | keys)
        return Library.load(org), org.seat("ann")

    return load


def ids(skills):
    return [skill.id for skill in skills]


def tool(name, server=""):
    return Tool(name, "", {}, None, "write", server=server)


def test_shipped_skills_are_short_and_gate_no_tool(shelf):
    library, _ = shelf({})
    assert len(library.skills) == 5 and not library.problems
    assert all(len(skill.body.split()) < 150 for skill in library.skills.values())
    assert library.missing("execute", tool("run_shell"), [], ["run_shell"], []) == []


@pytest.mark.parametrize(
    ("task_class", "text", "chosen"),
    [
        ("summarize", "Tell the operator what the run did and whether it is done", []),
        ("coding", "Add a --json flag", ["minimal-change"]),
        ("coding", "Fix the failing tests in calc.py", ["minimal-change", "debugging"]),
        ("review", "Look at the work", ["reviewing"]),
        ("ops", "It crashes on start", ["debugging"]),
    ],
)
def test_a_seat_that_lists_no_skills_gets_only_real_matches(shelf, task_class, text, chosen):
    library, seat = shelf({})
    assert ids(library.select(seat, task_class, text, ALL_TOOLS)) == chosen


def test_a_seats_first_two_skills_always_come_and_the_best_three_of_its_others(shelf):
    heads = {
        "z": "name: First",
        "y": "name: Second",
        "a": "description: indexes",
        "b": "description: indexes",
        "c": "description: postgres indexes",
        "d": "taskClasses: coding",
        "e": "description: colours",
    }
    library, seat = shelf({f"{id}.md": page(head) for id, head in heads.items()}, skills=heads)
    assert ids(library.select(seat, "coding", "Add a Postgres index", ())) == ["z", "y", "d", "c", "a"]
    assert ids(library.select(seat, "ops", "", ())) == ["z", "y"]


@pytest.mark.parametrize("listed", [(), ["deploy"]])
def test_a_skill_goes_only_to_a_turn_with_the_tools_that_it_needs(shelf, listed):
    library, seat = shelf({"deploy.md": page("tags: deploy\nneedsTools: [run_shell, grep]")}, skills=listed)
    assert ids(library.select(seat, "ops", "Deploy it", ["run_shell", "grep", "glob"])) == ["deploy"]
    assert ids(library.select(seat, "ops", "Deploy it", ["run_shell"])) == []


def test_files_load_as_people_save_them(shelf):
    library, _ = shelf(
        {
            "windows.MD": b"\xef\xbb\xbf\r\n---\r\nname: no\r\ntags: [1.10]\r\n---\r\nOne\r\n---\r\nTwo\r\n",
            "pdf/SKILL.md": page("name: PDF\nlicense: MIT\ndescription:"),
            "pdf/reference.md": "No front matter",
            "README.md": "No front matter",
            "._windows.md": b"\x00\x05\xff",
            "mine.md": page("id: debugging", "Ask ${who} about ${HOME}."),
        },
        skill_variables={"who": r"C:\1"},
    )
    windows = library.skills["windows"]
    assert (windows.name, windows.tags, windows.body) == ("no", ["1.10"], "One\n---\nTwo")
    assert library.skills["pdf"].name == "PDF"
    assert library.skills["debugging"].body == r"Ask C:\1 about ${HOME}."
    assert library.problems == []


def test_front_matter_may_be_missing_or_loose(shelf):
    about = "Use when: a build fails"
    library, _ = shelf(
        {
            "colon/skill.md": page(
                f"name: colon\ndescription: {about}\ntags: ci, red build\ntrigger: on red"
            ),
            "wide/Skill.MD": page(f"Description: '{about}'").replace("\n", "\r\n").encode("utf-16"),
            "wrapped.md": page(
                "name: [WIP] x\nname: y\ndescription: Use when:\n\ta build fails\nhint: [a] [b]"
            ),
            "bare\u3000名前.md": f"# {about}\n",
            "open.md": f"---\ndescription: {about}\n",
            "long/SKILL.md": page(f"description: >\n  {about}\nby: a: b", "A line.\n" * MAX_BYTES),
            "gate.md": page(f"summary: {about}\ntrigger:\n  tool: push"),
        }
    )
    skills = library.skills
    assert library.problems == [] and about in skills["open"].body
    assert {skills[id].description.strip() for id in ("colon", "wide", "wrapped", "bare 名前", "long")} == {
        about
    }
    assert (skills["colon"].tags, skills["wrapped"].name) == (["ci", "red build"], "[WIP] x")
    assert len(skills["long"].body) < MAX_BYTES + 20
    assert library.missing("execute", tool("push"), [], ["push"], []) == ["gate"]


def test_linked_folders_load_once_and_only_a_skills_own_harmless_files_can_be_read(shelf, tmp_path):
    own = {"SKILL.md": page("name: PDF"), "forms/fill.py": "", "deploy.key": "", "out.txt": "-> ../../key"}
    write(tmp_path, {f"kept/pdf/{name}": content for name, content in own.items()} | {"key": "Private."})
    write(tmp_path, {"skills/pdf": "-> ../kept/pdf", "skills/loop": "-> .", "skills/key.md": "-> ../key"})
    library, _ = shelf({}, skill_folders=["skills", "kept"])
    (pdf,) = library.readable()
    assert (pdf.path, pdf.files) == ("skill:pdf/SKILL.md", ["skill:pdf/forms/fill.py"])
    assert library.file(pdf.files[0]) == str(tmp_path / "kept/pdf/forms/fill.py")
    assert [problem.rpartition("/")[2] for problem in library.problems] == [
        "key.md is left out: it does not lead to a Markdown file."
    ]


def test_a_bad_file_is_named_and_the_others_load(shelf):
    bad = [
        (page("name: A", ""), "has no text"),
        ("---\nkey: k\ntrigger: {tool: a}\nText", "no closing"),
        (page("key: k"), "trigger: "),
        (page("trigger: {tool: a"), "trigger: "),
        (page("trigger: {tool: a, mcp_server: b}"), "exactly one"),
        (page("trigger: {tool: a}\nphases: [exeucte]"), "Did you mean 'execute'"),
        (page("id: a", "Other advice."), "also called 'a'"),
        (b"PNG\r\n\0\0\0", "not text"),
        (page("trigger: {tool: a}", "x" * (MAX_BYTES + 1)), "over 64,000 bytes"),
    ]
    library, _ = shelf({"a.md": page("name: Good")} | {f"bad{n}.md": one[0] for n, one in enumerate(bad)})
    for n, (problem, (_, cause)) in enumerate(zip(library.problems, bad, strict=True)):
        assert f"bad{n}.md" in problem and cause in problem
    assert library.skills["a"].name == "Good"


def test_names_that_lead_nowhere_are_problems(shelf):
    library, _ = shelf({}, skills=["debuging"], skill_folders=["nowhere"])
    folder, skill = library.problems
    assert "nowhere does not exist" in folder and "Did you mean 'debugging'" in skill


def test_any_file_is_a_skill_or_a_problem(shelf):
    chance = random.Random(1)
    pieces = [
        "name: ",
        "trigger: ",
        "tags: ",
        "{tool: a}",
        "[",
        "]",
        "\n",
        "\n",
        "---\n",
        "x",
        "*a",
        "\0",
        "- ",
    ]
    library, _ = shelf({f"{n}.md": page("".join(chance.choices(pieces, k=3))) for n in range(300)})
    loaded = len(library.skills) - 5 + len(library.tool_skills("execute", ["a"], []))
    assert loaded and loaded + len(library.problems) == 300


def test_a_required_tool_skill_gates_only_the_tools_that_its_trigger_covers(shelf):
    library, _ = shelf(
        {
            "jira.md": page("title: Jira\ntrigger: {mcp_server: jira}"),
            "tips.md": page("required: false\ntrigger: {mcp_server: jira}"),
            "both.md": page("phases: [subagent]\ntrigger: {all_of: [{tool: push}, {mcp_server: jira}]}"),
            "lock.md": page("trigger: {any_of: [{tool: load_tool_skill}, {tool: absent}]}"),
        }
    )
    post, push = tool("post", "jira"), tool("push")
    assert [skill.key for skill in library.tool_skills("execute", ["push"], ["jira"])] == ["jira", "tips"]
    assert library.missing("execute", post, [], ["push"], ["jira"]) == ["jira"]
    assert library.missing("execute", post, ["jira"], ["push"], ["jira"]) == []
    assert library.missing("worker", post, [], ["push"], ["jira"]) == ["both", "jira"]
    assert library.missing("worker", push, [], ["push"], ["jira"]) == ["both"]
    assert library.missing("worker", push, [], ["push"], []) == []
    assert library.missing("execute", tool("load_tool_skill"), [], [], []) == []
    assert library.tool_skills("execute", ["push"], ["jira"])[0].body == "Do it well."
