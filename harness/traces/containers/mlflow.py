"""MLflow 2 and 3: `Trace.to_json()`, and rows of `search_traces()`."""

import re
from collections.abc import Iterator

from harness.traces.containers.registry import Record, container
from harness.traces.containers.sdk import named_events
from harness.traces.spans import Span, as_hex, as_nanoseconds
from harness.traces.values import parse

_PREFIX = re.compile("^tr-|^trace:/.*/")


@container("MLflow", "info", "data")
def read_trace(record: Record) -> Iterator[Span]:
    info = record["info"]
    trace_id = _PREFIX.sub("", info.get("trace_id") or info["request_id"])
    about = (info.get("trace_metadata") or info.get("request_metadata") or {}) | (info.get("tags") or {})
    for span in record["data"]["spans"]:
        status = span.get("status") or {
            "code": span.get("status_code"),
            "message": span.get("status_message"),
        }
        yield Span(
            trace_id,
            as_hex(span.get("span_id") or span["context"]["span_id"]),
            as_hex(span.get("parent_span_id") or span.get("parent_id")),
            span["name"],
            as_nanoseconds(span.get("start_time_unix_nano") or span.get("start_time")),
            as_nanoseconds(span.get("end_time_unix_nano") or span.get("end_time")),
            span.get("attributes") or {},
            status.get("message") or "" if str(status.get("code")).endswith("ERROR") else None,
            about,
            events=named_events(span.get("events")),
        )


@container("MLflow", "trace", "request_time")
@container("MLflow", "trace", "timestamp_ms")
def read_search_row(record: Record) -> Iterator[Span]:
    trace = record["trace"]
    if hasattr(trace, "to_json"):  # MLflow 2 keeps the object in the frame.
        trace = trace.to_json()
    return iter(read_trace(parse(trace) if type(trace) is str else trace))
