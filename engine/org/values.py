"""The kinds of value in an org file. Each is read from text, as people write it."""

import re
from decimal import Decimal
from fnmatch import fnmatchcase
from typing import Annotated, Any, ClassVar, Literal, TypeVar, get_args
from zoneinfo import ZoneInfo, available_timezones

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetJsonSchemaHandler,
    GetPydanticSchema,
    StringConstraints,
    ValidationInfo,
    model_validator,
)
from pydantic_core import CoreSchema

from engine.org.names import fold, nearest, quoted, suggest
from engine.org.variables import expand

T = TypeVar("T")


class UnknownKey:
    """Stands in for an unknown key's value, so that the error can offer the section's own keys."""

    def __init__(self, known: list[str]) -> None:
        self.known = known


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True, defer_build=True)

    # Crewlet keys that are accepted and not served, as patterns under the path shown in the notice.
    unserved: ClassVar[tuple[str, ...]] = ()
    unserved_under: ClassVar[str] = ""

    short_forms: ClassVar[tuple[str, ...]] = ()  # the JSON types that `spell_out` takes

    @classmethod
    def is_unserved(cls, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in cls.unserved)

    @classmethod
    def __get_pydantic_json_schema__(cls, core: CoreSchema, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        """An editor should accept what loads: short forms and unserved keys too."""
        schema = handler(core)
        section = handler.resolve_ref_schema(schema)
        if cls.short_forms:
            section["type"] = ["object", *cls.short_forms]
        if cls.unserved:
            section["patternProperties"] = {f"^{each.replace('*', '.*')}$": {} for each in cls.unserved}
        return schema

    @classmethod
    def spell_out(cls, value: Any) -> Any:
        """Turn the section's short forms, if it has any, into its keys."""
        return value

    @model_validator(mode="before")
    @classmethod
    def _sort_keys(cls, value: Any, info: ValidationInfo) -> Any:
        value = cls.spell_out({} if value is None else value)
        if not isinstance(value, dict):
            return value
        fields, kept = cls.model_fields, {}
        for name, item in value.items():
            if name in fields:
                if item is not None:  # an empty key is an absent one
                    kept[name] = item
            elif not cls.is_unserved(name):
                kept[name] = UnknownKey(list(fields))
            elif info.context is not None:
                info.context.add(cls.unserved_under + name)
        return kept


def key(default: Any, description: str, **limits: Any) -> Any:
    """A key of a section. The default is a value, a class to call, or `...` for a required key."""
    if isinstance(default, type) and issubclass(default, Section):  # a call would build another validator
        return Field(default_factory=dict, validate_default=True, description=description, **limits)
    if isinstance(default, type):
        return Field(default_factory=default, description=description, **limits)
    return Field(default, description=description, **limits)


def one_of(literal: Any) -> BeforeValidator:
    """Read a word of a Literal in any letter case, and with any of space, `_` and `-`."""
    words = get_args(literal)

    def read(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        if (word := re.sub("[ _]", "-", fold(value))) not in words:
            raise ValueError(f"{quoted(value)} is not valid here. {suggest(value, words)}")
        return word

    return BeforeValidator(read)


def _number(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = re.sub(r"[\s_']", "", value).replace("−", "-")
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise ValueError(
            f"{quoted(value)} is ambiguous. Write {text.replace(',', '')} or {text.replace(',', '.')}."
        )
    if re.fullmatch(r"\d{1,3}(,\d{3})+\.\d*|\d{1,3}(,\d{3}){2,}", text):
        text = text.replace(",", "")
    elif re.fullmatch(r"-?(\d+|\d{1,3}(\.\d{3})+),\d+", text):
        text = text.replace(".", "").replace(",", ".")
    if not re.fullmatch(r"[-+]?(\d{1,15}(\.\d{0,20})?|\.\d{1,20})([eE][-+]?0?\d)?", text):
        raise ValueError(f"{quoted(value)} is not a number.")
    return Decimal(text)


def _whole(value: Any) -> Any:
    if isinstance(value, str):
        if re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", value):
            raise ValueError(f"{quoted(value)} is ambiguous. Write a whole number without the point.")
        if re.fullmatch(r"[1-9]\d{0,2}((,\d{3})+|(\.\d{3})+)", value):
            value = re.sub("[,.]", "", value)
    return _number(value)


def _dollars(value: Any) -> Any:
    if isinstance(value, str):
        value = re.sub(r"^(US\$|USD|\$)|(USD|\$)$", "", value.strip(), flags=re.I)
    return _number(value)


def _listed(value: Any) -> Any:
    if isinstance(value, list):
        return [item for item in value if item is not None]
    return [value] if isinstance(value, str) else value


def _or_one_item(core: CoreSchema, handler: GetJsonSchemaHandler) -> dict[str, Any]:
    schema = handler(core)
    return {"anyOf": [schema, schema["items"]]} if schema["items"].get("type") == "string" else schema


def _sentence(value: Any) -> Any:
    # YAML reads the list item `- Tests: always run them` as a mapping.
    if isinstance(value, dict) and len(value) == 1:
        ((start, rest),) = value.items()
        if isinstance(rest, str):
            return f"{start}: {rest}"
    return value


def _zone(text: str) -> str:
    if not (name := expand(text).strip()):
        return ""
    try:
        return ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        match = nearest(name, available_timezones())
    if fold(match) == fold(name):
        return match
    hint = f"Did you mean {match!r}?" if match else "Use a name such as 'Europe/Berlin'."
    raise ValueError(f"{quoted(text)} is not a time zone. {hint}")


Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
Word = Annotated[str, StringConstraints(strip_whitespace=True)]
# One word may stand without its list.
Many = Annotated[list[T], BeforeValidator(_listed), GetPydanticSchema(get_pydantic_json_schema=_or_one_item)]
Sentence = Annotated[str, BeforeValidator(_sentence)]
Variables = Annotated[
    dict[str, Annotated[str, BeforeValidator(lambda value: "" if value is None else value)]],
    BeforeValidator(lambda value: {} if value is None else value),
]
Count = Annotated[int, Field(ge=0), BeforeValidator(_whole)]
Positive = Annotated[int, Field(ge=1), BeforeValidator(_whole)]
Concurrency = Annotated[int, Field(ge=1, le=16), BeforeValidator(_whole)]
Seconds = Annotated[float, Field(gt=0), BeforeValidator(_number)]
Delay = Annotated[float, Field(ge=0), BeforeValidator(_number)]
Fraction = Annotated[float, Field(ge=0, le=1), BeforeValidator(_number)]
Dollars = Annotated[Decimal, Field(ge=0, le=1_000_000), BeforeValidator(_dollars)]
Zone = Annotated[str, AfterValidator(_zone)]

Tier = Literal["nano", "small", "standard", "strong", "max"]
TIERS: tuple[Tier, ...] = get_args(Tier)
TierWord = Annotated[Tier, one_of(Tier)]

Part = Literal["lead", "architect", "researcher", "designer", "builder", "reviewer", "tester"]
PARTS: tuple[Part, ...] = get_args(Part)
