"""Results given one query at a time: JSON Lines records, dicts, and a retriever's replies."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import polars as pl

from harness.errors import InputError, Origin
from harness.formats import lists, ranking
from harness.formats.lists import BadResult
from harness.formats.table import LINE
from harness.phrases import brief
from harness.runs import Batch, Batches

# Dicts are converted in batches of about this many results.
BATCH_RESULTS = 200_000


def batches(origin: Origin, queries: pl.DataFrame, rankings: Iterable[Any], id_field: str | None) -> Batches:
    """`queries` has `query_id` and line numbers, and a row for each ranking: a list, or `{id: score}`."""
    start, size, held = 0, 0, []
    for each in rankings:
        held.append(each)
        size += len(each) if type(each) in (list, dict) else 10
        if size >= BATCH_RESULTS:
            yield partial(batch, origin, queries.slice(start, len(held)), held, id_field)
            start, size, held = start + len(held), 0, []
    if held:
        yield partial(batch, origin, queries.slice(start), held, id_field)


def batch(origin: Origin, queries: pl.DataFrame, rankings: Sequence[Any], id_field: str | None) -> Batch:
    def refuse(bad: BadResult, entry: int) -> InputError:
        message = f"query {brief(queries['query_id'][entry])}: {bad.message}"
        return origin.error(message, queries[LINE][entry], hint=bad.hint)

    scored: dict[int, Mapping[Any, Any]] = {}
    listed: dict[int, list[Any]] = {}
    if (types := set(map(type, rankings))) in ({list}, {dict}):
        (listed if types == {list} else scored).update(enumerate(rankings))
        sized = rankings
    else:
        for entry, each in enumerate(rankings):
            try:
                if isinstance(each, Mapping):
                    scored[entry] = each
                else:
                    listed[entry] = lists.as_list(each)
            except BadResult as bad:
                raise refuse(bad, entry) from None
        sized = [listed[entry] if entry in listed else scored[entry] for entry in range(len(rankings))]

    parts = []
    flat = lists.joined(listed.values())
    slots = _slots(listed)
    try:
        parts.append(slots.hstack(lists.result_columns(flat, id_field)))
        if scored:
            slots = _slots(scored)
            parts.append(_rank_scored(origin, queries, slots, scored))
    except BadResult as bad:
        raise refuse(bad, slots["entry"][bad.index]) from None
    lengths = list(map(len, sized))
    queries = queries.rename({LINE: "line"}).with_columns(returned=pl.Series(lengths, dtype=pl.UInt32))
    return Batch(origin, queries, pl.concat(parts, how="diagonal"))


def _slots(rankings: Mapping[int, Any]) -> pl.DataFrame:
    sizes = {"entry": list(rankings), "size": list(map(len, rankings.values()))}
    ranks = pl.int_ranges(1, pl.col("size") + 1, dtype=pl.UInt32)
    return pl.DataFrame(sizes, dict.fromkeys(sizes, pl.UInt32)).select("entry", rank=ranks).explode("rank")


def _rank_scored(
    origin: Origin, queries: pl.DataFrame, slots: pl.DataFrame, scored: Mapping[int, Mapping[Any, Any]]
) -> pl.DataFrame:
    ids = lists.joined(scored.values())
    scores = lists.score_column(ids, lists.joined(each.values() for each in scored.values()))
    rows = queries.select(LINE)[slots["entry"]].with_columns(
        entry=slots["entry"], id=lists.id_column(ids, are_keys=True), score=scores
    )
    return ranking.rank_rows(rows, slots["rank"], queries["query_id"], origin)[0]
