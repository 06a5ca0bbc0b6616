"""What a model gets of a result."""

import base64

import pytest

from engine.core.secrets import MASK, Secrets
from engine.tools.mcp import results
from engine.tools.mcp.results import MOST_IMAGES, TEXT_CHARACTERS
from engine.tools.tool import ToolError
from tests.support.mcp_server import entry

PNG = base64.b64encode(b"\x89PNG\r\n\x1a\n").decode()


def text(words):
    return {"type": "text", "text": words}


async def test_every_kind_of_content_reaches_the_model_or_is_named(rig):
    rig.load(entry())
    content = [
        text("Found."),
        {"type": "image", "data": PNG, "mimeType": "image/jpeg"},
        {"type": "image", "data": "PHN2Zz4=", "mimeType": "image/svg+xml"},
        {"type": "audio", "data": "AAAA", "mimeType": "audio/wav"},
        {"type": "resource", "resource": {"uri": "notes://a", "text": "A note"}},
        {"type": "resource", "resource": {"uri": "notes://b", "blob": PNG}},
        {"type": "resource_link", "uri": "notes://c", "name": "More"},
    ]
    output = await rig.call("reply", content=content, structuredContent={"count": 2})
    assert output.images == [{"media_type": "image/png", "data": PNG}] * 2
    assert [line.partition(". A result")[0] for line in output.text.splitlines()] == [
        "Found.",
        "[Image, attached]",
        "[Image (image/svg+xml), left out",
        "[Audio (audio/wav), left out",
        "Resource notes://a:",
        "A note",
        "[Resource notes://b, attached]",
        "Resource notes://c: More",
        '{"count": 2}',
    ]


async def test_structured_content_is_not_repeated_and_no_result_is_empty(rig):
    rig.load(entry())
    assert (await rig.call("reply", content=[text('{"a":1}')], structuredContent={"a": 1})).text == '{"a":1}'
    failed = await rig.call("reply", content=[], isError=True)
    assert (failed.text, failed.ok) == ("(no content)", False)
    with pytest.raises(ToolError, match="does not follow the protocol"):
        await rig.call("reply", content="wrong")


async def test_a_result_past_the_limits_says_what_was_cut(rig):
    rig.load(entry())
    images = [{"type": "image", "data": PNG, "mimeType": "image/png"}] * (MOST_IMAGES + 1)
    output = await rig.call("reply", content=[*images, text("x" * TEXT_CHARACTERS)])
    assert len(output.images) == MOST_IMAGES and output.text.count("left out") == 1
    assert output.text[TEXT_CHARACTERS:].startswith("\n[Cut at 2,000,000 of 2,000,")


@pytest.mark.parametrize("secret", ['hunter"2hunter2', "hunter\\2hunter2", "hunter2\nhunter2"])
def test_a_secret_that_json_escapes_is_masked_in_structured_content(secret):
    secrets = Secrets()
    secrets.add(secret)
    output = results.output({"content": [], "structured_content": {"password": secret}}, secrets)
    assert output.text == f'{{"password": "{MASK}"}}'
