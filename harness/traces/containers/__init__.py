"""Containers: the shapes in which tools save spans. Each turns one record into spans.

A record is one JSON object or one row of a table. To add a container, define it with `@container`.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from msgspec import Raw, json

from harness.traces.containers import jaeger, langfuse, langsmith, mlflow, otlp, phoenix, sdk  # noqa: F401
from harness.traces.containers.registry import CONTAINERS, Container

# Keys under which pages and downloads list their records.
_LISTS = ("observations", "runs", "traces", "spans", "data")
# A collector writes these into the same file.
_OTHER_SIGNALS = {"resourceLogs", "resourceMetrics", "resource_logs", "resource_metrics"}


class UnknownRecord(ValueError):
    pass


@lru_cache(maxsize=256)
def _container_of(keys: tuple[str, ...]) -> Container | None:
    present = set(keys)
    return next((each for each in CONTAINERS if each.keys <= present), None)


def list_records(text: bytes | memoryview) -> list[Raw] | None:
    """The records of a JSON list or page, still encoded. None if the text is anything else."""
    with suppress(ValueError, RecursionError):
        found: list[Raw] | dict[str, Raw] = json.decode(text, type=list[Raw] | dict[str, Raw])
        if isinstance(found, list):
            return found
        if not _container_of(tuple(found)) and (name := next(filter(found.__contains__, _LISTS), None)):
            return json.decode(found[name], type=list[Raw])
    return None


def find_records(value: Any) -> Iterator[tuple[Container, dict[str, Any]]]:
    """The records in a value, through any lists and pages around them."""
    if type(value) is list:
        for each in value:
            if type(each) is dict and (known := _container_of(tuple(each))):  # It saves a call for each.
                yield known, each
            else:
                yield from find_records(each)
        return
    if type(value) is not dict:
        raise UnknownRecord
    keys = value.keys()
    if known := _container_of(tuple(keys)):
        yield known, value
    elif listed := next((name for name in _LISTS if type(value.get(name)) is list), None):
        yield from find_records(value[listed])
    elif value and keys.isdisjoint(_OTHER_SIGNALS):
        raise UnknownRecord
