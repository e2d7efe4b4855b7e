"""Reads labels of any format as `Labels`."""

from collections.abc import Mapping
from itertools import chain, repeat
from typing import Any

import polars as pl

from harness.errors import Notice
from harness.formats import beir, detect, records, trec
from harness.formats.detect import Keyed, RecordBlocks
from harness.formats.lists import BadResult, id_column
from harness.formats.queries import describe_queries, fill_ids, query_columns, read_queries
from harness.formats.source import Source
from harness.formats.table import (
    CHUNK_ID,
    DOC_ID,
    LINE,
    QUERY_ID,
    QUERY_TEXT,
    Table,
    column_of,
    is_named,
    numbered,
)
from harness.labels import IdIndex, Labels
from harness.phrases import brief, count

GRADE = (
    *("grade", "grades", "relevance", "relevances", "relevance_score", "relevant", "is_relevant", "rel"),
    *("label", "score", "scores", "judgment", "judgement", "rating"),
)
DOC_IDS = (
    *("doc_ids", "relevant_ids", "relevant_docs", "relevant_doc_ids"),
    *("expected", "expected_ids", "expected_docs", "expected_doc_ids"),
)
_OTHER = ("group", "source", "tags", "tag", "unanswerable", "quote", "start", "end", "index", "iteration")
_NONE = "\0nothing relevant"


def read_labels(given: object, queries: object = None) -> Labels:
    """`queries` adds text and tags. A BEIR folder brings its own."""
    folder = beir.as_folder(given)
    tables = [_label_rows(beir.qrels(folder) if folder else given)]
    own_queries = beir.part(folder, "queries.jsonl") if folder and queries is None else None
    if queries is not None or own_queries:
        tables.append(read_queries(own_queries or queries))
    table, *listed = tables = fill_ids(tables)
    if table.rows.is_empty():
        raise table.origin.error("it holds no labels", hint="Add a row for each query and relevant document.")

    ids, q = _number_queries(table.rows["query_id"])
    labelled = len(ids)
    if listed and not own_queries:  # A BEIR folder lists the queries of its other splits too.
        ids = pl.concat([ids, listed[0].rows["query_id"]]).unique(maintain_order=True)
    described = describe_queries(ids, tables)
    described = described.with_columns(labelled=(pl.int_range(pl.len()) < labelled) | pl.col("unanswerable"))

    rows = table.rows.with_columns(q=q)
    if rows["doc_id"].has_nulls():
        table.refuse(
            rows["doc_id"].is_null() & ~rows[_NONE] & ~described["unanswerable"].gather(q),
            lambda row: f"query {brief(row['query_id'])} has a row with no doc_id",
            "Give the relevant document, or set unanswerable to true if there is none.",
        )
        rows = rows.drop_nulls("doc_id")
    notices = _ungraded(rows, table)
    rows = _without_repeats(Table(rows.with_columns(pl.col("grade").fill_null(1.0)), table.origin))
    rows = rows.select("q", "doc_id", "grade", "group", "source")
    rows = rows if rows["q"].is_sorted() else rows.sort("q", maintain_order=True)
    return Labels(table.origin.name, described, rows.rechunk(), notices)


