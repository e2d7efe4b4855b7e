"""Turns a merge into edits of a table of labels, in that table's own column names and spellings."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from harness.formats.doc_columns import doc_column, doc_lists
from harness.formats.grades import GRADE
from harness.formats.guards import guard
from harness.formats.quote_columns import QUOTE, read_quotes
from harness.formats.table import LINE, QUERY_ID, QUERY_TEXT, Table, is_id_name
from harness.labelling.merge import Plan

Cells = dict[str, Any]


class CannotHold(Exception):
    """The label file has no place for what it is given. The argument says what that is."""


@dataclass(frozen=True)
class Edits:
    columns: list[str]
    new_columns: list[str]
    # By the number of the line, row or item.
    changes: dict[int, Cells]
    additions: list[Cells]
    removals: set[int]


def edits_of(table: Table, plan: Plan) -> Edits:
    own = _own_columns(table)
    added, replaced = plan.added, plan.replaced
    if "query_id" not in own:
        added = added.with_columns(query=pl.coalesce("query", "query_id"), query_id=None)
    elif "query" not in own:  # The queries file has the text of those that are not new.
        added = added.with_columns(query=pl.when(pl.col("q").is_null()).then("query"))
    given = pl.concat([added, replaced.select("grade", "source")], how="diagonal")
    needed = [
        name
        for name in ("query", "doc_id", "grade", "quote", "start", "end", "source")
        if given[name].count()
    ]
    if "grade" not in own and (given["grade"] == 1).all():
        needed.remove("grade")
    names = own | {name: name for name in needed if name not in own}
    spellings = _spellings(table, own.get("grade"))
    is_listed = "doc_id" in own and doc_lists(table, own["doc_id"]) is not None

    def cells(label: Cells) -> Cells:
        label["grade"] = spellings.get(label["grade"], as_number(label["grade"]))
        for name in {"query_id", "doc_id"} & label.keys() & own.keys():
            if table.rows[own[name]].dtype.is_integer():
                label[name] = _as_integer(label[name])
        if is_listed and label.get("doc_id"):
            label["doc_id"] = [label["doc_id"]]
        return {column: label[name] for name, column in names.items() if name in label}

    changes: dict[int, Cells] = {}
    if "grade" in names and not spellings:  # Until now every row was relevant without saying so.
        naming = [own[name] for name in ("doc_id", "quote", "start") if name in own]
        rows = table.rows.select(LINE, *naming).iter_rows()
        changes = {
            line: {names["grade"]: 1} for line, *named in rows if set(map(str, named)) - {"None", "", "[]"}
        }
    for line, grade, source in _located(table, own, replaced, is_listed=is_listed).iter_rows():
        changes[line] = cells({"grade": grade, "source": source})
    return Edits(
        table.columns,
        [column for name, column in names.items() if name not in own],
        changes,
        [
            {column: value for column, value in cells(label).items() if value is not None}
            for label in added.iter_rows(named=True)
        ],
        {line for line, _, _ in _located(table, own, plan.removed, is_listed=is_listed).iter_rows()},
    )


def as_number(grade: float) -> int | float:
    return int(grade) if grade.is_integer() else grade


def as_text(rows: list[Cells], columns: list[str], *, typed: bool = False) -> Iterator[tuple[str, ...]]:
    """Text is guarded against a spreadsheet; but ids, which other programs match, only against being run."""

    def column(name: str) -> pl.Series:
        values = (row.get(name) for row in rows)
        texts = (
            "" if each is None else json.dumps(each) if isinstance(each, list) else str(each)
            for each in values
        )
        cells = pl.Series(name, list(texts), pl.String)
        is_exact = ~cells.str.contains(r"^[=+\-@]") & is_id_name(name) | typed
        return guard(cells, typed=True).zip_with(is_exact, guard(cells))

    return pl.DataFrame(list(map(column, columns))).iter_rows()


def _as_integer(text: str | None) -> int | str | None:
    return int(text) if text and text.isascii() and text.isdigit() and str(int(text)) == text else text


def _own_columns(table: Table) -> dict[str, str]:
    found = {
        "query_id": table.find(QUERY_ID),
        "query": table.find(QUERY_TEXT),
        "quote": table.find(QUOTE),
        "start": table.find(["start", "start_index"]),
        "end": table.find(["end", "end_index"]),
        "source": table.find(["source"]),
    }
    is_quoting = bool(read_quotes(table))
    found["doc_id"] = doc_column(table, beside_quotes=is_quoting) or (
        None if is_quoting else table.find(["id"])
    )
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
    if is_listed and replaced.height:
        raise CannotHold("a new grade for one id of a list")
    if replaced.is_empty():
        return replaced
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
