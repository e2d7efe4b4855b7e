"""The metrics. Each is one expression over all queries at once; defining it here registers it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import polars as pl

RANK = pl.col("rank")
R = pl.col("relevant")
# Whether a query has a relevant quote. How many slots quotes take depends on the chunking.
QUOTED = pl.col("quoted")


@dataclass
class Top:
    """The first `cutoff` results of every query, or with None the whole list.

    Metrics ask it for sums over the tables in `credit.py`. It only notes each request, so that the
    engine can work out all the sums of one table in a single pass.
    """

    name: str
    cutoff: pl.Expr | None
    sums: dict[str, dict[str, pl.Expr]] = field(default_factory=dict)

    @property
    def k(self) -> pl.Expr:
        return pl.col("returned") if self.cutoff is None else self.cutoff

    def sum(self, table: str, name: str, value: pl.Expr, *, at: pl.Expr = RANK) -> pl.Expr:
        """For each query, the sum of `value` over the rows whose `at` is within the cutoff."""
        column = f"sum of {name}{self.name}"
        value = value.cast(pl.Float64)
        self.sums.setdefault(table, {})[column] = (
            value if self.cutoff is None else value * (at <= self.cutoff)
        )
        return pl.col(column)

    @property
    def found(self) -> pl.Expr:
        """Pieces of evidence supplied."""
        return self.sum("evidence", "found", RANK > 0)

    @property
    def useful(self) -> pl.Expr:
        """Slots that supply a new piece."""
        return self.sum("evidence", "useful", pl.col("useful"))

    @property
    def returned(self) -> pl.Expr:
        return pl.min_horizontal("returned", self.k)


Formula = Callable[[Top], pl.Expr]


@dataclass(frozen=True)
class Metric:
    name: str
    formula: Formula
    aliases: tuple[str, ...] = ()
    ceiling: Formula | None = None
    # A query's weight in the micro mean.
    weight: Formula | None = None
    # Whether it lies in 0-1, and whether more means better retrieval.
    is_share: bool = True
    is_quality: bool = True
    # What a query with nothing relevant shows when it is left out of the means.
    without_evidence: float | None = None

    @property
    def is_score(self) -> bool:
        """Whether it runs from 0, the worst retrieval, to 1."""
        return self.is_quality and self.is_share


METRICS: dict[str, Metric] = {}


def metric(*aliases: str, **traits: Any) -> Callable[[Formula], Formula]:
    """Register a formula under its own name. Where it works out as 0 / 0, the score is 0."""

    def register(formula: Formula) -> Formula:
        METRICS[formula.__name__] = Metric(formula.__name__, formula, aliases, **traits)
        return formula

    return register


def _reachable(top: Top) -> pl.Expr:
    return pl.min_horizontal(R, top.k)


@metric("P", ceiling=lambda top: _reachable(top) / top.k, weight=lambda top: top.k, without_evidence=0.0)
def precision(top: Top) -> pl.Expr:
    """Share of the k slots that bring new evidence.

    A list shorter than k still divides by k, so returning less never pays.
    """
    return top.useful / top.k


# One result can supply several pieces, and so beat min(R, k).
@metric(
    "R",
    "set_recall",
    "SetR",
    ceiling=lambda top: (
        pl.when(QUOTED).then(1.0).otherwise(pl.max_horizontal(_reachable(top), top.found) / R)
    ),
    weight=lambda _: R,
)
def recall(top: Top) -> pl.Expr:
    """Share of the evidence that was found."""
    return top.found / R


@metric("RR", "recip_rank", "reciprocal_rank")
def mrr(top: Top) -> pl.Expr:
    """1 / rank of the first useful slot, else 0."""
    return top.sum("evidence", "reciprocal rank", (pl.col("nth") == 1) / RANK)


@metric("ndcg_cut")
def ndcg(top: Top) -> pl.Expr:
    """Discounted gain as a share of the best possible. The gain is the grade, whatever `min_grade`."""
    position = pl.col("position")
    gain = pl.col("gain") / (position + 1).log(2)
    return top.sum("gains", "gain", gain, at=position) / top.sum("ideal", "ideal gain", gain, at=position)


@metric("AP", "map_cut", "average_precision")
def map(top: Top) -> pl.Expr:
    """Precision at each piece found, summed and divided by R."""
    return top.sum("evidence", "precisions", pl.col("nth") / pl.col("position")) / R


@metric("set_F")
def f1(top: Top) -> pl.Expr:
    """Harmonic mean of precision and recall."""
    return 2 * precision(top) * recall(top) / (precision(top) + recall(top))


@metric("success", "hit")
def hit_rate(top: Top) -> pl.Expr:
    """1 when any evidence was found."""
    return top.found > 0


@metric("Rprec")
def r_precision(top: Top) -> pl.Expr:
    """Precision over the first R slots."""
    return top.sum("evidence", "useful within R", pl.col("useful") & (RANK <= R)) / R


@metric("relative_P", "set_relative_P")
def capped_precision(top: Top) -> pl.Expr:
    """Precision as a share of its ceiling. With quote labels that is unknown, and so is this."""
    return pl.when(~pl.col("any_quoted")).then(top.useful / _reachable(top))


@metric("set_P")
def returned_precision(top: Top) -> pl.Expr:
    """Share of the returned results that bring new evidence. Other tools call this precision."""
    return top.useful / top.returned


@metric()
def complete(top: Top) -> pl.Expr:
    """1 when every piece of evidence was found."""
    return (top.found == R) & (R > 0)


@metric(is_share=False)
def lift(top: Top) -> pl.Expr:
    """Precision as a multiple of what picking documents at random would give."""
    return precision(top) / pl.col("prevalence")


@metric(is_quality=False)
def judged(top: Top) -> pl.Expr:
    """Share of the returned results that have any label."""
    return top.sum("judged", "judged", RANK > 0) / top.returned


@metric(is_quality=False)
def repeats(top: Top) -> pl.Expr:
    """Share of the k slots that repeat an earlier result's id or document."""
    return top.sum("repeats", "repeats", RANK > 0) / top.k


@metric(is_share=False, is_quality=False)
def context_chars(top: Top) -> pl.Expr:
    """Characters in the results, since bigger chunks otherwise win for free."""
    return top.sum("slots", "chars", pl.col("chars"))
