"""Tells trace exports from other results, by their content."""

import glob
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec

from harness import limits
from harness.formats.remote import is_url, list_remote
from harness.formats.source import HEAD_BYTES, Source
from harness.traces.annotations import is_annotations
from harness.traces.containers import UnknownRecord, find_records, list_records, phoenix, sdk
from harness.traces.layouts import LARGE_BLOCK, MESSAGE_STARTS, csv_header
from harness.traces.pieces import Piece, blocks

_OTLP = re.compile(rb'\s*\{\s*"resource(Spans|Logs|Metrics)"\s*:\s*\[')
# Only what mentions one of these is worth parsing to find out.
_LIKE_TRACES = re.compile(
    rb'(?i)(trace|span)_?id|resource_?spans|run_type|next_cursor|"spans"\s*:|"(string|array)_value"|mlflow\.|document_?position'
)
_SURELY_TRACES = re.compile(
    rb'"(resourceSpans|stringValue|spanId|span_id|run_type|parentObservationId)"\s*:|,RETRIEVER,'
    rb"|openinference\.span\.kind|mlflow\.spanType|'document\.content'"
)
_NO_EXPORT = {".md", ".rst", ".html", ".py", ".ipynb", ".sh", ".yaml", ".yml"}
_LIKE_RESULTS = re.compile(rb'(?i)"(results|query_id|qid)"\s*:|\A[^\n{]*\b(query_?id|qid)\b|\A\W*"query"\s*:')
# A file of results may well carry trace ids.
_RESULT_KEYS = {"results", "query_id", "qid"}
_REQUESTS_AT_ONCE = 16


@dataclass(frozen=True)
class InMemory:
    """A frame, or a list of SDK spans or of records."""

    content: Any
    name: str = "spans"


Export = Piece | InMemory


@dataclass
class Inputs:
    """What a user gave as results, sorted by kind."""

    name: str
    exports: list[Export] = field(default_factory=list)
    annotations: list[Export] = field(default_factory=list)
    others: list[object] = field(default_factory=list)
    # The files in a folder that are neither exports nor annotations.
    skipped: list[str] = field(default_factory=list)

    @property
    def has_traces(self) -> bool:
        return bool(self.exports or self.annotations)


def sort_inputs(given: Sequence[object]) -> Inputs:
    sources: list[Any] = []
    for each in given:
        content: Any = each.get_finished_spans() if hasattr(each, "get_finished_spans") else each
        content = list(content) if isinstance(content, Iterator) else content
        is_several = isinstance(content, list | tuple) and content and all(map(_is_source, content))
        sources += content if is_several else [content]
    first = str(sources[0]) if sources and isinstance(sources[0], str | os.PathLike) else "results"
    inputs = Inputs(first + f" and {len(sources) - 1} more" * (len(sources) > 1))
    for each in sources:
        if isinstance(each, str | os.PathLike):
            _add_path(inputs, os.fspath(each))
        elif not _add(inputs, InMemory(each), _sample(each)):
            inputs.others.append(each)
    return inputs


def list_files(path: str) -> list[str]:
    """What a path stands for: the files in a folder, those that match a pattern, or itself."""
    place = Path(os.path.expanduser(path))  # noqa: PTH111
    if place.is_dir():
        found = glob.glob(f"{glob.escape(str(place))}/**", recursive=True)  # noqa: PTH207 (it leaves out hidden files)
    else:
        found = [] if place.exists() else glob.glob(str(place), recursive=True)  # noqa: PTH207
        found = [inner for each in found for inner in list_files(each)]
    return sorted({each for each in found if Path(each).is_file()}) or [path]


def _add_path(inputs: Inputs, path: str) -> None:
    before, others = len(inputs.exports) + len(inputs.annotations), []
    for source, piece, sample in _look_at_each(path):
        if not (_add(inputs, piece, sample) or _add(inputs, _as_damaged(source), True)):
            others.append(source)
    if len(inputs.exports) + len(inputs.annotations) > before:
        inputs.skipped += [source.origin.name for source in others if source.head.strip()]
    else:
        inputs.others += [path] if Path(path).is_dir() else others


def _look_at_each(path: str) -> Iterator[tuple[Source, Piece | None, Any]]:
    if not is_url(path):
        yield from ((source, *_identify(source)) for source in map(Source, list_files(path)))
        return
    from concurrent.futures import ThreadPoolExecutor

    sources = list(map(Source, list_remote(path)))
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as threads:
        for start in range(0, len(sources), _REQUESTS_AT_ONCE):  # No more heads than that are held.
            some = sources[start : start + _REQUESTS_AT_ONCE]
            for source, found in zip(some, threads.map(_identify, some), strict=True):
                yield source, *found


