"""A pool as a sheet: a row for each query and result, whose grade a person or a model fills in."""

from dataclasses import replace
from math import ceil
from pathlib import Path

import polars as pl

from harness.formats import detect
from harness.formats.grades import GRADE
from harness.formats.sheets import write_table
from harness.formats.source import Source
from harness.formats.table import DOC_ID, LINE, QUERY_ID, QUERY_TEXT, Table
from harness.labels import Labels

# Where the result lies. Plain `start` and `end` would make quotes if the sheet were read as labels.
PARENT, START, END = "parent_id", "chunk_start", "chunk_end"
# The source of a label that a person gave without a name.
PERSON = "human"
# With no suite to show the scale, TREC's.
USUAL_TOP_GRADE = 3
# Where the grade was written as yes: whose it was. What yes is worth depends on the suite.
_YES_FROM = "\0yes from"
SUFFIXES = (".csv", ".xlsx", ".jsonl")
# A score is a retriever's, so a run cannot pass for a graded sheet.
_GRADE = [name for name in GRADE if not name.startswith("score")]
_NAMES = (QUERY_ID, QUERY_TEXT, DOC_ID, ("text",), _GRADE, ("source",))


def read_sheet(path: Path) -> Table:
    return as_sheet(load_table(path))


def load_table(file: Path | Source) -> Table:
    content = detect.load(file, "sheet", (*QUERY_ID, *QUERY_TEXT))
    table = content.whole() if isinstance(content, detect.RecordBlocks) else content
    if not isinstance(table, Table):
        raise table.origin.error("this is no sheet", hint="Make one with harness labels pool.")
    return table


def own_names(table: Table) -> dict[str, str]:
    """What the table calls each of a sheet's columns."""
    return {names[0]: found for names in _NAMES if (found := table.find(names))}


def as_sheet(table: Table) -> Table:
    """`grade` is a float or null. It is always there, as are `query`, `text` and `source`."""
    table = replace(table, rows=table.rows.rename({own: name for name, own in own_names(table).items()}))
    cells: dict[str, pl.Series] = {
        name: table.ids(name) for name in ("query_id", "doc_id") if name in table.columns
    }
    cells |= {name: _untrimmed(table, name) for name in ("query", "text")}
    grade = table.numbers("grade", yes_no=True).fill_nan(None) if "grade" in table.columns else None
    rows = table.rows.with_columns(**cells, grade=grade, source=table.optional(["source"]))
    if grade is not None:
        is_word = table.try_numbers("grade")[1] | (table.rows["grade"].dtype == pl.Boolean)
        if (is_yes := is_word & (grade == 1)).any():
            rows = rows.with_columns(pl.when(is_yes).then(pl.col("source").fill_null("")).alias(_YES_FROM))
    return replace(table, rows=rows.cast({"grade": pl.Float64}))


def says_yes(rows: pl.DataFrame) -> pl.Series:
    """The rows that were read as yes, and that nobody has graded since."""
    if _YES_FROM not in rows.columns:
        return pl.repeat(False, rows.height, eager=True)
    return ((rows["grade"] == 1) & (rows[_YES_FROM] == rows["source"].fill_null(""))).fill_null(False)


def grade_of_yes(min_grade: float) -> int:
    return max(1, ceil(min_grade))


def _untrimmed(table: Table, name: str) -> pl.Series:
    if name not in table.columns or table.rows[name].dtype != pl.String:
        return table.text(table.find([name]))
    cells = table.rows[name]
    return cells if (is_filled := cells.str.contains(r"\S")).all() else cells.set(~is_filled, None)


def write_sheet(path: Path, rows: pl.DataFrame) -> None:
    is_yes, rows = says_yes(rows), with_whole_grades(rows.drop(LINE, _YES_FROM, strict=False))
    if is_yes.any():
        rows = rows.with_columns(rows["grade"].cast(pl.String).set(is_yes, "yes"))
    write_table(path, rows)


def with_whole_grades(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.cast({"grade": pl.Int64}) if (rows["grade"] == rows["grade"].floor()).all() else rows


def takes_quotes(labels: Labels) -> pl.Series:
    """For each query, whether its new labels are quotes: as its own are, or else as most are."""
    has_labels = pl.int_range(labels.queries.height, eager=True).is_in(
        labels.rows["q"].cast(pl.Int64).implode()
    )
    return labels.queries_with_quotes | (~has_labels & is_mostly_quotes(labels))


def is_mostly_quotes(labels: Labels) -> bool:
    return labels.is_quote.sum() * 2 > labels.rows.height
