"""How a record maps to a row: one column for each field, with lists and dicts as JSON text."""

import dataclasses
import json
import typing
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar


@dataclass(kw_only=True, slots=True)
class Record:
    """One stored row. `type` names its event, and its table is that name in the plural."""

    type: ClassVar[str]
    prefix: ClassVar[str] = ""
    id: str


R = TypeVar("R", bound=Record)
_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class Table(Generic[R]):
    def __init__(self, kind: type[R]) -> None:
        fields = dataclasses.fields(kind)
        self.kind = kind
        self.name = f"{kind.type}s"
        self._fields = [field.name for field in fields]
        self._json = [i for i, field in enumerate(fields) if typing.get_origin(field.type) in (list, dict)]
        self._flags = [i for i, field in enumerate(fields) if field.type is bool]
        quoted = [f'"{name}"' for name in self._fields]
        self.select = f"SELECT {', '.join(quoted)} FROM {self.name}"
        self.upsert = (
            f"INSERT INTO {self.name} ({', '.join(quoted)}) VALUES ({', '.join('?' * len(quoted))}) "
            f"ON CONFLICT (id) DO UPDATE SET {', '.join(f'{c} = excluded.{c}' for c in quoted[1:])}"
        )

    def row(self, record: R, scrub: Callable[[str], str]) -> list[Any]:
        values = [getattr(record, name) for name in self._fields]
        for i in self._json:
            values[i] = _to_json(values[i])
        return [scrub(value) if value and type(value) is str else value for value in values]

    def record(self, row: Sequence[Any]) -> R:
        values = list(row)
        for i in self._json:
            values[i] = json.loads(values[i])
        for i in self._flags:
            values[i] = bool(values[i])
        return self.kind(**dict(zip(self._fields, values, strict=True)))


_tables: dict[type[Record], Table[Any]] = {}


def table(kind: type[R]) -> Table[R]:
    return _tables.get(kind) or _tables.setdefault(kind, Table(kind))
