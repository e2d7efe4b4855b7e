"""Results in a table: a row for each result, or for each query with a list in one cell."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import polars as pl

from harness.errors import Notice
from harness.formats import answers
from harness.formats.lists import NO_ID_NEEDED, other_fields
from harness.formats.ranking import ranked_batches
from harness.formats.table import (
    CHUNK_ID,
    DOC_ID,
    LINE,
    QUERY_ID,
    QUERY_TEXT,
    ReadWhole,
    Table,
    TableBlocks,
    is_named,
)
from harness.phrases import brief, some
from harness.quotes import text_id
from harness.redaction import redact
from harness.runs import Batch, Batches, Run, StartOver, detached

RESULTS = (
    "results",
    "retrieved",
    "retrieved_ids",
    "retrieved_docs",
    "retrieved_doc_ids",
    "doc_ids",
    "hits",
    "ids",
)
RANK = ("rank", "position")
SCORE = ("score", "similarity", "sim", "similarity_score", "relevance_score")
SYSTEM = ("system", "run", "run_id", "run_name", "retriever", "model")
BLOCK_ROWS = 200_000
NAME_THE_QUERY = "Name each result's query in query_id, or give its text in query."


def from_table(table: Table, id_field: str | None) -> Run:
    return from_blocks(TableBlocks(table.origin, lambda: iter([table]), lambda: table), id_field)


def from_blocks(blocks: TableBlocks, id_field: str | None) -> Run:
    def read() -> Batches:
        try:
            yield from _batches(blocks.read, id_field)
        except ReadWhole:
            yield StartOver()
            whole = blocks.whole()
            yield from _batches(lambda: iter([whole]), id_field)

    def sample() -> dict[str, list[str]]:
        try:
            return _other_fields(next(blocks.read()))
        except ReadWhole:
            return _other_fields(blocks.whole())

    return Run(blocks.origin.name, (read,), other_fields=sample)


def _batches(read: Callable[[], Iterator[Table]], id_field: str | None) -> Batches:
    """A row is one result, or a query with a list in one cell. The first block tells which."""
    tables = _alike(read(), id_field)
    first = next(tables)
    if (cells := _lists(first)) is not None:
        yield from _of_lists(first, cells, id_field)
        for table in tables:
            if not table.rows[_list_column(table)].dtype.is_nested():  # Text is split by the whole column.
                raise ReadWhole
            yield from _of_lists(table, _lists(table) or [], id_field)
        return
    begun, unanswered = [chain([first], tables)], list[pl.DataFrame]()

    def blocks() -> Iterator[pl.DataFrame]:
        unanswered.clear()
        for number, table in enumerate(begun.pop() if begun else _alike(read(), id_field)):
            if number and _lists(table) is not None:
                raise ReadWhole
            rows, without_results = _of_rows(table, id_field)
            unanswered.append(without_results)
            yield from rows.iter_slices(BLOCK_ROWS)

    notices = () if first.find(RANK) or first.find(SCORE) else _unranked(first)
    for build in ranked_batches(blocks, first.origin):
        yield build if isinstance(build, StartOver) else partial(_with_notices, build, notices)
    queries = pl.concat(unanswered)
    yield from answers.batches(first.origin, queries, [[]] * queries.height, None)


def _with_notices(build: Callable[[], Batch], notices: tuple[Notice, ...]) -> Batch:
    batch = build()
    return replace(batch, notices=batch.notices + notices)


def _alike(tables: Iterator[Table], id_field: str | None) -> Iterator[Table]:
    """Each block with the first one's columns, less a database's key."""
    first = next(tables)
    names = first.rows.columns
    kept = [name for name in names if id_field or not _numbers_the_rows(first, name)]
    for table in chain([first], tables):
        if set(table.rows.columns) - set(names):
            raise ReadWhole
        columns = (name if name in table.rows else pl.lit(None, pl.String).alias(name) for name in kept)
        yield replace(table, rows=table.rows.select(columns))


def _list_column(table: Table) -> str:
    return table.find(DOC_ID) or table.find(RESULTS) or ""


def _lists(table: Table) -> list[Any] | None:
    name = _list_column(table)
    return table.lists(name, plural=not table.find(DOC_ID)) if name else None


def _of_lists(table: Table, cells: list[Any], id_field: str | None) -> Batches:
    errors = read_errors(table)
    queries = asked_queries(table, lone_id=True).with_columns(error=errors)
    rankings = unless_failed([[] if each is None else each for each in cells], errors)
    return answers.batches(table.origin, queries, rankings, id_field)


def _of_rows(table: Table, id_field: str | None) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The results, and the queries that have none."""
    errors = read_errors(table)
    queries, results = asked_queries(table, lone_id=False), _result_columns(table, id_field)
    rows, queries = queries.hstack(results), queries.with_columns(error=errors)
    if not (unanswered := rows["id"].is_null() | errors.is_not_null()).any():
        return rows, queries.clear()
    for column in {"rank", "score"}.intersection(results.columns):
        table.refuse(
            rows["id"].is_null() & errors.is_null() & rows[column].is_not_null(),
            lambda _: "this result has no id",
            "Give its id. A query that returned nothing is one row with only the query.",
        )
    return rows.filter(~unanswered), detached(queries.filter(unanswered))


def read_errors(table: Table) -> pl.Series:
    errors = table.optional(["error"], blanks=("false", "0", "0.0", "no", "{}", "[]"))
    distinct = errors.drop_nulls().unique()
    return errors.replace(distinct, list(map(redact, distinct))) if len(distinct) else errors


