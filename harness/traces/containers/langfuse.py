"""Langfuse observations: from blob storage in snake_case, and from the UI or API in camelCase."""

from collections.abc import Iterator
from functools import lru_cache

from harness.traces.containers.registry import Record, container
from harness.traces.spans import Span, as_nanoseconds
from harness.traces.values import flattened, unpacked

_CONTENT = {name: f"langfuse.observation.{name}" for name in ("input", "output")}
_ABOUT = ("environment", "release", "version", "userid", "sessionid", "tracename")


@lru_cache(maxsize=64)
def _plain_names(keys: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """Each key in one spelling for both cases, and the keys that tell about the whole trace."""
    names = [key.replace("_", "").lower() for key in keys]
    return names, [key for key, name in zip(keys, names, strict=True) if name in _ABOUT]


@container("Langfuse", "id", "type", "trace_id", "start_time")
@container("Langfuse", "id", "type", "traceId", "startTime")
def read_observation(record: Record) -> Iterator[Span]:
    names, about = _plain_names(tuple(record))
    fields = dict(zip(names, record.values(), strict=True))
    attributes = {"langfuse.observation.type": fields["type"]} if fields["type"] is not None else {}
    if metadata := fields.get("metadata"):
        flattened({"metadata": unpacked(metadata)}, "langfuse.observation.", attributes)
    for name, key in _CONTENT.items():
        if fields.get(name) not in (None, ""):
            attributes[key] = fields[name]
    yield Span(
        fields["traceid"],
        fields["id"],
        fields.get("parentobservationid") or "",
        fields.get("name") or "",
        as_nanoseconds(fields["starttime"]),
        as_nanoseconds(fields.get("endtime")),
        attributes,
        fields.get("statusmessage") or "" if fields.get("level") == "ERROR" else None,
        {key: record[key] for key in about if record[key]},
    )
