"""A project's own guides and skills, as prompts and tool results show them."""

import asyncio
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

from engine.code import guides
from engine.code.documents import Documents, enclosing_folders
from engine.code.guides import Guide
from engine.core.secrets import Secrets
from engine.core.text import gist
from engine.tools import project_skills
from engine.tools.skill_files import Skill
from engine.turn.prompt import Section, assemble, bullets, fill
from engine.workspace.workspace import Workspace
from store.records import Json

LONGEST_GUIDES = 32_000  # bytes, of those at the top and of any others that are shown together
_LONGEST_CATALOGUE = 10_000
_MOST_FILES_NAMED = 20  # of a skill


@dataclass
class Handbook:
    """Read from a snapshot, so that a model's edit of a guide instructs nobody."""

    documents: Documents | None = None
    top: list[Guide] = field(default_factory=list)
    skills: list[Skill] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @classmethod
    async def load(cls, workspace: Workspace, commit: str, kept: Json | None = None) -> Self:
        """`kept` is from `to_keep`."""
        documents = await Documents.open(workspace, commit)
        if kept:
            top, skills = [Guide(*one) for one in kept["top"]], map(Skill.model_validate, kept["skills"])
            return cls(documents, top, list(skills))
        top, (found, problems) = await asyncio.gather(
            guides.at_the_top(documents), project_skills.load(documents)
        )
        if names := sorted({path if path[0] == "/" else documents.name(path) for path in documents.refused}):
            problems.append(
                "The crew is not shown these guides, imports and skills, which are ignored, look secret"
                f" or lie outside the repository: {gist(', '.join(names), 600)}."
                " Track them with git, or name a folder of skills in skill_folders."
            )
        return cls(documents, top, found, problems)

    def to_keep(self) -> Json | None:
        """What lies above the workspace is in no snapshot, so a run records what it read."""
        if not (self.documents and self.documents.prefix):
            return None
        return {"top": [list(guide) for guide in self.top], "skills": [s.model_dump() for s in self.skills]}

    @cached_property
    def has_nested_guides(self) -> bool:
        endings = tuple(f"/{name}" for name in guides.NAMES)
        return any(path.endswith(endings) for path in self.documents.listed) if self.documents else False

    async def beside(self, paths: Iterable[str], seen: Sequence[str] = ()) -> list[Guide]:
        """The nested guides over these files, but for those that the texts in `seen` show."""
        found = (
            await guides.beside(self.documents, paths) if self.documents and self.has_nested_guides else []
        )
        known = {guide.text for guide in self.top}
        return unseen([guide for guide in found if guide.text not in known], seen)


def may_have_one(root: Path) -> bool:
    """Whether a snapshot is worth taking for the guides and skills alone."""
    names = (*guides.NAMES_AT_THE_TOP, *project_skills.FOLDERS)
    folders = (root, *enclosing_folders(root.resolve()))
    return any(os.path.lexists(folder / name) for folder in folders for name in names)


def unseen(found: Iterable[Guide], seen: Sequence[str]) -> list[Guide]:
    """A conversation is its own record of what it was shown, through a resume, a repair or a summary."""
    return [guide for guide in found if not any(f"\n{_heading(guide)}\n" in text for text in seen)]


def shown(found: Iterable[Guide], secrets: Secrets, room: int = LONGEST_GUIDES) -> str:
    """The long ones lose their middles, so that the short ones stay whole."""
    sections = [Section(g.name, "", f"{_heading(g)}\n{g.text}", headed=False, elastic=True) for g in found]
    return assemble([s.cleaned(secrets.clean) for s in sections], min(room, LONGEST_GUIDES)).text


def nested(found: Iterable[Guide], secrets: Secrets, *, shared: bool = False) -> Section:
    key = "guides_of_the_files" if shared else "guides_of_the_changes"
    return Section(key, fill("nested_guides"), shown(found, secrets), elastic=True, shared=shared)


def _heading(guide: Guide) -> str:
    return f"### Guide: {guide.name}"


def chosen_skills(skills: Iterable[Skill]) -> Section:
    def files(skill: Skill) -> str:
        more = ", …" if skill.files[_MOST_FILES_NAMED:] else ""
        others = (
            f" Its other files: {', '.join(skill.files[:_MOST_FILES_NAMED])}{more}" if skill.files else ""
        )
        return f"From {skill.path}.{others}\n" if skill.path else ""

    bodies = (f"### {skill.name}\n{files(skill)}{skill.body.strip()}" for skill in skills)
    return Section("skills", "Skills", "\n\n".join(bodies), elastic=True)


def skill_catalogue(skills: Sequence[Skill], secrets: Secrets) -> Section:
    """The more there are, the less is said of each."""
    each = min(300, _LONGEST_CATALOGUE // (len(skills) or 1))
    lines = bullets(
        f"{s.name} ({s.path}){f', for {s.scope}/' if s.scope else ''}"
        + (f": {gist(secrets.clean(s.description), each)}" if each >= 40 else "")
        for s in skills
    )
    body = f"{fill('skill_catalogue')}\n{lines}" if skills else ""
    return Section("skill_catalogue", "Skills on file", body, elastic=True, most=2 * _LONGEST_CATALOGUE)
