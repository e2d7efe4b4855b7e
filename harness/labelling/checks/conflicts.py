"""Rows that contradict each other."""

from collections.abc import Iterator

import polars as pl

from harness.labelling.checks.findings import Finding
from harness.labelling.checks.placed import Placed, wordings
from harness.labels import label_name
from harness.phrases import brief, some


def find_conflicts(placed: Placed) -> Iterator[Finding]:
    yield from _grades(placed)
    yield from _texts(placed)
    yield from _unanswerable(placed)


def _grades(placed: Placed) -> Iterator[Finding]:
    label, origin = ["query_id", *placed.key], placed.tables[0].origin
    rows = placed.written.filter((pl.col("grade").min() != pl.col("grade").max()).over(label))
    for row in rows.group_by(label, maintain_order=True).agg("grade", "line").iter_rows(named=True):
        (grade, line), *others = zip(row["grade"], row["line"], strict=True)
        said = ", ".join(f"{origin.refer(other)} says {value:g}" for value, other in others)
        yield Finding(
            "conflicting-labels",
            "error",
            placed.place(line),
            f"query {brief(row['query_id'])} grades {brief(label_name(row))} as {grade:g}, but {said}",
            "Keep one row per query and document.",
            [row["query_id"]],
            [placed.place(other) for _, other in others],
        )


def _texts(placed: Placed) -> Iterator[Finding]:
    rows = wordings(placed.tables).filter(pl.col("query_id").is_duplicated())
    grouped = rows.group_by("query_id", maintain_order=True).agg("query", "table", "line")
    for query_id, texts, tables, lines in grouped.iter_rows():
        places = [placed.tables[table].origin.place(line) for table, line in zip(tables, lines, strict=True)]
        yield Finding(
            "conflicting-query-text",
            "error",
            places[0],
            f"query {brief(query_id)} is {brief(texts[0])}, but {places[1]} says {brief(texts[1])}",
            "Give each query one id and one text.",
            [query_id],
            places[1:],
        )


def _unanswerable(placed: Placed) -> Iterator[Finding]:
    rows = placed.rows.filter("unanswerable", pl.col("grade") >= placed.min_grade)
    grouped = rows.group_by("query_id", maintain_order=True).agg(pl.struct(placed.key), "line")
    for query_id, labels, lines in grouped.iter_rows():
        yield Finding(
            "unanswerable-with-labels",
            "error",
            placed.place(lines[0]),
            f"query {brief(query_id)} is marked unanswerable, so it is not scored, "
            f"but has relevant labels: {some(map(label_name, labels))}",
            "Clear unanswerable, or grade those labels 0.",
            [query_id],
            [placed.place(line) for line in lines[1:]],
        )
