"""Names and schemas that a vendor would refuse."""

import json
import random

import pytest
from jsonschema import Draft202012Validator

from engine.tools.mcp.definitions import read
from tests.support import vendor_anthropic
from tests.support.mcp_crew import Rig
from tests.support.mcp_server import entry
from tests.support.vendor_rules import tool_part

TEXT, NUMBER = {"type": "string"}, {"type": "number"}


def listing(rig, name, tools):
    (rig.folder / f"{name}.json").write_text(json.dumps(tools))
    return entry(name, f"./{name}.json")


def accepted(name, schema):
    """Raises if a vendor would refuse it."""
    tool_part({"name": name}, schema, 64)
    vendor_anthropic.read(
        {"max_tokens": 1, "messages": [], "tools": [{"name": name, "input_schema": schema}]}, {}
    )
    Draft202012Validator.check_schema(schema)


async def test_a_name_is_kept_unless_it_clashes_or_would_be_refused(rig):
    sent = ["a.b", "a_b", "read_file", "delegate", "x" * 70, "x" * 71, "検索", "翻訳", "fine"]
    rig.load(listing(rig, "toy", [{"name": name} for name in sent]))
    tools = await rig.tools()
    assert list(tools)[:4] == ["toy_a_b", "a_b", "toy_read_file", "toy_delegate"] and "fine" in tools
    for original, (name, tool) in zip(sent, tools.items(), strict=True):
        accepted(name, tool.parameters)
        assert (await rig.json(name))["tool"] == original


async def test_a_contested_name_keeps_its_owner_whichever_server_starts_first_next_time(rig):
    servers = [listing(rig, name, [{"name": "search"}]) for name in ("wiki", "code")]
    rig.load(*servers)
    assert [*await rig.tools("wiki"), *await rig.tools("code")] == ["search", "code_search"]
    restarted = Rig(rig.folder)
    restarted.load(*servers)
    assert [*await restarted.tools("code"), *await restarted.tools("wiki")] == ["code_search", "search"]
    await restarted.servers.close()


async def test_a_grant_of_a_built_in_tool_does_not_grant_its_namesake(rig):
    server = listing(rig, "toy", [{"name": "write_file"}, {"name": "fine"}])
    rig.load(server, roles=[{"name": "Ann", "tools": ["write_file", "fine"]}])
    assert list(await rig.tools()) == ["fine"]


async def test_hopeless_tools_are_left_out_by_name_and_the_others_work(rig):
    odd = {"properties": {"$filter": TEXT}, "required": ["$filter"]}
    hopeless = {
        "scalar": TEXT,
        "typo": {"properties": {"a": {"type": "strnig"}}},
        "huge": {"description": "x" * 60_000},
        "circle": {"$ref": "#"},
        "listed": {"properties": ["a"]},
    }
    tools = [{"name": name, "inputSchema": schema} for name, schema in (hopeless | {"odd": odd}).items()]
    rig.load(listing(rig, "toy", [*tools, 7, {"name": "odd"}]))
    (tool,) = (await rig.tools()).values()
    assert tool.parameters == {"type": "object", "properties": {"_filter": TEXT}, "required": ["_filter"]}
    assert (await rig.json("odd", _filter="x"))["arguments"] == {"$filter": "x"}
    assert (await tool.ask(None, {"_filter": "x"})).subject == 'toy: odd {"$filter": "x"}'
    (notice,) = rig.notices
    assert all(name in notice for name in [*hopeless, "without a name"])


@pytest.mark.parametrize(
    ("sent", "properties", "required"),
    [
        (None, {}, []),
        ({"type": "object", "properties": None, "required": None}, {}, []),
        (
            {
                "oneOf": [
                    {"properties": {"id": TEXT, "a": TEXT}, "required": ["id", "a"]},
                    {"properties": {"id": NUMBER}, "required": ["id"]},
                ]
            },
            {"id": {"anyOf": [TEXT, NUMBER]}, "a": TEXT},
            ["id"],
        ),
        (
            {"$ref": "#/$defs/A", "$defs": {"A": {"properties": {"a": TEXT}, "required": ["a"]}}},
            {"a": TEXT},
            ["a"],
        ),
        ({"properties": {"a": TEXT | {"required": True}}}, {"a": TEXT}, ["a"]),
        ({"properties": {"a": {"type": "array"}}}, {"a": {"type": "array", "items": {}}}, []),
        ({"properties": {"a": {"items": [TEXT, NUMBER]}}}, {"a": {"items": {"anyOf": [TEXT, NUMBER]}}}, []),
        ({"properties": {"a": NUMBER | {"exclusiveMinimum": True}}}, {"a": NUMBER}, []),
        (
            {"properties": {"a": {"$ref": "#/gone"}, "b": TEXT | {"pattern": r"\p{L}"}}},
            {"a": {}, "b": TEXT},
            [],
        ),
        ({"properties": {"pattern": TEXT, "required": TEXT}}, {"pattern": TEXT, "required": TEXT}, []),
    ],
)
def test_schemas_are_adapted(sent, properties, required):
    (definition,), _ = read([{"name": "t", "inputSchema": sent}])
    assert (definition.schema["properties"], definition.schema.get("required", [])) == (properties, required)
    accepted("t", definition.schema)


def test_any_schema_is_either_accepted_or_left_out():
    chance = random.Random(1)
    keys = [
        "type",
        "properties",
        "required",
        "items",
        "anyOf",
        "allOf",
        "oneOf",
        "$ref",
        "$defs",
        "a b",
        "enum",
    ]

    def value(depth):
        kind = chance.random() if depth else 1
        if kind < 0.55:
            return {chance.choice(keys): value(depth - 1) for _ in range(chance.randrange(3))}
        if kind < 0.7:
            return [value(depth - 1) for _ in range(chance.randrange(3))]
        return chance.choice([None, True, 1, "object", "array", "#", "#/$defs", "a b", TEXT])

    definitions, left_out = read([{"name": f"t{n}", "inputSchema": value(4)} for n in range(1_000)])
    assert len(definitions) + len(left_out) == 1_000 and min(len(definitions), len(left_out)) > 100
    for definition in definitions:
        accepted(definition.name, definition.schema)
