"""The columns of a table of results: those about the query, and those about each result."""

from typing import Any

import polars as pl

from harness.formats.lists import NO_ID_NEEDED
from harness.formats.table import (
    CHUNK_ID,
    DOC_ID,
    LINE,
    QUERY_ID,
    QUERY_TEXT,
    Table,
    is_named,
)
from harness.phrases import brief
from harness.quotes import text_id
from harness.redaction import redact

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
# In milliseconds. Infinity and NaN are beyond it too.
_NO_TRUE_LATENCY = 1e15
NAME_THE_QUERY = "Name each result's query in query_id, or give its text in query."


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
        latency = table.numbers(name)
        rows = rows.with_columns(latency_ms=pl.when(latency.abs() < _NO_TRUE_LATENCY).then(latency))
    return rows


def result_columns(table: Table, id_field: str | None) -> pl.DataFrame:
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
