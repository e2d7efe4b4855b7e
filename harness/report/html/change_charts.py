"""The charts of a change: between two runs, from day to day, or across a reranker."""

from collections.abc import Sequence
from datetime import date

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from harness.comparison import Change, Pair
from harness.phrases import count
from harness.report import comparison_page, traffic_page
from harness.report.html.charts import SHARES
from harness.report.html.drawing import ACCENT, BAD, CARD, GOOD, INK, MUTED, SECOND, to_svg
from harness.report.html.view import Chart, figure
from harness.report.page import Grid, number
from harness.scoring.scores import Scores
from harness.scoring.traffic_scores import Reranking

_MOST_STEPS, _MOST_DAY_LABELS = 400, 5


def intervals(changes: Sequence[Change]) -> Chart | None:
    """`changes` are of metrics of quality that lie between 0 and 1."""
    if not any(each.wins or each.losses for each in changes):
        return None
    reach = 1.15 * max(abs(end) for each in changes for end in (each.change, *(each.interval or ()))) or 0.01

    def draw(axes: Axes) -> None:
        axes.axvline(0, color=INK, lw=1)
        for row, each in enumerate(changes):
            colour, marker = (BAD, "v") if each.change < 0 else (GOOD, "^") if each.change else (MUTED, "o")
            if each.interval:
                axes.plot(each.interval, [row, row], "|-", color=colour, lw=1.5, ms=7, mew=1.5)
            axes.plot(each.change, row, marker, color=colour, ms=8)
            axes.text(reach * 1.06, row, figure(each.change, sign="+"), va="center")
        axes.set(xlim=(-reach, reach), xlabel="change from the baseline")
        axes.xaxis.set_major_locator(MaxNLocator(4, symmetric=True, steps=[1, 2, 5, 10]))
        axes.xaxis.set_major_formatter(_signed)

    return Chart(
        "Change in each metric",
        "A change could be chance if its interval crosses zero, or nearly does.",
        to_svg(draw, rows=[each.metric for each in changes], right=52),
        {"falls": "fell", "rises": "rose", "interval": "95% interval"},
        comparison_page.grid_of(changes),
    )


def each_query(pair: Pair) -> Chart | None:
    differences, change = pair.differences(pair.lead), pair.change(pair.lead)
    moved = np.sort(differences[differences != 0])
    if not len(moved):
        return None
    edges = np.unique(np.append(np.linspace(0, len(moved), _MOST_STEPS).round(), change.losses).astype(int))
    # Where a step stands for several queries, it shows the one that moved most.
    steps = np.where(moved[edges[:-1]] < 0, moved[edges[:-1]], moved[edges[1:] - 1])
    reach = 1.08 * float(np.abs(moved).max())

    def draw(axes: Axes) -> None:
        for colour, heights in ((BAD, np.minimum(steps, 0)), (GOOD, np.maximum(steps, 0))):
            axes.stairs(heights, edges, fill=True, color=colour)
        axes.axhline(0, color=INK, lw=1)
        axes.text(0, reach * 0.07, f"{change.losses:,} worse" * bool(change.losses))
        axes.text(
            len(moved), -reach * 0.07, f"{change.wins:,} better" * bool(change.wins), ha="right", va="top"
        )
        axes.set(xlim=(0, len(moved)), ylim=(-reach, reach), xticks=[])
        axes.set_xlabel("queries that changed, worst first", labelpad=12)
        axes.yaxis.set_major_locator(MaxNLocator(4, symmetric=True, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_formatter(_signed)

    sides = {"worse": moved[: change.losses], "better": moved[change.losses :]}
    rows = [
        [name, f"{len(part):,}", number(part.mean(), "+"), number(max(part[0], part[-1], key=abs), "+")]
        for name, part in sides.items()
        if len(part)
    ]
    return Chart(
        f"Change in {change.metric}, query by query",
        f"{change.losses:,} got worse, {change.wins:,} got better and {change.ties:,} stayed the same.",
        to_svg(draw),
        {},
        Grid([["", "queries", "mean", "largest"], *rows]),
    )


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


def _signed(value: float, _: object) -> str:
    return f"{round(value, 10):+g}".replace("-", "\N{MINUS SIGN}") if round(value, 10) else "0"
