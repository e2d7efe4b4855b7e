"""Langfuse observations: from blob storage in snake_case, and from the UI or API in camelCase."""

from collections.abc import Iterator

from harness.traces.containers.registry import Record, container
from harness.traces.spans import Span, as_nanoseconds
from harness.traces.values import flattened, unpacked

_ABOUT = ("environment", "release", "version", "userid", "sessionid", "tracename")


@container("Langfuse", "id", "type", "trace_id", "start_time")
@container("Langfuse", "id", "type", "traceId", "startTime")
def read_observation(record: Record) -> Iterator[Span]:
    fields = {key.replace("_", "").lower(): value for key, value in record.items()}
    observed = {
        name: unpacked(fields.get(name)) if name == "metadata" else fields.get(name)
        for name in ("type", "metadata")
    }
    yield Span(
        fields["traceid"],
        fields["id"],
        fields.get("parentobservationid") or "",
        fields.get("name") or "",
        as_nanoseconds(fields["starttime"]),
        as_nanoseconds(fields.get("endtime")),
        dict(flattened(observed, "langfuse.observation."))
        | {
            f"langfuse.observation.{name}": fields[name]
            for name in ("input", "output")
            if fields.get(name) not in (None, "")
        },
        fields.get("statusmessage") or "" if fields.get("level") == "ERROR" else None,
        {key: value for key, value in record.items() if value and key.replace("_", "").lower() in _ABOUT},
    )
