"""The skills that a project keeps for coding agents. They are advice, and can lock no tool."""

import posixpath
import re
from typing import NamedTuple

from engine.code.documents import Documents
from engine.tools.skill_files import Skill, is_bundle, kept_outside, parse, skills_among

_AGENTS = ("agents", "claude", "codex", "github", "agent", "cursor", "gemini", "opencode", "windsurf", "ai")
FOLDERS = tuple(f".{agent}/skills" for agent in _AGENTS)
_NESTED = re.compile(rf"(.+?)/({'|'.join(map(re.escape, FOLDERS))})(/|$)")
_NOT_OURS = re.compile(r"(^|/)(node_modules|vendor|third_party|(test)?data|fixtures|templates?)(/|$)")
_DEEPEST = 3  # linked folders inside linked folders
_MOST_SKILLS = 500


class _Found(NamedTuple):
    folder: str
    name: str  # of the skill's file, in that folder
    real: dict[str, str]  # where that name leads, and those of the skill's other files


async def load(documents: Documents) -> tuple[list[Skill], list[str]]:
    """The skills, and why any were left out. Of two with one name, the nearer to the workspace counts."""
    scopes = _folders(documents)
    found: dict[str, _Found] = {}  # by the real path, so that a link to a skill is not another
    for folder, real in (await _contents(documents, list(scopes))).items():
        if not real and any((documents.top / folder).glob("*/*.md")):
            documents.refused.append(folder)
        for name, others in skills_among(real):
            found.setdefault(real[name], _Found(folder, name, {each: real[each] for each in (name, *others)}))
    skills: dict[str, Skill] = {}
    problems = []
    for source, text in (await documents.read(list(found)[:_MOST_SKILLS])).items():
        folder, name, real = found[source]
        if "/" in name and not is_bundle(name) and not text.startswith("---"):
            continue  # notes that skills share
        try:
            skill = parse(f"{folder}/{name}", text, {}, may_gate=False)
        except ValueError as error:
            problems.append(f"The skill {documents.name(source)} is left out: {error}")
            continue
        assert isinstance(skill, Skill)
        scope = scopes[folder]
        skill = skill.model_copy(update={"id": posixpath.join(scope, skill.id), "scope": scope})
        skills.setdefault(skill.id, _placed(documents, skill, name, real))
    return list(skills.values()), problems


def _folders(documents: Documents) -> dict[str, str]:
    """Where skills may be, each with the subfolder that they are for, or "" for the whole workspace."""
    scopes = {posixpath.join(level, name): "" for level in reversed(documents.levels) for name in FOLDERS}
    for match in filter(None, map(_NESTED.match, (path for path in documents.listed if "/skills" in path))):
        if not _NOT_OURS.search(match[1]):
            scopes[f"{documents.prefix}{match[1]}/{match[2]}"] = match[1]
    return scopes


async def _contents(documents: Documents, folders: list[str]) -> dict[str, dict[str, str]]:
    """For each folder, the names in it and the files that they lead to, through linked folders too."""
    contents: dict[str, dict[str, str]] = {folder: {} for folder in folders}
    places = {(folder, ""): real for folder, real in (await documents.resolve(folders)).items()}
    for _ in range(_DEEPEST):
        listed = await documents.under(places.values())
        names = {
            (folder, start + name): posixpath.join(place, name)
            for (folder, start), place in places.items()
            for name in listed[place]
        }
        real = await documents.resolve(names.values())
        linked = await documents.under(target for path, target in real.items() if target != path)
        places = {}
        for (folder, name), path in names.items():
            if linked.get(real.get(path, path)):
                places[folder, f"{name}/"] = real[path]
            elif path in real:
                contents[folder][name] = real[path]
    return contents


def _placed(documents: Documents, skill: Skill, name: str, real: dict[str, str]) -> Skill:
    if all(map(documents.inside, real.values())):
        others = [documents.name(path) for each, path in real.items() if each != name]
        return skill.model_copy(update={"path": documents.name(real[name]), "files": others})
    allowed = {each: str(documents.top / path) for each, path in real.items() if documents.may_read(path)}
    return kept_outside(skill, name, allowed)
