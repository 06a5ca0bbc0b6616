"""OpenTelemetry spans, against a collector on loopback."""

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.vendor import say
from tests.turn.rig import busy, done, org, review, script, take


@pytest.fixture
async def collector():
    async def receive(request):
        for resource in ExportTraceServiceRequest.FromString(await request.read()).resource_spans:
            server.spans += [span for scope in resource.scope_spans for span in scope.spans]
        return web.Response()

    async with RawTestServer(receive) as server:
        server.spans, server.url = [], str(server.make_url("/"))
        yield server


async def test_spans_nest_as_the_turn_did_and_hold_none_of_its_text(world, collector, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
    org(world, turn_engine={"max_tool_rounds": 1})
    script(world, execute=[busy, done()], judge=say("extend"), review=say("Private words.", stop="refusal"))
    await take(world, "checked")
    names = {span.span_id: span.name for span in collector.spans}
    assert {span.name: names.get(span.parent_span_id) for span in collector.spans} == {
        "agent.turn": None,
        "agent.turn.execute": "agent.turn",
        "agent.turn.judge": "agent.turn.execute",
        "agent.turn.review": "agent.turn",
    }
    failed = {span.name: span.status.message for span in collector.spans if span.status.code}
    assert failed == {"agent.turn": "refusal", "agent.turn.review": "refusal"}
    assert "Private" not in str(collector.spans) and "Explain" not in str(collector.spans)


@pytest.mark.parametrize(
    "name, value",
    [("OTEL_TRACES_EXPORTER", "none"), ("OTEL_TRACES_EXPORTER", "console"), ("OTEL_SDK_DISABLED", "true")],
)
async def test_nothing_is_exported_against_the_standard_switches(world, collector, monkeypatch, name, value):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
    monkeypatch.setenv(name, value)
    script(world, execute=done())
    assert (await take(world)).status == "done" and not collector.spans


async def test_no_exporter_is_made_unasked(world, monkeypatch):
    monkeypatch.setenv("OTEL_SERVICE_NAME", "shop")
    monkeypatch.setattr("opentelemetry.exporter.otlp.proto.http.trace_exporter.OTLPSpanExporter", pytest.fail)
    script(world, execute=done(), review=review())
    assert (await take(world, "checked")).status == "done"
