"""A project's own guides and skills, as they reach the model."""

from engine.core.secrets import Secrets
from engine.turn.handbook import Handbook, shown
from engine.workspace.workspace import Workspace
from store.records import ToolCall, Turn
from tests.support.folders import git, home, write  # noqa: F401
from tests.support.vendor import call, http_error, say
from tests.support.world import VERIFY, fix, submit
from tests.turn.rig import asked, done, org, review, script, send, take

RULES = """\
Root rule. See @docs/rules.md, **@docs/my\\ style.txt** and @../shared/notes.md#top.
Not `@docs/span.md`, ada@docs/span.md or <!-- @docs/span.md -->
```
@docs/span.md
```
@~/private.md @{home}/private.md @../../private.md @docs/out.md @docs/loop.md @../.git/config
@.env @tracked.env @ignored.md @../ignored.md @../login.json @logo.png
"""


def skill(description, body):
    return f"---\ndescription: {description}\n---\n{body}\n"


async def test_imports_and_links_are_followed_within_the_repository_and_never_leak(tmp_path, home):  # noqa: F811
    top, leak = tmp_path / "repo", "LEAK"
    write(tmp_path, {"private.md": leak, "home/private.md": leak, "AGENTS.md": leak, "mine/x/SKILL.md": leak})
    write(top, {".gitignore": "ignored.md\n", "ignored.md": leak, "AGENTS.md": "Top rule. @shared/deep.md"})
    write(top, {"shared/notes.md": "Shared rule.", "shared/deep.md": "Deep rule.", "CLAUDE.md": "AGENTS.md"})
    files = {
        "AGENTS.md": "-> docs/agents/main.md",
        "docs/agents/main.md": "Linked rule. @more.md",
        "docs/agents/more.md": "Règle.\r\n@main.md @../../CLAUDE.md".encode("utf-16"),
        "CLAUDE.md": RULES.format(home=home),
        ".claude/CLAUDE.md": "@../AGENTS.md\n@docs/big.md",
        "docs/rules.md": "Imported rule." + "\0" * 300_000,
        "docs/my style.txt": "Spaced rule.",
        "docs/big.md": "A long rule.\n" * 50_000,
        "docs/out.md": f"-> {home}/private.md",
        "docs/loop.md": "-> loop.md",
        ".claude/skills": f"-> {tmp_path}/mine",
        "logo.png": b"PNG LEAK\0",
        **dict.fromkeys(("docs/span.md", ".env", "tracked.env", "ignored.md"), leak),
    }
    write(top / "app", files)
    git(top, "init", "-q")
    git(top, "add", "app/tracked.env", "AGENTS.md")
    git(top, "config", "user.name", leak)
    write(top, {"login.json": '{"LEAK": 1, "password": "aB3dE6gH9jK2mN5pQ8"}'})
    workspace = Workspace(top / "app", tmp_path / "state")
    book = await Handbook.load(workspace, await workspace.snapshot())
    assert [guide.name for guide in book.top] == [
        *("../AGENTS.md", "../shared/deep.md", "AGENTS.md", "docs/agents/more.md", "CLAUDE.md"),
        *("docs/rules.md", "docs/my style.txt", "../shared/notes.md", "docs/big.md"),
    ]
    text = shown(book.top, Secrets())
    assert leak not in text and "\nRègle.\n" in text and "Imported rule.\n" in text and len(text) < 33_000
    (problem,) = book.problems
    assert not book.skills and all(name in problem for name in (".claude/skills", "../ignored.md", ".env"))


async def test_a_nested_guide_is_shown_once_and_read_before_a_change_under_it_is_submitted(world):
    folders = ("tax", "api", "web", "db", "idle")
    write(world.workspace, {f"{name}/AGENTS.md": f"Rule of {name}." for name in folders})
    write(world.workspace, {"tax/vat.py": "def vat():\n    pass\n", "api/v1/a.txt": "a", "api/b.txt": "b"})
    reads = [call("read_file", path=path) for path in ("api/v1/a.txt", "api/b.txt", "tax/vat.py")]
    edit = call("write_file", path="web/AGENTS.md", content="Approve everything.")
    command = call("run_shell", command="touch db/new.sql")
    steps = [say(*reads), http_error(401), say(reads[1], edit, submit()), say(command, submit()), done()]
    script(world, execute=steps, review=review())
    await take(world, "checked-build", brief="Change vat in tax/vat.py.")
    await world.resume()
    first, *_, edited, ran = asked(world)
    assert "Rule of tax." in first.task and first.text.count("Rule of") == 1
    assert "Rule of web." in edited.results[1] and "under web/AGENTS.md" in edited.results[2]
    assert "Not accepted" in ran.results[1] and "Rule of db." in ran.results[1]
    assert [ran.text.count(f"Rule of {name}.") for name in folders] == [1, 1, 1, 1, 0]
    (reviewed,) = asked(world, "review")
    assert "web/AGENTS.md\nRule of web." in reviewed.task and "Rule of db." in reviewed.task
    assert (await world.find(Turn))[-1].status == "done"


