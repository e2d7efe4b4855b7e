"""What there is to say of production requests besides their queries' scores. None of it is query text."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from harness.traffic import Latency, Traffic, Unscorable, day_of, list_unscorable, tag_column

_STATUSES = ("ok", "empty", "error", "no_relevant", "unlabelled", "unscorable")


@dataclass(frozen=True)
class Group:
    value: str | None
    requests: int
    # Those that count in the means, and their queries.
    scored: int
    queries: int
    metrics: dict[str, float | None]
    latency_ms: Latency | None


@dataclass(frozen=True)
class Reranking:
    """The means over the requests that record both lists."""

    requests: int
    queries: int
    before: dict[str, float]
    after: dict[str, float]


@dataclass(frozen=True)
class TrafficScores:
    source: Traffic
    # Every request, with its `q` and whether it `is_covered` by a label.
    requests: pl.DataFrame
    # Those that could be scored against labels, each with its scores and whether it is `counted`.
    scored: pl.DataFrame
    keys: Sequence[str]
    weight: str
    reranking: Reranking | None

    @cached_property
    def counts(self) -> dict[str, int]:
        found = dict(self.scored["status"].value_counts().iter_rows())
        found["unscorable"] = int((self.requests["status"] == "unscorable").sum())
        found["unlabelled"] = self.requests.height - sum(found.values())
        return {"total": self.requests.height} | {status: found.get(status, 0) for status in _STATUSES}

    @property
    def coverage(self) -> float:
        """The share of requests that ask a labelled query."""
        return int(self.requests["is_covered"].sum()) / self.requests.height

    @property
    def unscorable_share(self) -> float:
        stored = self.source.unscorable_share
        return self.counts["unscorable"] / self.counts["total"] if stored is None else stored

    @property
    def unscorable(self) -> list[Unscorable]:
        return list_unscorable(self.requests)

    @property
    def stages(self) -> dict[str, int]:
        """How many of the scored lists come from each stage."""
        return dict(self.scored["stage"].drop_nulls().value_counts().sort("stage").iter_rows())

    @property
    def latency_ms(self) -> Latency | None:
        return Latency.of(self.requests.select(Latency.columns()).row(0, named=True))

    @cached_property
    def groups(self) -> dict[str, list[Group]]:
        """By day, and by whatever else was asked for."""
        values = {"day": day_of("start")} | {
            name: pl.col(tag_column(name)) for name in self.source.by if name != "day"
        }
        return {name: self._group(value.alias("value"), name == "day") for name, value in values.items()}

    def _group(self, value: pl.Expr, is_day: bool) -> list[Group]:
        sizes = self.requests.group_by(value).agg(*Latency.columns(), requests=pl.len())
        scores = means(self.scored.filter("counted").with_columns(value), self.keys, self.weight, "value")
        rows = sizes.join(scores, on="value", how="left", nulls_equal=True).sort("value", nulls_last=True)
        rows = rows.drop_nulls("value") if is_day and rows.height == 1 else rows
        return [
            Group(
                row["value"],
                row["requests"],
                row["scored"] or 0,
                row["queries"] or 0,
                {key: row[key] for key in self.keys},
                Latency.of(row),
            )
            for row in rows.with_columns(pl.col("value").cast(pl.String)).iter_rows(named=True)
        ]


def means(scored: pl.DataFrame, keys: Sequence[str], weight: str, by: str) -> pl.DataFrame:
    """For each value of `by`. A query's requests are averaged first, unless the weight is `traffic`."""
    queries = scored.group_by(by, "q").agg(*(pl.col(key).mean() for key in keys), scored=pl.len())
    size = pl.col("scored") if weight == "traffic" else pl.col("scored").clip(upper_bound=1)
    return queries.group_by(by).agg(
        *((pl.col(key) * size).sum() / size.sum() for key in keys), pl.col("scored").sum(), queries=pl.len()
    )
