"""Reads labels of any format as `Labels`."""

from collections.abc import Callable, Iterable, Mapping, Set
from itertools import chain, repeat
from typing import Any

import polars as pl

from harness.errors import InputError, Notice, Origin
from harness.formats import beir, detect, quote_columns, trec
from harness.formats.cells import column_of
from harness.formats.detect import Keyed, RecordBlocks
from harness.formats.doc_columns import doc_lists, labelled_column, unsplit_lists
from harness.formats.grades import GRADE, read_grades
from harness.formats.lists import SHAPE, BadResult, as_list, id_column
from harness.formats.queries import describe_queries, fill_ids, query_columns, read_queries
from harness.formats.source import Source
from harness.formats.table import LINE, QUERY_ID, QUERY_TEXT, Table, is_named, numbered
from harness.labels import IdIndex, Labels, label_name
from harness.phrases import brief

_SHAPES = 'Labels look like {"q1": ["a", "b"]} or {"q1": {"a": 2, "b": 0}}. An id is text or an integer.'
_NO_SCORES, _MOST_GRADES = [name for name in GRADE if name != "score"], 20
_LARGEST_GRADE = 1e100
_SCORES = ("score", "similarity", "distance")
_NONE, _POOLED = "\0nothing relevant", "\0pooled"


def read_labels(
    given: object,
    queries: object = None,
    *more_queries: object,
    inspect: Callable[[list[Table]], list[Table]] = list,
) -> Labels:
    """`queries` adds text and tags. A BEIR folder brings its own.

    `inspect` gets the rows of both with their lines, before a conflict is refused, and returns those to use.
    """
    folder = beir.as_folder(given)
    table, notices = _label_rows(beir.qrels(folder) if folder else given)
    tables = [table]
    own_queries = beir.part(folder, "queries.jsonl") if folder and queries is None else None
    if queries is not None or own_queries:
        tables.append(read_queries(own_queries or queries))
    tables += map(read_queries, more_queries)
    table, *listed = tables = inspect(fill_ids(tables))
    if table.rows.is_empty():
        raise table.origin.error("it holds no labels", hint="Add a row for each query and relevant document.")

    table.refuse(
        table.rows["grade"].abs().fill_nan(0) > _LARGEST_GRADE,
        lambda row: f"the grade {row['grade']:g} is too large to add up",
        "Grades are small numbers, such as 0 to 3.",
    )
    if _POOLED in table.columns:  # What a retriever returned must not become relevant by default.
        table.refuse(
            table.rows["grade"].is_null() & table.rows["doc_id"].is_not_null(),
            lambda _: "it looks like a pool of results, and nobody has graded this one",
            "Fill in the grades, or take the graded rows with harness labels merge.",
        )

    ids, q = _number_queries(table.rows["query_id"])
    labelled = len(ids)
    if listed and not own_queries:  # A BEIR folder lists the queries of its other splits too.
        ids = pl.concat([ids, *(each.rows["query_id"] for each in listed)]).unique(maintain_order=True)
    described = describe_queries(ids, tables)
    described = described.with_columns(labelled=(pl.int_range(pl.len()) < labelled) | pl.col("unanswerable"))

    rows = table.rows.with_columns(q=q)
    quoting = [name for name in quote_columns.COLUMNS if name in rows.columns]
    if rows["doc_id"].has_nulls():
        is_blank = rows.select(pl.all_horizontal(pl.col("doc_id", *quoting).is_null())).to_series()
        table.refuse(
            is_blank & ~rows[_NONE] & ~described["unanswerable"].gather(q),
            lambda row: f"query {brief(row['query_id'])} has a row with no doc_id or quote",
            "Give the relevant document, or set unanswerable to true if there is none.",
        )
        rows = rows.filter(~is_blank)
    rows = _without_repeats(Table(rows.with_columns(pl.col("grade").fill_null(1.0)), table.origin), quoting)
    rows = rows.select("q", "doc_id", "grade", "group", "source", *quoting)
    rows = rows if rows["q"].is_sorted() else rows.sort("q", maintain_order=True)
    return Labels(table.origin.name, described, rows.rechunk(), tuple(notices))


