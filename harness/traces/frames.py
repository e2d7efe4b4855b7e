"""The rows of Parquet files and of pandas and Polars frames, as plain values."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from harness.formats.cells import is_missing
from harness.formats.frames import scan_parquet
from harness.formats.source import Source
from harness.traces.containers.registry import Record


def parquet_columns(source: Source) -> list[str]:
    with scan_parquet(source) as rows:
        return rows.collect_schema().names()


def parquet_rows(source: Source) -> Iterator[Record]:
    with scan_parquet(source) as rows:
        yield from frame_rows(rows)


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
