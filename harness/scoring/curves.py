"""Precision and recall as k grows."""

import polars as pl

from harness.scoring.calculate import evaluate
from harness.scoring.credit import Credit
from harness.scoring.measures import Measure
from harness.scoring.metrics import METRICS
from harness.scoring.scores import Scores
from harness.scoring.traffic_scores import means
from harness.traffic import has_caveat

_MOST_POINTS = 20


def cutoffs_for(scores: Scores) -> list[int]:
    """From 1 to well past k, as far as the lists go."""
    trail = scores.trail
    k = trail.queries.select(pl.col("k").max()).item() or 0
    longest = (trail.deeper or trail.credit.source).queries.select(pl.col("returned").max()).item() or 0
    if scores.traffic and scores.traffic.requests.select(has_caveat("lost-tail").any()).item():
        longest = 0  # Nothing is known beyond k.
    last = max(k, min(longest, max(2 * k, _MOST_POINTS)), 1)
    step = -(-last // _MOST_POINTS)
    return sorted({1, k or 1, last, *range(step, last, step)})


def curves(scores: Scores, cutoffs: list[int]) -> dict[str, list[float]]:
    """The means of `precision`; and unless the labels are annotations, `precision_ceiling` and `recall`."""
    trail, traffic = scores.trail, scores.traffic
    names = ["precision"] if traffic and traffic.source.is_annotated else ["precision", "recall"]
    rows = scores.counted
    if traffic:
        rows = traffic.scored.filter("counted", pl.col("q").is_in(rows["q"].implode()))
    asked = rows.with_columns(q=scores.trail_key)
    first_call = rows.select(pl.coalesce("top_k", "k", 0).max()).item()
    columns = []
    for is_deep in (False, True):
        measures = [
            Measure(METRICS[name], k) for name in names for k in cutoffs if (k > first_call) == is_deep
        ]
        credit = Credit(trail.credit.pieces, trail.deeper) if is_deep and trail.deeper else trail.credit
        columns += evaluate(credit, asked, measures).get_columns() if measures else []
    keys = [column.name for column in columns]
    # An unanswerable query earns nothing, whatever its labels say.
    values = rows.select("q", *(column * (rows["relevant"] > 0) for column in columns), all=True)
    mean = (means(values, keys, traffic.weight, "all") if traffic else values.mean()).row(0, named=True)
    found = {name: [mean[f"{name}@{k}"] for k in cutoffs] for name in names}
    if "recall" in names:
        found["precision_ceiling"] = [mean[f"precision@{k}_ceiling"] for k in cutoffs]
    return found
