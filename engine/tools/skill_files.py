"""Skill files as people write them: which files of a folder are skills, and what each one says."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, Self

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError, model_validator

from engine.code.documents import UNSPEAKABLE
from engine.core.text import gist
from engine.org.document import Document
from engine.org.problems import Unreadable
from engine.org.values import Many, Name, one_of

MAX_BYTES = 64_000
_NO_SKILL = re.compile(
    r"(readme|agents|claude|licen[cs]e|changelog|contributing)([._-][\w-]{2,5})?\.md", re.I
)
_FRONT_MATTER = re.compile(r"-{3,}[ \t]*\n(.*?)^(?:-{3,}|\.{3})[ \t]*$(.*)", re.S | re.M)
_ENTRY = re.compile(r"^([\w-]+)[ \t]*[:：](.*(?:\n(?![\w-]+[ \t]*[:：]).*)*)", re.M)
_PROSE = ("id", "name", "description", "title", "summary")
_LISTS = ("tags", "taskclasses", "task_classes", "needstools", "needs_tools")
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
    task_classes: Many[Name] = Field([], validation_alias=AliasChoices("taskclasses", "task_classes"))
    needs_tools: Many[Name] = Field([], validation_alias=AliasChoices("needstools", "needs_tools"))
    by_name: bool = Field(False, validation_alias=AliasChoices("by_name", "disable-model-invocation"))
    body: str
    # What follows is the engine's, and never comes from the file.
    path: str = ""  # where read_file finds it, if it is offered for reading
    files: list[str] = []  # the others in its folder, as read_file finds them
    on_disk: dict[str, str] = {}  # the real paths of those of both that are not in the workspace
    scope: str = ""  # the folder that it is for, if not the whole workspace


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


def is_bundle(name: str) -> bool:
    return PurePosixPath(name).name.lower() == "skill.md"


def skills_among(names: Collection[str]) -> Iterator[tuple[str, list[str]]]:
    """Each skill's file, with its other files. A folder that holds a SKILL.md is one skill."""
    names = [name for name in sorted(names) if not UNSPEAKABLE.search(name) and "/." not in f"/{name}"]
    bundles = {name[: -len("skill.md")]: name for name in reversed(names) if is_bundle(name)}
    files: dict[str, list[str]] = {}
    for name in names:
        folders = (name[: slash.end()] for slash in reversed(list(re.finditer("^|/", name))))
        if (owner := next((bundles[folder] for folder in folders if folder in bundles), None)) is not None:
            files.setdefault(owner, []).extend([name] if name != owner else [])
        elif name.lower().endswith((".md", ".markdown")) and not _NO_SKILL.fullmatch(
            PurePosixPath(name).name
        ):
            files[name] = []
    return iter(files.items())


def parse(path: str, text: str, variables: Mapping[str, str], *, may_gate: bool) -> Skill | ToolSkill:
    """Raises ValueError with the cause. Without `may_gate`, a tool skill is read as plain advice."""
    keys, body = _split(text.lstrip())
    file = PurePosixPath(path)
    name = gist(file.parent.name if is_bundle(path) else file.stem, 200)
    # Other programs' skills may have a `trigger` too, which is a sentence.
    gates = isinstance(keys.get("trigger"), dict) if is_bundle(path) else keys.keys() & {"key", "trigger"}
    if len(body.encode()) > MAX_BYTES:
        if may_gate and gates:
            raise ValueError(f"it is over {MAX_BYTES:,} bytes.")
        body = body.encode()[:MAX_BYTES].decode(errors="ignore").rpartition("\n")[0] + "\n[It goes on.]"
    if not (body := body or keys.get("description", "")):
        raise ValueError("it has no text.")
    keys = {key: _filled(value, variables) for key, value in (keys | {"body": body}).items()}
    try:
        if may_gate and gates:
            return ToolSkill.model_validate({"key": name, "title": keys.get("key", name)} | keys)
        about = keys.get("summary") or gist(re.sub(r"(?m)^#+ ", "", keys["body"][:800]), 200)
        keys = {"id": name, "name": keys.get("id", name), "description": about} | keys
        return Skill.model_validate(keys | {"path": "", "files": [], "on_disk": {}, "scope": ""})
    except ValidationError as error:
        causes = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
        raise ValueError("; ".join(causes).replace("Value error, ", "")) from None


def _split(text: str) -> tuple[dict[str, Any], str]:
    """The front matter and the body. Where that is not strict YAML, each of its keys is read alone."""
    if not (match := _FRONT_MATTER.match(text)):
        if re.match(r"---\s+(key|trigger):|---\n[\s\S]*?\ntrigger:", text):  # or it would lock nothing
            raise ValueError("its front matter has no closing '---'.")
        return {}, text.strip()
    head, body = match[1].replace("\N{NO-BREAK SPACE}", " "), match[2]
    whole, entries = _yaml(head), dict(reversed(_ENTRY.findall(head)))
    if whole is None and not entries:  # a rule above the text, or a comment
        return {}, (text if re.search(r"(?m)^[^#\s]", head) else body).strip()
    keys = whole or {}
    for key, written in entries.items():
        if whole is None:
            keys |= _yaml(f"{key}: {written}".expandtabs(2)) or {key: _as_written(written)}
        if key.lower() in _PROSE and not isinstance(keys.get(key), str | None):
            keys[key] = _as_written(written)
    keys = {key.lower(): value for key, value in keys.items() if value not in (None, "")}
    for key in _LISTS:
        if isinstance(keys.get(key), str):
            keys[key] = [item for each in keys[key].split(",") if (item := each.strip(" []\"'"))]
    return keys, body.strip()


def _yaml(text: str) -> dict[str, Any] | None:
    document = Document()
    with suppress(Unreadable):
        document.read(text.encode(errors="replace"))
        if isinstance(document.data, dict) and not document.problems:
            return dict(document.data)
    return None


def _as_written(value: str) -> str:
    return " ".join(re.sub(r"\A\s*[|>][+-]?\s*\n", "", value).split())


def _filled(value: Any, variables: Mapping[str, str]) -> Any:
    """Other `${names}` stay as they are: a skill may well show a shell command."""
    if not isinstance(value, str):
        return value
    return re.sub(r"\$\{([^{}]+)\}", lambda match: variables.get(match[1], match[0]), value)


def kept_outside(skill: Skill, name: str, real: Mapping[str, str]) -> Skill:
    """A skill whose files are in no clone gets paths of its own. `real` maps each name to its file."""
    folder = len(name) - len(PurePosixPath(name).name)
    on_disk = {f"skill:{skill.id}/{each[folder:]}": path for each, path in real.items()}
    path = f"skill:{skill.id}/{name[folder:]}"
    files = [each for each in on_disk if each != path]
    return skill.model_copy(update={"path": path, "files": files, "on_disk": on_disk})
