"""The body of a report on a candidate beside its baseline."""

from collections.abc import Sequence

from harness.comparison import Change, Comparison, Pair
from harness.gating.rules import Outcome
from harness.phrases import count
from harness.report import comparison_page, scores_page
from harness.report.html import change_charts, run_part
from harness.report.html.run_part import MOST_CARDS, MOST_POINTERS
from harness.report.html.table import QueryTable
from harness.report.html.view import Card, Part, Slices, Tone, figure
from harness.report.page import Grid, Prose
from harness.scoring.measures import Measure
from harness.significance import ALPHA


def of_comparison(comparison: Comparison, room: int, title: str, broken: Sequence[Outcome] = ()) -> Part:
    pair = comparison.pair
    culprits = dict.fromkeys(position for outcome in broken for position in outcome.queries)
    scores, table = pair.candidate, QueryTable(pair.candidate, pair, list(culprits))
    before, after = pair.values(pair.lead)
    fell = [
        run_part.pointer(row, f"{figure(before[at], 2)} → {figure(after[at], 2)}")
        for row in table.rows.head(MOST_POINTERS).iter_rows(named=True)
        if (at := row["position"]) is not None and (row["lost"] or at in culprits or after[at] < before[at])
    ]
    changes = list(zip(pair.measures, comparison.changes, strict=True))
    shares = [change for measure, change in changes if measure.metric.is_score]
    leading = [change_charts.intervals(shares), change_charts.each_query(pair)]
    details = [*comparison_page.details(comparison), Prose(f"Scored {scores_page.accounts(scores)}")]
    causes = pair.causes or scores.count_causes()
    return Part(
        title,
        [_card(measure, change, broken) for measure, change in changes][:MOST_CARDS],
        f"Queries that fell on {table.lead.key}" + ", the lost first" * bool(len(pair.lost)),
        fell,
        run_part.gap(scores),
        "Why they fell" if pair.causes else "Why evidence is missed, on any query",
        causes,
        f"{_reordered(pair)} {run_part.causes_note(scores, causes)}",
        [*filter(None, leading), *run_part.charts_of(scores, pair.measures, pair.baseline)],
        _slices(comparison),
        *table.encode(room),
        details + comparison_page.traffic(pair) + run_part.requests(scores, is_described=pair.has_traffic),
        causes_are_of_falls=bool(pair.causes),
    )


def is_clear(change: Change) -> bool:
    return change.p_sign_flip_holm is not None and change.p_sign_flip_holm <= ALPHA


def strength(change: Change) -> str:
    if is_clear(change):
        return "beyond chance"
    return "borderline" if change.p_sign_flip <= ALPHA else "could be chance"


def _reordered(pair: Pair) -> str:
    rest = len(pair.fell) - sum(pair.causes.values())
    return f"{count(rest, 'query')} kept the evidence but ranked it lower." if rest else ""


def _card(measure: Measure, change: Change, broken: Sequence[Outcome]) -> Card:
    """Only a change that is clear, or breaks a rule, gets a colour."""
    arrow = "▼" if change.change < 0 else "▲"
    aside = f"{arrow} {figure(change.change, sign='+')}" if change.change else "no change"
    tone: Tone = _tone(change) if measure.metric.is_quality and is_clear(change) else "plain"
    finding = f", {strength(change)}" if change.change else ""
    # The gate's test is one-sided, so its word counts over the comparison's.
    for outcome in [each for each in broken if each.rule.metric == change.metric and not each.rule.tag][:1]:
        is_sure = outcome.status != "inconclusive"
        tone = "bad" if is_sure else "doubtful"
        finding = f", breaks {outcome.rule.kind} {outcome.rule.limit:g}" if is_sure else ", could be chance"
    return Card(
        change.metric, figure(change.candidate), aside, f"was {figure(change.baseline)}{finding}", tone
    )


def _tone(change: Change) -> Tone:
    return "bad" if change.change < 0 else "good" if change.change else "plain"


def _slices(comparison: Comparison) -> Slices | None:
    key = comparison.pair.lead.at(comparison.pair.k).key
    changes = sorted((each for each in comparison.slices if each.metric == key), key=lambda each: each.change)
    if not changes:
        return None
    shown, reach = (
        run_part.telling(changes, lambda each: each.queries),
        2 * max(abs(each.change) for each in changes) or 1,
    )
    rows = [
        [
            each.tag or "",
            figure(each.change, sign="+"),
            " to ".join(figure(end, sign="+") for end in each.interval or ()),
            *map(figure, (each.baseline, each.candidate)),
            f"{each.queries:,}",
            f"{each.losses:,}",
            f"{each.wins:,}",
        ]
        for each in shown
    ]
    header = [
        "tag",
        f"change in {key}",
        "95% interval",
        "baseline",
        "candidate",
        "queries",
        "worse",
        "better",
    ]
    bars = [
        (0.5 + min(each.change, 0) / reach, 0.5 + max(each.change, 0) / reach, _tone(each)) for each in shown
    ]
    return Slices(Grid([header, *rows]), bars, len(changes) - len(shown))
