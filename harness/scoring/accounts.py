"""Accounts for every query: its status, its k, and whether it counts in the means."""

from dataclasses import replace

import polars as pl

from harness.errors import InputError
from harness.labels import Labels
from harness.phrases import count
from harness.scoring.credit import Pieces, places
from harness.scoring.judge import Judged
from harness.scoring.measures import Measure
from harness.scoring.scores import STATUS
from harness.scoring.settings import Settings

_FROM_RUN = {"returned": pl.UInt32, "error": pl.String, "top_k": pl.UInt32, "latency_ms": pl.Float64}
_ABSENT, _UNANSWERABLE = pl.col("returned").is_null(), pl.col("unanswerable")
# The first that applies is the status. A query that only the queries file mentions has none.
_STATUS_RULES = (
    (None, ~pl.col("labelled") & _ABSENT),
    ("unlabelled", ~pl.col("labelled")),
    ("no_relevant", _UNANSWERABLE | (pl.col("relevant") == 0)),
    ("missing", _ABSENT),
    ("error", pl.col("error").is_not_null()),
    ("empty", pl.col("returned") == 0),
)


def by_query(judged: Judged, column: str, size: int) -> pl.Series:
    """A column of the run's queries, in the order of the labels' `size` queries."""
    if column not in judged.queries.columns:
        return pl.Series(column, dtype=_FROM_RUN[column]).clear(size)
    known = judged.queries.select("q", column).drop_nulls("q")
    return known[column].gather(places(known["q"], size))


def give_statuses(labels: Labels, pieces: Pieces, judged: Judged, settings: Settings) -> pl.DataFrame:
    """A row for each of the labels' queries."""
    status = pl.lit("ok", STATUS)
    for name, condition in reversed(_STATUS_RULES):
        status = pl.when(condition).then(pl.lit(name, STATUS)).otherwise(status)
    counted = ["ok", "empty", "missing", "error"] + ["no_relevant"] * (settings.no_relevant == "zero")
    queries = (
        labels.queries.with_row_index("q")
        .hstack([by_query(judged, name, labels.queries.height) for name in _FROM_RUN])
        .with_columns(relevant=pieces.count_relevant(), quoted=_has_relevant_quote(labels, settings))
        .with_columns(
            status=status,
            returned=pl.col("returned").fill_null(0),
            contradicted=_UNANSWERABLE & (pl.col("relevant") > 0),
            relevant=pl.col("relevant") * ~_UNANSWERABLE,
        )
        .with_columns(counted=pl.col("status").is_in(counted).fill_null(False))
    )
    if not queries["counted"].any():
        raise InputError(
            f"nothing to score: no answerable query has a label of grade {settings.min_grade:g} or more",
            place=labels.name,
            hint="Label relevant documents, or lower --min-grade.",
        )
    if settings.corpus_size:
        return queries.with_columns(prevalence=pl.col("relevant") / settings.corpus_size)
    return queries


def _has_relevant_quote(labels: Labels, settings: Settings) -> pl.Expr:
    if not labels.has_quotes:
        return pl.lit(False)
    quoting = labels.rows["q"].filter(labels.is_quote & (labels.rows["grade"] >= settings.min_grade))
    return pl.col("q").is_in(quoting.implode())


def settle_k(queries: pl.DataFrame, settings: Settings, run_name: str) -> tuple[pl.DataFrame, Settings]:
    """k is given, or recorded with the results. It is never guessed from the length of a list."""
    if settings.k:
        return queries.with_columns(k=pl.lit(settings.k, pl.UInt32)), settings
    answered = queries.select("returned", "top_k").filter(queries["status"].is_in(["ok", "empty"]))
    recorded = queries["top_k"].drop_nulls()
    lacking = answered.filter(pl.col("returned") > 0)["top_k"].null_count()
    if len(recorded) and not lacking:
        # A query with no results scores 0 at any k; the usual one gives it a ceiling.
        usual = recorded.mode().sort()[0]
        settings = replace(settings, k=usual if recorded.n_unique() == 1 else None, k_source="top_k")
        return queries.with_columns(k=pl.col("top_k").fill_null(usual)), settings
    if needy := next((measure for measure in settings.measures if measure.cutoff == "k"), None):
        shortest, longest = (answered if answered.height else queries)["returned"].sort()[[0, -1]]
        lengths = count(longest, "result") if shortest == longest else f"{shortest:,} to {longest:,} results"
        unset = f"{lacking:,} of the lists record no top_k" if len(recorded) else "none is set"
        raise InputError(
            f"{needy.key} needs k, and {unset}. The lists have {lengths}",
            place=run_name,
            hint="Pass --k with the number of chunks that your pipeline puts in its prompt, "
            "or ask for fixed cutoffs, such as -m precision@10.",
        )
    return queries.with_columns(k=pl.lit(None, pl.UInt32)), settings


def close(queries: pl.DataFrame, measures: list[Measure], judged: Judged) -> pl.DataFrame:
    """Blank the scores of queries outside the means, and add the queries that only the run has."""
    if not queries["counted"].all() or queries["unanswerable"].any():
        queries = queries.drop_nulls("status").with_columns(
            _settled(measure, name) for measure in measures for name in measure.columns if name in queries
        )
    if not judged.queries["q"].has_nulls():
        return queries
    strays = judged.queries.filter(pl.col("q").is_null()).sort("part", "line").drop("part", "line")
    strays = strays.with_columns(
        status=pl.lit("unlabelled", STATUS), relevant=pl.lit(0, pl.UInt32), counted=False
    )
    return pl.concat([queries, strays], how="diagonal")


def _settled(measure: Measure, column: str) -> pl.Expr:
    # An unanswerable query earns nothing, whatever its labels say.
    value = pl.when(_UNANSWERABLE & measure.metric.is_quality).then(0.0).otherwise(column)
    left_out = pl.lit(measure.metric.without_evidence if column == measure.key else None, pl.Float64)
    return pl.when("counted").then(value).when(pl.col("status") == "no_relevant").then(left_out).alias(column)
