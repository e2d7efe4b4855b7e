"""Scores each production request as if it were a query of its own."""

from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from harness.errors import Origin
from harness.labels import Labels
from harness.runs import Batch
from harness.scoring import accounts
from harness.scoring.calculate import calculate
from harness.scoring.causes import Trail
from harness.scoring.credit import Credit, Pieces
from harness.scoring.engine import cutoff_of_misses, missable, shown_results, slots_needed
from harness.scoring.judge import Judged, judge_batch
from harness.scoring.scores import Scores
from harness.scoring.settings import Settings
from harness.traffic import RESULT_FIELDS


def results_of(requests: pl.DataFrame, lists: dict[str, str]) -> pl.DataFrame:
    """A row for each result, with the request's row as its `entry`. `lists` names the columns to spread."""
    ids, *others = lists
    sizes = requests[ids].list.len()
    ranks = pl.select(rank=pl.int_ranges(1, sizes.fill_null(0) + 1, dtype=pl.UInt32)).with_row_index("entry")
    results = ranks.explode("rank").with_columns(requests[ids].drop_nulls().explode().alias(lists[ids]))
    for name in others:
        if requests[name].null_count() < requests.height:
            known = results.select("entry", "rank").filter(
                requests[name].is_not_null().gather(results["entry"])
            )
            known = known.with_columns(
                requests[name].filter(sizes.is_not_null()).drop_nulls().explode().alias(lists[name])
            )
            results = results.join(known, on=["entry", "rank"], how="left", maintain_order="left")
    if "passage" in results.columns:
        content = pl.Struct({"text": pl.String, "start": pl.Int64, "end": pl.Int64})
        return results.with_columns(pl.col("passage").str.json_decode(content)).unnest("passage")
    return results


@dataclass(frozen=True)
class EachRequest:
    """`labels` has a query for each of the `requests`, in their order."""

    name: str
    requests: pl.DataFrame
    labels: Labels
    settings: Settings

    @cached_property
    def batch(self) -> Batch:
        queries = self.requests.select(
            "error", "top_k", "latency_ms", returned=pl.col("ids").list.len().fill_null(0)
        )
        return Batch(Origin(self.name, None), queries, results_of(self.requests, RESULT_FIELDS))

    @cached_property
    def judged(self) -> Judged:
        measures = [measure.at(self.settings.k) for measure in self.settings.measures]
        q = pl.int_range(self.requests.height, dtype=pl.UInt32, eager=True)
        depth = slots_needed(measures, shown_results(self.settings))
        return judge_batch(self.batch, q, self.labels, depth, cutoff_of_misses(self.settings))

    @cached_property
    def credit(self) -> Credit:
        return Credit(Pieces.of(self.labels, self.settings.min_grade), self.judged)

    @cached_property
    def scores(self) -> Scores:
        rows = accounts.give_statuses(self.labels, self.credit.pieces, self.judged, self.settings)
        rows, settings = accounts.settle_k(rows, self.settings, self.name)
        measures = list(dict.fromkeys(measure.at(settings.k) for measure in settings.measures))
        rows = accounts.close(rows.hstack(calculate(self.credit, rows, measures)), measures, self.judged)
        trail = Trail(self.labels, self.credit, missable(rows, settings))
        shown = shown_results(self.settings)
        return Scores(self.name, settings, measures, rows, self.labels, self.judged.kept, shown, trail)

    @cached_property
    def trail(self) -> Trail:
        """With what the lists held before reranking."""
        trail, earlier = self.scores.trail, None
        if self.before_reranking:
            places, scores = self.before_reranking
            matches, own = scores.trail.credit.source.matches, self.labels.labels_of(places)["label"]
            earlier = matches.select("rank", label=own.gather(matches["label"]))
        return replace(trail, earlier=earlier)

    @cached_property
    def before_reranking(self) -> tuple[pl.Series, Scores] | None:
        """The rows of the requests that record an earlier list, and its scores at the final k."""
        rows = self.scores.rows
        is_known = self.requests["earlier_ids"].is_not_null()
        if self.labels.has_quotes:
            is_known &= ~self.requests["earlier_passages"].list.contains(None).fill_null(True)
        places = (is_known & rows["counted"]).arg_true()
        measures = [measure for measure in self.settings.measures if measure.metric.is_quality]
        if places.is_empty() or not measures:
            return None
        earlier = self.requests[places].with_columns(
            ids="earlier_ids",
            doc_ids="earlier_doc_ids",
            passages="earlier_passages",
            chars=None,
            top_k=rows["k"].gather(places),
        )
        settings = replace(
            self.scores.settings, measures=[measure.at(self.scores.settings.k) for measure in measures]
        )
        return places, EachRequest(self.name, earlier, self.labels.take(places), settings).scores