def _number_queries(query_ids: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The distinct ids in their order, and each row's place among them."""
    stretches = query_ids.rle().struct["value"]
    if stretches.hash().n_unique() == len(stretches):
        return stretches, query_ids.rle_id()
    ids = stretches.unique(maintain_order=True)
    return ids, IdIndex(ids).find(query_ids)


def _label_rows(given: object) -> Table:
    content = detect.load(given, "labels", (*QUERY_ID, *QUERY_TEXT))
    if isinstance(content, Source):
        table = trec.read_qrels(content)
    elif isinstance(content, Keyed):
        table = _from_mapping(content)
    else:
        table = records.join_tables(content.read()) if isinstance(content, RecordBlocks) else content
    _refuse_other_content(table)
    name = _doc_column(table)
    # An empty list says that nothing is relevant, where a blank cell may only be unfinished.
    table = Table(
        table.rows.with_columns(pl.lit(isinstance(content, Keyed)).alias(_NONE)), table.origin, table.trimmed
    )
    if (cells := table.plural(name) if is_named(name, DOC_IDS) else table.lists(name)) is not None:
        rows = table.rows.with_columns(cells, (cells.list.len() == 0).fill_null(False).alias(_NONE))
        table = Table(rows.explode(name, empty_as_null=True), table.origin)
    rows = query_columns(table, QUERY_ID, QUERY_TEXT).with_columns(
        table.rows[_NONE],
        doc_id=table.ids(name),
        grade=_grades(Table(table.rows.drop(name, _NONE), table.origin)),
        group=table.text(table.find(["group"])),
        source=table.text(table.find(["source"])),
    )
    return Table(rows, table.origin)


def _from_mapping(content: Keyed) -> Table:
    """Each query maps to `{doc_id: grade}`, to some relevant ids, or to one."""
    entries = [_graded(each) for each in content.entries.values()]
    rows = pl.int_range(len(entries), eager=True).repeat_by(pl.Series(list(map(len, entries)))).explode()
    try:
        query_ids = id_column(list(content.entries)).gather(rows)
        doc_ids = id_column(list(chain.from_iterable(entries)), optional=True)
    except BadResult as bad:
        raise content.origin.error(
            bad.message, hint='Labels look like {"q1": ["a", "b"]} or {"q1": {"a": 2, "b": 0}}.'
        ) from None
    grades = (each.values() if isinstance(each, Mapping) else repeat(1, len(each)) for each in entries)
    grade = column_of("grade", list(chain.from_iterable(grades)))
    return numbered(pl.DataFrame({"query_id": query_ids, "doc_id": doc_ids, "grade": grade}), content.origin)


def _graded(labels: Any) -> Any:
    if isinstance(labels, str) or not hasattr(labels, "__len__"):
        return [labels]
    return labels if len(labels) else [None]


def _refuse_other_content(table: Table) -> None:
    if table.find(["results"]) or (
        table.find(["rank"]) and not table.find([name for name in GRADE if name != "score"])
    ):
        raise table.origin.error(
            "it has ranked results and no grades, so it looks like a run",
            hint="Check that results and labels are not swapped, or add a grade column.",
        )
    if quote := table.find(["quote"]):
        table.refuse(
            table.text(quote).is_not_null(),
            lambda row: (
                f"this label has the quote {brief(row[quote])}, and quote labels cannot be scored yet"
            ),
            "Label the chunk or its document by doc_id, and remove the quote column.",
        )


def _doc_column(table: Table) -> str:
    if table.find(DOC_ID) and (chunk := table.find(["chunk_id"])):
        raise table.origin.error(
            f"it has both {table.find(DOC_ID)} and {chunk}, so a label could mean the document or the chunk",
            hint="Call the one to match doc_id, and rename or remove the other.",
        )
    listed = (
        name for name in table.columns if is_named(name, ["relevant"]) and table.rows[name].dtype == pl.List
    )
    name = (
        table.find(DOC_ID)
        or table.find(DOC_IDS)
        or next(listed, None)
        or table.find(CHUNK_ID[1:] + CHUNK_ID[:1])
    )
    if name is None:
        raise table.lacks("doc_id", "Call the column of relevant documents doc_id.")
    return name


def _grades(table: Table) -> pl.Series:
    if name := table.find(GRADE):
        grades = table.numbers(name, yes_no=True)
        table.refuse(
            ~grades.is_finite(),
            lambda row: f"{name} is {brief(row[name])}",
            "A grade is a number such as 0 or 1.",
        )
        return grades
    # With no grades every row is relevant, which would be wrong if they stand under another name.
    for column in table.rows.drop(LINE):
        known = is_named(column.name, (*QUERY_ID, *QUERY_TEXT, *CHUNK_ID, *_OTHER))
        nameless = column.name.startswith(("Unnamed", "column "))  # A saved frame's index.
        if known or nameless or column.dtype.is_nested() or column.dtype == pl.Object:
            continue
        values, unreadable = table.try_numbers(column.name, yes_no=True)
        if not unreadable.any() and (values <= 0).any() and (values > 0).any() and (values <= 10).all():
            raise table.origin.error(
                f"there is no grade column, but {brief(column.name)} looks like one",
                hint="If it is, call it grade. If not, add a grade column of 1s.",
            )
    return pl.Series(dtype=pl.Float64).clear(table.rows.height)


def _ungraded(rows: pl.DataFrame, table: Table) -> tuple[Notice, ...]:
    blank = rows["grade"].null_count()
    if not blank or not (rows["grade"] <= 0).any():
        return ()
    place = table.origin.place(rows.filter(pl.col("grade").is_null())[LINE][0])
    return (
        Notice("blank-grade", f"{count(blank, 'label')} with a blank grade counted as grade 1 ({place})."),
    )


def _without_repeats(table: Table) -> pl.DataFrame:
    """A repeated label counts once, unless it puts the same document in another group."""
    rows, label = table.rows, ("q", "doc_id")
    if (rows["doc_id"].hash() ^ rows["q"].hash(1)).n_unique() == rows.height:
        return rows
    rows = rows.with_columns(
        first=pl.col("grade").first().over(label), first_line=pl.col(LINE).first().over(label)
    )
    Table(rows, table.origin).refuse(
        rows["grade"] != rows["first"],
        lambda row: (
            f"query {brief(row['query_id'])} grades {brief(row['doc_id'])} as {row['grade']:g}, "
            f"but {table.origin.refer(row['first_line'])} says {row['first']:g}"
        ),
        "Keep one row per query and document.",
    )
    group = pl.col("group")
    # The least source is kept, so that row order decides nothing.
    rows = rows.with_columns(pl.col("source").min().over(label))
    return rows.filter(group.is_not_null() | (group.count().over(label) == 0)).unique(
        [*label, "group"], keep="first", maintain_order=True
    )
