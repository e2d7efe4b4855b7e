"""Finds the grades in a table of labels. Where it has none, every row is relevant."""

import polars as pl

from harness.errors import Notice
from harness.formats.quote_columns import END, QUOTE, START
from harness.formats.table import CHUNK_ID, LINE, QUERY_ID, QUERY_TEXT, Table, is_named
from harness.phrases import brief, count, some

GRADE = (
    *("grade", "grades", "relevance", "relevances", "relevance_score", "relevant", "is_relevant", "rel"),
    *("label", "score", "scores", "judgment", "judgement", "rating", "gain"),
)
_NOT_GRADES = (
    *(*QUERY_ID, *QUERY_TEXT, *CHUNK_ID),
    *(
        "group",
        "source",
        "tags",
        "tag",
        "unanswerable",
        *QUOTE,
        *START,
        *END,
        "index",
        "iteration",
    ),
)


def read_grades(table: Table, labels: pl.DataFrame) -> tuple[pl.Series, list[Notice]]:
    """`labels` has what was already read from the same rows. A grade is null where none is given."""
    name = table.find(GRADE)
    if name is None:
        return pl.Series(dtype=pl.Float64).clear(labels.height), _look_for_grades(table, labels)
    grades = table.numbers(name, yes_no=True)
    answerable = ~labels["unanswerable"].fill_null(False) if "unanswerable" in labels else True
    table.refuse(
        grades.is_infinite() | (grades.is_nan() & answerable),
        lambda row: f"{name} is {brief(row[name])}",
        "A grade is a number such as 0 or 1. Remove the row if it was not judged.",
    )
    blank = (
        grades.is_null()
        & labels.select(pl.any_horizontal(pl.col("^(doc_id|quote)$").is_not_null())).to_series()
    )
    if not blank.any() or blank.all():
        return grades, []
    if not is_named(name, GRADE[:1]):
        table.refuse(
            blank,
            lambda _: f"{name} is blank, which could mean no or not yet judged",
            "Fill it in, or remove the row.",
        )
    place = table.origin.place(table.rows[LINE].filter(blank)[0])
    message = f"{count(int(blank.sum()), 'label')} with a blank grade counted as grade 1 ({place})."
    return grades, [Notice("blank-grade", message)]


def _look_for_grades(table: Table, labels: pl.DataFrame) -> list[Notice]:
    """Taking every row as relevant would be wrong if the grades stand under another name."""
    suspects = []
    for column in table.rows.drop(LINE):
        nameless = column.name.startswith(("Unnamed", "column "))  # A saved frame's index.
        opaque = column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary)
        if nameless or opaque or is_named(column.name, _NOT_GRADES):
            continue
        values, unreadable = table.try_numbers(column.name, yes_no=True)
        values = values.drop_nans()
        if not unreadable.any() and (values <= 0).any() and (values > 0).any() and (values <= 100).all():
            raise table.origin.error(
                f"there is no grade column, but {brief(column.name)} looks like one",
                hint="If it is, call it grade. If not, add a grade column of 1s.",
            )
        query = labels.select(pl.col("^query(_id)?$"))
        if column.n_unique() <= 10 and query.with_columns(column.alias("cell")).n_unique() > query.n_unique():
            suspects.append(column.name)
    message = (
        f"{table.origin.name} has no grade column, so every row is relevant, whatever {some(suspects)} says."
    )
    return [Notice("no-grades", message)] if suspects else []
