"""Confidence intervals.

Student's t is worked out here because importing SciPy takes longer than scoring most files.
"""

from functools import cache
from math import cos, pi, sin, sqrt, tan

CONFIDENCE = 0.95
# Differences below this are rounding.
TOLERANCE = 1e-9
_NORMAL_CRITICAL = 1.959963984540054
# From here on the series in 1/df is good to 1e-9, and the exact sum grows long.
_SERIES_FROM = 100
# A spread below this is rounding noise in values that are all the same.
_NO_SPREAD = 1e-12


def mean_interval(mean: float, deviation: float | None, size: int) -> tuple[float, float] | None:
    """The 95% t interval of a mean. None where it would have no width, which is no evidence."""
    if size < 2 or deviation is None or deviation < _NO_SPREAD * max(1.0, abs(mean)):
        return None
    margin = t_critical(size - 1) * deviation / sqrt(size)
    return mean - margin, mean + margin


@cache
def t_critical(df: int) -> float:
    """The t that leaves 2.5% in each tail."""
    if df >= _SERIES_FROM:
        z = _NORMAL_CRITICAL  # Abramowitz and Stegun, 26.7.5
        terms = (
            (z**3 + z) / 4,
            (5 * z**5 + 16 * z**3 + 3 * z) / 96,
            (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
            (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
        )
        return z + sum(term / float(df) ** power for power, term in enumerate(terms, 1))
    low, high = 0.0, pi / 2
    for _ in range(55):
        angle = (low + high) / 2
        low, high = (angle, high) if _central_mass(angle, df) < CONFIDENCE else (low, angle)
    return sqrt(df) * tan(low)


def _central_mass(angle: float, df: int) -> float:
    """P(|T| < sqrt(df) tan(angle)). Abramowitz and Stegun, 26.7.3 and 26.7.4."""
    odd = df % 2
    term, total = cos(angle) ** odd, 0.0
    for power in range(odd, df - 1, 2):
        total += term
        term *= cos(angle) ** 2 * (power + 1) / (power + 2)
    return 2 / pi * (angle + sin(angle) * total) if odd else sin(angle) * total