def unless_failed(rankings: list[Any], errors: pl.Series) -> list[Any]:
    if errors.null_count() == len(errors):
        return rankings
    return [[] if error else each for error, each in zip(errors, rankings, strict=True)]


def asked_queries(table: Table, *, lone_id: bool) -> pl.DataFrame:
    """Where a row stands for a whole query (`lone_id`), a column called `id` is the query's."""
    id_name = table.find(QUERY_ID) or (table.find(["id"]) if lone_id else None)
    text_name = table.find(QUERY_TEXT)
    if not id_name and not text_name:
        raise table.lacks("query_id", NAME_THE_QUERY)
    rows = table.rows.select(LINE).with_columns(query_id=table.ids(id_name))
    if text_name:
        rows = rows.with_columns(query=table.text(text_name))
        rows = rows.with_columns(pl.col("query_id").fill_null(pl.col("query")))
    table.refuse(
        rows["query_id"].is_null(),
        lambda _: f"{id_name or text_name} is blank",
        "Name the query in every row.",
    )
    if recorded := table.find(["top_k"]):
        top_k = table.numbers(recorded).fill_nan(None)
        table.refuse(
            ~top_k.is_between(1, 2**31) | (top_k != top_k.floor()),
            lambda row: f"{recorded} is {brief(row[recorded])}",
            "It is the number of chunks that the pipeline asked for: a whole number from 1.",
        )
        rows = rows.with_columns(top_k=top_k.cast(pl.UInt32))
    if name := table.find(["latency_ms"]):
        rows = rows.with_columns(latency_ms=table.numbers(name).fill_nan(None))
    return rows


def _result_columns(table: Table, id_field: str | None) -> pl.DataFrame:
    parent = table.find(DOC_ID)
    own = table.find([id_field]) if id_field else table.find(CHUNK_ID) or parent
    text = table.find(["text", "page_content", "content"])
    if own is None and id_field == NO_ID_NEEDED:
        own = text
    if own is None:
        raise table.lacks(
            id_field or "doc_id", "Call the column of result ids doc_id, or name it with --id-field."
        )
    columns = {"id": table.ids(own)}
    if own == text and not id_field:
        columns["id"] = pl.Series([each and text_id(each) for each in columns["id"]], dtype=pl.String)
    if parent and parent != own:
        columns["doc_id"] = table.ids(parent)
        columns["id"] = columns["id"].fill_null(columns["doc_id"])
    if rank := table.find(RANK):
        columns["rank"] = table.numbers(rank).fill_nan(None)
        table.refuse(
            columns["rank"].is_null() & columns["id"].is_not_null(),
            lambda row: f"the {rank} of {brief(row[own])} is blank",
            "Give every result its rank, or remove the column.",
        )
    elif score := table.find(SCORE):
        columns["score"] = table.numbers(score)
    elif grade := table.find(["grade", "relevance"]):
        raise table.origin.error(
            f"it has a {grade} column and no rank or score, so it looks like labels",
            hint="Check that results and labels are not swapped, or add a rank column.",
        )
    sizes = []
    if text and table.rows[text].dtype == pl.String:
        columns["text"] = table.rows[text]
        sizes.append(table.rows[text].str.len_chars())
    if (start := table.find(["start"])) and (end := table.find(["end"])):
        first, last = (table.try_numbers(name)[0].cast(pl.Int64, strict=False) for name in (start, end))
        for name, column in (("start", first), ("end", last)):
            columns[name] = pl.select(pl.when((first >= 0) & (last >= first)).then(column)).to_series()
        sizes.append(last - first)
    if sizes:
        chars = pl.coalesce(sizes).cast(pl.Int64, strict=False)
        columns["chars"] = pl.select(pl.when(chars >= 0).then(chars)).to_series()
    if system := next((name for name in table.columns if is_named(name, SYSTEM)), None):
        columns["system"] = table.text(system)
    return pl.DataFrame(columns)


def _numbers_the_rows(table: Table, column: str) -> bool:
    """A database's key, called `id`, which would match numeric labels by chance."""
    if table.rows.height < 2 or column != table.columns[0] or not is_named(column, ["id"]):
        return False
    if not table.find(DOC_ID) or _lists(table) is not None:
        return False
    return (table.text(column).cast(pl.Int64, strict=False).diff()[1:] == 1).fill_null(False).all()


def _unranked(table: Table) -> tuple[Notice, ...]:
    """Row order is the ranking, unless some other column was meant to give it."""
    known = (
        *QUERY_ID,
        *QUERY_TEXT,
        *DOC_ID,
        *CHUNK_ID,
        "text",
        "start",
        "end",
        "error",
        "top_k",
        "latency_ms",
    )
    others = [name for name in table.columns if not is_named(name, known)]
    if not others:
        return ()
    message = (
        f"{table.origin.name} has no rank or score column, so its rows are ranked in the order given, "
        f"not by {some(others)}."
    )
    return (Notice("row-order", message),)


def fields_of_lists(rankings: Iterable[object]) -> dict[str, list[str]]:
    return other_fields(chain.from_iterable(each for each in rankings if isinstance(each, list | tuple)))


def _other_fields(table: Table) -> dict[str, list[str]]:
    if (cells := _lists(table)) is not None:
        return fields_of_lists(cells)
    sample = table.rows.drop(LINE).head(2000)
    return {
        column.name: column.drop_nulls().cast(pl.String).to_list()
        for column in sample
        if (column.dtype == pl.String or column.dtype.is_integer())
        and not is_named(column.name, (*QUERY_ID, *RANK, *SCORE))
    }
