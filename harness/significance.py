"""Paired tests on per-query differences."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, log2, sqrt
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from harness.stats import TOLERANCE

Values = NDArray[np.float64]

ALPHA = 0.05
POWER = 0.8
PERMUTATIONS = 10_000
# With this many changed queries or fewer, every pattern of signs is tried.
EXACT_UP_TO = 20
SEED = 0
# From this many changes of one size on, it is quicker to draw how many of them are rises.
_MANY_ALIKE = 256
# Row n has the signs that the bits of byte n stand for.
_SIGNS = 1.0 - 2.0 * np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1)


def paired_t(differences: Values) -> float | None:
    """The two-sided p. None where the differences have no spread to judge them by."""
    if not differences.any():
        return 1.0
    size = len(differences)
    deviation = differences.std(ddof=1) if size > 1 else 0.0
    if deviation < TOLERANCE:
        return None
    from scipy.special import stdtr  # Slow to import.

    return float(2 * stdtr(size - 1, -abs(differences.mean()) / deviation * sqrt(size)))


def sign_flip(differences: Values) -> tuple[float, float]:
    """How often random signs give a fall at least as large, and a change at least as large either way."""
    changed = np.sort(differences[differences != 0])  # Sorted, so that the order of queries decides nothing.
    observed, slack = changed.sum(), TOLERANCE * max(1.0, np.abs(changed).max(initial=0))
    if len(changed) <= EXACT_UP_TO:
        sums = np.zeros(1)
        for difference in changed:
            sums = np.concatenate([sums + difference, sums - difference])
    else:  # The observed signs count as one draw, which keeps the test valid and p above 0.
        sums = np.append(_random_sums(changed), observed)
    return float((sums <= observed + slack).mean()), float((np.abs(sums) >= abs(observed) - slack).mean())


def _random_sums(changed: Values) -> Values:
    """One random byte picks the signs of eight queries, whose 256 possible sums are worked out once."""
    random, sums = np.random.default_rng(SEED), np.zeros(PERMUTATIONS)
    sizes, size_of, counts = np.unique(np.abs(changed), return_inverse=True, return_counts=True)
    is_common = counts >= _MANY_ALIKE
    for size, count in zip(sizes[is_common], counts[is_common], strict=True):
        sums += size * (2 * random.binomial(count, 0.5, PERMUTATIONS) - count)
    rare = changed[~is_common[size_of]]
    for eight in np.pad(rare, (0, -len(rare) % 8)).reshape(-1, 8):
        picks = random.bit_generator.random_raw(PERMUTATIONS // 8).view(np.uint8)
        sums += (_SIGNS @ eight).take(picks)
    return sums


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Holm's adjustment. A test with no p still counts as a test."""
    adjusted: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for place, (p, index) in enumerate(
        sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    ):
        adjusted[index] = highest = min(1.0, max(highest, p * (len(p_values) - place)))
    return adjusted


@dataclass(frozen=True)
class Sensitivity:
    """How small a fall a one-sided test finds four times in five, as one of `tests` under Holm's correction.

    It rests on the spread of the differences. Where too few queries changed to show a spread, it is
    the fall from losing the fewest queries that could be significant.
    """

    baseline: Values
    differences: Values
    tests: int

    @property
    def smallest_fall(self) -> float | None:
        if spread := self._spread():
            return spread / sqrt(len(self.baseline))
        enough = np.count_nonzero(self.baseline) >= self._fewest
        return self._least_loss() / len(self.baseline) if enough else None

    def queries_needed(self, fall: float) -> int | None:
        needed = (self._spread() / fall) ** 2 or self._least_loss() / fall
        return max(self._fewest, ceil(needed)) if needed else None

    @property
    def _fewest(self) -> int:
        return ceil(log2(self.tests / ALPHA))

    def _spread(self) -> float:
        if np.count_nonzero(self.differences) < self._fewest or np.ptp(self.differences) < TOLERANCE:
            return 0.0
        normal = NormalDist()
        return (normal.inv_cdf(1 - ALPHA / self.tests) + normal.inv_cdf(POWER)) * float(
            self.differences.std(ddof=1)
        )

    def _least_loss(self) -> float:
        scored = self.baseline[self.baseline > 0]
        return self._fewest * float(scored.mean()) if len(scored) else 0.0
