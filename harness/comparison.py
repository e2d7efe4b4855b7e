"""Two runs on the same labels, query by query."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from harness.errors import InputError, Notice
from harness.scoring.causes import likeliest, tally
from harness.scoring.measures import Measure, lead_of
from harness.scoring.metrics import METRICS
from harness.scoring.scores import Scores
from harness.significance import Sensitivity, Values, holm, paired_t, sign_flip
from harness.stats import TOLERANCE, mean_interval

DEFAULT_FALL = 0.02
# These describe the labels, not a run, or would drown the differences.
_NOT_NEWS = {"precision-ceiling", "recall-ceiling", "repeated-results", "unused-queries"}


@dataclass(frozen=True)
class Change:
    """One metric from baseline to candidate, over all queries or those with a `tag`."""

    metric: str
    tag: str | None
    queries: int
    baseline: float
    candidate: float
    change: float
    # The candidate's mean ceiling, for precision and recall.
    ceiling: float | None
    interval: tuple[float, float] | None
    # Two-sided: the paired t test and the sign-flip test.
    p: float | None
    p_sign_flip: float
    # The one-sided sign-flip test for a fall, which the gate uses.
    p_fall: float
    wins: int
    losses: int
    ties: int
    p_holm: float | None = None
    p_sign_flip_holm: float | None = None
    smallest_fall: float | None = None
    queries_needed: int | None = None


def with_companions(measures: Sequence[Measure]) -> list[Measure]:
    """A comparison also needs each query's hit and its share of judged results."""
    return [*measures, _companion("hit_rate", measures), _companion("judged", measures)]


def _companion(name: str, measures: Sequence[Measure]) -> Measure:
    at_k = any(measure.cutoff == "k" for measure in measures)
    return Measure(METRICS[name], "k" if at_k else (lead_of(measures) or measures[0]).cutoff)


def shared_queries(baseline: Scores, candidate: Scores) -> pl.Series:
    """Those that count on both sides, and that the baseline was asked."""
    answered = baseline.counted.filter(pl.col("status") != "missing")["q"]
    return answered.filter(answered.is_in(candidate.counted["q"].implode()))


