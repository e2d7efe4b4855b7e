"""Several replays of one suite: with other settings, or just again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from harness.errors import Notice
from harness.phrases import count
from harness.scoring.measures import Measure, lead_of
from harness.scoring.scores import Scores


@dataclass(frozen=True)
class Variant:
    settings: Mapping[str, Any]
    scores: Scores

    @property
    def name(self) -> str:
        return ", ".join(f"{key}={value}" for key, value in self.settings.items())

    def key(self, measure: Measure) -> str:
        return measure.at(self.scores.settings.k).key

    def mean(self, measure: Measure) -> float | None:
        summary = self.scores.metrics.get(self.key(measure))
        return summary.mean if summary else None


@dataclass(frozen=True)
class Sweep:
    variants: Sequence[Variant]
    asked: Sequence[Measure]

    @cached_property
    def measures(self) -> list[Measure]:
        """Their keys keep `k` where it varies."""
        ks = {variant.scores.settings.k for variant in self.variants}
        return list(
            dict.fromkeys(measure.at(next(iter(ks)) if len(ks) == 1 else None) for measure in self.asked)
        )

    @property
    def lead(self) -> Measure | None:
        return lead_of(self.measures)

    @cached_property
    def best(self) -> Variant | None:
        lead = self.lead
        return max(self.variants, key=lambda variant: variant.mean(lead) or 0) if lead else None

    def p_against_best(self, variant: Variant) -> float | None:
        """Of a two-sided paired t test, with no correction."""
        from harness.significance import paired_t

        if self.lead is None or self.best is None or variant is self.best or variant.mean(self.lead) is None:
            return None
        ours, theirs = (each.scores.counted[each.key(self.lead)].to_numpy() for each in (variant, self.best))
        return paired_t(ours - theirs)

    @property
    def notices(self) -> list[Notice]:
        fitted = Notice(
            "fitted-choice",
            f"The best of {len(self.variants)} is fitted to these queries, so its score flatters. "
            "Confirm it on others, and mind that more context wins for free.",
        )
        notices = [fitted] * (len(self.variants) > 1)
        for variant in self.variants:
            for notice in variant.scores.notices:
                if notice.code.endswith("-ceiling") or notice.code == "repeated-results" or notice in notices:
                    continue
                is_shared = all(notice in other.scores.notices for other in self.variants)
                notices.append(
                    notice if is_shared else Notice(notice.code, f"{variant.name}: {notice.message}")
                )
        return notices


@dataclass(frozen=True)
class Spread:
    mean: float
    lowest: float
    highest: float
    deviation: float


@dataclass(frozen=True)
class Repeats:
    runs: int
    metrics: dict[str, Spread]
    # The queries whose first k results were not the same in every run.
    unsteady: list[str]

    @classmethod
    def of(cls, runs: Sequence[Scores]) -> "Repeats":
        from statistics import fmean, stdev

        means = {
            key: [run.metrics[key].mean or 0.0 for run in runs]
            for key, each in runs[0].metrics.items()
            if each.mean is not None
        }
        metrics = {key: Spread(fmean(each), min(each), max(each), stdev(each)) for key, each in means.items()}
        lists = pl.concat(run.with_evidence(run.rows).select("query_id", "got") for run in runs)
        differing = lists.unique(maintain_order=True).filter(~pl.col("query_id").is_first_distinct())
        return cls(len(runs), metrics, differing["query_id"].unique(maintain_order=True).to_list())

    @property
    def summary(self) -> str:
        return f"{count(len(self.unsteady), 'query')} had other results in some of the {self.runs} runs"
