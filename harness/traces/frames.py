"""The rows of Parquet files and of pandas and Polars frames, as plain values."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from harness import limits
from harness.formats.cells import is_missing
from harness.formats.frames import scan_parquet
from harness.formats.source import Source, check_expansion
from harness.traces.containers.registry import Record

_ROWS_AT_ONCE = 2000


def parquet_columns(source: Source) -> list[str]:
    if source.remote and not source.is_compressed:
        size, source = source.size, Source(source.origin.name, _footer(source))
        source.size = size  # What it unpacks to is held against the whole.
    with scan_parquet(source) as rows:
        return rows.collect_schema().names()


def _footer(source: Source) -> bytes:
    """The end of a Parquet file, which has its schema. Polars would fetch the whole."""
    with source.open() as stream:
        stream.seek(max(0, source.size - 8))
        size = int.from_bytes(stream.read(4), "little")
        stream.seek(max(0, source.size - size - 12))
        return stream.read()


def parquet_rows(source: Source, start: float, end: float) -> Iterator[tuple[int, Iterator[Record], int]]:
    """The rows between two shares of a file, in batches: how many come before, the rows, and their size."""
    with scan_parquet(source) as rows:
        height = rows.select(pl.len()).collect().item()
        before, last = int(start * height), int(end * height)
        for batch in rows[before:last].collect_batches(chunk_size=_ROWS_AT_ONCE):
            size = int(batch.estimated_size())
            check_expansion(size, source.size, source.origin, limits.PARQUET_EXPANSION)
            yield before, frame_rows(batch), size
            before += batch.height
        if before < last:
            raise pl.exceptions.ComputeError("rows are missing")


def frame_rows(frame: Any) -> Iterator[Record]:
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        times = pl.selectors.datetime().dt.epoch("ns")
        yield from frame.lazy().with_columns(times).collect().iter_rows(named=True)
        return
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(levels) if levels else frame
    names = list(map(str, frame.columns))
    for cells in frame.itertuples(index=False, name=None):
        yield dict(zip(names, map(_plain, cells), strict=True))


def _plain(cell: Any) -> Any:
    if type(cell) is str:
        return cell
    if type(cell).__module__ == "numpy":
        cell = cell.tolist()
    if isinstance(cell, dict):
        return {key: _plain(value) for key, value in cell.items()}
    if isinstance(cell, list | tuple):
        return list(map(_plain, cell))
    return None if is_missing(cell) else cell
