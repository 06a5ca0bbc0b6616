"""Where the operator's branch, default branch and tags point. No other ref is ever read."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from engine.core.tasks import side_by_side
from engine.workspace.git import Git

_REMOTE = "refs/remotes/origin/"
_DEFAULTS = ("refs/heads/main", "refs/heads/master")


@dataclass(frozen=True)
class Refs:
    branch: str  # the ref that HEAD names, or "" if it is detached
    tips: dict[str, str]  # object ids by ref, with "HEAD". Empty before the first commit
    shallow: list[str]  # commits whose parents are missing


async def read(root: Path) -> Refs | None:
    """None outside a repository, and in one whose ids are not SHA-1, which no clone could read."""
    git = Git.as_operator(root)
    about = ("rev-parse", "--show-object-format", "--git-path", "shallow", "--verify", "--quiet", "HEAD")
    patterns = ("refs/tags", *_DEFAULTS, f"{_REMOTE}HEAD")
    answers = await side_by_side(
        git.line(*question, ok=(0, 1, 128))
        for question in (about, ("symbolic-ref", "--quiet", "HEAD"), _listing(*patterns))
    )
    if not (found := re.fullmatch(r"sha1\n(.*?)(?:\n([0-9a-f]{40}))?", answers[0], re.S)):
        return None
    branch, head = answers[1] if answers[1].startswith("refs/heads/") else "", found[2]
    if not head:
        return Refs(branch, {}, [])
    listed = _parsed(answers[2])
    tips = {name: id for name, (id, _) in listed.items() if name.startswith("refs/tags/")}
    if remote := listed.get(f"{_REMOTE}HEAD"):
        default = f"refs/heads/{remote[1].removeprefix(_REMOTE)}"
        local = listed if default in _DEFAULTS else _parsed(await git.line(*_listing(default)))
        tips[default] = local.get(default, remote)[0]
    elif defaults := [name for name in _DEFAULTS if name in listed]:
        tips[defaults[0]] = listed[defaults[0]][0]
    tips |= dict.fromkeys(filter(None, ("HEAD", branch)), head)
    shallow = root / found[1]
    return Refs(branch, tips, sorted(shallow.read_text().split()) if os.path.isfile(shallow) else [])


def _listing(*patterns: str) -> tuple[str, ...]:
    return "for-each-ref", "--format=%(refname) %(objectname) %(symref)", *patterns


def _parsed(listing: str) -> dict[str, tuple[str, str]]:
    rows = (line.split(" ") for line in listing.split("\n") if line)
    return {name: (id, target) for name, id, target in rows}
