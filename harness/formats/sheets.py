"""Writes tables that people open in a spreadsheet."""

from pathlib import Path

import polars as pl

from harness.formats.output import write_whole


def write_table(path: Path, rows: pl.DataFrame) -> None:
    """As CSV or JSON Lines, by its suffix. The mark tells a spreadsheet that it is UTF-8."""
    text = (
        spreadsheet_safe(rows).write_csv(include_bom=True)
        if path.suffix.lower() == ".csv"
        else rows.write_ndjson()
    )
    write_whole(path, text.encode())


def spreadsheet_safe(table: pl.DataFrame) -> pl.DataFrame:
    joined = pl.col(pl.List(pl.String), pl.List(pl.Null)).cast(pl.List(pl.String)).list.join("; ")
    table = table.with_columns(joined.replace("", None))
    return table.with_columns(_as_text(name) for name, dtype in table.schema.items() if dtype == pl.String)


def _as_text(name: str) -> pl.Expr:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    cell = pl.col(name)
    formula = cell.str.contains(r"^[=+\-@\t\r]") & ~cell.str.contains(r"^-[0-9]+$")
    return pl.when(formula).then("'" + cell).otherwise(cell).alias(name)
