"""The OpenTelemetry SDK's spans: as its console exporter prints them, and in memory."""

from collections.abc import Iterator
from typing import Any

from harness.traces.containers.registry import Record, container
from harness.traces.spans import Event, Span, as_hex, as_nanoseconds


def named_events(events: Any) -> list[Event]:
    return [(event.get("name"), event.get("attributes") or {}) for event in events or ()]


@container("console JSON", "context", "attributes", "status")
def read_console(record: Record) -> Iterator[Span]:
    status = record["status"]
    yield Span(
        as_hex(record["context"]["trace_id"]),
        as_hex(record["context"]["span_id"]),
        as_hex(record.get("parent_id")),
        record["name"],
        as_nanoseconds(record.get("start_time")),
        as_nanoseconds(record.get("end_time")),
        record["attributes"] or {},
        status.get("description") or "" if status.get("status_code") == "ERROR" else None,
        (record.get("resource") or {}).get("attributes") or {},
        events=named_events(record.get("events")),
    )


def is_sdk_span(value: object) -> bool:
    return hasattr(value, "get_span_context") and hasattr(value, "attributes")


def from_sdk(span: Any) -> Span:
    context, scope = span.get_span_context(), span.instrumentation_scope
    return Span(
        f"{context.trace_id:032x}",
        f"{context.span_id:016x}",
        f"{span.parent.span_id:016x}" if span.parent else "",
        span.name,
        span.start_time or 0,
        span.end_time or 0,
        {
            key: list(value) if type(value) is tuple else value
            for key, value in (span.attributes or {}).items()
        },
        None if span.status.is_ok else span.status.description or "",
        dict(span.resource.attributes),
        scope.name if scope else "",
        span.dropped_attributes,
        [(event.name, dict(event.attributes or {})) for event in span.events],
        span.dropped_events,
    )
