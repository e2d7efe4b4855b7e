"""Ranks the rows of a table of results, a block at a time.

A block has `query_id`, `id` and line numbers. It is ranked by `rank` if it has that column, else by
`score` as trec_eval does, else by row order.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import polars as pl

from harness.errors import Notice, Origin
from harness.formats.table import LINE
from harness.phrases import brief
from harness.runs import Batch, Batches, StartOver

# Interleaved rows are dealt into this many parts by query, each small enough to sort quickly.
PARTS = 32
QUERY_COLUMNS = ("query_id", "query", "top_k", "latency_ms")

_SAME_QUERY = pl.col("entry") == pl.col("entry").shift()


def ranked_batches(blocks: Callable[[], Iterable[pl.DataFrame]], origin: Origin) -> Batches:
    """Stream while each query's rows lie together; if they turn out not to, read again and regroup."""
    seen: list[pl.Series] = []
    for rows in _whole_queries(_read_ahead(blocks())):
        rows, starts = _numbered(rows)
        seen.append(rows["query_id"].gather(starts).hash())
        # Looking each time the count doubles finds interleaving early, at a linear cost.
        if len(seen).bit_count() == 1 and _has_repeats(seen):
            break
        yield partial(_rank, rows, starts, origin)
    else:
        if not seen or not _has_repeats(seen):
            return
    yield StartOver()
    for part in _deal(_read_ahead(blocks())):
        yield partial(_regroup_and_rank, part, origin)


