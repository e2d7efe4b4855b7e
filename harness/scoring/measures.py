"""A measure is a metric with its cutoff, such as `precision@k`, `nDCG@10` or `mrr`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

import polars as pl

from harness import limits
from harness.errors import InputError
from harness.phrases import brief, did_you_mean
from harness.scoring.metrics import METRICS, Metric, Top

DEFAULT = ("precision@k", "recall@k", "mrr@k", "ndcg@k")

_SPELLING = re.compile(r"(?P<name>.{1,80}?)(?:\s*(?:@|[._](?=\d|k$))\s*+(?P<cutoffs>[^@]*+))?", re.DOTALL)


@dataclass(frozen=True)
class Measure:
    metric: Metric
    # "k" is the pipeline's own chunk count, and None the whole list.
    cutoff: int | Literal["k"] | None

    @property
    def suffix(self) -> str:
        return "" if self.cutoff is None else f"@{self.cutoff}"

    @property
    def key(self) -> str:
        return self.metric.name + self.suffix

    @property
    def ceiling_key(self) -> str | None:
        return f"{self.key}_ceiling" if self.metric.ceiling and self.cutoff else None

    @property
    def columns(self) -> list[str]:
        """The per-query columns that it can have."""
        return [self.key + ending for ending in ("", "_ceiling", "_worst", "_best")]

    def at(self, k: int | None) -> "Measure":
        """Fill in k. It stays `k` where it is unknown or varies by query."""
        return replace(self, cutoff=k) if self.cutoff == "k" and k else self

    def top(self) -> Top:
        if self.cutoff is None:
            return Top(self.suffix, None)
        return Top(self.suffix, pl.col("k") if self.cutoff == "k" else pl.lit(self.cutoff, pl.UInt32))

    @property
    def tables(self) -> set[str]:
        top = self.top()
        self.metric.formula(top)
        return set(top.sums)


def lead_of(measures: Iterable[Measure]) -> Measure | None:
    """The measure that ranks queries and tags: NDCG, which sees both order and misses, if it is there."""
    quality = [measure for measure in measures if measure.metric.is_score]
    order = {"ndcg": 0, "capped_precision": 2}  # The last may be null.
    return min(quality, key=lambda measure: order.get(measure.metric.name, 1), default=None)


def parse_measures(spellings: Iterable[str]) -> list[Measure]:
    """Each spelling may list several: `precision@1,3,k` or `mrr,map`."""
    parts = [part for spelling in spellings for part in re.split(r",(?!\s*(?:\d|[kK]\b))", spelling)]
    measures = [measure for part in parts or DEFAULT for measure in _parse(part.strip())]
    if len(measures) > limits.MEASURES:
        raise InputError(
            f"that makes {len(measures):,} metrics, with their cutoffs",
            hint=f"The most is {limits.MEASURES:,}.",
        )
    return measures


def _parse(spelling: str) -> list[Measure]:
    match = _SPELLING.fullmatch(spelling)
    name = match["name"] if match else spelling
    known = {_plain(alias): metric for metric in METRICS.values() for alias in (metric.name, *metric.aliases)}
    if match is None or _plain(name) not in known:
        graded = "Set the lowest relevant grade with --min-grade. " if "rel=" in name else ""
        raise InputError(
            f"unknown metric {brief(spelling)}",
            hint=f"{graded or did_you_mean(name, METRICS)}The metrics are {', '.join(METRICS)}.",
        )
    metric = known[_plain(name)]
    if match["cutoffs"] is None:
        return [Measure(metric, None)]
    return [Measure(metric, _cutoff(text.strip(), spelling)) for text in match["cutoffs"].split(",")]


def _plain(name: str) -> str:
    return re.sub("[-_]", "", name).lower()


def _cutoff(text: str, spelling: str) -> int | Literal["k"]:
    if text in {"k", "K"}:
        return "k"
    if re.fullmatch("[0-9]{1,10}", text) and 1 <= int(text) <= limits.K:
        return int(text)
    raise InputError(
        f"the cutoff in {brief(spelling)} is {brief(text)}",
        hint=f"A cutoff is k, or a whole number from 1 to {limits.K:,}: precision@k, recall@10.",
    )
