"""The charts of the change from a baseline."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from harness.comparison import Change, Pair
from harness.report import comparison_page
from harness.report.html.drawing import BAD, GOOD, INK, MUTED, to_svg
from harness.report.html.view import Chart, figure
from harness.report.page import Grid, number

_MOST_STEPS = 400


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
        "Each interval is for its metric alone. One that crosses zero could be chance.",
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
        Grid([["got", "queries", "mean", "largest"], *rows]),
    )


def _signed(value: float, _: object) -> str:
    return f"{round(value, 10):+g}".replace("-", "\N{MINUS SIGN}") if round(value, 10) else "0"
