"""How records lie in a file: JSON, one a line or indented; protobuf; CSV; or Parquet.

No message here quotes the file, since it may end up in a comment and the file holds production text.
"""

import csv
import io
import json
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import msgspec

from harness import limits
from harness.errors import InputError, Origin
from harness.formats.source import BLOCK_BYTES, GZIP, HEAD_BYTES, ZSTD, Source
from harness.traces.containers import UnknownRecord, list_records, otlp, protobuf
from harness.traces.containers.registry import CONTAINERS
from harness.traces.pieces import Piece, blocks
from harness.traces.spans import Span
from harness.traces.values import Unreadable, mended

# What a record raises if it is not shaped as its container should be.
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)
EXPORT_AGAIN = "Remove the damaged part, or export the file again."
LARGE_BLOCK = 1 << 20
_SPACE = re.compile(r"[\s\ufeff]*")
_decode_all = msgspec.json.Decoder().decode_lines


@dataclass(frozen=True)
class Sink:
    """Where records go. It may be given one twice."""

    take: Callable[[Any], None]
    take_spans: Callable[[Iterable[Span]], None]
    # Is told the place of a last record that is cut off.
    cut_off: Callable[[str], None]


def read_piece(piece: Piece, sink: Sink) -> Iterator[int]:
    """Yields now and then how many more bytes have been read."""
    readers = {"json": _json, "framed": _framed, "protobuf": _protobuf, "csv": _csv, "parquet": _parquet}
    return readers[piece.layout](piece, sink)


def malformed(fault: Exception, origin: Origin, number: int | None) -> InputError:
    if isinstance(fault, InputError):
        return fault
    if isinstance(fault, UnknownRecord):
        return origin.error(
            "this is no span or trace", number, hint=f"{known_exports()} Remove anything else."
        )
    detail = ""
    if isinstance(fault, msgspec.ValidationError | Unreadable):
        detail = f" ({fault})"
    elif isinstance(fault, KeyError) and re.fullmatch(r"[\w. ]{1,30}", str(fault.args[0])):
        detail = f" (it lacks its {fault.args[0]})"
    return origin.error(f"this record is damaged{detail}", number, hint=EXPORT_AGAIN)


def known_exports() -> str:
    return f"Exports can be {', '.join(sorted({each.name for each in CONTAINERS}, key=str.lower))}."


def take_each(records: Iterable[tuple[int, Any]], origin: Origin, sink: Sink) -> None:
    for number, record in records:
        try:
            sink.take(record)
        except MALFORMED as fault:
            raise malformed(fault, origin, number) from None


def _json(piece: Piece, sink: Sink) -> Iterator[int]:
    for offset, block in blocks(piece):
        size = len(block)
        try:
            if piece.is_otlp:
                sink.take_spans(otlp.read_json(block))
            elif size > LARGE_BLOCK and (records := list_records(block)):
                for record in records:  # All at once, they would take many times the file's size.
                    sink.take(msgspec.json.decode(record))
                    size -= len(record)
                    yield len(record)
            else:
                sink.take(_decode_all(block))
        except MALFORMED:  # Something irregular, or a fault to place.
            _json_carefully(piece, offset, bytes(block), sink)
        yield size