@dataclass(frozen=True)
class Pair:
    """Both sides were scored for `with_companions(asked)`, so the same queries count, in the same order."""

    baseline: Scores
    candidate: Scores
    asked: Sequence[Measure]
    # Warnings about the two together.
    notices: list[Notice] = field(default_factory=list)
    _changes: dict[tuple[str, str | None], Change] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, baseline: Scores, candidate: Scores, asked: Sequence[Measure]) -> "Pair":
        """With traces on either side, only the queries that both sides have."""
        for key in (key for key, summary in candidate.metrics.items() if summary.mean is None):
            raise InputError(f"{key} is undefined with quote labels", hint="Compare precision or recall.")
        if not (baseline.traffic or candidate.traffic):
            return cls(baseline, candidate, asked)
        shared = shared_queries(baseline, candidate)
        if shared.is_empty():
            raise InputError(
                f"no labelled query is seen both here and in {baseline.name}",
                place=candidate.name,
                hint="Export a longer period, or label queries that production asks often.",
            )
        return cls(baseline.only(shared), candidate.only(shared), asked)

    @property
    def has_traffic(self) -> bool:
        return bool(self.baseline.traffic or self.candidate.traffic)

    @property
    def pairable(self) -> int:
        """How many of the labels' queries would count if both sides had them all."""
        rows = self.candidate.rows
        return int((rows["counted"] | (rows["relevant"] > 0)).sum())

    @property
    def k(self) -> int | None:
        """None unless both sides have the same."""
        return self.baseline.settings.k if self.baseline.settings.k == self.candidate.settings.k else None

    @property
    def measures(self) -> list[Measure]:
        return list({measure.at(self.k): measure for measure in self.asked}.values())

    @cached_property
    def lead(self) -> Measure:
        """The measure to show queries by: the usual one, unless only others changed."""
        return (
            lead_of(each for each in self.asked if self.differences(each).any())
            or lead_of(self.asked)
            or self.asked[0]
        )

    @cached_property
    def tagged(self) -> dict[str, pl.Series]:
        """For each tag, the positions of its queries among those that count."""
        rows = self.candidate.counted.select("tags").with_row_index().explode("tags").drop_nulls()
        groups = rows.group_by("tags").agg("index").sort("tags")
        return dict(zip(groups["tags"], groups["index"], strict=True))

    def column(self, scores: Scores, name: str, tag: str | None = None) -> pl.Series:
        return scores.counted[name] if tag is None else scores.counted[name].gather(self.tagged[tag])

    def values(self, measure: Measure, tag: str | None = None) -> tuple[Values, Values]:
        before, after = (
            self.column(side, measure.at(side.settings.k).key, tag).to_numpy()
            for side in (self.baseline, self.candidate)
        )
        return before, after

    def differences(self, measure: Measure, tag: str | None = None) -> Values:
        before, after = self.values(measure, tag)
        return np.where(np.abs(after - before) > TOLERANCE, after - before, 0.0)

    def change(self, measure: Measure, tag: str | None = None) -> Change:
        key = measure.at(self.k).key
        if (key, tag) not in self._changes:
            (before, after), differences = self.values(measure, tag), self.differences(measure, tag)
            size, mean = len(differences), float(differences.mean())
            p_fall, p_either = sign_flip(differences)
            ceiling = measure.at(self.candidate.settings.k).ceiling_key
            self._changes[key, tag] = Change(
                metric=key,
                tag=tag,
                queries=size,
                baseline=float(before.mean()),
                candidate=float(after.mean()),
                change=mean,
                ceiling=float(self.column(self.candidate, ceiling, tag).to_numpy().mean())
                if ceiling
                else None,
                interval=mean_interval(mean, float(differences.std(ddof=1)) if size > 1 else None, size),
                p=paired_t(differences),
                p_sign_flip=p_either,
                p_fall=p_fall,
                wins=int((differences > 0).sum()),
                losses=int((differences < 0).sum()),
                ties=int((differences == 0).sum()),
            )
        return self._changes[key, tag]

    @property
    def judged(self) -> Change:
        return self.change(_companion("judged", self.asked))

    @property
    def depth(self) -> int | None:
        """How far down `judged` looks, if that is a fixed number and not each query's k."""
        cutoff = _companion("judged", self.asked).cutoff
        return cutoff if isinstance(cutoff, int) else None

    @cached_property
    def hits(self) -> tuple[Values, Values]:
        return self.values(_companion("hit_rate", self.asked))

    @cached_property
    def _is_lost(self) -> NDArray[np.bool_]:
        # In traces a query's hit is the share of its requests that have one.
        return (self.hits[0] > 0) & (self.hits[1] <= 0)

    @property
    def lost(self) -> pl.Series:
        """The positions of the queries that had a hit and now have none."""
        return self.moved.head(int(self._is_lost.sum()))

    @cached_property
    def moved(self) -> pl.Series:
        """The positions of the queries on which any metric of quality changed: lost ones, then by how far."""
        quality = [measure for measure in self.asked if measure.metric.is_quality] or self.asked
        lost = self._is_lost
        changed = np.flatnonzero(np.any([lost, *map(self.differences, quality)], axis=0))
        lead = self.differences(self.lead)[changed]
        return pl.Series(changed[np.lexsort((lead, -np.abs(lead), ~lost[changed]))])

    def describe(self, positions: pl.Series) -> pl.DataFrame:
        """These queries with the lead metric on each side, and the ids under `expected`, `was` and `now`."""
        before, after = (
            side.with_evidence(side.counted[positions]) for side in (self.baseline, self.candidate)
        )
        after = self.with_causes(after)
        values = [pl.Series(side).gather(positions) for side in self.values(self.lead)]
        return after.select(
            "query_id",
            "query",
            "status",
            metric=pl.lit(self.lead.at(self.k).key),
            baseline=values[0],
            candidate=values[1],
            lost=pl.Series(self._is_lost).gather(positions),
            expected="expected",
            was=before["got"],
            now="got",
            k="k",
            cause="cause",
            found_at="found_at",
        )

    @cached_property
    def fell(self) -> pl.Series:
        """The positions of the queries that fell on the lead metric or lost their hit."""
        return pl.Series(np.flatnonzero(self._is_lost | (self.differences(self.lead) < 0)))

    @property
    def causes(self) -> dict[str, int]:
        """Why the queries that fell did so."""
        return tally(self._falls["cause"])

    def with_causes(self, rows: pl.DataFrame) -> pl.DataFrame:
        """For the candidate's rows, which have their misses' causes: those that fell get their fall's."""
        return rows.update(self._falls, on="q", include_nulls=True)

    @cached_property
    def _falls(self) -> pl.DataFrame:
        """The `cause` and `found_at` of what the baseline had within k, and the candidate has not."""
        before, after = self.baseline, self.candidate
        fell = after.counted.select("q", pl.col("^request$"))[self.fell]
        if self.has_traffic:  # No one list speaks for a side.
            return after.with_causes(fell).select("q", "cause", "found_at")
        had = before.trail.pieces(fell["q"]).filter(pl.col("cause").is_null())
        gone = after.trail.pieces(fell["q"]).drop_nulls("cause").join(had, on=["q", "piece"], how="semi")
        causes = likeliest(gone.with_columns(room=pl.lit(None, pl.UInt32))).select("q", "cause", "found_at")
        return fell.join(causes, on="q", how="left")


