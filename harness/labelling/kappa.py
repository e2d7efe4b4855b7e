"""Cohen's kappa, with an interval that takes each query as one observation."""

from dataclasses import dataclass
from math import sqrt

import numpy as np
import polars as pl

from harness.stats import TOLERANCE, t_critical


@dataclass(frozen=True)
class Kappa:
    # None where both sides give one and the same grade throughout, so that chance explains it all.
    kappa: float | None
    interval: tuple[float, float] | None
    # The share of pairs with the same grade.
    same: float


def cohens_kappa(queries: pl.Series, first: pl.Series, second: pl.Series) -> Kappa:
    """Unweighted. A query's pairs err together, so the 95% interval is a jackknife over whole queries."""
    q = queries.rank("dense").to_numpy().astype(np.int64) - 1
    values, codes = np.unique(np.concatenate([first.to_numpy(), second.to_numpy()]), return_inverse=True)
    ours, theirs = codes[: len(q)], codes[len(q) :]

    def without_each_query(marks: np.ndarray) -> np.ndarray:
        """How many pairs are marked: in all, and then with each query left out."""
        counts = np.bincount(q, marks)
        return np.asarray(counts.sum() - np.append(0, counts))

    pairs, same = without_each_query(np.ones(len(q))), without_each_query(ours == theirs)
    chance = sum(
        without_each_query(ours == code) * without_each_query(theirs == code) for code in range(len(values))
    )
    with np.errstate(invalid="ignore"):
        kappas = (pairs * same - chance) / (pairs * pairs - chance)
    kappa, others, share = float(kappas[0]), kappas[1:], float(same[0] / pairs[0])
    if np.isnan(kappa):
        return Kappa(None, None, share)
    error = float(others.std()) * sqrt(len(others) - 1)
    if not error > TOLERANCE:  # An interval with no width is no evidence.
        return Kappa(kappa, None, share)
    margin = t_critical(len(others) - 1) * error
    return Kappa(kappa, (max(-1.0, kappa - margin), min(1.0, kappa + margin)), share)
