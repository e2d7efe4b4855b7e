"""The HTML reports of `compare` and `gate`."""

from collections.abc import Sequence
from dataclasses import replace

from harness.comparison import Comparison, review
from harness.gating.rules import STATUSES
from harness.gating.verdict import Verdict
from harness.phrases import count
from harness.report import comparison_page
from harness.report.html import change_part, run_part
from harness.report.html.table import MOST_BYTES
from harness.report.html.view import Headline, Tone, View, figure
from harness.report.page import Grid, Heading, Page

_MOST_BROKEN = 6
_TONES: dict[str, Tone] = {"pass": "good", "fail": "bad", "invalid": "bad", "inconclusive": "doubtful"}
_MOST_TELLING_FIRST = ("Worse", "Incomplete", "Mixed", "Better", "No clear change", "No change")


def of_comparisons(comparisons: Sequence[Comparison]) -> View:
    pairs, headlines = [each.pair for each in comparisons], list(map(_of_change, comparisons))
    names = [pair.candidate.name for pair in pairs]
    subject = f"{pairs[0].baseline.name} → {', '.join(names)}" + f"; k = {pairs[0].k}" * all(
        p.k for p in pairs
    )
    notices, room = list(review(pairs)), MOST_BYTES // len(pairs)
    body = [
        change_part.of_comparison(each, room, name) for each, name in zip(comparisons, names, strict=True)
    ]
    if len(pairs) == 1:
        return View(subject, headlines[0], body, notices)
    body = [replace(part, headline=headline) for part, headline in zip(body, headlines, strict=True)]
    order = sorted(range(len(body)), key=lambda place: _MOST_TELLING_FIRST.index(headlines[place].label))
    first = headlines[order[0]]
    alike = [name for name, each in zip(names, headlines, strict=True) if each.label == first.label]
    title = f"{len(alike)} of {len(names)} candidates" + f": {alike[0]}" * (len(alike) == 1)
    rows = [
        [
            name,
            headline.label,
            *(f"{figure(c.candidate)} ({figure(c.change, sign='+')})" for c in each.changes),
        ]
        for name, headline, each in zip(names, headlines, comparisons, strict=True)
    ]
    overview = Grid(
        [["candidate", "finding", *(each.metric for each in comparisons[0].changes)], *rows], text_columns=2
    )
    return View(
        subject, Headline(first.tone, first.label, title), [body[n] for n in order], notices, [overview]
    )


def of_verdict(verdict: Verdict) -> View:
    subject = f"Gate on {verdict.suite}" + f", against {verdict.base_ref}" * bool(verdict.base_ref)
    if verdict.problem:
        details = str(verdict.problem).split("\n")
        return View(subject, Headline("bad", "Invalid", "The gate cannot judge this change", details))
    assert verdict.comparison
    now, acceptance = verdict.comparison, verdict.acceptance
    broken = sorted(verdict.broken, key=lambda outcome: -STATUSES.index(outcome.status))
    old = acceptance.against_old if acceptance else None
    # Beside the baseline that a change brings with it, there is seldom anything to see.
    shown = {"Against the old baseline": old} if isinstance(old, Comparison) else {}
    if broken or not shown:
        shown = {"Against the baseline": now} | shown
    body = [
        change_part.of_comparison(each, MOST_BYTES // len(shown), title, broken if each is now else ())
        for title, each in shown.items()
    ]
    details = [
        f"{outcome.status.capitalize()} on {outcome.rule.name}: {outcome.message}"[:500]
        for outcome in broken[:_MOST_BROKEN]
    ]
    details += [f"And {len(broken) - _MOST_BROKEN:,} more, under Rules."] * (len(broken) > _MOST_BROKEN)
    if acceptance:
        details.insert(0, f"This change accepts a new baseline: {acceptance.reason[:2000]}")
        details += [old] if isinstance(old, str) else []
    details += filter(None, [run_part.unanswered(now.pair.candidate)])
    first = next(iter(shown.values()))
    details.append(
        f"{_movement(now)} Changed since the baseline: {comparison_page.what_changed(verdict)}."
        if first is now
        else f"Against the old baseline: {_movement(first)}"
    )
    label = verdict.status.capitalize() + ", but allowed" * (bool(broken) and not verdict.exit_code)
    headline = Headline(_TONES[verdict.status], label, _verdict_title(verdict), details)
    met = [outcome for outcome in verdict.outcomes if outcome.status == "pass"]
    rules = [[each.rule.name, each.status, each.message] for each in [*broken, *met]]
    closing: Page = [Heading("Rules"), Grid([["rule", "status", "finding"], *rules], text_columns=3)]
    subject += f"; {now.pair.candidate.name}; k = {now.pair.k}"
    return View(subject, headline, body, verdict.notices, comparison_page.remedy(verdict, broken), closing)


def _verdict_title(verdict: Verdict) -> str:
    rules = count(len(verdict.outcomes), "rule")
    if verdict.status == "inconclusive":
        return "A metric fell, but this suite cannot tell that from chance"
    return f"{len(verdict.broken):,} of {rules} not met" if verdict.broken else f"All {rules} are met"


def _of_change(comparison: Comparison) -> Headline:
    """Where one side lacks answers, that comes before any finding but the worst."""
    headline, sides = _finding(comparison), (comparison.pair.baseline, comparison.pair.candidate)
    gaps = [f"In {side.name}, {words}" for side in sides if (words := run_part.unanswered(side))]
    if gaps and headline.label != "Worse" and not comparison.pair.has_traffic:
        headline = replace(headline, tone="doubtful", label="Incomplete")
    return replace(headline, details=[*gaps, *headline.details])


def _finding(comparison: Comparison) -> Headline:
    pair = comparison.pair
    quality = [c for each, c in zip(pair.measures, comparison.changes, strict=True) if each.metric.is_quality]
    clear = list(filter(change_part.is_clear, quality))
    fell, rose = ([each for each in clear if each.change * sign > 0] for sign in (-1, 1))
    lead, details = pair.change(pair.lead), [_movement(comparison)]
    shown = next((each for each in fell or rose if each.metric == lead.metric), (fell or rose or [lead])[0])
    moved = "fell" if shown.change < 0 else "rose"
    title = f"{shown.metric} {moved} from {figure(shown.baseline)} to {figure(shown.candidate)}"
    if fell and rose:
        return Headline("doubtful", "Mixed", f"{title}, and {rose[0].metric} rose", details)
    if clear:
        return (
            Headline("bad", "Worse", title, details) if fell else Headline("good", "Better", title, details)
        )
    if pair.moved.is_empty():
        return Headline("plain", "No change", "Every query scores as it did", details)
    title = (
        f"{title}: {change_part.strength(shown)}"
        if shown.change
        else f"{shown.metric} is {figure(shown.candidate)} still"
    )
    return Headline(
        "doubtful" if any(each.change < 0 for each in quality) else "plain", "No clear change", title, details
    )


def _movement(comparison: Comparison) -> str:
    pair = comparison.pair
    lead = pair.change(pair.lead)
    return (
        f"{lead.losses:,} of {count(lead.queries, 'query')} fell on {lead.metric} and {lead.wins:,} rose; "
        f"{len(pair.lost):,} lost every relevant result."
    )