def _number_queries(query_ids: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The distinct ids in their order, and each row's place among them."""
    stretches = query_ids.rle().struct["value"]
    if stretches.hash().n_unique() == len(stretches):
        return stretches, query_ids.rle_id()
    ids = stretches.unique(maintain_order=True)
    return ids, IdIndex(ids).find(query_ids)


def _label_rows(given: object) -> tuple[Table, list[Notice]]:
    content = detect.load(given, "labels", (*QUERY_ID, *QUERY_TEXT))
    if isinstance(content, Keyed):
        return _from_mapping(content), []
    if isinstance(content, Source):
        table = trec.read_qrels(content)
    else:
        table = content.whole() if isinstance(content, RecordBlocks) else content
    refuse_run(table)
    quoting = quote_columns.read_quotes(table)
    name = labelled_column(table, beside_quotes=bool(quoting))
    if not name and not quoting:
        raise table.lacks(
            "doc_id",
            "Call the column of relevant documents doc_id, or of passages quote. "
            "harness labels import reads other layouts.",
        )
    rows = query_columns(table, QUERY_ID, QUERY_TEXT).with_columns(
        pl.lit(False).alias(_NONE), group=table.optional(["group"]), source=table.optional(["source"])
    )
    cells = doc_lists(table, name) if name else None
    rows = rows.with_columns(*quoting, doc_id=table.ids(name if cells is None else None))
    grades, notices = read_grades(Table(table.rows.drop(name or []), table.origin), rows)
    rows = rows.with_columns(grade=grades)
    if {"text", "source", "grade"} <= set(table.columns):
        rows = rows.with_columns(pl.lit(True).alias(_POOLED))
    notices += table.notices
    notices += unsplit_lists(table, name) if name and cells is None else []
    notices += [] if quoting else quote_columns.unused_passages(table)
    if grades.is_nan().any():  # R's row for an unanswerable query: NA for both id and grade.
        rows = rows.with_columns(
            pl.when(pl.col("grade").is_nan()).then(None).otherwise("doc_id").alias("doc_id")
        )
    labels = Table(rows, table.origin)
    return (labels if cells is None else _spread(labels, cells)), notices


def _from_mapping(content: Keyed) -> Table:
    try:
        ids = id_column(list(content.entries))
    except BadResult as bad:
        raise content.origin.error(f"the query {bad.message}", hint=_SHAPES) from None
    blank = pl.lit(None, pl.String)
    rows = ids.to_frame("query_id").with_columns(grade=pl.lit(None, pl.Float64), group=blank, source=blank)
    return _spread(numbered(rows, content.origin), list(content.entries.values()))


def _spread(table: Table, cells: list[Any]) -> Table:
    """A row for each id in each row's cell, which is `{doc_id: grade}`, some relevant ids, or one."""

    def refuse(bad: BadResult, row: dict[str, Any]) -> InputError:
        query = brief(row["query_id"] or row.get("query"))
        hint = _SHAPES if bad.hint.endswith(SHAPE) else bad.hint
        return table.origin.error(f"query {query}: {bad.message}", row[LINE], hint=hint)

    entries: list[Any] = []
    try:
        entries.extend(map(_as_labels, cells))
    except BadResult as bad:
        raise refuse(bad, table.rows.row(len(entries), named=True)) from None
    # An empty list says that nothing is relevant, where a blank cell may only be unfinished.
    rows = table.rows.with_columns(pl.Series(_NONE, [not each for each in entries], pl.Boolean))
    entries = [each or [None] for each in entries]
    rows = rows[
        pl.int_range(len(entries), eager=True).repeat_by(pl.Series(list(map(len, entries)))).explode()
    ]
    try:
        rows = rows.with_columns(doc_id=id_column(list(chain.from_iterable(entries)), optional=True))
    except BadResult as bad:
        raise refuse(bad, rows.row(bad.index, named=True)) from None
    mappings = {kind for kind in set(map(type, entries)) if issubclass(kind, Mapping)}
    if not mappings:
        return Table(rows, table.origin)
    grades = (each.values() if type(each) in mappings else repeat(1, len(each)) for each in entries)
    column = column_of("grade", list(chain.from_iterable(grades)))
    column = "[" + column.list.join(", ") + "]" if column.dtype == pl.List else column
    graded = Table(rows.with_columns(grade=column), table.origin)
    values, unreadable = graded.try_numbers("grade", yes_no=True)
    graded.refuse(
        unreadable | ~values.is_finite().fill_null(False) & rows["doc_id"].is_not_null(),
        lambda row: f"query {brief(row['query_id'])} grades {brief(row['doc_id'])} as {brief(row['grade'])}",
        _SHAPES,
    )
    _refuse_scores(values, _MOST_GRADES, table.origin)
    return Table(rows.with_columns(grade=values), table.origin)


def _as_labels(cell: Any) -> Any:
    if type(cell) in (dict, list) or isinstance(cell, Mapping | Set):
        return cell
    return [cell] if isinstance(cell, str) or not isinstance(cell, Iterable) else as_list(cell)


def refuse_run(table: Table) -> None:
    if table.find(["results"]) or (table.find(["rank"]) and not table.find(_NO_SCORES)):
        raise table.origin.error(
            "it has ranked results and no grades, so it looks like a run",
            hint="Check that results and labels are not swapped, or add a grade column.",
        )
    if not any(is_named(each, _NO_SCORES) for each in table.columns):
        for name in (each for each in table.columns if is_named(each, _SCORES)):
            scores = table.try_numbers(name)[0]
            _refuse_scores(scores, min(len(scores) / 2, _MOST_GRADES), table.origin)


def _refuse_scores(values: pl.Series, most_steps: float, origin: Origin) -> None:
    """Grades keep to a few steps, such as halves."""
    values = values.drop_nans().drop_nulls()
    if len(odd := values.filter(values * 4 % 1 != 0)) and values.n_unique() > most_steps:
        raise origin.error(
            f"it has values such as {odd[0]:g}, so it looks like a run with a retriever's scores",
            hint="Check that results and labels are not swapped, or put them in a column called grade.",
        )


def _without_repeats(table: Table, quoting: list[str]) -> pl.DataFrame:
    """A repeated label counts once, unless it puts the same document in another group."""
    rows, label = table.rows, ("q", "doc_id", *quoting)
    if (rows["doc_id"].hash() ^ rows["q"].hash(1)).n_unique() == rows.height:
        return rows
    rows = rows.with_columns(
        first=pl.col("grade").first().over(label), first_line=pl.col(LINE).first().over(label)
    )
    Table(rows, table.origin).refuse(
        rows["grade"] != rows["first"],
        lambda row: (
            f"query {brief(row['query_id'])} grades {brief(label_name(row))} as {row['grade']:g}, "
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