def _json_carefully(piece: Piece, offset: int, block: bytes, sink: Sink) -> None:
    """`json` is slower, but it reads NaN and half an emoji, and says where each record is."""
    origin = piece.source.origin

    def line_at(position: int) -> int:
        with piece.source.open() as stream:
            sizes = (min(BLOCK_BYTES, offset - done) for done in range(stream.tell(), offset, BLOCK_BYTES))
            return 1 + sum(stream.read(size).count(b"\n") for size in sizes) + text.count("\n", 0, position)

    text, position, decoder = block.decode(errors="surrogateescape"), 0, json.JSONDecoder()
    while (start := _SPACE.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        try:
            record, position = decoder.raw_decode(text, start)
            if stray := re.compile("[\udc80-\udcff]").search(text, start, position):
                raise origin.error("this is not UTF-8 text", line_at(stray.start()), hint=EXPORT_AGAIN)
            sink.take(mended(record))
        except json.JSONDecodeError as fault:
            has_records = offset > len(BOM_UTF8) or position or piece.source.suffix in {".jsonl", ".ndjson"}
            if has_records and _is_unfinished(piece, offset + len(block), text[start:]):
                return sink.cut_off(origin.place(line_at(start)))
            if "\udc80" <= text[start] <= "\udcff":
                raise origin.error(
                    "this is not UTF-8 text", line_at(start), hint="Save it as UTF-8."
                ) from None
            at = start if piece.delimiter == b"\n" else fault.pos
            raise origin.error(
                f"not valid JSON: {fault.msg.removesuffix(' at')}", line_at(at), hint=EXPORT_AGAIN
            ) from None
        except MALFORMED as fault:
            raise malformed(fault, origin, line_at(start)) from None
    return None


def _is_unfinished(piece: Piece, end: int, rest: str) -> bool:
    """Whether the file stops inside this record, which is sound so far."""
    record = rest.rstrip().encode(errors="ignore")
    if not record.startswith(b"{") or b"\n{" in record or (piece.delimiter and piece.delimiter in record):
        return False
    with piece.source.open() as stream:
        stream.seek(end)
        if stream.read(BLOCK_BYTES).strip():
            return False
    try:
        msgspec.json.decode(re.sub(rb"NaN|-?Infinity", b"0", record).rstrip(b".eE+-"), type=msgspec.Raw)
    except msgspec.DecodeError as fault:
        return "truncated" in str(fault)
    return False


def _protobuf(piece: Piece, sink: Sink) -> Iterator[int]:
    piece.source.check_record(piece.source.size, b"")
    data = piece.source.read()
    try:
        sink.take_spans(protobuf.read_message(data))
    except MALFORMED:
        raise piece.source.origin.error(
            "the protobuf data is damaged or cut off", hint=EXPORT_AGAIN
        ) from None
    yield len(data)


def _framed(piece: Piece, sink: Sink) -> Iterator[int]:
    """Each message follows its length in 4 bytes. A collector may write JSON so too, and compress each."""
    origin, number = Origin(piece.source.origin.name, "message"), 0
    with piece.source.open() as stream:
        while (offset := stream.tell()) < (piece.end or offset + 1) and (prefix := stream.read(4)):
            number, size = number + 1, int.from_bytes(prefix)
            if offset < piece.start:
                stream.seek(size, io.SEEK_CUR)
                continue
            data = stream.read(min(size, limits.LINE_BYTES))
            if size >= limits.LINE_BYTES or (
                len(data) < size and (number == 1 or data[:1] not in MESSAGE_STARTS)
            ):
                raise origin.error("its length is damaged, or it is cut off", number, hint=EXPORT_AGAIN)
            if len(prefix) < 4 or len(data) < size:
                sink.cut_off(origin.place(number))
                return
            if data.startswith((GZIP, ZSTD)):
                data = Source(origin.place(number), data).read()
            try:
                if data.startswith(b"{"):
                    sink.take(_decode_all(data))
                else:
                    sink.take_spans(protobuf.read_message(data))
            except MALFORMED as fault:
                raise malformed(fault, origin, number) from None
            yield len(data)


# Protobuf, JSON, zstd and gzip.
MESSAGE_STARTS = b"\n{\x28\x1f"


def csv_header(source: Source) -> tuple[list[str], str]:
    """The columns' names, and what separates them."""
    first = source.head[:HEAD_BYTES].splitlines()[0].decode(errors="replace")
    separator = max(",;\t", key=first.count)
    return [name.strip('" ') for name in first.split(separator)], separator


def _lines_of(source: Source, text: io.TextIOBase) -> Iterator[str]:
    while line := text.readline(limits.LINE_BYTES + 1):
        source.check_record(len(line))
        yield line


def _is_at_its_end(text: io.TextIOBase) -> bool:
    try:
        return not text.read(BLOCK_BYTES).strip()
    except UnicodeDecodeError:
        return False


def _csv(piece: Piece, sink: Sink) -> Iterator[int]:
    csv.field_size_limit(limits.LINE_BYTES)
    origin, (names, separator) = piece.source.origin, csv_header(piece.source)
    with piece.source.open() as stream:
        lines = io.TextIOWrapper(stream, "utf-8", newline="")
        reader, number = (
            csv.reader(
                _lines_of(piece.source, lines), delimiter=separator, strict=True, skipinitialspace=True
            ),
            1,
        )
        has_rows = False
        try:
            for cells in reader:
                if number > 1 and any(map(str.strip, cells)) and cells != names:
                    sink.take({name: cell or None for name, cell in zip(names, cells, strict=True)})
                    has_rows = True
                    yield sum(map(len, cells))
                number = reader.line_num + 1
        except InputError:
            raise
        except UnicodeDecodeError:
            raise origin.error("this is not UTF-8 text", hint="Save the file as CSV UTF-8.") from None
        except (csv.Error, *MALFORMED) as fault:
            is_short = (
                "end of data" in str(fault) if isinstance(fault, csv.Error) else len(cells) < len(names)
            )
            if not (is_short and has_rows and _is_at_its_end(lines)):
                raise malformed(fault, origin, number) from None
            sink.cut_off(origin.place(number))
        finally:
            lines.detach()


def _parquet(piece: Piece, sink: Sink) -> Iterator[int]:
    from harness.traces.frames import parquet_rows

    origin = Origin(piece.source.origin.name, "row")
    shares = piece.start / piece.weight, (piece.end or piece.weight) / piece.weight
    for before, rows, size in parquet_rows(piece.source, *shares):
        take_each(enumerate(rows, before + 1), origin, sink)
        yield size
