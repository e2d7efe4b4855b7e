"""Scores a run: judge it, give every query a status, then work out the measures."""

from dataclasses import replace
from functools import partial

import polars as pl

from harness.labels import Labels
from harness.runs import Run
from harness.scoring import accounts, notices
from harness.scoring.calculate import calculate
from harness.scoring.causes import Trail
from harness.scoring.credit import SLOT_TABLES, Credit, Pieces
from harness.scoring.judge import judge, read_texts
from harness.scoring.measures import Measure, lead_of
from harness.scoring.mismatch import check_ids
from harness.scoring.scores import Scores
from harness.scoring.settings import Settings

# How many of a query's results a report can show: at the most, and where there is no k.
_MOST_SHOWN, _USUALLY_SHOWN = 20, 10


def score(run: Run, labels: Labels, settings: Settings) -> Scores:
    measures = [measure.at(settings.k) for measure in settings.measures]
    shown, cutoff = shown_results(settings), cutoff_of_misses(settings)
    judged = judge(run, labels, slots_needed(measures, shown), cutoff)
    id_notices = check_ids(run, labels, judged)
    pieces = Pieces.of(labels, settings.min_grade)
    queries = accounts.give_statuses(labels, pieces, judged, settings)
    queries, settings = accounts.settle_k(queries, settings, run.name)
    measures = list(dict.fromkeys(measure.at(settings.k) for measure in measures))

    deep = _beyond_first_call(measures, queries) if run.deeper else []
    credit, lengths = Credit(pieces, judged), queries["returned"]
    values = calculate(credit, queries, [measure for measure in measures if measure not in deep])
    slots = judged.kept
    deeper = judge(run.deeper, labels, slots_needed(deep, shown), cutoff) if run.deeper else None
    if deeper and deep:
        slots = deeper.kept if lead_of(measures) in deep else slots
        lengths = accounts.by_query(deeper, "returned", queries.height).fill_null(0)
        values += calculate(Credit(pieces, deeper), queries.with_columns(lengths), deep)

    rows = accounts.close(queries.hstack(values), measures, judged)
    trail = Trail(
        labels, credit, missable(rows, settings), partial(read_texts, run.excerpts or run, labels), deeper
    )
    scores = Scores(run.name, settings, measures, rows, labels, slots, shown, trail)
    reviewed = notices.review(scores, credit, longest=lengths.to_frame().max().item())
    return replace(scores, notices=[*id_notices, *judged.notices, *reviewed, *labels.notices])


def shown_results(settings: Settings) -> int:
    return min(settings.k or _USUALLY_SHOWN, _MOST_SHOWN)


def cutoff_of_misses(settings: Settings) -> int | None:
    """k; without one, the lead metric's cutoff."""
    lead = lead_of(settings.measures)
    return settings.k or (lead.cutoff if lead and isinstance(lead.cutoff, int) else None)


def missable(rows: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """The queries that have evidence to miss."""
    k = pl.col("k").fill_null(pl.lit(cutoff_of_misses(settings), pl.UInt32))
    rows = rows.select("q", "status", "relevant", "returned", "counted", k)
    has_evidence = rows["counted"] & (rows["relevant"] > 0)
    return rows if has_evidence.all() else rows.filter(has_evidence)


def slots_needed(measures: list[Measure], shown: int) -> int | None:
    """How many results of each query to keep, labelled or not; None for all."""
    cutoffs = [measure.cutoff for measure in measures if measure.tables & SLOT_TABLES]
    fixed = [cutoff for cutoff in cutoffs if isinstance(cutoff, int)]
    return max([shown, *fixed]) if len(fixed) == len(cutoffs) else None


def _beyond_first_call(measures: list[Measure], queries: pl.DataFrame) -> list[Measure]:
    asked = queries.select(pl.coalesce("top_k", "k", 0).max()).item()
    return [each for each in measures if each.cutoff is None or (each.cutoff != "k" and each.cutoff > asked)]