def _read_ahead(blocks: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Parses the next block on another thread while this one is looked at."""
    fetch = partial(next, iter(blocks), None)
    with ThreadPoolExecutor(1) as thread:
        upcoming = thread.submit(fetch)
        while (block := upcoming.result()) is not None:
            upcoming = thread.submit(fetch)
            yield block


def _has_repeats(hashes: list[pl.Series]) -> bool:
    joined = pl.concat(hashes)
    return joined.n_unique() < len(joined)


def _whole_queries(blocks: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Hold back each block's last query, which may go on in the next."""
    held: list[pl.DataFrame] = []
    for block in blocks:
        if block.is_empty():
            continue
        if held:
            other = block["query_id"] != held[0]["query_id"][-1]
            end = other.arg_max() if other.any() else None
            if end is None:
                held.append(block)
                continue
            yield pl.concat([*held, block[:end]], how="diagonal")
            block = block[end:]
        held = [block]
    if held:
        yield pl.concat(held, how="diagonal")


def _deal(blocks: Iterable[pl.DataFrame]) -> Iterator[list[pl.DataFrame]]:
    parts: dict[object, list[pl.DataFrame]] = {}
    for block in blocks:
        dealt = block.with_columns(part=pl.col("query_id").hash() % PARTS)
        for key, rows in dealt.partition_by("part", as_dict=True, include_key=False).items():
            parts.setdefault(key, []).append(rows)
    while parts:
        yield parts.popitem()[1]


def _regroup_and_rank(part: list[pl.DataFrame], origin: Origin) -> Batch:
    rows = pl.concat(part, how="diagonal", rechunk=True)
    groups = rows.select("query_id").with_row_index().group_by("query_id").agg("index")["index"]
    return _rank(*_numbered(rows[groups.explode()]), origin)


def _numbered(rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series]:
    """The rows with an `entry` for each stretch of one query, and the row at which each starts."""
    entry = rows["query_id"].rle_id()
    starts = (entry[1:] != entry[:-1]).arg_true() + 1
    return rows.with_columns(entry=entry), pl.concat([pl.zeros(1, pl.UInt32, eager=True), starts])


def _rank(rows: pl.DataFrame, starts: pl.Series, origin: Origin) -> Batch:
    lengths = starts.shift(-1, fill_value=rows.height) - starts
    about_query = [name for name in QUERY_COLUMNS if name in rows.columns]
    queries = pl.DataFrame([rows[name].gather(starts) for name in about_query])
    queries = queries.with_columns(line=rows[LINE].gather(starts), returned=lengths)
    rows = rows.drop(about_query).rechunk()
    positions = pl.int_range(1, rows.height + 1, dtype=pl.UInt32, eager=True) - starts.gather(rows["entry"])
    return Batch(origin, queries, *rank_rows(rows, positions, queries["query_id"], origin))


def rank_rows(
    rows: pl.DataFrame, positions: pl.Series, query_ids: pl.Series, origin: Origin
) -> tuple[pl.DataFrame, tuple[Notice, ...]]:
    """Turn rows sorted by `entry` into a batch's results. `positions` counts from 1 in each entry."""
    notices: tuple[Notice, ...] = ()
    if "system" in rows.columns:
        _refuse_several_systems(rows, query_ids, origin)
    if "rank" in rows.columns:
        rows = _sort_by_rank(rows, query_ids, origin).with_columns(rank=positions)
    elif "score" in rows.columns:
        rows = _sort_by_score(rows, query_ids, origin).with_columns(rank=positions)
        notices = _check_stated_ranks(rows, origin)
        rows = _break_ties(rows)
    else:
        rows = rows.with_columns(rank=positions)
    return rows.drop(LINE, "score", "stated_rank", "system", strict=False), notices


def _any(rows: pl.DataFrame, condition: pl.Expr) -> bool:
    return bool(rows.select(condition.any()).item())


def _refuse_several_systems(rows: pl.DataFrame, query_ids: pl.Series, origin: Origin) -> None:
    if rows["system"].n_unique() == 1:
        return
    again = rows.filter(
        ~pl.struct("entry", "id").is_first_distinct(), pl.struct("entry", "id", "system").is_first_distinct()
    )
    for row in again.head(1).iter_rows(named=True):
        raise origin.error(
            f"query {brief(query_ids[row['entry']])} gets {brief(row['id'])} again, "
            "from a second system or run",
            row[LINE],
            hint="Keep one run a file.",
        )


def _sort_by_rank(rows: pl.DataFrame, query_ids: pl.Series, origin: Origin) -> pl.DataFrame:
    rank = pl.col("rank")
    if not _any(rows, _SAME_QUERY & (rank <= rank.shift())):
        return rows
    rows = rows.sort("entry", "rank", maintain_order=True)
    shared = rows.with_columns(earlier=pl.col(LINE).shift()).filter(_SAME_QUERY & (rank == rank.shift()))
    for row in shared.head(1).iter_rows(named=True):
        raise origin.error(
            f"query {brief(query_ids[row['entry']])} has rank {row['rank']:g} here "
            f"and at {origin.refer(row['earlier'])}",
            row[LINE],
            hint="Keep one run a file and one result a rank, or remove the rank column to rank by score.",
        )
    return rows


def _sort_by_score(rows: pl.DataFrame, query_ids: pl.Series, origin: Origin) -> pl.DataFrame:
    score = pl.col("score")
    unknown = score.is_nan().fill_null(True)
    if _any(rows, unknown):
        for row in rows.filter(unknown, pl.len().over("entry") > 1).head(1).iter_rows(named=True):
            raise origin.error(
                f"the score of {brief(row['id'])} for query {brief(query_ids[row['entry']])} is "
                f"{'NaN' if row['score'] is not None else 'blank or NaN'}, so its rank is unknown",
                row[LINE],
                hint="Give it a score, or give the results as a list or with a rank column.",
            )
    if _any(rows, _SAME_QUERY & (score > score.shift())):
        return rows.sort("entry", "score", descending=[False, True])
    return rows


def _check_stated_ranks(rows: pl.DataFrame, origin: Origin) -> tuple[Notice, ...]:
    stated, score = pl.col("stated_rank"), pl.col("score")
    against = _SAME_QUERY & (stated < stated.shift()) & (score < score.shift())
    if "stated_rank" not in rows.columns or not _any(rows, against):
        return ()
    line = rows.select(pl.col(LINE).filter(against).min()).item()
    message = (
        f"{origin.place(line)}: the rank column runs against the scores. As in trec_eval, the highest "
        "score ranks first; if the scores are distances, negate them."
    )
    return (Notice("rank-against-score", message),)


def _break_ties(rows: pl.DataFrame) -> pl.DataFrame:
    """Among equal scores the greater id ranks first. Only the tied rows are sorted."""
    follows = rows.select(
        (_SAME_QUERY & (pl.col("score") == pl.col("score").shift())).fill_null(False)
    ).to_series()
    if not follows.any():
        return rows
    leads = follows.shift(-1, fill_value=False)
    tied = (follows | leads).arg_true()
    ties = pl.DataFrame({"row": tied}).with_columns(rows.select("id", "rank")[tied])
    opens, closes = ~follows.gather(tied), ~leads.gather(tied)
    ties = ties.with_columns(
        tie=opens.cum_sum(),
        first=pl.when(opens).then("rank").forward_fill(),
        last=pl.when(closes).then("rank").backward_fill(),
    )
    reordered = ties.select(pl.col("row").sort_by("tie", "id", descending=[False, True])).to_series()
    rank = rows["rank"]
    return rows.with_columns(
        rank=rank.clone().scatter(reordered, ties["rank"]),
        tie_first=rank.clone().scatter(tied, ties["first"]),
        tie_last=rank.clone().scatter(tied, ties["last"]),
    )
