"""OpenTelemetry spans, exported only when the standard OTEL_ variables ask for them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from engine.core import imports
from engine.core.errors import Failure
from engine.core.events import Bus, Notice

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import TracerProvider

_ENDPOINTS = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
_provider: "TracerProvider | None" = None


async def start(bus: Bus) -> None:
    global _provider
    exporters = os.environ.get("OTEL_TRACES_EXPORTER")
    if not ("otlp" in exporters.lower() if exporters else any(map(os.environ.get, _ENDPOINTS))):
        return
    try:
        sdk = await imports.load("opentelemetry.sdk.trace")
        otlp = await imports.load("opentelemetry.exporter.otlp.proto.http.trace_exporter")
    except ImportError:
        bus.publish(
            Notice("OTEL_ variables are set, but crewlet-tui's `otel` extra is not installed.", "warning")
        )
        return
    export = await imports.load("opentelemetry.sdk.trace.export")
    resources = await imports.load("opentelemetry.sdk.resources")
    name = os.environ.get("OTEL_SERVICE_NAME", "crewlet-tui")
    provider = sdk.TracerProvider(resource=resources.Resource.create({"service.name": name}))
    provider.add_span_processor(export.BatchSpanProcessor(otlp.OTLPSpanExporter()))
    _provider = provider


def stop() -> None:
    """Flushes, so it blocks."""
    global _provider
    if _provider:
        _provider.shutdown()
        _provider = None


@contextmanager
def span(name: str, **attributes: str | int) -> Iterator[None]:
    if _provider is None:
        yield
        return
    from opentelemetry.trace import StatusCode

    # An exception's text may quote a prompt or a file, and spans leave the machine. Only its kind is sent.
    with _provider.get_tracer("crewlet-tui").start_as_current_span(
        name, attributes=attributes, record_exception=False, set_status_on_exception=False
    ) as current:
        try:
            yield
        except Failure as failure:
            current.set_status(StatusCode.ERROR, failure.kind)
            raise
