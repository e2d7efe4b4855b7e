"""Writes tables that people open in a spreadsheet."""

from pathlib import Path

import polars as pl

from harness.errors import InputError
from harness.formats.guards import protect
from harness.formats.output import write_whole
from harness.formats.workbooks import MOST_ROWS, as_workbook


def write_table(path: Path, rows: pl.DataFrame) -> None:
    """As CSV, TSV, xlsx or JSON Lines, by its suffix. Every reader gives the text back as it was."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix == ".xlsx":
        if rows.height > MOST_ROWS:
            raise InputError(
                f"{rows.height:,} rows do not fit on a sheet", place=str(path), hint="End the name in .csv."
            )
        data = as_workbook(protect(_lists_joined(rows), typed=True))
    elif separator := {".csv": ",", ".tsv": "\t"}.get(suffix):
        # The mark tells a spreadsheet that it is UTF-8.
        data = protect(_lists_joined(rows)).write_csv(include_bom=True, separator=separator).encode()
    else:
        data = rows.write_ndjson().encode()
    write_whole(path, data)


def _lists_joined(table: pl.DataFrame) -> pl.DataFrame:
    joined = pl.col(pl.List(pl.String), pl.List(pl.Null)).cast(pl.List(pl.String)).list.join("; ")
    return table.with_columns(joined.replace("", None))


def spreadsheet_safe(table: pl.DataFrame) -> pl.DataFrame:
    """For reports, which programs read too: only formulas are guarded."""
    table = _lists_joined(table)
    return table.with_columns(_as_text(name) for name, dtype in table.schema.items() if dtype == pl.String)


def _as_text(name: str) -> pl.Expr:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    cell = pl.col(name)
    formula = cell.str.contains(r"^[=+\-@\t\r]") & ~cell.str.contains(r"^-[0-9]+$")
    return pl.when(formula).then("'" + cell).otherwise(cell).alias(name)
