"""The charts that only traces have."""

from collections.abc import Sequence
from datetime import date

import numpy as np
from matplotlib.axes import Axes

from harness.phrases import count
from harness.report import traffic_page
from harness.report.html.charts import SHARES
from harness.report.html.drawing import ACCENT, CARD, MUTED, SECOND, to_svg
from harness.report.html.view import Chart, figure
from harness.scoring.scores import Scores
from harness.scoring.traffic_scores import Reranking

_MOST_DAY_LABELS = 5


def by_day(scores: Scores, keys: Sequence[str]) -> Chart | None:
    """Draws the first two `keys`."""
    groups = scores.traffic.groups.get("day", []) if scores.traffic else []
    days = [group for group in groups if group.value and group.scored]
    if not (scores.traffic and days and keys):
        return None
    # Days without traffic keep their room, as a gap.
    numbers = [date.fromisoformat(day.value or "").toordinal() for day in days]
    styles = dict(zip(keys, (("dots", ACCENT, "o"), ("squares", SECOND, "s")), strict=False))

    def draw(axes: Axes) -> None:
        for key, (_, colour, marker) in styles.items():
            means = np.array([day.metrics[key] for day in days], dtype=float)
            gaps = np.flatnonzero(np.diff(numbers) > 1) + 1
            x, y = (np.insert(np.asarray(values, float), gaps, np.nan) for values in (numbers, means))
            axes.plot(x, y, marker=marker, ms=3.5 if len(days) > 1 else 6, color=colour, clip_on=False)
        ticks = range(numbers[0], numbers[-1] + 1, -(-(numbers[-1] - numbers[0] + 1) // _MOST_DAY_LABELS))
        axes.set_xticks(ticks, [f"{date.fromordinal(tick):%b %d}" for tick in ticks])
        axes.set(xlim=(numbers[0] - 0.5, numbers[-1] + 0.5), ylim=(0, 1), xlabel="day (UTC)")
        axes.set_yticks(*SHARES)

    first, last, key = days[0], days[-1], keys[0]
    caption = f"All requests are from {first.value}."
    if len(days) > 1:
        caption = (
            f"{key} went from {first.metrics[key] or 0:.2f} on {first.value} to {last.metrics[key] or 0:.2f} "
            f"on {last.value}. Each day has its own mix of queries."
        )
    legend = {style: key for key, (style, *_) in styles.items()}
    return Chart(
        "Trend by day", caption, to_svg(draw), legend, traffic_page.grid_of("day", days, scores.traffic)
    )


def reranking(stage: Reranking | None, keys: Sequence[str]) -> Chart | None:
    if not stage or not (keys := [key for key in keys if key in stage.before]):
        return None

    def draw(axes: Axes) -> None:
        for row, key in enumerate(keys):
            before, after = stage.before[key], stage.after[key]
            axes.plot([before, after], [row, row], color=MUTED)
            axes.plot(before, row, "o", ms=9, mfc=CARD, mec=MUTED, mew=1.5, clip_on=False)
            axes.plot(after, row, "D", ms=6, color=ACCENT, clip_on=False)
            axes.text(1.05, row, figure(after - before, sign="+"), va="center")
        axes.set(xlim=(0, 1), xlabel="mean")
        axes.set_xticks(*SHARES)

    return Chart(
        "Before and after reranking",
        f"Over the {count(stage.requests, 'request')} with both lists, each cut at k.",
        to_svg(draw, rows=list(keys), right=54),
        {"ring": "before", "diamond": "after"},
        traffic_page.reranking_grid(stage),
    )
