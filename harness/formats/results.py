"""Reads results of any format as a `Run`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import polars as pl

from harness.errors import newer_format
from harness.formats import answers, detect, records, trec
from harness.formats.cells import column_of
from harness.formats.detect import Keyed, RecordBlocks
from harness.formats.lists import SHAPE, BadResult, id_column
from harness.formats.ranking import ranked_batches
from harness.formats.records import Records
from harness.formats.result_columns import NAME_THE_QUERY, RESULTS, asked_queries, read_errors, unless_failed
from harness.formats.result_tables import fields_of_lists, from_blocks, from_table
from harness.formats.source import Source
from harness.formats.table import CHUNK_ID, DOC_ID, LINE, QUERY_ID, QUERY_TEXT, Table, TableBlocks, is_named
from harness.phrases import brief, some
from harness.runs import Batches, Reader, Run

# The newest version of saved runs; see docs/suites.md.
SCHEMA = 1
DEEPER = "deeper_results"
BASELINE_KIND = "retrieval-harness baseline"


def read_run(sources: Sequence[object], id_field: str | None = None) -> Run:
    """Several sources are parts of one run."""
    return _join([_read_one(source, id_field) for source in sources])


def _join(runs: list[Run]) -> Run:
    if len(runs) == 1:
        return runs[0]
    return Run(
        f"{runs[0].name} and {len(runs) - 1} more",
        tuple(reader for run in runs for reader in run.readers),
        _join([run.deeper or run for run in runs]) if any(run.deeper for run in runs) else None,
        tuple(notice for run in runs for notice in run.notices),
        runs[0].other_fields,
    )


def _read_one(given: object, id_field: str | None) -> Run:
    content = detect.load_lazily(given, "results", (*QUERY_ID, *QUERY_TEXT))
    name = content.origin.name
    if isinstance(content, Source):
        if id_field:
            raise content.origin.error(
                f"a TREC run has no field {brief(id_field)}", hint="Remove --id-field."
            )
        return Run(name, (partial(ranked_batches, partial(trec.read_run, content), content.origin),))
    if isinstance(content, Keyed):
        reader = partial(_from_mapping, content, id_field)
        return Run(name, (reader,), other_fields=partial(fields_of_lists, content.entries.values()))
    if isinstance(content, TableBlocks):
        return from_blocks(content, id_field)
    return from_table(content, id_field) if isinstance(content, Table) else from_records(content, id_field)


def from_memory(items: Sequence[Mapping[str, Any]], name: str) -> Run:
    """Records that the harness made itself."""
    block = records.in_memory(items, name)
    return from_records(RecordBlocks(block.origin, lambda: [block]), None)


def from_records(content: RecordBlocks, id_field: str | None, top_k: object = None) -> Run:
    """A record is a query with its list of results, or else one row of a table."""
    name, first = content.origin.name, next(iter(content.read()))
    if first.items[0].get("kind") == BASELINE_KIND:
        return from_records(_below_header(content), None, first.items[0].get("k"))
    # A failed query's record is the same in both layouts, and a file may begin with a whole block of them.
    telling = first if _shows_layout(first) else next(filter(_shows_layout, content.read()), None)
    keys = (telling or first).keys()
    listed = [key for key in keys if is_named(key, RESULTS)]
    if telling and not listed:
        if telling is not first:
            return from_table(content.whole(), id_field)
        blocks = TableBlocks(
            content.origin,
            content.tables,
            content.whole,
        )
        return from_blocks(blocks, id_field)

    def reader(names: Sequence[str]) -> Reader:
        return lambda: chain.from_iterable(
            _from_lists(block, names, id_field, top_k) for block in content.read()
        )

    return Run(
        name,
        (reader(RESULTS),),
        Run(name, (reader([DEEPER]),)) if DEEPER in keys else None,
        other_fields=partial(fields_of_lists, (telling or first).values(listed[0]) if listed else []),
    )


def _shows_layout(block: Records) -> bool:
    keys = block.keys()
    has_results = any(is_named(key, (*RESULTS, *DOC_ID, *CHUNK_ID)) for key in keys)
    return has_results or not any(is_named(key, ["error"]) for key in keys)


def _below_header(baseline: RecordBlocks) -> RecordBlocks:
    """A baseline is a run too: its header gives k, and its other lines the results."""

    def read() -> Iterator[Records]:
        for index, block in enumerate(baseline.read()):
            yield block if index else Records(block.origin, block.numbers[1:], block.items[1:])

    if not any(block.items for block in read()):
        raise baseline.origin.error("it holds no results", hint="Write it again with `harness accept`.")
    return RecordBlocks(baseline.origin, lambda: (block for block in read() if block.items))


def _from_mapping(content: Keyed, id_field: str | None) -> Batches:
    try:
        ids = id_column(list(content.entries))
    except BadResult as bad:
        raise content.origin.error(f"the query {bad.message}", hint="Key the results by query id.") from None
    queries = ids.to_frame("query_id").with_row_index(LINE)
    return answers.batches(content.origin, queries, content.entries.values(), id_field)


def _from_lists(block: Records, names: Sequence[str], id_field: str | None, top_k: object) -> Batches:
    keys = block.keys()
    about_query = (*QUERY_ID, *QUERY_TEXT, "id", "top_k", "schema", "error", "latency_ms")
    if not any(is_named(key, (*QUERY_ID, *QUERY_TEXT, "id")) for key in keys):
        raise block.origin.error(f"no query_id among {some(keys, 12)}", block.numbers[0], hint=NAME_THE_QUERY)
    table = block.table(key for key in keys if is_named(key, about_query))
    if top_k is not None:
        recorded = column_of("top_k", [top_k]).new_from_index(0, table.rows.height)
        table = replace(table, rows=table.rows.with_columns(recorded))
    if "schema" in keys and table.rows["schema"].dtype.is_integer():
        for line, schema in (
            table.rows.filter(pl.col("schema") > SCHEMA).select(LINE, "schema").head(1).iter_rows()
        ):
            raise newer_format("this saved run", schema, SCHEMA, block.origin.place(line))
    key = Table(pl.DataFrame(schema=keys), block.origin).find(names)
    if "schema" in keys and id_field in block.values("id_field")[:1]:  # Its ids were taken from there.
        id_field = None
    errors = read_errors(table)
    rankings = unless_failed(block.values(key), errors)
    table.refuse(
        pl.Series([each is None for each in rankings]),
        lambda _: f"this query has neither {names[0]} nor an error",
        f'{SHAPE} Write "{names[0]}": [] if there were none.',
    )
    queries = asked_queries(table, lone_id=True).with_columns(error=errors)
    return answers.batches(block.origin, queries, rankings, id_field)