@dataclass(frozen=True)
class Comparison:
    """One candidate against the baseline, with p values corrected across all candidates."""

    pair: Pair
    changes: list[Change]
    slices: list[Change]
    # The fall that `queries_needed` is for.
    fall: float


def compare(pairs: Sequence[Pair], fall: float = DEFAULT_FALL, tests: int | None = None) -> list[Comparison]:
    """Overall changes are one family for Holm's correction, and slices another.

    `tests` is the family's size for the smallest detectable fall, if it is not the overall changes.
    """
    tests = tests or sum(len(pair.measures) for pair in pairs)

    def sized(pair: Pair, measure: Measure, tag: str | None) -> Change:
        change = pair.change(measure, tag)
        if not measure.metric.is_quality:
            return change
        sensitivity = Sensitivity(pair.values(measure, tag)[0], pair.differences(measure, tag), tests)
        return replace(
            change, smallest_fall=sensitivity.smallest_fall, queries_needed=sensitivity.queries_needed(fall)
        )

    overall = _corrected([[sized(pair, measure, None) for measure in pair.measures] for pair in pairs])
    slices = _corrected(
        [[sized(pair, measure, tag) for tag in pair.tagged for measure in pair.measures] for pair in pairs]
    )
    return [Comparison(*parts, fall) for parts in zip(pairs, overall, slices, strict=True)]


def _corrected(groups: list[list[Change]]) -> list[list[Change]]:
    family = [change for group in groups for change in group]
    by_t, by_flip = iter(holm([each.p for each in family])), iter(holm([each.p_sign_flip for each in family]))
    return [
        [replace(each, p_holm=next(by_t), p_sign_flip_holm=next(by_flip)) for each in group]
        for group in groups
    ]


def news(run: Scores) -> list[Notice]:
    """The run's warnings that matter in a comparison."""
    return [notice for notice in run.notices if notice.code not in _NOT_NEWS]


def review(pairs: Sequence[Pair]) -> Iterator[Notice]:
    """Each run's own warnings under its name, or once if all runs share them."""
    runs = [pairs[0].baseline, *(pair.candidate for pair in pairs)]
    if len({run.settings.k for run in runs}) > 1:
        each = ", ".join(f"{run.name} at {run.settings.k or 'its top_k'}" for run in runs)
        yield Notice("different-k", f"Each run is scored at its own k: {each}.")
    for run in runs:
        for notice in news(run):
            if not all(notice in other.notices for other in runs):
                yield Notice(notice.code, f"{run.name}: {notice.message}")
            elif run is runs[0]:
                yield notice
    for pair in pairs:
        name = f"{pair.candidate.name}: " * (len(pairs) > 1)
        yield from (Notice(notice.code, name + notice.message) for notice in pair.notices)
