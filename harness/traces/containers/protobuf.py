"""OTLP as protobuf. As with JSON, values are decoded only when they are asked for."""

from collections.abc import Iterable, Iterator
from typing import Any

from harness.traces.containers.otlp import FAILED, Outline, outline_of
from harness.traces.spans import Attributes, Event, Span, as_hex


def _from_message(value: Any) -> Any:
    if text := value.string_value:
        return text
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return list(map(_from_message, value.array_value.values))
    if kind == "kvlist_value":
        return _from_messages(value.kvlist_value.values)
    return getattr(value, kind) if kind and kind != "bytes_value" else None


def _from_messages(pairs: Any) -> Attributes:
    return {pair.key: _from_message(pair.value) for pair in pairs}


class _ProtobufSpan(Span):
    pairs: Any = ()

    def get(self, key: str) -> Any:
        return _from_message(self.pairs[self.attributes[key]].value) if key in self.attributes else None

    def get_all(self, keys: Iterable[str]) -> list[Any]:
        pairs, places = self.pairs, self.attributes
        return [(value := pairs[places[key]].value).string_value or _from_message(value) for key in keys]

    def list_events(self) -> list[Event]:
        return [(event.name, _from_messages(event.attributes)) for event in self.events]


def read_message(data: bytes) -> Iterator[Span]:
    """An export request, or several back to back."""
    from google.protobuf.message import DecodeError
    from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

    try:
        message = TracesData.FromString(data)
    except DecodeError:
        raise ValueError("not OTLP protobuf") from None
    latest: dict[str, Outline] = {}
    for origin in message.resource_spans:
        resource = _from_messages(origin.resource.attributes)
        for group in origin.scope_spans:
            scope = group.scope.name
            for span in group.spans:
                name, pairs = span.name, span.attributes[:]
                keys, outline = [pair.key for pair in pairs], latest.get(name)
                if outline is None or outline.keys != keys:
                    outline = latest[name] = outline_of(name, tuple(keys))
                yield _ProtobufSpan(
                    span.trace_id.hex(),
                    span.span_id.hex(),
                    as_hex(span.parent_span_id.hex()),
                    name,
                    span.start_time_unix_nano,
                    span.end_time_unix_nano,
                    outline.places,
                    span.status.message if span.status.code in FAILED else None,
                    resource,
                    scope,
                    span.dropped_attributes_count,
                    span.events,
                    span.dropped_events_count,
                    outline=outline,
                    pairs=pairs,
                )
