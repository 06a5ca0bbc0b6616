"""The history of one folder of a repository, as if it had always been a repository of its own."""

import re
from collections.abc import Mapping
from functools import reduce
from operator import or_
from pathlib import Path

from engine.workspace.disk import to_the_end
from engine.workspace.git import Git, joined
from engine.workspace.repository import EMPTY_TREE, contents, write_object

_KEPT_HEADERS = re.compile(rb"^(?:author|committer|encoding) .*\n", re.M)  # a signature would no longer fit
_TAGGED = re.compile(rb"\Aobject \w+\ntype \w+\n")


async def rewrite(
    git: Git,
    prefix: str,
    parents: Mapping[str, list[str]],
    tips: Mapping[str, str],
    peeled: Mapping[str, str],
    objects: Path,
) -> dict[str, str]:
    """Write into `objects` the commits that changed the folder, and their tags. Returns the new tips.

    `parents` lists commits, parents first. `peeled` gives the commit of each tip.
    """
    asked = joined(f"{commit}:{prefix[:-1]}" for commit in parents)
    answers = await git.line("cat-file", "--batch-check", "--buffer", "-z", stdin=asked)
    found = re.findall(r"^(\w+) (tree|blob|commit) \d+$|.* missing$", answers, re.M)
    trees = {
        one: id if kind == "tree" else EMPTY_TREE for one, (id, kind) in zip(parents, found, strict=True)
    }
    stands_for: dict[str, str] = {}  # the nearest ancestor that is kept, for every commit that has one
    kept: dict[str, list[str]] = {}
    reaches: dict[str, int] = {}  # a bit for itself and for each of its ancestors
    for commit, older in parents.items():
        older = list(dict.fromkeys(stands_for[parent] for parent in older if parent in stands_for))
        ancestors = reduce(or_, (reaches[parent] for parent in older), 0)
        for parent in older:
            # A merge stays if it joins two lines of the folder's history, as either may hold a tag.
            if trees[parent] == trees[commit] and reaches[parent] == ancestors:
                stands_for[commit] = parent
        if commit not in stands_for and (older or trees[commit] != EMPTY_TREE):
            stands_for[commit], kept[commit], reaches[commit] = commit, older, ancestors | 1 << len(kept)
    tips = {name: tip for name, tip in tips.items() if peeled.get(tip) in stands_for}
    texts = await contents(git, {*kept, *(tip for tip in tips.values() if peeled[tip] != tip)})

    def write() -> dict[str, str]:
        new: dict[str, str] = {}
        write_object(objects, "tree", b"")
        for commit, older in kept.items():
            headers, _, message = texts[commit].partition(b"\n\n")
            links = "".join([f"tree {trees[commit]}\n", *(f"parent {new[parent]}\n" for parent in older)])
            text = b"".join([links.encode(), *_KEPT_HEADERS.findall(headers + b"\n"), b"\n", message])
            new[commit] = write_object(objects, "commit", text)
        moved = {}
        for name, tip in tips.items():
            moved[name] = new[stands_for[peeled[tip]]]
            if peeled[tip] != tip:
                text = _TAGGED.sub(f"object {moved[name]}\ntype commit\n".encode(), texts[tip])
                moved[name] = write_object(objects, "tag", text)
        return moved

    return await to_the_end(write)
