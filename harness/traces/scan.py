"""The map: pieces of an export become small parts. It takes each trace for whole; `merge` knows better."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any
from zlib import crc32

import msgspec

from harness.errors import Origin
from harness.traces.collector import Collector
from harness.traces.columns import Column, as_columns
from harness.traces.containers import find_records, phoenix, sdk
from harness.traces.exports import Export, is_frame
from harness.traces.layouts import Sink, read_piece, take_each
from harness.traces.pieces import Piece
from harness.traces.reading import Reading
from harness.traces.requests import Request, find_requests
from harness.traces.spans import Span
from harness.traces.steps import Trace

# How much of an export goes into one part. It bounds the Python objects that are alive at once.
PART_BYTES = 32 << 20
_WORTH_SETTLING = 64

_pack = msgspec.msgpack.Encoder().encode


@dataclass
class Census:
    """What the exports hold besides requests."""

    spans: int = 0
    containers: set[str] = field(default_factory=set)
    cut_off: list[str] = field(default_factory=list)
    # The spans that annotations were found for.
    annotated: set[str] = field(default_factory=set)
    # From a survey: the documents' fields with their values, and each span name's attributes.
    fields: dict[str, set[str]] = field(default_factory=dict)
    names: dict[str, set[str]] = field(default_factory=dict)

    def add(self, other: "Census") -> None:
        self.spans += other.spans
        self.containers |= other.containers
        self.annotated |= other.annotated
        self.cut_off += other.cut_off
        for ours, theirs in ((self.fields, other.fields), (self.names, other.names)):
            for key, values in theirs.items():
                ours.setdefault(key, set()).update(values)


@dataclass(frozen=True)
class Part:
    size: int
    # The requests, as packed columns.
    requests: bytes
    census: Census
    # For each bucket, its traces themselves, in case the rest of one turns up elsewhere.
    digests: Sequence[bytes] = ()
    # The traces for which these requests take the place of those in other parts.
    replaces: Sequence[str] = ()

    @classmethod
    def of(cls, requests: list[Request], census: Census, digests: Sequence[bytes] = ()) -> "Part":
        return cls(len(requests), _pack(as_columns(requests)), census, digests)

    @property
    def columns(self) -> dict[str, Column]:
        return msgspec.msgpack.decode(self.requests, type=dict[str, Column])


def feed(export: Export, sink: Sink) -> Iterator[int]:
    if isinstance(export, Piece):
        yield from read_piece(export, sink)
    elif is_frame(export.content):
        from harness.traces.frames import frame_rows

        take_each(enumerate(frame_rows(export.content)), Origin("spans", "row"), sink)
    else:
        listed = export.content if isinstance(export.content, list | tuple) else [export.content]
        take_each(enumerate(listed, 1), Origin("spans", "item"), sink)


class _Scan:
    def __init__(self, reading: Reading, buckets: int) -> None:
        self._reading, self._buckets = reading, buckets
        self._document_rows: list[Span] = []
        self.sink = Sink(self._take, self._take_otlp, lambda place: self._census.cut_off.append(place))
        self._start_part()

    def _start_part(self) -> None:
        self._collector, self._census = Collector(self._reading), Census()
        self._requests: list[Request] = []
        # For each bucket: trace ids, and the traces packed.
        self._digests: list[tuple[list[str], list[msgspec.Raw]]] = [([], []) for _ in range(self._buckets)]

    def _take(self, value: Any) -> None:
        if isinstance(value, Span):
            self._collector.add([value])
            return
        if sdk.is_sdk_span(value):
            self._census.containers.add("SDK spans")
            self._collector.add([sdk.from_sdk(value)])
            return
        spans: list[Span] = []
        for container, record in find_records(value):
            self._census.containers.add(container.name)
            if container.read is phoenix.read_document_row:
                self._document_rows += container.read(record)
            else:
                spans += container.read(record)
        self._collector.add(spans)

    def _take_otlp(self, spans: Iterable[Span]) -> None:
        self._census.containers.add("OTLP")
        self._collector.add(spans)

    def end_export(self) -> None:
        self._collector.add(phoenix.gather_documents(self._document_rows))
        self._document_rows = []

    def _settle(self, traces: dict[str, Trace]) -> None:
        self._census.spans += sum(map(len, traces.values()))
        for trace_id, trace in traces.items():
            trace_ids, packed = self._digests[crc32(trace_id.encode()) % self._buckets]
            trace_ids.append(trace_id)
            packed.append(msgspec.Raw(_pack(trace)))
            self._requests += find_requests(trace_id, trace, self._reading)

    def settle_rooted(self) -> None:
        """A root usually comes last. Its trace is settled at once, while it is still in the cache."""
        traces, rooted = self._collector.traces, self._collector.rooted
        if len(rooted) >= _WORTH_SETTLING:
            self._settle({each: traces.pop(each) for each in rooted if each in traces})
            rooted.clear()

    def cut_part(self) -> Part:
        self._settle(self._collector.traces)
        self._census.fields, self._census.names = dict(self._collector.picker.fields), self._collector.names
        self._census.annotated = self._collector.annotated
        part = Part.of(self._requests, self._census, list(map(_pack, self._digests)))
        self._start_part()
        return part


def scan(exports: Sequence[Export], reading: Reading, buckets: int) -> Iterator[Part]:
    current, size = _Scan(reading, buckets), 0
    for export in exports:
        for read in feed(export, current.sink):
            current.settle_rooted()
            if (size := size + read) > PART_BYTES:
                yield current.cut_part()
                size = 0
        current.end_export()
    yield current.cut_part()
