"""Skills: advice chosen for a turn, and tool skills that must be read before a tool is used."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from engine.code.documents import LARGEST, decoded
from engine.org.chart import Org, Seat
from engine.org.names import fold, suggest
from engine.org.variables import expand
from engine.tools.skill_files import Skill, ToolSkill, is_bundle, kept_outside, parse, skills_among
from engine.tools.tool import Tool
from engine.workspace.secrets import is_secret

_SHIPPED = Path(__file__).with_name("shipped_skills")
_DEFAULTS = 2  # of a seat's own skills, always included
_MATCHES = 3
_ROOM_FOR_THE_PROJECTS = 16_000  # characters of a prompt. The model can read those that do not fit
_COMMON = re.compile(
    "a[nst]|b[ey]|do|i[fnst]|no|o[fnr]|so|to|up|we|about|after|all|and|any|are|before|but|can|each|for|from|"
    "has|have|how|into|its|may|must|not|one|only|our|should|that|the|their|them|then|there|this|use|using|"
    "was|what|when|where|which|while|who|why|will|with|you|your"
)


@dataclass
class Library:
    skills: dict[str, Skill] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    of_the_project: list[Skill] = field(default_factory=list)
    _tool_skills: dict[str, ToolSkill] = field(default_factory=dict)

    @classmethod
    def load(cls, org: Org) -> "Library":
        """It reads files, so the engine runs it in a thread. An org's skill replaces a shipped one."""
        library = cls()
        library._read([_SHIPPED], {})
        folders = [org.path.parent / Path(expand(name)).expanduser() for name in org.file.skill_folders]
        library._read(folders, {name: expand(value) for name, value in org.file.skill_variables.items()})
        library.problems += [
            f"{seat.handle} lists the skill {id!r}, which does not exist. {suggest(id, library.skills)}"
            for seat in org.agents
            for id in seat.role.skills
            if id not in library.skills
        ]
        return library

    def with_project(self, skills: Iterable[Skill]) -> "Library":
        """A cloned repository is trusted less than the org file, so its skills replace none."""
        bodies = {s.body for s in self.skills.values()} | {s.body for s in self._tool_skills.values()}
        added = [
            skill.model_copy(update={"id": f"project/{skill.id}"}) if skill.id in self.skills else skill
            for skill in skills
            if skill.body not in bodies
        ]
        return replace(self, of_the_project=added)

    def select(self, seat: Seat, task_class: str, text: str, tools: Collection[str]) -> list[Skill]:
        """The seat's first two skills, its best three matches or else the org's, and the project's."""
        usable = {id: skill for id, skill in self.skills.items() if set(skill.needs_tools) <= set(tools)}
        listed = [id for id in dict.fromkeys(seat.role.skills) if id in self.skills]
        own = [usable[id] for id in listed if id in usable]
        # In a whole library, one shared word is chance.
        others, least = (own[_DEFAULTS:], 1) if listed else (list(usable.values()), 2)
        chosen, room = own[:_DEFAULTS] + _matches(others, least, task_class, text), _ROOM_FOR_THE_PROJECTS
        offered = (s for s in self.of_the_project if not s.scope and set(s.needs_tools) <= set(tools))
        for skill in _matches(offered, 2, task_class, text):
            if len(skill.body) <= room or _is_named(skill, text):
                chosen.append(skill)
                room -= len(skill.body)
        return chosen

    def readable(self) -> list[Skill]:
        """Those that any seat may look up."""
        skills = (*self.skills.values(), *self.of_the_project)
        return [skill for skill in skills if skill.path and not (skill.by_name or skill.needs_tools)]

    def file(self, path: str) -> str:
        """The real path of a skill's file that is not in the workspace, or ""."""
        skills = (*self.skills.values(), *self.of_the_project)
        return next((skill.on_disk[path] for skill in skills if path in skill.on_disk), "")

    def tool_skills(self, phase: str, tools: Collection[str], servers: Collection[str]) -> list[ToolSkill]:
        return [
            skill
            for _, skill in sorted(self._tool_skills.items())
            if (not skill.phases or phase in (each.replace("subagent", "worker") for each in skill.phases))
            and skill.trigger.met(tools, servers)
        ]

    def missing(
        self,
        phase: str,
        tool: Tool,
        loaded: Collection[str],
        tools: Collection[str],
        servers: Collection[str],
    ) -> list[str]:
        """The keys of the required skills that cover this tool and have not been loaded."""
        if not self._tool_skills or tool.name == "load_tool_skill":  # which nothing could ever unlock
            return []
        tools, servers = {*tools, tool.name}, {*servers, tool.server}
        return [
            skill.key
            for skill in self.tool_skills(phase, tools, servers)
            if skill.required and skill.key not in loaded
            if any(leaf.met([tool.name], [tool.server]) for leaf in skill.trigger.met(tools, servers))
        ]

    def _read(self, folders: list[Path], variables: dict[str, str]) -> None:
        self.problems += [f"The skill folder {path} does not exist." for path in folders if not path.is_dir()]
        sources: dict[tuple[type, str], tuple[Path, str]] = {}
        found = ((folder, each) for folder in folders for each in skills_among(list(_names(folder))))
        for folder, (name, others) in found:
            path = folder / name
            try:
                skill = parse(str(path.absolute()), _text(path), variables, may_gate=True)
            except ValueError as error:
                self.problems.append(f"The skill {path} is left out: {error}")
                continue
            id = skill.id if isinstance(skill, Skill) else skill.key
            if first := sources.get((type(skill), id)):
                if first[1] != skill.body:  # a copy or a link is no problem
                    self.problems.append(f"The skill {path} is left out: {first[0]} is also called {id!r}.")
                continue
            sources[type(skill), id] = path, skill.body
            if isinstance(skill, ToolSkill):
                self._tool_skills[id] = skill
            else:
                self.skills[id] = _with_files(skill, folder, name, others) if is_bundle(name) else skill


