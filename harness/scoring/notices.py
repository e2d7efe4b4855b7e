"""What a reader must know before trusting the scores."""

from collections.abc import Iterable, Iterator
from textwrap import shorten

import polars as pl

from harness.errors import Notice
from harness.labels import marked
from harness.phrases import brief, count, some
from harness.provenance import note_on_models
from harness.scoring.credit import Credit
from harness.scoring.measures import Measure
from harness.scoring.mismatch import likely_cause
from harness.scoring.scores import Scores
from harness.stats import TOLERANCE


def review(scores: Scores, credit: Credit, longest: int) -> Iterator[Notice]:
    """`longest` is the length of the longest list."""
    yield from _unanswered(scores)
    yield from _other_wording(scores, credit.source.queries)
    yield from review_scores(scores, longest, repeats(scores, credit, "query"))


def review_scores(scores: Scores, longest: int, repeated: Iterable[Notice]) -> Iterator[Notice]:
    """What holds for runs and for traffic alike."""
    yield from _cutoffs(scores, longest)
    yield from _ceilings(scores)
    yield from _ties(scores)
    yield from repeated
    yield from _labels(scores)


def under_ceiling(measure: Measure) -> pl.Expr:
    return (pl.col(str(measure.ceiling_key)) < 1 - TOLERANCE) & (pl.col("relevant") > 0)


def ceiling_code(measure: Measure) -> str:
    return f"{measure.metric.name}-ceiling"


def _unanswered(scores: Scores) -> Iterator[Notice]:
    if scores.rows["error"].null_count() < scores.rows.height:
        failed = scores.rows.drop_nulls("error")
        first = failed.row(0, named=True)
        example = f"{brief(first['query_id'])}: {shorten(first['error'], 200, placeholder='...')}"
        yield Notice("query-errors", f"{count(failed.height, 'query')} failed, first {example}")
    missing, strays = scores.with_status("missing")["query_id"], scores.with_status("unlabelled")["query_id"]
    if len(missing):
        cause = likely_cause(strays, missing) if len(strays) else None
        message = f"The results lack {count(len(missing), 'labelled query')}, scored as 0: {some(missing)}"
        yield Notice("missing-queries", f"{message}. {cause}" if cause else message)


def _other_wording(scores: Scores, asked: pl.DataFrame) -> Iterator[Notice]:
    if "query" not in asked.columns:
        return
    ours, theirs = (
        texts.str.to_lowercase().str.replace_all(r"\W+", "")
        for texts in (asked["query"], scores.labels.queries["query"].gather(asked["q"]))
    )
    if len(ids := asked["query_id"].filter(ours != theirs)):
        message = f"The results and the labels word {count(len(ids), 'query')} differently: {some(ids)}"
        yield Notice("query-text-differs", message)


def _cutoffs(scores: Scores, longest: int) -> Iterator[Notice]:
    k, corpus_size = scores.settings.k, scores.settings.corpus_size
    if k and corpus_size and k > corpus_size:
        yield Notice(
            "k-above-corpus", f"k is {k:,}, but the corpus has only {count(corpus_size, 'document')}."
        )
    deepest = max(
        (measure.cutoff for measure in scores.measures if isinstance(measure.cutoff, int)), default=0
    )
    if 0 < longest < deepest:
        message = f"No list has more than {count(longest, 'result')}, fewer than the cutoff {deepest:,}."
        yield Notice("short-lists", message)
    if any(measure.key == "precision" for measure in scores.measures):
        message = "Plain precision divides by each list's length. For the pipeline's k, use precision@k."
        yield Notice("whole-list", message)
    recorded = scores.rows["top_k"].drop_nulls()
    if k and (other := recorded.filter(recorded != k)).len():
        yield Notice("k-differs", f"k is {k:,}, but the results were retrieved with top_k {other[0]:,}.")


def _ceilings(scores: Scores) -> Iterator[Notice]:
    """One notice for each metric: at k if that was asked for, else at the first cutoff that has a ceiling."""
    told = set()
    for measure in sorted(scores.measures, key=lambda measure: measure.cutoff != scores.settings.k):
        if not measure.ceiling_key or measure.metric.name in told:
            continue
        if capped := scores.counted.select(under_ceiling(measure).sum()).item():
            told.add(measure.metric.name)
            side = "fewer" if measure.metric.name == "precision" else "more"
            message = (
                f"{measure.key} cannot reach 1 on {capped:,} of {count(scores.counted.height, 'query')} "
                f"({side} than {measure.cutoff} relevant)."
            )
            yield Notice(ceiling_code(measure), message)


def _ties(scores: Scores) -> Iterator[Notice]:
    if moved := [key for key, summary in scores.metrics.items() if summary.tie_range]:
        message = (
            f"The order of tied scores moves {', '.join(moved)}. As in trec_eval, the greater id ranks first."
        )
        yield Notice("tied-scores", message)


def repeats(scores: Scores, credit: Credit, noun: str) -> Iterator[Notice]:
    labels = credit.source.matches["label"]
    if marked(labels, scores.labels.rows.height).sum() == len(labels):
        return
    again = credit.source.matches.filter(~pl.col("label").is_first_distinct())
    again = again.filter(scores.labels.rows["grade"].gather(again["label"]) >= scores.settings.min_grade)
    again = again.join(scores.counted.select("q", "k"), on="q").filter(
        (pl.col("rank") <= pl.col("k")).fill_null(True)
    )
    if again.height:
        what = "passage" if scores.labels.has_quotes else "document"
        message = (
            f"A relevant {what} comes back twice in {count(again['q'].n_unique(), noun)}; it earns once."
        )
        yield Notice("repeated-results", message)


def _labels(scores: Scores) -> Iterator[Notice]:
    labels = scores.labels
    if scores.rows["contradicted"].any():
        ids = scores.rows.filter("contradicted")["query_id"]
        yield Notice(
            "unanswerable-with-labels",
            f"Marked unanswerable, so their relevant labels are unused: {some(ids)}",
        )
    if idle := labels.queries.height - scores.rows["q"].count():
        yield Notice(
            "unused-queries",
            f"The queries file lists {count(idle, 'query')} with neither labels nor results.",
        )
    yield from note_on_models(labels.rows, scores.settings.agreements)
