"""LangSmith runs, under the attribute names that its own OpenTelemetry exporter uses."""

from collections.abc import Iterator

from harness.traces.containers.registry import Record, container
from harness.traces.spans import Span, as_nanoseconds
from harness.traces.values import flattened, follow, unpacked


@container("LangSmith", "id", "run_type")
def read_run(record: Record) -> Iterator[Span]:
    metadata = unpacked(follow(record.get("extra"), "metadata"))
    yield Span(
        str(record.get("trace_id") or record["id"]),
        str(record["id"]),
        str(record.get("parent_run_id") or ""),
        record.get("name") or "",
        as_nanoseconds(record.get("start_time")),
        as_nanoseconds(record.get("end_time")),
        {
            "langsmith.span.kind": record["run_type"],
            "gen_ai.prompt": record.get("inputs"),
            "gen_ai.completion": record.get("outputs"),
            **flattened(metadata if type(metadata) is dict else {}, "langsmith.metadata."),
        },
        record.get("error") or ("" if record.get("status") == "error" else None),
        {"service.name": record.get("session_name")},
    )
    for child in unpacked(record.get("child_runs")) or ():
        yield from read_run(child)
