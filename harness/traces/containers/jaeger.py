"""A trace from Jaeger's query API or its download button."""

from collections.abc import Iterator
from typing import Any

from harness.traces.containers.registry import Record, container
from harness.traces.spans import Span, as_hex


def _tags(pairs: Any) -> dict[str, Any]:
    return {pair["key"]: pair.get("value") for pair in pairs or ()}


@container("Jaeger", "traceID", "spans")
def read_trace(record: Record) -> Iterator[Span]:
    resources = {
        name: {"service.name": process.get("serviceName"), **_tags(process.get("tags"))}
        for name, process in (record.get("processes") or {}).items()
    }
    for span in record["spans"]:
        tags, start = _tags(span.get("tags")), int(span["startTime"]) * 1000
        parents = [each["spanID"] for each in span.get("references") or () if each["refType"] == "CHILD_OF"]
        failed = tags.get("error") in (True, "true") or tags.get("otel.status_code") == "ERROR"
        logs = [_tags(log["fields"]) for log in span.get("logs") or ()]
        yield Span(
            as_hex(span["traceID"]).zfill(32),
            as_hex(span["spanID"]).zfill(16),
            as_hex(parents[0].zfill(16)) if parents else "",
            span["operationName"],
            start,
            start + int(span["duration"]) * 1000,
            tags,
            tags.get("otel.status_description", "") if failed else None,
            resources.get(span.get("processID"), {}),
            tags.get("otel.scope.name") or tags.get("otel.library.name", ""),
            tags.get("otel.dropped_attributes_count", 0),
            [(log.get("event") or log.get("message"), log) for log in logs],
            tags.get("otel.dropped_events_count", 0),
        )
