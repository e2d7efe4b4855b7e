"""The charts of one run, some with its baseline beside it. No user's text is drawn."""

from collections.abc import Mapping, Sequence

import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from harness.phrases import count
from harness.report.html.drawing import ACCENT, CARD, FAINT, INK, MUTED, SECOND, to_svg
from harness.report.html.view import Chart
from harness.report.page import Grid, number
from harness.report.scores_page import metric_rows
from harness.scoring.curves import curves, cutoffs_for
from harness.scoring.scores import Scores

_MOST_BARS = 30
SHARES = (0, 0.25, 0.5, 0.75, 1), ("0", "0.25", "0.5", "0.75", "1")


def against_ceilings(scores: Scores, keys: Sequence[str], baseline: Mapping[str, float]) -> Chart | None:
    shares = {each.key for each in scores.measures if each.metric.is_share}
    shown = {
        key: scores.metrics[key] for key in keys if key in shares and scores.metrics[key].mean is not None
    }
    if not shown:
        return None

    def draw(axes: Axes) -> None:
        for row, (key, each) in enumerate(shown.items()):
            ceiling = 1 if each.ceiling is None else each.ceiling
            axes.barh(row, ceiling, 0.5, color=FAINT)
            axes.barh(row, each.mean or 0, 0.5, color=ACCENT)
            if ceiling < 1:
                axes.barh(row, 1 - ceiling, 0.5, ceiling, color=CARD, edgecolor=MUTED, hatch="////", lw=0)
                axes.vlines(ceiling, row - 0.33, row + 0.33, INK, lw=1.5)
            if each.interval:
                axes.plot(each.interval, [row, row], "|-", color=INK, lw=1.5, ms=7, mew=1.5)
            if key in baseline:
                axes.plot(baseline[key], row - 0.36, "v", color=INK, ms=6, clip_on=False)
            axes.text(1.03, row, f"{each.mean:.3f}", va="center")
        axes.set(xlim=(0, 1), xlabel="mean")
        axes.set_xticks(*SHARES)

    legend = {"bar": "mean", "interval": "95% interval"}
    legend |= (
        {"hatched": "above the ceiling"} if any((each.ceiling or 1) < 1 for each in shown.values()) else {}
    )
    return Chart(
        "Each metric against its ceiling",
        "The ceiling is the best that the labels allow any retriever.",
        to_svg(draw, rows=list(shown), right=44),
        legend | ({"pointer": "baseline"} if baseline else {}),
        Grid([row for number, row in enumerate(metric_rows(scores)) if not number or row[0] in shown]),
    )


def as_k_grows(scores: Scores, baseline: Scores | None) -> Chart:
    cutoffs, k = cutoffs_for(scores), scores.settings.k
    now = curves(scores, cutoffs)
    # A baseline that was saved at k says nothing of what lies deeper.
    earlier = [each for each in cutoffs if baseline and each <= cutoffs_for(baseline)[-1]]
    was = curves(baseline, earlier) if baseline and earlier else {}

    def draw(axes: Axes) -> None:
        if "precision_ceiling" in now:
            axes.plot(cutoffs, now["precision_ceiling"], ":", color=MUTED, lw=1.5, clip_on=False)
        for name, colour, marker in (("precision", ACCENT, "o"), ("recall", SECOND, "s")):
            if name in was:
                axes.plot(earlier, was[name], "--", color=colour, lw=1.2, clip_on=False)
            if name in now:
                axes.plot(cutoffs, now[name], marker=marker, ms=3.5, color=colour, clip_on=False)
        axes.set(ylim=(0, 1), xlabel="results kept")
        axes.set_yticks(*SHARES)
        _whole_numbers(axes)
        _mark_k(axes, k, k)

    at = cutoffs.index(k) if k in cutoffs else 0
    name = "recall" if "recall" in now else "precision"
    caption = (
        f"From {cutoffs[at]:,} to {cutoffs[-1]:,} results, {name} goes from {now[name][at]:.2f} to "
        f"{now[name][-1]:.2f}."
        if cutoffs[at] < cutoffs[-1]
        else "The lists go no further."
        + " For more, set depth in the suite, or record longer ones." * (not scores.traffic)
    )
    legend = {"dots": "precision"} | (
        {"dotted": "its ceiling", "squares": "recall"} if "recall" in now else {}
    )
    columns = {name.replace("_", " "): values for name, values in now.items()}
    columns |= {f"baseline {name}": values for name, values in was.items() if name != "precision_ceiling"}
    rows = [
        [
            f"{cutoff:,}",
            *(number(values[place]) if place < len(values) else "" for values in columns.values()),
        ]
        for place, cutoff in enumerate(cutoffs)
    ]
    return Chart(
        f"Precision{' and recall' * ('recall' in now)} as k grows",
        caption,
        to_svg(draw),
        legend | ({"dashed": "baseline"} if was else {}),
        Grid([["k", *columns], *rows]),
    )


