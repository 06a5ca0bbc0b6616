"""Skills: advice chosen for a turn, and tool skills that must be read before a tool is used."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from frontmatter.default_handlers import YAMLHandler
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError, model_validator

from engine.org.chart import Org, Seat
from engine.org.document import Document
from engine.org.names import fold, suggest
from engine.org.problems import Unreadable
from engine.org.values import Many, Name, one_of
from engine.org.variables import expand
from engine.tools.tool import Tool

MAX_BYTES = 64_000
_SHIPPED = Path(__file__).with_name("shipped_skills")
_DEFAULTS = 2  # of a seat's own skills, always included
_MATCHES = 3
_COMMON = re.compile(
    "a[nst]|b[ey]|do|i[fnst]|no|o[fnr]|so|to|up|we|about|after|all|and|any|are|before|but|can|each|for|from|"
    "has|have|how|into|its|may|must|not|one|only|our|should|that|the|their|them|then|there|this|use|using|"
    "was|what|when|where|which|while|who|why|will|with|you|your"
)
# Crewlet's skills say `subagent` for a worker, and may name phases in which no tool skill is offered here.
Phase = Literal["execute", "worker", "subagent", "plan", "review", "onboarding"]


class _FrontMatter(BaseModel):
    """Other keys are ignored, so that skills written for other programs load."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class Skill(_FrontMatter):
    id: Name
    name: Name
    description: str = ""
    tags: Many[Name] = []
    task_classes: Many[Name] = Field([], validation_alias=AliasChoices("taskClasses", "task_classes"))
    needs_tools: Many[Name] = Field([], validation_alias=AliasChoices("needsTools", "needs_tools"))
    body: str


class Trigger(_FrontMatter):
    tool: str = ""
    mcp_server: str = ""
    any_of: list["Trigger"] = []
    all_of: list["Trigger"] = []

    @model_validator(mode="after")
    def _one(self) -> Self:
        if sum(map(bool, (self.tool, self.mcp_server, self.any_of, self.all_of))) != 1:
            raise ValueError("give exactly one of tool, mcp_server, any_of and all_of")
        return self

    def met(self, tools: Collection[str], servers: Collection[str]) -> list["Trigger"]:
        """The single tools and servers by which it holds, or none if it does not hold."""
        if self.tool or self.mcp_server:
            return [self] if (self.tool in tools if self.tool else self.mcp_server in servers) else []
        branches = [branch.met(tools, servers) for branch in self.any_of or self.all_of]
        return [leaf for branch in branches for leaf in branch] if self.any_of or all(branches) else []


class ToolSkill(_FrontMatter):
    key: Name
    title: Name
    summary: str = ""
    phases: Many[Annotated[str, one_of(Phase)]] = []  # none is all
    required: bool = True
    trigger: Trigger
    body: str


@dataclass
class Library:
    skills: dict[str, Skill] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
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

    def select(self, seat: Seat, task_class: str, text: str, tools: Collection[str]) -> list[Skill]:
        """The seat's first two skills, and the best three matches among its others or else among all."""
        usable = {id: skill for id, skill in self.skills.items() if set(skill.needs_tools) <= set(tools)}
        listed = [id for id in dict.fromkeys(seat.role.skills) if id in self.skills]
        own = [usable[id] for id in listed if id in usable]
        words = _words(text)
        ranked = []
        for skill in own[_DEFAULTS:] if listed else usable.values():
            overlap = len(words & _words(" ".join([skill.name, skill.description, *skill.tags])))
            by_class = task_class in map(fold, skill.task_classes)
            by_tag = any((tag := _words(each)) and tag <= words for each in skill.tags)
            # In a whole library, one shared word is chance.
            if by_class or by_tag or overlap >= (1 if listed else 2):
                ranked.append((-100 * by_class - overlap, skill.id))
        return own[:_DEFAULTS] + [self.skills[id] for _, id in sorted(ranked)[:_MATCHES]]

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
        sources: dict[tuple[type, str], Path] = {}
        for path in dict.fromkeys(path for folder in folders for path in _files(folder)):
            try:
                skill = _parse(path, variables)
            except ValueError as error:
                self.problems.append(f"The skill {path} is left out: {error}")
                continue
            name = skill.id if isinstance(skill, Skill) else skill.key
            if (first := sources.setdefault((type(skill), name), path)) != path:
                self.problems.append(f"The skill {path} is left out: {first} is also called {name!r}.")
            elif isinstance(skill, Skill):
                self.skills[name] = skill
            else:
                self._tool_skills[name] = skill


def _files(folder: Path) -> Iterator[Path]:
    """A folder that holds a SKILL.md is one skill, and its other files are that skill's own."""
    found = [path for path in sorted(folder.rglob("*.[mM][dD]")) if path.is_file()]
    bundles = {path.parent for path in found if path.name == "SKILL.md"}
    for path in found:
        hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        bundled = path.name != "SKILL.md" and not bundles.isdisjoint(path.parents)
        if not (hidden or bundled or path.stem.lower() == "readme"):
            yield path


def _parse(path: Path, variables: dict[str, str]) -> Skill | ToolSkill:
    """Raises ValueError with the cause."""
    keys, body = _split(path)
    name = path.parent.name if path.name == "SKILL.md" else path.stem
    keys = {
        key: _filled(value, variables) for key, value in (keys | {"body": body}).items() if value is not None
    }
    try:
        if keys.keys() & {"key", "trigger"}:
            return ToolSkill.model_validate({"key": name, "title": keys.get("key", name)} | keys)
        return Skill.model_validate({"id": name, "name": keys.get("id", name)} | keys)
    except ValidationError as error:
        causes = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
        raise ValueError("; ".join(causes).replace("Value error, ", "")) from None


def _split(path: Path) -> tuple[dict[str, Any], str]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is over {MAX_BYTES:,} bytes.")
        text = path.read_text("utf-8-sig").lstrip()
    except OSError as error:
        raise ValueError(f"{error.strerror}.") from None
    except UnicodeError:
        raise ValueError("it is not UTF-8 text.") from None
    handler, document = YAMLHandler(), Document()
    try:
        head, body = handler.split(text) if handler.detect(text) else ("", text)
        document.read(head.encode())
    except ValueError:
        raise ValueError("its front matter has no closing '---'.") from None
    except Unreadable as error:
        document.problems.append(error.problem)
    if document.problems:
        raise ValueError(f"line {document.problems[0].line}: {document.problems[0].cause}")
    if not isinstance(document.data, dict) or not body.strip():
        raise ValueError("it needs front matter between '---' lines, and text after it.")
    return document.data, body.strip()


def _filled(value: Any, variables: dict[str, str]) -> Any:
    """Other `${names}` stay as they are: a skill may well show a shell command."""
    if not isinstance(value, str):
        return value
    return re.sub(r"\$\{([^{}]+)\}", lambda match: variables.get(match[1], match[0]), value)


def _words(text: str) -> set[str]:
    """Words cut to a rough stem, so that `migrations` meets `migration` and `failing` meets `fails`."""
    words = set(re.findall(r"[^\W_]{2,}", fold(text)))
    return {re.sub(r"(?<=\w{3})(ing|ed|es|e|s)$", "", word) for word in words if not _COMMON.fullmatch(word)}
