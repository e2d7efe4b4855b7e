"""Writes tables that people open in a spreadsheet."""

from io import BytesIO
from pathlib import Path

import polars as pl

from harness.errors import InputError
from harness.formats.guards import guard_formulas, protect
from harness.formats.output import write_whole
from harness.formats.workbooks import MOST_ROWS, as_workbook


def write_table(path: Path, rows: pl.DataFrame) -> None:
    write_whole(path, table_bytes(path, rows))


def table_bytes(path: Path, rows: pl.DataFrame) -> bytes:
    """As CSV, TSV, xlsx or JSON Lines, by its suffix. Every reader gives the text back as it was."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    file = BytesIO()
    if suffix == ".xlsx":
        if rows.height > MOST_ROWS:
            raise InputError(
                f"{rows.height:,} rows do not fit on a sheet", place=str(path), hint="End the name in .csv."
            )
        file.write(as_workbook(protect(_lists_joined(rows), typed=True)))
    elif separator := {".csv": ",", ".tsv": "\t"}.get(suffix):
        # The mark tells a spreadsheet that it is UTF-8.
        protect(_lists_joined(rows)).write_csv(file, include_bom=True, separator=separator)
    else:
        rows.write_ndjson(file)
    return file.getvalue()


def _lists_joined(table: pl.DataFrame) -> pl.DataFrame:
    joined = pl.col(pl.List(pl.String), pl.List(pl.Null)).cast(pl.List(pl.String)).list.join("; ")
    return table.with_columns(joined.replace("", None))


def spreadsheet_safe(table: pl.DataFrame) -> pl.DataFrame:
    """For reports, which programs read too: only formulas are guarded."""
    table = _lists_joined(table)
    return table.with_columns(guard_formulas(column) for column in table if column.dtype == pl.String)
