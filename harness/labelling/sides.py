"""Reads the two sides of an agreement, so that a label has the same name on both."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from harness.formats import beir, detect
from harness.formats.grades import GRADE
from harness.formats.labels import read_labels
from harness.formats.quote_columns import COLUMNS, QUOTE
from harness.formats.table import DOC_ID, LINE, QUERY_ID, QUERY_TEXT, Table, is_named
from harness.labelling.agreement import Side
from harness.labelling.proposals import propose
from harness.labelling.sheet import END, START, as_sheet, grade_of_yes
from harness.labels import Labels


def read_sides(given: Sequence[object], min_grades: Sequence[float]) -> list[Side]:
    contents = list(map(_load, given, min_grades))
    first, second = map(_as_sheet, contents)
    if first and second and (_grades_passages(first) or _grades_passages(second)):
        has_offsets = all(sheet.find([START]) and sheet.find([END]) for sheet in (first, second))
        sides = [
            replace(_read_side(_by_passage(sheet, has_offsets), level), sheet=sheet)
            for sheet, level in zip((first, second), min_grades, strict=True)
        ]
    elif not (first and second) and (sheet := first or second):
        own = 0 if first else 1
        other = _read_side(contents[1 - own], min_grades[1 - own])
        content = _as_merged(sheet, other.labels) if other.labels.has_quotes else contents[own]
        side = replace(_read_side(content, min_grades[own]), unjudged=sheet.rows["grade"].null_count())
        sides = [side, other] if first else [other, side]
    else:
        sides = list(map(_read_side, contents, min_grades))
    return [replace(side, labels=_named_like(side.labels, sides)) for side in sides]


def as_merged(sheet: Table, like: Labels) -> Labels:
    """The labels that the sheet would add to these."""
    return read_labels(_as_merged(sheet, like))


def _as_merged(sheet: Table, like: Labels) -> Table:
    rows = propose([sheet], like, yes=1)  # Each yes already has its grade.
    rows = rows.select("query_id", "query", "doc_id", *COLUMNS, "grade", "source")
    return replace(sheet, rows=rows.with_columns(sheet.rows.drop_nulls("grade")[LINE]))


def _load(given: object, min_grade: float) -> object:
    """In a table, yes is a relevant grade and `NA` is a blank one."""
    if beir.as_folder(given):
        return given
    content = detect.load(given, "labels", (*QUERY_ID, *QUERY_TEXT))
    table = content.whole() if isinstance(content, detect.RecordBlocks) else content
    # With neither ids nor quotes, a column such as `relevant` holds the ids.
    if not (isinstance(table, Table) and any(is_named(each, (*DOC_ID, *QUOTE)) for each in table.columns)):
        return table
    if not (name := table.find(GRADE)):
        return table
    grades, unreadable = table.try_numbers(name, yes_no=True)
    if unreadable.any():
        return table
    is_yes = ((grades == 1) & ~table.text(name).str.contains(r"\d")).fill_null(False)
    grades = grades.fill_nan(None).set(is_yes, grade_of_yes(min_grade))
    return replace(table, rows=table.rows.with_columns(grades.alias(name)))


def _as_sheet(content: object) -> Table | None:
    if not (isinstance(content, Table) and content.find(["doc_id"]) and content.find(GRADE)):
        return None
    if content.find(["start"]) or not (content.find(["text"]) or content.find([START])):
        return None
    sheet = as_sheet(content)
    ids = sheet.rows.drop_nulls("grade")["doc_id"]
    return sheet if (len(ids) or content.find(["grade"])) and not ids.has_nulls() else None


def _grades_passages(sheet: Table) -> bool:
    """As a pool for quotes does. There, two ways of chunking may give one id to different passages."""
    named = sheet.rows.select(pl.col("^(query_id|query|doc_id)$"))
    has_namesakes = named.with_columns(sheet.rows["text"]).n_unique() > named.n_unique()
    return bool(has_namesakes or sheet.find(QUOTE) or sheet.find([START]))


def _by_passage(sheet: Table, has_offsets: bool) -> Table:
    """A row goes by its id and its offsets or else its text, whatever part of that a person quoted."""
    rows = sheet.rows.select(LINE, pl.col("^(query_id|query|doc_id|grade|source)$"))
    text = sheet.text("text").str.strip_chars_start("[")  # A quote in brackets is taken for a list.
    rows = rows.with_columns(quote=text)
    if has_offsets:
        start, end = (sheet.numbers(sheet.find([name]) or name).fill_nan(None) for name in (START, END))
        rows = rows.with_columns(
            start=pl.when(start < end).then(start),
            end=pl.when(start < end).then(end),
            quote=pl.when(start < end).then(None).otherwise("quote"),
        )
    return replace(sheet, rows=rows)


def _read_side(content: object, min_grade: float) -> Side:
    """A blank grade is no label here, though scoring counts it as 1."""
    unjudged = 0

    def without_blanks(tables: list[Table]) -> list[Table]:
        nonlocal unjudged
        table, *others = tables
        names_something = pl.any_horizontal(pl.col("^(doc_id|quote|start)$").is_not_null())
        graded = table.rows.filter(pl.col("grade").is_not_null() | ~names_something)
        if not graded["grade"].count():
            if not (isinstance(content, Table) and content.find(GRADE)):
                return tables
            raise table.origin.error(
                "no row has a grade", hint="Fill it in with labels review or labels judge."
            )
        unjudged = table.rows.height - graded.height
        return [replace(table, rows=graded), *others]

    labels = read_labels(content, inspect=without_blanks)
    notices = tuple(notice for notice in labels.notices if notice.code != "blank-grade")
    return Side(replace(labels, notices=notices), min_grade, unjudged)


def _named_like(labels: Labels, sides: Sequence[Side]) -> Labels:
    """A query that goes by its text alone takes the id that the other side gives that text."""
    has_no_id = pl.col("query_id") == pl.col("query")
    if labels.queries.filter(has_no_id).is_empty():
        return labels
    [other, *_] = (side.labels for side in sides if side.labels is not labels)
    named = other.queries.filter(~has_no_id, pl.col("query").is_unique())
    named = named.join(labels.queries, on="query_id", how="anti")
    ids = pl.col("query_id").replace(named["query"], named["query_id"])
    return replace(labels, queries=labels.queries.with_columns(ids))
