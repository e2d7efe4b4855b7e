"""Comparisons and the gate's verdict, for people."""

from collections.abc import Iterable, Sequence

import polars as pl

from harness.comparison import Change, Comparison, Pair, review
from harness.errors import InputError, Notice
from harness.gating.rules import STATUSES, Outcome
from harness.gating.verdict import Acceptance, Verdict
from harness.phrases import count
from harness.report.page import (
    Grid,
    Heading,
    Lines,
    Page,
    Prose,
    cause_line,
    list_causes,
    list_ids,
    name_query,
    number,
    warnings,
)
from harness.report.traffic_page import describe_requests

_MOST_RULES = 30
_LEGEND = Prose("W/L/T: wins, losses, ties. detects: the smallest fall that would be caught.")
_HEADER = ["before", "after", "change", "95% interval", "W/L/T", "detects"]


def of_comparisons(comparisons: Sequence[Comparison], most: int, *, by_tag: bool) -> Page:
    """`most` is how many queries to show for each."""
    page: Page = []
    for comparison in comparisons:
        pair = comparison.pair
        size = count(pair.candidate.counted.height, "query") + (f" at k = {pair.k}" if pair.k else "")
        page += [Heading("From", f"{pair.baseline.name} to {pair.candidate.name}, on {size}")]
        page += [*details(comparison), *_slices(comparison, by_tag)]
        page += [*traffic(pair), *_queries(pair, pair.moved, most)]
    return page + _warnings(list(review([comparison.pair for comparison in comparisons])))


def of_verdict(verdict: Verdict, most: int, *, by_tag: bool) -> Page:
    page: Page = [Heading(_headline(verdict), verdict.suite)]
    if verdict.problem:
        return [*page, *_problem(verdict.problem)]
    assert verdict.comparison
    comparison, pair = verdict.comparison, verdict.comparison.pair
    broken = sorted(verdict.broken, key=lambda outcome: -STATUSES.index(outcome.status))
    page += map(_state, broken[:_MOST_RULES])
    page += [Prose(f"And {len(broken) - _MOST_RULES:,} more rules.")] * (len(broken) > _MOST_RULES)
    if verdict.acceptance:
        page += _acceptance(verdict.acceptance, most)
    title = f"{count(pair.candidate.counted.height, 'query')} against the baseline"
    at_ref = verdict.base_ref if not verdict.acceptance else None
    page += [Heading(f"{title} on", at_ref) if at_ref else Heading(title), *_changes(comparison)]
    page += [
        _LEGEND,
        Prose(f"Changed since the baseline: {what_changed(verdict)}."),
        *_slices(comparison, by_tag),
        *traffic(pair),
    ]
    culprits = [position for outcome in broken for position in outcome.queries]
    page += _queries(
        pair, pl.concat([pl.Series(culprits, dtype=pl.Int64), pair.moved]).unique(maintain_order=True), most
    )
    page += _warnings(verdict.notices)
    return page + remedy(verdict, broken)


def of_outcome(verdict: Verdict, outcome: Outcome, most: int) -> Page:
    """Why one rule is broken, for a test's failure."""
    assert verdict.comparison
    queries = _queries(verdict.comparison.pair, pl.Series(outcome.queries, dtype=pl.Int64), most)
    return [_state(outcome), *queries, *remedy(verdict, [outcome])]


def traffic(pair: Pair) -> Page:
    if not pair.has_traffic:
        return []
    paired = f"Seen on both sides: {pair.candidate.counted.height:,} of {count(pair.pairable, 'query')}."
    sides = [side for side in (pair.baseline, pair.candidate) if side.traffic and side.traffic.source.spans]
    return [Prose(paired), *(Prose(f"{side.name}: {describe_requests(side)}") for side in sides)]


def _state(outcome: Outcome) -> Prose:
    return Prose(f"{outcome.status}: {outcome.rule.name}: {outcome.message}"[:500])


def remedy(verdict: Verdict, broken: Iterable[Outcome]) -> Page:
    """A new baseline settles only the rules that look at the baseline, and needs a whole run."""
    assert verdict.comparison
    counts = verdict.comparison.pair.candidate.counts
    if not any(outcome.rule.kind in {"max_drop", "max_lost"} for outcome in broken):
        return []
    if (
        verdict.status == "invalid"
        or counts["missing"]
        or (counts["error"] and not verdict.comparison.pair.candidate.traffic)
    ):
        return []
    if verdict.is_behind:
        return [Heading("Before anything else, merge", str(verdict.base_ref))]
    return [Heading("If this change is intended, run"), Lines([verdict.accept_command], clipped=False)]


