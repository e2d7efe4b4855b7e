"""Tells trace exports from other results, by their content."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec

from harness.formats.source import HEAD_BYTES, Source, Stream
from harness.traces.annotations import is_annotations
from harness.traces.containers import UnknownRecord, find_records, sdk
from harness.traces.layouts import LARGEST_MESSAGE, MESSAGE_STARTS, Piece, blocks, csv_header

_OTLP = re.compile(rb'\s*\{\s*"resource(Spans|Logs|Metrics)"\s*:\s*\[')
# Only what mentions one of these is worth parsing to find out.
_LIKE_TRACES = re.compile(
    rb'(?i)(trace|span)_?id|resource_?spans|run_type|next_cursor|"spans"\s*:|"(string|array)_value"|mlflow\.|document_?position'
)
# A file of results may well carry trace ids.
_RESULT_KEYS = {"results", "query_id", "qid"}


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
    names = [str(each) if isinstance(each, str | os.PathLike) else "results" for each in given] or [""]
    inputs = Inputs(names[0] + f" and {len(names) - 1} more" * (len(names) > 1))
    for each in given:
        if isinstance(each, str | os.PathLike):
            _add_path(inputs, os.fspath(each))
            continue
        content = each.get_finished_spans() if hasattr(each, "get_finished_spans") else each
        content = list(content) if isinstance(content, Iterator) else content
        if (
            isinstance(content, list | tuple)
            and content
            and all(isinstance(one, str | os.PathLike) for one in content)
        ):
            inputs.name = str(content[0]) + f" and {len(content) - 1} more" * (len(content) > 1)
            for path in content:
                _add_path(inputs, os.fspath(path))
        elif not _add(inputs, InMemory(content), _sample(content)):
            inputs.others.append(content)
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
    paths = list_files(path)
    before, others = len(inputs.exports) + len(inputs.annotations), []
    for each in paths:
        source = Source(each)
        if not _add(inputs, *_identify(source)):
            others.append(source)
    if len(inputs.exports) + len(inputs.annotations) > before:
        inputs.skipped += [source.origin.name for source in others if source.head.strip()]
    else:
        inputs.others += [path] if Path(path).is_dir() else others


def _add(inputs: Inputs, export: Export | None, sample: Any) -> bool:
    """`sample` is the first record, or True where the layout alone tells."""
    if export is None:
        return False
    if is_annotations(sample):
        inputs.annotations.append(export)
    elif sample is True or _holds_spans(sample):
        inputs.exports.append(export)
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


def is_frame(content: object) -> bool:
    return hasattr(content, "collect_schema") or hasattr(content, "itertuples")


def _sample(content: Any) -> Any:
    if hasattr(content, "collect_schema"):  # a Polars frame
        return dict.fromkeys(content.collect_schema())
    if hasattr(content, "itertuples"):  # a pandas frame
        return dict.fromkeys(map(str, [*content.columns, *content.index.names]))
    if isinstance(content, list | tuple) and content:
        return sdk.is_sdk_span(content[0]) or content[0]
    return content if isinstance(content, Mapping) and content else None


def _identify(source: Source) -> tuple[Piece | None, Any]:
    head = source.head
    if head.startswith(b"PAR1"):
        from harness.traces.frames import parquet_columns

        return Piece(source, "parquet"), dict.fromkeys(parquet_columns(source))
    if 0 < int.from_bytes(head[:4]) < LARGEST_MESSAGE and head[4:5] and head[4:5] in MESSAGE_STARTS:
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
    first = b"".join(bytes(block).lstrip().partition(piece.delimiter)[:2]) if piece.delimiter else block
    try:
        return piece, msgspec.json.decode(first)
    except (ValueError, RecursionError):  # The reader will place the fault.
        return piece, not re.search(rb'"(results|query_id|qid)"\s*:', start[:2000])


def _delimiter(head: bytes) -> bytes:
    first, _, rest = head.lstrip().partition(b"\n")
    if first.strip() == b"{":
        return b"\n}" if rest.startswith((b" ", b"\t")) else b""
    is_record = first.startswith(b"{") and (not rest or rest.lstrip().startswith(b"{"))
    return b"\n" if is_record and not first.rstrip().endswith((b"[", b",")) else b""


def weigh(file: Piece) -> int:
    """About how many bytes it holds."""
    return file.source.path.stat().st_size * (5 if file.source.is_compressed else 1)


def split(file: Piece, offsets: Iterable[int]) -> Iterator[Piece]:
    """At the first end of a record after each offset. Only plain JSON can be read from its middle."""
    for offset in offsets if file.delimiter and not file.source.is_compressed else ():
        with file.source.open() as stream:
            if offset > file.start and (end := _next_boundary(stream, offset, file.delimiter)):
                yield replace(file, end=end)
                file = replace(file, start=end)
    yield file


def _next_boundary(stream: Stream, offset: int, delimiter: bytes) -> int | None:
    stream.seek(offset)
    while data := stream.read(4 * HEAD_BYTES):
        if (found := data.find(delimiter)) >= 0:
            return offset + found + len(delimiter)
        offset += len(data)
    return None
