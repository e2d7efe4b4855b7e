"""A pool as a sheet: a row for each query and result, whose grade a person or a model fills in."""

from pathlib import Path

import polars as pl

from harness.formats import detect, records
from harness.formats.sheets import write_table
from harness.formats.table import LINE, QUERY_ID, QUERY_TEXT, Table


def read_sheet(path: Path) -> Table:
    """Every column as text, but `grade` as a float or null. `query`, `text` and `source` are always there."""
    content = detect.load(path, "sheet", (*QUERY_ID, *QUERY_TEXT))
    table = records.join_tables(content.read()) if isinstance(content, detect.RecordBlocks) else content
    if not isinstance(table, Table):
        raise table.origin.error("this is no sheet", hint="Make one with harness labels pool.")
    grade = table.numbers("grade", yes_no=True).fill_nan(None) if "grade" in table.columns else None
    names = dict.fromkeys([*table.columns, "query", "text", "source"])
    cells = {name: table.text(name if name in table.columns else None) for name in names}
    return Table(
        table.rows.with_columns(**cells).with_columns(grade=grade).cast({"grade": pl.Float64}), table.origin
    )


def write_sheet(path: Path, rows: pl.DataFrame) -> None:
    if (rows["grade"] == rows["grade"].floor()).all():
        rows = rows.cast({"grade": pl.Int64})
    write_table(path, rows.drop(LINE, strict=False))