def relevant_counts(scores: Scores) -> Chart | None:
    if scores.traffic and scores.traffic.source.is_annotated:
        return None
    relevant, k = scores.counted["relevant"].cast(pl.Int64), scores.settings.k
    edge, usual = k or 1, max(int(relevant.quantile(0.98, "higher") or 0), k or 1)
    width = -(-usual // _MOST_BARS)
    # A bar starts at k, so that none lies on both sides of it. The last takes all the rest.
    last = edge + ((usual - edge) // width + 1) * width
    starts = (edge + (relevant - edge) // width * width).clip(upper_bound=last)
    sizes, has_rest = dict(sorted(starts.value_counts().iter_rows())), (relevant >= last + width).any()

    def name(start: int) -> str:
        if has_rest and start == last:
            return f"{start:,} or more"
        return f"{start:,}" if width == 1 else f"{max(start, 0):,} to {start + width - 1:,}"

    def draw(axes: Axes) -> None:
        for start, size in sizes.items():
            colour, hatch = (CARD, "////") if k and start < k else (ACCENT, None)
            middle = start + (width - 1) / 2
            axes.bar(middle, size, 0.8 * width, color=colour, hatch=hatch, edgecolor=ACCENT, lw=1)
        axes.set_xlim(min(*sizes, 1) - 0.5 - 0.2 * width, max(*sizes, edge) - 0.5 + 1.2 * width)
        axes.set_xlabel("relevant per query" + f" (last bar: {name(last)})" * has_rest)
        _whole_numbers(axes)
        _count_queries(axes)
        _mark_k(axes, k and k - 0.5, k)

    below = int((relevant < (k or 0)).sum())
    caption = f"Half of the queries have {relevant.quantile(0.5, 'lower'):,.0f} or fewer."
    if k:
        caption = f"{below:,} of {count(len(relevant), 'query')} cannot fill {count(k, 'slot')}. {caption}"
    return Chart(
        "Relevant results per query",
        caption,
        to_svg(draw),
        {"outlined": "fewer than k: precision is capped", "bar": "k or more"} if below else {},
        Grid([["relevant", "queries"], *([name(bar), f"{size:,}"] for bar, size in sizes.items())]),
    )


def _count_queries(axes: Axes) -> None:
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(_short)


def _short(size: float, _: object) -> str:
    return f"{size / 1e6:g}M" if size >= 1e6 else f"{size / 1e3:g}k" if size >= 1e4 else f"{size:,.0f}"


def _whole_numbers(axes: Axes) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))


def _mark_k(axes: Axes, at: float | None, k: int | None) -> None:
    if at and k:
        low, high = axes.get_xlim()
        axes.axvline(at, color=INK, lw=1)
        side = "right" if at > low + 0.9 * (high - low) else "center"
        axes.text(at, 1.04, f"k = {k:,}", ha=side, transform=axes.get_xaxis_transform())
