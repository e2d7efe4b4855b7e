"""The map and the merge: pieces of an export become small parts, and the parts become requests.

A part takes each of its traces for whole. The merge works out again those that turn up in several.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

from harness.errors import Origin
from harness.traces.collector import Collector
from harness.traces.containers import find_records, phoenix, sdk
from harness.traces.exports import Export, is_frame
from harness.traces.layouts import Piece, Sink, read_piece, take_each
from harness.traces.reading import Reading
from harness.traces.requests import find_requests
from harness.traces.spans import Span
from harness.traces.steps import Trace, add_node

# How much of an export goes into one part. It bounds the Python objects that are alive at once.
PART_BYTES = 16 << 20

_pack = msgspec.msgpack.Encoder().encode
_unpack = msgspec.msgpack.Decoder(Trace).decode


@dataclass
class Census:
    """What the exports hold besides requests."""

    spans: int = 0
    containers: set[str] = field(default_factory=set)
    cut_off: list[str] = field(default_factory=list)
    # From a survey: the documents' fields with their values, and each span name's attributes.
    fields: dict[str, set[str]] = field(default_factory=dict)
    names: dict[str, set[str]] = field(default_factory=dict)

    def add(self, other: "Census") -> None:
        self.spans += other.spans
        self.containers |= other.containers
        self.cut_off += other.cut_off
        for ours, theirs in ((self.fields, other.fields), (self.names, other.names)):
            for key, values in theirs.items():
                ours.setdefault(key, set()).update(values)


@dataclass(frozen=True)
class Part:
    # As JSON Lines.
    requests: bytes
    traces: dict[str, bytes]
    census: Census


def feed(export: Export, sink: Sink) -> Iterator[int]:
    if isinstance(export, Piece):
        yield from read_piece(export, sink)
    elif is_frame(export.content):
        from harness.traces.tables import frame_rows

        take_each(enumerate(frame_rows(export.content)), Origin("spans", "row"), sink)
    else:
        listed = export.content if isinstance(export.content, list | tuple) else [export.content]
        take_each(enumerate(listed, 1), Origin("spans", "item"), sink)


class _Scan:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._collector, self._census = Collector(reading), Census()
        self._document_rows: list[Span] = []
        self.sink = Sink(self._take, self._take_otlp, lambda place: self._census.cut_off.append(place))

    def _take(self, value: Any) -> None:
        if isinstance(value, Span):
            self._collector.add([value])
            return
        if sdk.is_sdk_span(value):
            self._census.containers.add("SDK spans")
            self._collector.add([sdk.from_sdk(value)])
            return
        for container, record in find_records(value):
            self._census.containers.add(container.name)
            if container.read is phoenix.read_document_row:
                self._document_rows += container.read(record)
            else:
                self._collector.add(container.read(record))

    def _take_otlp(self, spans: Iterable[Span]) -> None:
        self._census.containers.add("OTLP")
        self._collector.add(spans)

    def end_export(self) -> None:
        self._collector.add(phoenix.gather_documents(self._document_rows))
        self._document_rows = []

    def cut_part(self) -> Part:
        collector, census = self._collector, self._census
        self._collector, self._census = Collector(self._reading), Census()
        census.spans = sum(map(len, collector.traces.values()))
        census.fields, census.names = dict(collector.picker.fields), collector.names
        packed = {trace_id: _pack(trace) for trace_id, trace in collector.traces.items()}
        return Part(_requests(collector.traces.items(), self._reading), packed, census)


def scan(exports: Sequence[Export], reading: Reading) -> Iterator[Part]:
    current, size = _Scan(reading), 0
    for export in exports:
        for read in feed(export, current.sink):
            size += read
            if size > PART_BYTES:
                yield current.cut_part()
                size = 0
        current.end_export()
    yield current.cut_part()


def _requests(traces: Iterable[tuple[str, Trace]], reading: Reading) -> bytes:
    requests = [request for trace_id, trace in traces for request in find_requests(trace_id, trace, reading)]
    return msgspec.json.Encoder().encode_lines(requests)


def merge(
    parts: Iterable[Part], reading: Reading, keep: Callable[[bytes], None]
) -> tuple[set[str], bytes, Census]:
    """Gives `keep` each part's requests. Returns the traces that were split, and their true requests."""
    seen: dict[str, bytes] = {}
    shared: dict[str, list[bytes]] = {}
    census = Census()
    for part in parts:
        keep(part.requests)
        census.add(part.census)
        for trace_id in seen.keys() & part.traces.keys():
            shared.setdefault(trace_id, [seen[trace_id]]).append(part.traces[trace_id])
        seen |= part.traces

    def joined(trace_id: str) -> tuple[str, Trace]:
        whole: Trace = {}
        for copy in map(_unpack, shared[trace_id]):
            census.spans -= len(whole.keys() & copy.keys())
            for span_id, node in copy.items():
                add_node(whole, span_id, node)
        return trace_id, whole

    return set(shared), _requests(map(joined, shared), reading), census