def _add(inputs: Inputs, export: Export | None, sample: Any) -> bool:
    """`sample` is the first record, or True where the layout alone tells."""
    if export is None:
        return False
    if is_annotations(sample):
        inputs.annotations.append(export)
    elif sample is True:
        inputs.exports.append(export)
    elif _holds_spans(sample):
        is_spread = any(each.read is phoenix.read_document_row for each, _ in islice(find_records(sample), 1))
        inputs.exports.append(replace(export, stays_whole=is_spread) if isinstance(export, Piece) else export)
    else:
        return False
    if isinstance(export, Piece):
        del export.source.head  # A folder may have many thousands of files.
    return True


def _holds_spans(sample: Any) -> bool:
    with suppress(UnknownRecord, RecursionError):
        for _, record in find_records(sample):
            return _RESULT_KEYS.isdisjoint(record)
        return isinstance(sample, dict) and ("next_cursor" in sample or "total" in sample or "meta" in sample)
    return False


def _is_source(given: object) -> bool:
    return isinstance(given, str | os.PathLike) or is_frame(given)


def is_frame(content: object) -> bool:
    return hasattr(content, "collect_schema") or hasattr(content, "itertuples")


def _sample(content: Any) -> Any:
    if hasattr(content, "collect_schema"):  # a Polars frame
        return dict.fromkeys(content.collect_schema())
    if hasattr(content, "itertuples"):  # a pandas frame
        return dict.fromkeys(map(str, [*content.columns, *content.index.names]))
    if isinstance(content, list | tuple) and content:
        return sdk.is_sdk_span(content[0]) or content[0]
    # With more keys than a span could have, it is results by query.
    return content if isinstance(content, Mapping) and 0 < len(content) <= limits.COLUMNS else None


def _identify(source: Source) -> tuple[Piece | None, Any]:
    head = source.head
    if head.startswith(b"PAR1"):
        from harness.traces.frames import parquet_columns

        return Piece(source, "parquet"), dict.fromkeys(parquet_columns(source))
    if 0 < int.from_bytes(head[:4]) < limits.LINE_BYTES and head[4:5] and head[4:5] in MESSAGE_STARTS:
        return Piece(source, "framed"), True
    # Field 1 with its length, and in it a resource or spans with theirs.
    if re.match(rb"(?s)\n[\x80-\xff]{0,4}[\0-\x7f][\n\x12]", head) and re.search(
        rb"[\0-\x08]", head[:HEAD_BYTES]
    ):
        return Piece(source, "protobuf"), True
    start = head[:HEAD_BYTES].lstrip()
    if _OTLP.match(start):
        return Piece(source, "json", _delimiter(head), is_otlp=True), True
    if not _LIKE_TRACES.search(start if start.startswith((b"{", b"[")) else start.partition(b"\n")[0]):
        return None, None
    if not start.startswith((b"{", b"[")):
        return Piece(source, "csv"), dict.fromkeys(csv_header(source)[0])
    piece = Piece(source, "json", _delimiter(head))
    _, block = next(blocks(piece))
    end = (
        re.compile(piece.delimiter).search(block, len(head) - len(head.lstrip())) if piece.delimiter else None
    )
    first = block[: end.end()] if end else block
    try:
        records = list_records(first) if len(first) > LARGE_BLOCK else None
        return piece, msgspec.json.decode(records[0] if records else first)
    except (ValueError, RecursionError):  # The reader will place the fault.
        return piece, not _LIKE_RESULTS.search(start[:2000])


def _as_damaged(source: Source) -> Piece | None:
    """An export whose start is lost must not be skipped, nor quoted in another reader's error."""
    start = source.head[:HEAD_BYTES].replace(b"\0", b"")
    if source.suffix in _NO_EXPORT or _LIKE_RESULTS.search(start[:2000]) or not _SURELY_TRACES.search(start):
        return None
    return Piece(source, "csv") if source.suffix in {".csv", ".tsv"} else Piece(source, "json", b"\n")


def _delimiter(head: bytes) -> bytes:
    first, _, rest = head.lstrip().partition(b"\n")
    if first.strip() == b"{":
        return b"\n}" if rest.startswith((b" ", b"\t")) else b""
    is_record = first.startswith(b"{") and (not rest or rest.lstrip().startswith(b"{"))
    return b"\n" if is_record and not first.rstrip().endswith((b"[", b",")) else b""
