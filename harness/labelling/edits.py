"""Edits of a table, and a merge as such edits in that table's own column names and spellings."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import polars as pl

from harness.formats.doc_columns import doc_lists, labelled_column
from harness.formats.grades import GRADE
from harness.formats.guards import FORMULA, guard
from harness.formats.quote_columns import COLUMNS, END, QUOTE, START, read_quotes
from harness.formats.table import LINE, QUERY_ID, QUERY_TEXT, Table, is_id_name
from harness.labelling.merge import Plan
from harness.labelling.sheet import with_whole_grades

Cells = dict[str, Any]


class CannotHold(Exception):
    """The file has no place for what it is given. The argument says what that is."""


@dataclass(frozen=True)
class Edits:
    new_columns: list[str]
    # Each has the `LINE` of some rows, and new cells for them. A later one wins.
    changes: list[pl.DataFrame]
    additions: pl.DataFrame
    removals: set[int]

    def by_line(self, spell: Callable[[pl.DataFrame], pl.DataFrame] = pl.DataFrame) -> dict[int, Cells]:
        changed: dict[int, Cells] = {}
        for rows in self.changes:
            for line, cells in zip(rows[LINE], spell(rows.drop(LINE)).iter_rows(named=True), strict=True):
                changed[line] = changed.get(line, {}) | cells
        return changed


def edits_of(table: Table, plan: Plan) -> Edits:
    own = _own_columns(table)
    added, replaced = plan.added, plan.replaced
    if "query_id" not in own:
        added = added.with_columns(query=pl.coalesce("query", "query_id"), query_id=None)
    elif "query" not in own:  # The queries file has the text of those that are not new.
        added = added.with_columns(query=pl.when(pl.col("q").is_null()).then("query"))
    given = pl.concat([added, replaced.select("grade", "source")], how="diagonal")
    needed = [name for name in ("query", "doc_id", "grade", *COLUMNS, "source") if given[name].count()]
    if "grade" not in own and (given["grade"] == 1).all():
        needed.remove("grade")
    names = own | {name: name for name in needed if name not in own}
    spellings = _spellings(table, own.get("grade"))
    is_listed = "doc_id" in own and doc_lists(table, own["doc_id"]) is not None

    def cells(labels: pl.DataFrame) -> pl.DataFrame:
        labels = labels.with_columns(_spelled(labels["grade"], spellings))
        for name in {"query_id", "doc_id"} & {*labels.columns} & own.keys():
            if table.rows[own[name]].dtype.is_integer():
                labels = labels.with_columns(_as_integers(labels[name]))
        if is_listed and "doc_id" in labels:
            labels = labels.with_columns(
                pl.when(pl.col("doc_id").is_not_null()).then(pl.concat_list("doc_id"))
            )
        written = {column: name for name, column in (names | {LINE: LINE}).items() if name in labels}
        return labels.select(labels[name].alias(column) for column, name in written.items())

    changes = []
    if "grade" in names and not spellings:  # Until now every row was relevant without saying so.
        naming = [own[name] for name in ("doc_id", "quote", "start") if name in own]
        rows = table.rows.select(LINE, *naming).iter_rows()
        lines = [line for line, *named in rows if set(map(str, named)) - {"None", "", "[]"}]
        changes.append(
            cells(pl.DataFrame({LINE: lines, "grade": [1.0] * len(lines)}).cast({"grade": pl.Float64}))
        )
    if replaced.height:
        changes.append(cells(_located(table, own, replaced, is_listed=is_listed)))
    removed = _located(table, own, plan.removed, is_listed=is_listed)[LINE] if plan.removed.height else ()
    new_columns = [column for name, column in names.items() if name not in own]
    return Edits(new_columns, changes, cells(added), set(removed))


def as_number(grade: float) -> int | float:
    return int(grade) if grade.is_integer() else grade


def as_text(rows: pl.DataFrame, *, typed: bool = False) -> pl.DataFrame:
    """Text is guarded against a spreadsheet; but ids, which other programs match, only against being run.

    A `typed` file takes numbers as they are.
    """

    def column(cells: pl.Series) -> pl.Series:
        if cells.dtype == pl.List:
            cells = pl.Series(cells.name, [each and json.dumps(each) for each in cells.to_list()], pl.String)
        if cells.dtype != pl.String:
            if typed and cells.dtype.is_numeric():
                return cells
            texts = cells.cast(pl.String)
            return texts.str.strip_suffix(".0") if cells.dtype.is_float() else texts
        if typed or not is_id_name(cells.name):
            return guard(cells, typed=typed)
        would_run = cells.str.contains(f"^{FORMULA}")
        exact = guard(cells, typed=True)
        return guard(cells).zip_with(would_run, exact) if would_run.any() else exact

    return pl.DataFrame(list(map(column, rows)))


def _spelled(grades: pl.Series, spellings: dict[float, Any]) -> pl.Series:
    """As the file writes them. Words come as categories, so that they are not guarded like text."""
    cells = {grade: spellings.get(grade, as_number(grade)) for grade in grades.unique()}
    if any(isinstance(cell, str) and cell != str(as_number(grade)) for grade, cell in cells.items()):
        return grades.replace_strict(list(cells), list(map(str, cells.values()))).cast(pl.Categorical)
    if all(isinstance(cell, bool) for cell in cells.values()):
        return grades.cast(pl.Boolean)
    return (
        grades
        if any(isinstance(cell, float) for cell in cells.values())
        else with_whole_grades(grades.to_frame())["grade"]
    )


def _as_integers(ids: pl.Series) -> pl.Series:
    numbers = ids.cast(pl.Int64, strict=False)
    return numbers if numbers.cast(pl.String).eq_missing(ids).all() else ids


def _own_columns(table: Table) -> dict[str, str]:
    found = {
        "query_id": table.find(QUERY_ID),
        "query": table.find(QUERY_TEXT),
        "quote": table.find(QUOTE),
        "start": table.find(START),
        "end": table.find(END),
        "source": table.find(["source"]),
    }
    found["doc_id"] = labelled_column(table, beside_quotes=bool(read_quotes(table)))
    found["grade"] = Table(table.rows.drop(found["doc_id"] or []), table.origin).find(GRADE)
    return {name: column for name, column in found.items() if column}


def _spellings(table: Table, column: str | None) -> dict[float, Any]:
    """How the file writes each grade that it has: 1, 1.0, yes or true."""
    if column is None:
        return {}
    cells = table.rows[column]
    if cells.dtype.is_nested():
        raise CannotHold("a row for each label")
    pairs = pl.DataFrame({"grade": table.try_numbers(column, yes_no=True)[0].fill_nan(None), "cell": cells})
    return dict(pairs.drop_nulls().unique("grade", keep="first").iter_rows())


def _located(table: Table, own: dict[str, str], replaced: pl.DataFrame, *, is_listed: bool) -> pl.DataFrame:
    """The line of each label that is replaced, with its new grade and source."""
    if is_listed:
        raise CannotHold("a new grade for one id of a list")
    rows = table.rows.select(
        LINE, **{name: table.ids(own.get(name)) for name in ("query_id", "query", "doc_id", "quote")}
    ).with_columns(
        start=table.numbers(own["start"]).cast(pl.Int64, strict=False)
        if "start" in own
        else pl.lit(None, pl.Int64)
    )
    replaced = replaced.with_columns(
        pl.col("quote").str.strip_chars(), query=pl.coalesce("query", "query_id")
    )
    has_id = pl.col("query_id").is_not_null()
    return pl.concat(
        some.join(replaced, on=[query, "doc_id", "quote", "start"], nulls_equal=True).select(
            LINE, "grade", "source"
        )
        for query, some in (("query_id", rows.filter(has_id)), ("query", rows.filter(~has_id)))
    )
