"""Matches a run against labels, and keeps only the slots that matter."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import polars as pl

from harness.errors import Notice, Origin
from harness.labels import Labels, marked
from harness.phrases import brief
from harness.runs import Batch, Run, detached
from harness.scoring.clues import Clues
from harness.scoring.quoted import match_quotes
from harness.scoring.slots import Shelf, Slots


@dataclass(frozen=True)
class Judged:
    """In every table `q` is a row of the labels' queries.

    `queries` has the run's queries, with a null `q` for those that the labels lack. `matches` has a
    row for each result (`rank`, and its tie) that matches a `label` (a row of the labels); a
    query's matches lie together, in rank order. `kept` has the first results of each query.
    """

    queries: pl.DataFrame
    matches: pl.DataFrame
    kept: Slots
    notices: list[Notice]
    clues: Clues

    @cached_property
    def slots(self) -> pl.DataFrame:
        return self.kept.all()


def judge(run: Run, labels: Labels, depth: int | None, k: int | None = None) -> Judged:
    """`depth` is how many slots to keep for each query; None keeps them all. `k` is for the clues."""
    labels.index, labels.parents  # noqa: B018 (built once here, not in each worker)
    parts = run.map(partial(_judge_queries, labels=labels, depth=depth, k=k, shelf=Shelf()))
    if not parts:
        raise Origin(run.name).error("it holds no results", hint="Check the step that writes it.")
    origins, judged = zip(*parts, strict=True)
    queries = pl.concat(
        (part.queries.with_columns(part=number) for number, part in enumerate(judged)), how="diagonal"
    )
    _refuse_repeated_queries(queries, origins, labels)
    matches = pl.concat((part.matches for part in judged), how="diagonal")
    if "tie_first" in matches.columns:
        matches = matches.with_columns(pl.col("tie_first", "tie_last").fill_null(pl.col("rank")))
    notices = {notice.code: notice for part in reversed(judged) for notice in part.notices}
    return Judged(
        queries,
        matches,
        Slots([each for part in judged for each in part.kept.parts]),
        [*run.notices, *notices.values()],
        Clues.join([part.clues for part in judged]),
    )


def as_run(judged: Judged, name: str, size: int) -> Run:
    """The results that were kept, to score again with no file read. The labels had `size` queries."""

    def build(number: int) -> Batch:
        q, read = judged.kept.parts[number]
        queries, rows = judged.queries.filter(part=number), read()
        entries = q.clear(size).scatter(q.drop_nulls(), q.is_not_null().arg_true())
        results = rows.drop("q").with_columns(entry=entries.gather(rows["q"]))
        return Batch(Origin(name), queries.drop("q", "part"), results)

    return Run(name, (lambda: (partial(build, number) for number in range(len(judged.kept.parts))),))


def read_texts(run: Run, labels: Labels, wanted: pl.Series, depth: int) -> pl.DataFrame:
    """`q`, `rank`, `id` and any `text` of the `wanted` queries' results, down to `depth`."""

    def take(batch: Batch) -> pl.DataFrame:
        q = _find_queries(batch, labels)
        results = batch.results.filter(pl.col("rank") <= depth)
        results = results.filter(q.is_in(wanted.implode()).gather(results["entry"]))
        return detached(results.select("rank", "id", pl.col("^text$"), q=q.gather(results["entry"])))

    return pl.concat(run.map(take), how="diagonal")


def _judge_queries(
    batch: Batch, labels: Labels, depth: int | None, k: int | None, shelf: Shelf
) -> tuple[Origin, Judged]:
    q = _find_queries(batch, labels)
    judged = judge_batch(batch, q, labels, depth, k)
    kept = Slots([(q, shelf.put(judged.slots))])
    return batch.origin, replace(judged, queries=detached(judged.queries), kept=kept)


def judge_batch(
    batch: Batch, q: pl.Series, labels: Labels, depth: int | None, k: int | None = None
) -> Judged:
    """`q` has the labels' row for each of the batch's queries."""
    results, wanted = batch.results, labels.labels_of(q)
    clues = Clues.find(batch, q, labels, wanted, k)
    if labels.has_quotes:
        wanted = wanted.filter(~labels.is_quote.gather(wanted["label"]))
    else:
        results = results.drop("text", "start", "end", strict=False)
    wanted = wanted.with_columns(key=labels.rows["doc_id"].gather(wanted["label"]))
    ties = [name for name in ("tie_first", "tie_last") if name in results.columns]
    matches = [
        results.lazy()
        .select("entry", "rank", *ties, key=name)
        .join(wanted.lazy(), on=["entry", "key"], build_side="force_right")
        .drop("key")
        for name in ("id", "doc_id")
        if name in results.columns
    ]
    notices = list(batch.notices)
    if labels.has_quotes:
        quoted, doubts = match_quotes(batch, q, labels)
        notices += doubts
        matches.append(
            results.lazy().select("entry", "rank", *ties).join(quoted.lazy(), on=["entry", "rank"])
        )
    found = (pl.concat(matches).unique() if len(matches) > 1 else matches[0]).collect().sort("entry", "rank")
    slots = results.drop(ties)
    if depth is not None and (batch.queries["returned"] > depth).any():
        slots = detached(slots.filter(pl.col("rank") <= depth))

    def by_query(rows: pl.DataFrame) -> pl.DataFrame:
        return rows.drop("entry").with_columns(q=q.gather(rows["entry"]))

    slots = by_query(slots).drop_nulls("q") if q.has_nulls() else by_query(slots)
    kept = Slots([(q, lambda: slots)])
    return Judged(batch.queries.with_columns(q=q), by_query(found), kept, notices, clues)


def _find_queries(batch: Batch, labels: Labels) -> pl.Series:
    """By id; or by text where one side has no id of its own, so that its text stands in."""
    q = labels.index.find(batch.queries["query_id"])
    if not q.has_nulls():
        return q
    ids = batch.queries["query_id"]
    texts = batch.queries["query"].fill_null(ids) if "query" in batch.queries.columns else ids
    by_text = labels.find_by_text(texts)
    known_ids = labels.queries["query_id"].gather(by_text["q"])
    usable = q.is_null() & ((ids == texts) | (known_ids == texts))
    for row in batch.queries.filter(usable & by_text["shared"]).head(1).iter_rows(named=True):
        raise batch.origin.error(
            f"{brief(row['query_id'])} is the text of several labelled queries",
            row["line"],
            hint="Name the query by its query_id.",
        )
    return by_text["q"].zip_with(usable.fill_null(False), q)


def _refuse_repeated_queries(queries: pl.DataFrame, origins: tuple[Origin, ...], labels: Labels) -> None:
    known, strays = queries["q"].drop_nulls(), queries["query_id"].filter(queries["q"].is_null())
    if marked(known, labels.queries.height).sum() == len(known) and strays.n_unique() == len(strays):
        return
    named = queries.with_columns(
        query_id=labels.queries["query_id"].gather(queries["q"]).fill_null(queries["query_id"])
    )
    second = named.filter(~pl.col("query_id").is_first_distinct()).row(0, named=True)
    first = named.filter(query_id=second["query_id"]).row(0, named=True)
    raise origins[second["part"]].error(
        f"query {brief(second['query_id'])} is answered here "
        f"and also in {origins[first['part']].place(first['line'])}",
        second["line"],
        hint="Keep one answer for each query. Several files are parts of one run, so score two runs apart.",
    )
