"""Parquet files, and pandas and Polars frames."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader, BytesIO
from typing import TYPE_CHECKING, Any

import polars as pl

from harness.errors import Origin
from harness.formats.expansion import DamagedFooter, check_parquet, check_text
from harness.formats.records import flatten
from harness.formats.source import Source
from harness.formats.table import ReadWhole, Table, is_id_name, numbered, plain_names, side_by_side

if TYPE_CHECKING:
    import pandas as pd

# What pandas and Arrow put in one row group, and a multiple of what Polars does.
PARQUET_ROWS = 1 << 20


@contextmanager
def scan_parquet(source: Source) -> Iterator[pl.LazyFrame]:
    with source.open() as stream:
        try:
            file = stream if isinstance(stream, BufferedReader) else BytesIO(source.read())
            check_parquet(file, source)
            yield pl.scan_parquet(file)
        except (DamagedFooter, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise source.origin.error(
                f"the Parquet data is damaged or cut off ({error})", hint="Copy or export the file again."
            ) from None


def read_parquet(source: Source) -> Table:
    with scan_parquet(source) as rows:
        return numbered(_unpacked(rows, source), Origin(source.origin.name, "row"))


def read_parquet_blocks(source: Source) -> Iterator[Table]:
    if source.is_compressed or source.remote:  # Each block would fetch all of it again.
        raise ReadWhole
    with scan_parquet(source) as rows:
        total, schema = rows.select(pl.len()).collect().item(), rows.collect_schema()
    # pandas stores integers with gaps as floats, and only the whole column shows whether it has gaps.
    if any(is_id_name(name) and kind.is_float() for name, kind in schema.items()):
        raise ReadWhole
    for start in range(0, total or 1, PARQUET_ROWS):
        with scan_parquet(source) as rows:  # What was read of an open file stays in memory.
            block = _unpacked(rows.slice(start, PARQUET_ROWS), source)
        yield numbered(block, Origin(source.origin.name, "row"), start + 1)


def from_frame(frame: object, name: str) -> Table | None:
    """The frame as a table with rows counted from 0, as its library does; None if it is no frame."""
    origin = Origin(name, "row")
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return numbered(_unnest(frame.lazy().collect(), origin), origin, 0)
    pandas = sys.modules.get("pandas")  # Whoever has a pandas frame has imported it.
    if pandas is None or not isinstance(frame, pandas.DataFrame):
        return None
    plain_names(list(map(str, frame.columns)), origin)
    levels = [level for level in frame.index.names if level is not None and level not in frame.columns]
    columns = dict(frame.items()) | {
        level: frame.index.get_level_values(level).to_series() for level in levels
    }
    converted = [column for key, cells in columns.items() for column in _from_pandas(str(key), cells)]
    return numbered(side_by_side(converted, origin), origin, 0)


def _unpacked(scan: pl.LazyFrame, source: Source) -> pl.DataFrame:
    rows = _unnest(scan.collect(), source.origin)
    check_text(rows, source)
    return rows


def _unnest(rows: pl.DataFrame, origin: Origin) -> pl.DataFrame:
    def flat(column: pl.Series) -> Iterator[pl.Series]:
        if column.dtype != pl.Struct:
            yield column
            return
        for field in column.struct.unnest().get_columns():
            yield from flat(field.alias(f"{column.name}.{field.name}"))

    return side_by_side([each for column in rows.get_columns() for each in flat(column)], origin)


def _from_pandas(name: str, cells: "pd.Series[Any]") -> list[pl.Series]:
    """Polars' own conversion needs pyarrow, and fails on a column of mixed types."""
    import numpy as np

    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "biuf":
        return [pl.Series(name, cells.to_numpy(), nan_to_null=True)]
    if getattr(cells.dtype, "storage", None) == "pyarrow":
        return [pl.from_pandas(cells).alias(name)]
    return list(flatten(name, cells.astype(object).tolist()))


def to_pandas(rows: pl.DataFrame) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(
        {
            column.name: column.to_list() if column.dtype == pl.List else column.to_numpy(writable=True)
            for column in rows
        }
    )
