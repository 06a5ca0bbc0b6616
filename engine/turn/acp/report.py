"""What an agent has said so far of one tool call, and how that reads to the operator."""

import json
import os
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from engine.tools import edits, shell
from engine.turn.acp.reentry import SERVER
from store.records import Json, ToolCall

_READS = ("read", "search", "think", "fetch")
# ACP leaves the naming of an MCP tool to each agent.
_OUR_TOOL = re.compile(rf"(?:mcp[_.]+|Tool: )?{SERVER}[_./]+(\S+)|(\S+) \({SERVER} MCP Server\)")


@dataclass
class Report:
    folder: Path  # where the agent works
    fields: Json = field(default_factory=dict)
    call: ToolCall | None = None  # None for a call of one of our tools, which the bridge records
    requests: int = 0

    def merge(self, update: Json) -> None:
        """An update carries only what has changed."""
        self.fields |= {name: value for name, value in update.items() if value}

    def is_ours(self, tools: Collection[str]) -> bool:
        """A model may word the title of a command or an edit itself, so there the title proves nothing."""
        if self.kind == "other":
            named = (_OUR_TOOL.fullmatch(self.fields.get(key, "")) for key in ("name", "title"))
            return any((match[1] or match[2]) in tools for match in named if match)
        given = self.input
        routed = given.get("server") == SERVER and given.keys() <= {"server", "tool", "arguments"}
        return routed and str(given.get("tool")) in tools

    @property
    def kind(self) -> str:
        return str(self.fields.get("kind", "other"))

    @property
    def title(self) -> str:
        return str(self.fields.get("title", self.kind))

    @property
    def name(self) -> str:
        return str(self.fields.get("name") or (self.title if self.kind == "other" else self.kind))[:80]

    @property
    def effect(self) -> str:
        return "read" if self.kind in _READS else "write"

    @property
    def input(self) -> Json:
        given = self.fields.get("raw_input", {})
        return given if isinstance(given, dict) else {"input": given}

    @property
    def arguments(self) -> str:
        return _json(self.input or {"title": self.title})

    @property
    def result(self) -> str:
        texts = [item["content"].get("text", "") for item in self._content("content")]
        raw = self.fields.get("raw_output", "")
        return "\n".join(filter(None, texts)) or (raw if isinstance(raw, str) else _json(raw))

    @property
    def diff(self) -> str:
        return "".join(
            edits.unified_diff(
                self._relative(item["path"]),
                item["old_text"].encode(errors="replace") if "old_text" in item else None,
                item["new_text"].encode(errors="replace"),
            )
            for item in self._content("diff")
        )

    @property
    def subject(self) -> str:
        """Exactly what is asked for: the command or the title, then every other argument, then the change."""
        command, given = self._command, self.input
        rest = {k: v for k, v in given.items() if not command or k not in ("command", "description")}
        places = [] if given else self._paths
        return "\n".join(
            filter(None, [command or self.title, _json(rest) if rest else "", *places, self.diff])
        )

    def like(self, agent: str) -> str:
        """What a standing yes covers. It names the agent, so that a yes given for the sandbox never does."""
        if self._command and self.input.keys() <= {"command", "description", "timeout"}:
            family = shell.like(self._command)
            return family and f"{agent}: {family}"
        # Dot files hold hooks and the agents' own permissions. `..` is one of them.
        hidden = any(
            part.startswith(".") for path in self._paths for part in Path(self._relative(path)).parts
        )
        return f"{agent}: edits in its clone" if self.kind == "edit" and self._paths and not hidden else ""

    @property
    def _command(self) -> str:
        command = self.input.get("command")
        return command if self.kind == "execute" and isinstance(command, str) else ""

    @property
    def _paths(self) -> list[str]:
        places = [*self.fields.get("locations", ()), *self._content("diff")]
        return list(dict.fromkeys(place["path"] for place in places))

    def _relative(self, path: str) -> str:
        return os.path.relpath(os.path.realpath(self.folder / path), self.folder)

    def _content(self, type: str) -> list[Json]:
        return [item for item in self.fields.get("content", ()) if item["type"] == type]


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
