"""Tells what an input is from its content, since suffixes mislead and standard input has none."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import polars as pl

from harness import limits
from harness.errors import Origin
from harness.formats import delimited, frames, records, workbooks
from harness.formats.cells import column_of
from harness.formats.records import Records
from harness.formats.source import Source
from harness.formats.table import Table, TableBlocks, is_named, numbered, side_by_side
from harness.phrases import brief, some

FORMATS = "TREC, CSV, TSV, xlsx, JSON, JSON Lines or Parquet"
_WRAPPERS = {"results", "labels", "queries", "data"}
# A zip archive, as .xlsx is, and the older .xls.
WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_OTHER_FORMATS = {
    b"\xfd7zXZ": "compressed with xz",
    b"BZh91AY": "compressed with bzip2",
}


@dataclass(frozen=True)
class Keyed:
    """One mapping from each query to its results, labels or text."""

    origin: Origin
    entries: Mapping[Any, Any]


@dataclass(frozen=True)
class RecordBlocks:
    origin: Origin
    read: Callable[[], Iterable[Records]]
    # The JSON Lines file that they come from.
    source: Source | None = None

    def tables(self) -> Iterator[Table]:
        return records.read_json_tables(self.source) if self.source else map(Records.table, self.read())

    def whole(self) -> Table:
        tables = [block.table() for block in self.read()]
        return Table(pl.concat([table.rows for table in tables], how="diagonal_relaxed"), tables[0].origin)


# A bare `Source` is text with no header, such as a TREC file.
Content = Table | Keyed | RecordBlocks | Source


def load(given: object, name: str, key_names: Sequence[str]) -> Content:
    """Open a path, or take in-memory data. A header or a record has one of `key_names`."""
    content = load_lazily(given, name, key_names)
    if isinstance(content, Keyed) and isinstance(content.entries, records.LazyObject):
        return Keyed(content.origin, dict(content.entries))
    return content.whole() if isinstance(content, TableBlocks) else content


def load_lazily(given: object, name: str, key_names: Sequence[str]) -> Content | TableBlocks:
    """As `load`, for a reader that can take its input a part at a time."""
    if isinstance(given, Table | Keyed):
        return given
    if isinstance(given, str | os.PathLike | Source):
        return _load_file(given if isinstance(given, Source) else Source(given), key_names)
    return frames.from_frame(given, name) or load_value(given, Origin(name, None), key_names)


def _load_file(source: Source, key_names: Sequence[str]) -> Content | TableBlocks:
    start = source.head.lstrip()
    if not start:
        raise source.origin.error("it is empty", hint="Check the step that writes it.")
    if start.startswith(b"PAR1"):
        return TableBlocks(
            Origin(source.origin.name, "row"),
            partial(frames.read_parquet_blocks, source),
            partial(frames.read_parquet, source),
        )
    if start.startswith(WORKBOOKS):
        return workbooks.read_workbook(source, key_names)
    for magic, what in _OTHER_FORMATS.items():
        if start.startswith(magic):
            raise source.origin.error(f"this is {what}", hint=f"Give it as {FORMATS}, plain, gzip or zstd.")
    if start.startswith((b"{", b"[")) and source.suffix not in {".csv", ".tsv"}:
        if records.is_json_lines(source):
            return RecordBlocks(source.origin, lambda: records.read_json_lines(source), source)
        return load_value(records.decode_lazily(source), source.origin, key_names)
    if header := delimited.find_header(source, key_names):
        return TableBlocks(
            source.origin,
            partial(delimited.read_blocks, source, header),
            partial(delimited.read_delimited, source, header),
        )
    first = source.decode(start.splitlines()[0])
    if source.suffix in {".json", ".jsonl", ".ndjson"}:
        raise source.origin.error(
            f"{brief(first)} is not JSON", 1, hint="Remove what stands before the data."
        )
    if source.suffix == ".csv" and len(first.split()) <= first.count(",") + first.count(";") + 1:
        raise delimited.NoHeader(key_names[0], brief(first), source.origin.place(1))
    return source


def load_value(value: object, origin: Origin, key_names: Sequence[str], depth: int = 0) -> Content:
    if isinstance(value, Iterator):
        value = list(value)
    elif hasattr(value, "to_dict") and getattr(
        getattr(value, "index", None), "is_unique", False
    ):  # a pandas Series
        value = value.to_dict()
    if not isinstance(value, Mapping | list | tuple):
        raise origin.error(
            f"cannot read {brief(value)}",
            hint="Pass a path, a dict, a list of dicts, or a pandas or Polars frame.",
        )
    if not value:
        raise origin.error("it is empty", hint="Check the step that makes it.")
    if not isinstance(value, Mapping):
        block = records.in_memory(value, origin.name)
    elif not (keys := [key for key in islice(value, 50) if is_named(str(key), key_names)]):
        if len(value) == 1 and (wrapper := next(iter(value))) in _WRAPPERS and depth < limits.NESTING:
            return load_value(value[wrapper], origin, key_names, depth + 1)
        return Keyed(Origin(origin.name, None), value)
    elif isinstance(value[keys[0]], str) or not isinstance(value[keys[0]], Sized):
        block = Records(origin, [1], [dict(value)])
    else:
        return _from_columns(value, origin)
    return RecordBlocks(block.origin, lambda: [block])


def _from_columns(columns: Mapping[Any, Any], origin: Origin) -> Table:
    """A list for each column, or a mapping by row as pandas writes JSON."""
    cells = {
        str(name): each.values() if isinstance(each, Mapping) else each for name, each in columns.items()
    }
    if (
        len(
            {
                len(each) if isinstance(each, Sized) and not isinstance(each, str) else None
                for each in cells.values()
            }
        )
        > 1
    ):
        raise origin.error(
            f"the columns {some(cells)} differ in length", hint="Give each a value for every row."
        )
    rows = side_by_side([column_of(name, list(each)) for name, each in cells.items()], origin)
    return numbered(rows, Origin(origin.name, "row"))
