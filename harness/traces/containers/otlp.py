"""OTLP as JSON. Most of an export is text that no score needs, so values stay encoded."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Any

import msgspec
from msgspec import Raw, Struct

from harness.traces.containers.registry import Record, container
from harness.traces.spans import Attributes, Event, Span, as_hex

FAILED = {2, "2", "STATUS_CODE_ERROR"}


class _Json(Struct, gc=False, rename="camel"):
    pass


class _Pair(_Json):
    key: str = ""
    value: Raw = Raw(b"{}")


class _Pairs(_Json):
    values: list[_Pair] = []


class _Values(_Json):
    values: list[Raw] = []


class _Value(_Json):
    string_value: Any = None
    int_value: int | None = None
    double_value: float | None = None
    bool_value: bool | None = None
    array_value: _Values | None = None
    kvlist_value: _Pairs | None = None


class _Text(_Json):
    string_value: Any = None


class _Named(_Json):
    """An event, a scope or a resource."""

    name: str = ""
    attributes: list[_Pair] = []


class _Status(_Json):
    code: int | str = 0
    message: str = ""


_CAMEL_CASE = {
    **{"trace_id": "traceId", "span_id": "spanId", "parent_id": "parentSpanId"},
    **{"start": "startTimeUnixNano", "end": "endTimeUnixNano", "pairs": "attributes", "attributes": "places"},
    **{"dropped_attributes": "droppedAttributesCount", "dropped_events": "droppedEventsCount"},
}


class _Span(Span, rename=_CAMEL_CASE):
    """`attributes` only gives each key's place in `pairs`, so spans with one outline share it."""

    trace_id: str
    span_id: str
    parent_id: str = ""
    name: str = ""
    start: int = 0
    end: int = 0
    attributes: Any = None
    resource: Any = None
    dropped_attributes: int = 0
    events: Raw = Raw(b"[]")
    dropped_events: int = 0
    pairs: Sequence[_Pair] = ()
    status: _Status | None = None

    def get(self, key: str) -> Any:
        if key not in self.attributes:
            return None
        raw = self.pairs[self.attributes[key]].value
        return _text(raw).string_value or _plain(raw)

    def get_all(self, keys: Iterable[str]) -> list[Any]:
        return _read(list(map(self.attributes.__getitem__, keys)), self)

    def reader(self, keys: Sequence[str]) -> Callable[[Any], list[Any]]:
        return partial(_read, [self.attributes[key] for key in keys])

    def list_events(self) -> list[Event]:
        return [(event.name, _decoded(event.attributes)) for event in _events(self.events)]


class _ScopeSpans(_Json):
    scope: _Named | None = None
    spans: list[_Span] = []


class _ResourceSpans(_Json):
    scope_spans: list[_ScopeSpans] = []
    resource: Raw = Raw(b"null")


class _Batch(_Json):
    resource_spans: list[_ResourceSpans]


_batches = msgspec.json.Decoder(_Batch, strict=False).decode_lines
_value = msgspec.json.Decoder(_Value, strict=False).decode
_text = msgspec.json.Decoder(_Text).decode
_events = msgspec.json.Decoder(list[_Named]).decode


def _plain(raw: Raw) -> Any:
    value = _value(raw)
    if value.string_value is not None:
        return value.string_value
    if value.array_value is not None:
        return list(map(_plain, value.array_value.values))
    if value.kvlist_value is not None:
        return _decoded(value.kvlist_value.values)
    scalars = (value.int_value, value.double_value, value.bool_value)
    return next((each for each in scalars if each is not None), None)


def _read(places: list[int], span: _Span) -> list[Any]:
    pairs, values = span.pairs, []
    for place in places:
        values.append(_text(pairs[place].value).string_value or _plain(pairs[place].value))
    return values


def _decoded(pairs: list[_Pair]) -> Attributes:
    return {pair.key: _plain(pair.value) for pair in pairs}


@lru_cache(maxsize=256)
def _resource(encoded: bytes) -> Attributes:
    """Each batch repeats it."""
    resource = msgspec.json.decode(encoded, type=_Named | None)
    return _decoded(resource.attributes) if resource else {}


@dataclass(eq=False, slots=True)
class Outline:
    keys: list[str]
    places: dict[str, int]


@lru_cache(maxsize=4096)
def outline_of(name: str, keys: tuple[str, ...]) -> Outline:
    return Outline(list(keys), {key: place for place, key in enumerate(keys)})


def read_json(data: bytes | memoryview) -> Iterator[Span]:
    """Any number of batches. Raises a ValueError on anything but regular OTLP."""
    latest: dict[str, Outline] = {}  # Comparing keys with those of the last namesake beats hashing them.
    for batch in _batches(data):
        for origin in batch.resource_spans:
            resource = _resource(bytes(origin.resource))
            for group in origin.scope_spans:
                scope = group.scope.name if group.scope else ""
                group.spans.reverse()
                while group.spans:
                    span = group.spans.pop()  # So it is freed while it is still in the cache.
                    keys, outline = [pair.key for pair in span.pairs], latest.get(span.name)
                    if outline is None or outline.keys != keys:
                        outline = latest[span.name] = outline_of(span.name, tuple(keys))
                    span.outline, span.attributes = outline, outline.places
                    span.resource, span.scope = resource, scope
                    if span.status and span.status.code in FAILED:
                        span.error = span.status.message
                    if len(span.trace_id) != 32 or span.trace_id.lower() != span.trace_id:
                        span.trace_id, span.span_id = as_hex(span.trace_id), as_hex(span.span_id)
                        span.parent_id = as_hex(span.parent_id)
                    yield span


@container("OTLP", "resourceSpans")
@container("OTLP", "resource_spans")
def read_batch(record: Record) -> Iterator[Span]:
    return read_json(msgspec.json.encode(_regular(record)))


@container("OTLP", "batches")
def read_tempo_trace(record: Record) -> Iterable[Span]:
    return read_batch({"resourceSpans": record["batches"]})


def _regular(value: Any) -> Any:
    """With camelCase keys and no nulls. Attribute names are values here, so they stay as they are."""
    if type(value) is dict:
        return {_camel(key): _regular(inner) for key, inner in value.items() if inner is not None}
    return list(map(_regular, value)) if type(value) is list else value


@cache
def _camel(key: str) -> str:
    camel = re.sub("_(.)", lambda match: match[1].upper(), key)
    return camel.replace("instrumentationLibrary", "scope")  # its name before OTLP 0.15
