from engine.workspace.workspace import Change, Merge, Workspace
from tests.support.folders import LINES, built, git, picture, repository, run_of, write


async def merged(workspace, files, ours, theirs):
    write(workspace.root, files)
    base = await workspace.snapshot()
    sides = await built(workspace, base, ours, "1/ben"), await built(workspace, base, theirs, "1/eve")
    return await workspace.merge(*sides), sides


async def test_separate_edits_merge_to_the_same_commit_anywhere(workspace, root, tmp_path):
    edits = {"a": LINES}, {"a": "top\n" + LINES}, {"a": LINES + "end\n"}
    result, (ours, _) = await merged(workspace, *edits)
    assert result.conflicts == []
    assert await workspace.read(result.commit, "a") == f"top\n{LINES}end\n".encode()
    assert (await merged(Workspace(root, tmp_path / "elsewhere"), *edits))[0] == result
    for pair in [(ours, result.commit), (result.commit, ours), (result.commit, result.commit)]:
        assert await workspace.merge(*pair) == Merge(result.commit, [])


async def test_an_edit_follows_a_rename(workspace):
    result, _ = await merged(workspace, {"a": LINES}, {"a": None, "b": LINES}, {"a": LINES + "end\n"})
    assert (result.conflicts, await workspace.files(result.commit)) == ([], ["b"])
    assert await workspace.read(result.commit, "b") == f"{LINES}end\n".encode()


async def test_a_conflict_has_both_parents_and_markers_until_it_is_resolved(workspace):
    page = "<<<<<<< HEAD\nan example\n=======\nof markers\n>>>>>>> topic\n" + LINES
    files = {"a b": "1\n", "page": page, ".gitattributes": "* merge=union\n"}
    sides = [{"a b": f"{side}\n", "page": f"{page}{side}\n"} for side in ("ben", "eve")]
    result, parents = await merged(workspace, files, *sides)
    assert (
        result.conflicts == await workspace.markers(result.commit, ["a b", "page", "none"]) == ["a b", "page"]
    )
    assert b"ben\n=======\neve\n" in await workspace.read(result.commit, "a b")
    assert tuple(git(workspace.state / "work.git", "rev-parse", f"{result.commit}^@").split()) == parents
    resolved = await built(workspace, result.commit, {"page": page + "both\n"})
    assert await workspace.markers(resolved, result.conflicts) == ["a b"]


async def test_conflicts_that_cannot_hold_markers_drop_neither_side(workspace):
    files = {"logo": b"\0base", "edited": "base", "link": "-> base", "kind": "base"}
    ours = {"logo": b"\0ben", "edited": None, "place": "ben file", "link": "-> ben", "new": b"\0ben new"}
    theirs = {
        "logo": b"\0eve",
        "edited": "eve edit",
        "place/x": "eve x",
        "link": "-> eve",
        "new": b"\0eve new",
    }
    result, _ = await merged(workspace, files, ours | {"kind": "-> ben kind"}, theirs | {"kind": "eve kind"})
    kept = {await workspace.read(result.commit, path) for path in await workspace.files(result.commit)}
    assert kept == {
        *(b"\0ben", b"ben file", b"ben", b"\0ben new", b"ben kind"),
        *(b"\0eve", b"eve edit", b"eve x", b"eve", b"\0eve new", b"eve kind"),
    }
    assert {path.split("~")[0] for path in result.conflicts} == {
        "logo",
        "edited",
        "place",
        "link",
        "new",
        "kind",
    }


async def test_changes_count_lines_and_a_diff_can_be_narrowed(workspace, root):
    write(root, {"a\tb": "1\n2\n", "gone": "1\n", "é*": "1\n", "éé": "1\n"})
    base, head = await run_of(
        workspace, {"a\tb": "1\n3\n4\n", "gone": None, "bin": b"\0", "é*": "", "éé": ""}
    )
    assert (await workspace.changes(base, head))[:3] == [
        Change("a\tb", "modified", 2, 1, False),
        Change("bin", "added", 0, 0, True),
        Change("gone", "deleted", 0, 1, False),
    ]
    narrowed = (await workspace.diff(base, head, ["é*"])).decode()
    assert narrowed.count("diff --git") == 1 and "a/é*" in narrowed
    assert await workspace.changes(base, base) == []
    assert await workspace.tree(base) != await workspace.tree(head)


async def test_git_apply_takes_the_patch_in_a_repository_a_subfolder_and_a_plain_folder(root, tmp_path):
    repository(root, {"sub dir/x": "1"})
    for number, folder in enumerate([root, root / "sub dir", tmp_path / "plain"]):
        write(folder, {"a b": "1\r\n2", "gone": "x", "bin": b"\0a"})
        workspace = Workspace(folder, tmp_path / f"state{number}")
        edits = {"a b": "1\r\n3", "gone": None, "bin": b"\0b", "日本/new": "", "link": "-> bin"}
        base, head = await run_of(workspace, edits)
        git(folder, "apply", stdin=await workspace.diff(base, head, binary=True))
        clone = await workspace.clone("1/ben", head)
        assert picture(folder, with_git=False) == picture(clone.path, with_git=False)
