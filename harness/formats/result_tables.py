"""Results in a table: a row for each result, or for each query with a list in one cell."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import polars as pl

from harness.errors import Notice
from harness.formats import answers
from harness.formats.lists import other_fields
from harness.formats.ranking import ranked_batches
from harness.formats.result_columns import (
    RANK,
    RESULTS,
    SCORE,
    asked_queries,
    read_errors,
    result_columns,
    unless_failed,
)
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
from harness.phrases import some
from harness.runs import Batch, Batches, Run, StartOver, detached

BLOCK_ROWS = 200_000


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
    queries, results = asked_queries(table, lone_id=False), result_columns(table, id_field)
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
