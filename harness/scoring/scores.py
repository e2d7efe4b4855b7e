"""The scores of one run, query by query, and their summaries."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import polars as pl

from harness.errors import Notice
from harness.labels import Labels, marked
from harness.scoring.causes import Trail, tally
from harness.scoring.credit import places
from harness.scoring.measures import Measure, lead_of
from harness.scoring.settings import Settings
from harness.scoring.slots import Slots
from harness.scoring.traffic_scores import TrafficScores
from harness.stats import TOLERANCE, mean_interval
from harness.traffic import Latency

STATUSES = ("ok", "empty", "missing", "error", "no_relevant", "unlabelled")
TRACE_STATUSES = (*STATUSES, "unscorable", "unseen")
STATUS = pl.Enum(TRACE_STATUSES)
_SHOWN_OF_A_QUOTE = 60


@dataclass(frozen=True)
class Summary:
    """One measure over the queries that count. A field that does not apply to it is None."""

    # None only for capped_precision with quote labels.
    mean: float | None
    ceiling: float | None
    interval: tuple[float, float] | None
    micro: float | None
    # The lowest and highest mean that the order of tied scores could give.
    tie_range: tuple[float, float] | None
    # For lift: the mean share of the corpus that is relevant to a query.
    prevalence: float | None
    # True if quote labels make the ceiling an upper bound, as one chunk may hold several quotes.
    ceiling_is_upper_bound: bool | None


@dataclass(frozen=True)
class Slice:
    queries: int
    metrics: dict[str, Summary]


@dataclass(frozen=True)
class SuiteInfo:
    name: str
    frozen: bool


@dataclass(frozen=True)
class Scores:
    """`rows` has a row for each query: its `status`, whether it is `counted` in the means, a column
    for each measure and ceiling, and `q`, its row in the labels' queries. From traces it also has its
    number of `requests`, how many `missed` evidence, whether any `has_hit`, and the `trace_id` of the one
    whose list is shown."""

    name: str
    settings: Settings
    measures: list[Measure]
    rows: pl.DataFrame
    labels: Labels
    slots: Slots
    shown: int
    trail: Trail
    notices: list[Notice] = field(default_factory=list)
    suite: SuiteInfo | None = None
    traffic: TrafficScores | None = None
    # Gives results the `text` that they lack, from the corpus.
    add_text: Callable[[pl.DataFrame], pl.DataFrame] | None = None

    @cached_property
    def counted(self) -> pl.DataFrame:
        return self.rows if self.rows["counted"].all() else self.rows.filter("counted")

    @cached_property
    def counts(self) -> dict[str, int]:
        found = dict(self.rows["status"].value_counts().iter_rows())
        statuses = TRACE_STATUSES if self.traffic else STATUSES
        return {"total": self.rows.height} | {status: found.get(status, 0) for status in statuses}

    def only(self, q: pl.Series) -> "Scores":
        """With no other queries in the means."""
        return replace(
            self,
            rows=self.rows.with_columns(pl.col("counted") & pl.col("q").is_in(q.implode()).fill_null(False)),
        )

    def with_status(self, status: str) -> pl.DataFrame:
        return self.rows.filter(status=status) if self.counts[status] else self.rows.clear()

    @cached_property
    def metrics(self) -> dict[str, Summary]:
        return self._summarise(self.counted.select(self._aggregates()).row(0, named=True)).metrics

    @cached_property
    def slices(self) -> dict[str, Slice]:
        """By tag."""
        if self.counted["tags"].null_count() == self.counted.height:
            return {}
        tagged = (
            self.counted.explode("tags")
            .drop_nulls("tags")
            .group_by("tags")
            .agg(self._aggregates())
            .sort("tags")
        )
        return {row["tags"]: self._summarise(row) for row in tagged.iter_rows(named=True)}

    @property
    def latency_ms(self) -> Latency | None:
        """Over the queries that were answered."""
        if self.traffic:
            return self.traffic.latency_ms
        if not self.rows["latency_ms"].count():
            return None
        return Latency.of(
            self.rows.filter(pl.col("error").is_null()).select(Latency.columns()).row(0, named=True)
        )

    @property
    def lead(self) -> Measure | None:
        return lead_of(self.measures)

    @property
    def trail_key(self) -> str:
        """The column of `rows` that is the trail's `q`."""
        return "request" if self.traffic else "q"

    def with_causes(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Add the likely `cause` of each query's miss, and the rank that its evidence was `found_at`."""
        causes = self.trail.causes
        own = places(causes["q"], self.trail.credit.pieces.queries).gather(rows[self.trail_key])
        return rows.hstack(causes.select("cause", "found_at")[own])

    def count_causes(self) -> dict[str, int]:
        return tally(self.with_causes(self.counted.select(self.trail_key))["cause"])

    def worst(self, most: int) -> pl.DataFrame:
        """The queries with evidence that lie farthest below what they could reach."""
        if self.lead is None:
            return self.with_evidence(self.rows.clear())
        rows = self.counted
        share = pl.col(self.lead.key) / (pl.col(self.lead.ceiling_key) if self.lead.ceiling_key else 1)
        order = [share, -pl.col("relevant").cast(pl.Int64), pl.col("q")]
        short = rows.lazy().filter(share < 1 - TOLERANCE, pl.col("relevant") > 0)
        q = short.bottom_k(most, by=order).select("q").collect()["q"]
        found = rows.filter(marked(q, self.labels.queries.height).gather(rows["q"]))
        return self.with_evidence(found.sort(order))

    def with_evidence(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Add causes; the relevant ids, best first, as `expected`; and the first results as `got`."""
        rows = self.with_causes(rows)
        wanted, labels = marked(rows["q"], self.labels.queries.height), self.labels.rows
        expected = labels.filter(wanted.gather(labels["q"]) & (labels["grade"] >= self.settings.min_grade))
        expected = self.labels.named(expected, _SHOWN_OF_A_QUOTE)
        best_first = expected.sort("q", "grade", descending=[False, True], maintain_order=True)
        if self.labels.has_quotes or expected["group"].count():  # Only these can share a name.
            best_first = best_first.unique(["q", "doc_id"], keep="first", maintain_order=True)
        got = self.slots.of(wanted).select("q", "rank", "id").filter(pl.col("rank") <= self.shown)
        got = got.sort(pl.col("q").cast(pl.UInt64) * (self.shown + 1) + pl.col("rank"))
        for name, found, column in (("expected", best_first, "doc_id"), ("got", got, "id")):
            lists = found.set_sorted("q").group_by("q").agg(column)
            own = places(lists["q"], len(wanted)).gather(rows["q"])
            rows = rows.with_columns(lists[column].gather(own).alias(name))
        listed = pl.col("expected", "got")
        rows = rows.with_columns(pl.when(pl.col("q").is_not_null()).then(listed.fill_null([])))
        return rows.with_columns(pl.col("got").list.head(pl.col("k").fill_null(self.shown)))

    def _aggregates(self) -> list[pl.Expr]:
        by_traffic = self.traffic is not None and self.settings.weight == "traffic"
        # A query's weight, where 1 is the average.
        size = pl.col("requests") / pl.col("requests").mean() if by_traffic else None

        def mean(value: pl.Expr) -> pl.Expr:
            return (value if size is None else value * size).mean()

        columns = {"queries": pl.len(), "quoted": pl.col("quoted").any()}
        for measure in self.measures:
            key, value = measure.key, pl.col(measure.key)
            columns |= {name: mean(pl.col(name)) for name in measure.columns if name in self.rows}
            # Requests for one query are not independent, so the interval rests on the queries.
            columns[f"{key}_deviation"] = (value if size is None else (value - mean(value)) * size).std()
            if measure.metric.weight:
                whole = measure.metric.weight(measure.top()) * value.is_not_null().cast(pl.Float64)
                part, whole = (
                    (pl.col(f"{key}_part"), pl.col(f"{key}_whole"))
                    if self.traffic
                    else (value * whole, whole)
                )
                columns[f"{key}_micro"] = (mean(part) / mean(whole)).fill_nan(0.0)
            if measure.metric.name == "lift":
                columns[f"{key}_prevalence"] = mean(pl.col("prevalence"))
        return [column.alias(name) for name, column in columns.items()]

    def _summarise(self, totals: dict[str, float]) -> Slice:
        size, metrics = int(totals["queries"]), {}
        for measure in self.measures:
            key = measure.key
            interval = mean_interval(totals[key], totals[f"{key}_deviation"], size)
            if interval:
                interval = (
                    max(0.0, interval[0]),
                    min(1.0, interval[1]) if measure.metric.is_share else interval[1],
                )
            down, up = totals.get(f"{key}_worst", 0.0), totals.get(f"{key}_best", 0.0)
            metrics[key] = Summary(
                mean=totals[key],
                ceiling=totals.get(f"{key}_ceiling"),
                interval=interval,
                micro=totals.get(f"{key}_micro"),
                tie_range=(totals[key] + down, totals[key] + up) if (up - down) * size > TOLERANCE else None,
                prevalence=totals.get(f"{key}_prevalence"),
                ceiling_is_upper_bound=(
                    bool(totals["quoted"])
                    and measure.metric.name == "precision"
                    and bool(measure.ceiling_key)
                )
                or None,
            )
        return Slice(size, metrics)