def _matches(skills: Iterable[Skill], least: int, task_class: str, text: str) -> list[Skill]:
    words, ranked = _words(text), []
    for skill in skills:
        own = _words(" ".join([skill.name, skill.description, *skill.tags]))
        overlap, named = len(words & own), _is_named(skill, text)
        by_class = task_class in map(fold, skill.task_classes)
        by_tag = any((tag := _words(each)) and tag <= words for each in skill.tags)
        # A SKILL.md's description may be a paragraph, which shares a few words with any brief.
        enough = max(least, len(own) // 10) if skill.path else least
        by_title = bool(skill.path and (title := _words(skill.name)) and title <= words)
        if named or (not skill.by_name and (by_class or by_tag or by_title or overlap >= enough)):
            ranked.append((-1000 * named - 100 * by_class - 10 * by_title - overlap, skill.id, skill))
    return [skill for *_, skill in sorted(ranked, key=lambda each: each[:2])[:_MATCHES]]


def _is_named(skill: Skill, text: str) -> bool:
    """As people call for one elsewhere: `/release`, `$release` or "the release skill"."""
    name = "|".join(re.escape(each) for each in (skill.name, skill.id.removeprefix("project/")))
    return bool(re.search(rf"(?<!\S)(?:[/$](?:{name})(?![\w/-])|`?(?:{name})`? skill\b)", text, re.I))


def _names(folder: Path) -> Iterator[str]:
    """Linked folders are followed, each once."""
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        folders[:] = [] if real in seen else sorted(f for f in folders if f[0] != "." and f != "node_modules")
        if real not in seen:
            yield from (os.path.relpath(f"{parent}/{name}", folder) for name in names)
        seen.add(real)


def _text(path: Path) -> str:
    real = Path(os.path.realpath(path))
    if real.suffix.lower() != path.suffix.lower() or not real.is_file():  # such as a link to a key
        raise ValueError("it does not lead to a Markdown file.")
    try:
        with real.open("rb") as file:
            text = decoded(file.read(LARGEST))
    except OSError as error:
        raise ValueError(f"{error.strerror}.") from None
    if "\0" in text:
        raise ValueError("it is not text.")
    return text


def _with_files(skill: Skill, folder: Path, name: str, others: list[str]) -> Skill:
    """A model may read those that are truly in the skill's folder, and hold no secret."""
    home = Path(os.path.realpath((folder / name).parent))
    real = {each: Path(os.path.realpath(folder / each)) for each in others}
    allowed = {
        each: str(path)
        for each, path in real.items()
        if path.is_relative_to(home) and "/." not in f"/{path.relative_to(home)}"
        if path.is_file() and not is_secret(home, str(path.relative_to(home)))
    }
    return kept_outside(skill, name, {name: os.path.realpath(folder / name)} | allowed)


def _words(text: str) -> set[str]:
    """Words cut to a rough stem, so that `migrations` meets `migration` and `failing` meets `fails`."""
    words = set(re.findall(r"[^\W_]{2,}", fold(text)))
    return {re.sub(r"(?<=\w{3})(ing|ed|es|e|s)$", "", word) for word in words if not _COMMON.fullmatch(word)}