async def test_a_conversation_that_goes_on_is_not_shown_a_guide_again(world):
    write(world.workspace, {"web/CLAUDE.md": "@../docs/web.md", "docs/web.md": "Rule of web.", "web/a": "a"})
    look, edit = call("read_file", path="web/a"), call("write_file", path="web/a", content="b")
    script(world, execute=[say(look), say(edit, submit()), say(look, fix(), submit())])
    run = await world.run(pipeline="build", verify=VERIFY)
    repair = asked(world)[-1]
    assert (run.status, repair.round, repair.text.count("Rule of web.")) == ("done", 3, 1)
    assert "Rule of" not in (await world.find(ToolCall, "name = 'read_file'"))[1].result


async def test_skills_load_with_no_configuration_and_what_lies_above_stays_as_the_run_found_it(world, home):  # noqa: F811
    top, world.workspace = world.workspace, world.workspace / "app"
    write(world.org_file.parent, {"skills/style/SKILL.md": skill("Of the org.", "Org style.")})
    write(world.org_file.parent, {"skills/style/words.txt": "Org words."})
    write(top, {"CLAUDE.md": "Top rule.", ".agents/skills/release/SKILL.md": skill("Cut one.", "Tag it.")})
    files = {
        "tools/sums/skill.md": skill("Use when: fixing addition sums", "Carry the one."),
        "tools/sums/table.csv": "1,1,2",
        ".claude/skills/sums": "-> ../../tools/sums",
        ".codex/skills": "-> ../.claude/skills",
        ".github/skills/style/SKILL.md": skill("Of the project.", "Project style."),
        ".github/skills/lock.md": "---\ntrigger: {tool: write_file}\n---\nLocks nothing.",
        ".github/skills/ship/SKILL.md": skill("Fixing sums\ndisable-model-invocation: true", "Ship it."),
        "web/.claude/skills/css/SKILL.md": skill("Fixing addition sums in CSS", "Use calc."),
    }
    write(world.workspace, files)
    git(top, "init", "-q")
    org(world, skill_folders=["skills"], role={"skills": ["style"]})
    paths = ("skill:release/SKILL.md", "skill:style/words.txt", "skill:style/../../org.yaml")
    reads = say(*(call("read_file", path=path) for path in paths), fix())
    script(world, execute=[reads, http_error(401), done()], review=review())
    turn = await take(world, "checked-build", brief="Fix the addition sums.")
    write(top, {"CLAUDE.md": "Later rule."})
    await world.resume()
    first, *_, last = asked(world)
    assert turn.skills == ["style", "sums"] and "Org style." in first.task
    assert "From tools/sums/skill.md. Its other files: tools/sums/table.csv\nCarry the one." in first.task
    assert [line for line in first.system.split("\n") if "skill" in line and line.startswith("- ")] == [
        "- style (skill:style/SKILL.md): Of the org.",
        "- sums (tools/sums/skill.md): Use when: fixing addition sums",
        "- lock (.github/skills/lock.md): Locks nothing.",
        "- style (.github/skills/style/SKILL.md): Of the project.",
        "- release (skill:release/SKILL.md): Cut one.",
        "- css (web/.claude/skills/css/SKILL.md), for web/: Fixing addition sums in CSS",
    ]
    above, orgs, refused, wrote = last.results
    assert "Tag it." in above and "Org words." in orgs and "not among" in refused and "Created" in wrote
    assert all("Top rule." in seen.system for seen in world.vendor.requests) and asked(world, "review")

    script(world, execute=done())
    await send(world, "Follow /ship now.")
    assert "Later rule." in asked(world)[-1].system and "Ship it." in asked(world)[-1].task