def _headline(verdict: Verdict) -> str:
    broken, rules = len(verdict.broken), count(len(verdict.outcomes), "rule")
    if verdict.status == "pass":
        return (
            "PASS: with a new baseline, no rule is broken in"
            if verdict.acceptance
            else "PASS: no rule is broken in"
        )
    if verdict.status == "inconclusive":
        allowed = "" if verdict.inconclusive_blocks else ", but allowed"
        return f"INCONCLUSIVE{allowed}: a fall cannot be told from chance in"
    return "INVALID: cannot judge" if verdict.status == "invalid" else f"FAIL: {broken} of {rules} not met in"


def _problem(problem: InputError) -> Page:
    return [Prose(line) for line in str(problem).split("\n")]


def _acceptance(acceptance: Acceptance, most: int) -> Page:
    page: Page = [Heading("This change accepts a new baseline"), Prose(f"Reason: {acceptance.reason[:2000]}")]
    if isinstance(old := acceptance.against_old, str):
        return [*page, Prose(old)]
    size = count(old.pair.candidate.counted.height, "query")
    return [
        *page,
        Heading(f"Against the old baseline, on {size}"),
        *_changes(old),
        *_queries(old.pair, old.pair.moved, most),
    ]


def what_changed(verdict: Verdict) -> str:
    names = ["retriever settings" if name == "retriever" else name for name in verdict.changed]
    if names:
        return ", ".join(names)
    if verdict.comparison and any(each.wins or each.losses for each in verdict.comparison.changes):
        return "the retriever's results, but not its settings, the corpus or the labels"
    return "nothing that scores"


def _row(name: str, change: Change) -> list[str]:
    interval = "..".join(
        f"{end:+z,.0f}" if abs(end) >= 100 else f"{end:+z.3f}" for end in change.interval or ()
    )
    scores = number(change.baseline), number(change.candidate), number(change.change, "+")
    return [
        name,
        *scores,
        interval,
        f"{change.wins:,}/{change.losses:,}/{change.ties:,}",
        number(change.smallest_fall),
    ]


def _changes(comparison: Comparison) -> Page:
    changes = {change.metric: change for change in (*comparison.changes, comparison.pair.judged)}
    return [grid_of(changes.values())]


def grid_of(changes: Iterable[Change]) -> Grid:
    return Grid([["metric", *_HEADER], *(_row(change.metric, change) for change in changes)])


def details(comparison: Comparison) -> Page:
    return [*_changes(comparison), _LEGEND, Heading("Two-sided tests"), _tests(comparison)]


def _tests(comparison: Comparison) -> Grid:
    def row(change: Change) -> list[str]:
        p_values = (change.p, change.p_holm, change.p_sign_flip, change.p_sign_flip_holm)
        needed = f"{change.queries_needed:,}" if change.queries_needed else ""
        return [
            change.metric,
            *("" if p is None else f"{p:.4f}" if p >= 1e-4 else f"{p:.1e}" for p in p_values),
            needed,
        ]

    header = ["metric", "paired t p", "Holm", "sign-flip p", "Holm", f"queries to detect {comparison.fall:g}"]
    return Grid([header, *map(row, comparison.changes)])


def _slices(comparison: Comparison, by_tag: bool) -> Page:
    """All of them, or those in which the lead metric moved most."""
    pair = comparison.pair
    if by_tag and comparison.slices:
        rows = (_row(f"{change.tag} {change.metric}", change) for change in comparison.slices)
        return [Heading("By tag"), Grid([["tag", *_HEADER], *rows])]
    key = pair.lead.at(pair.k).key
    moved = sorted(
        (each for each in comparison.slices if each.metric == key and each.change),
        key=lambda each: -abs(each.change),
    )
    listed = ", ".join(f"{change.tag} {change.change:+.3f}" for change in moved[:3])
    return [Prose(f"Tags that moved most on {key}: {listed}")] if moved else []


def _queries(pair: Pair, positions: pl.Series, most: int) -> Page:
    if positions.is_empty():
        return []
    lines = []
    for row in pair.describe(positions.head(most)).iter_rows(named=True):
        lines += [
            f"{row['baseline']:.2f} -> {row['candidate']:.2f}  {'LOST  ' * row['lost']}{name_query(row)}",
            f"  expected  {list_ids(row['expected'])}",
            f"  was       {list_ids(row['was'])}",
            f"  now       {list_ids(row['now'], row['status'])}",
            *cause_line(row),
        ]
    if len(rest := pair.candidate.counted["query_id"].gather(positions[most:])):
        lines.append(f"And {len(rest):,} more: {list_ids(rest.head(50).to_list())}")
    title = f"{count(len(pair.moved), 'query')} changed and {len(pair.lost):,} lost their hit. By"
    causes = [Prose(f"Why queries fell: {list_causes(pair.causes)}")] if pair.causes else []
    return [Heading(title, pair.lead.at(pair.k).key), Lines(lines), *causes]


def _warnings(notices: Sequence[Notice]) -> Page:
    return [Heading("Warnings"), *warnings(notices)] if notices else []
