"""The body of a report on one run."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import polars as pl

from harness.phrases import count
from harness.report import scores_page, traffic_page
from harness.report.html import charts, traffic_charts
from harness.report.html.table import QueryTable
from harness.report.html.view import Card, Chart, Gap, Part, Pointer, Slices, Tone, figure
from harness.report.page import Grid, Heading, Page, Prose
from harness.scoring.measures import Measure
from harness.scoring.scores import Scores, Summary

T = TypeVar("T")
MOST_CARDS, MOST_POINTERS, MOST_TAGS, _SHOWN_OF_A_QUERY = 8, 5, 30, 200
# A longer id would crowd out the query's text; and so few queries say little of a tag.
_SHORT_ID, _FEW_QUERIES = 12, 5


def of_scores(scores: Scores, room: int) -> Part:
    table, worst = QueryTable(scores), scores.worst(MOST_POINTERS)
    shown = table.rows.filter(pl.col("q").is_in(worst["q"].implode()))
    causes = scores.count_causes()
    details: Page = [Grid(scores_page.metric_rows(scores)), Prose(f"Scored {scores_page.accounts(scores)}")]
    return Part(
        scores.name,
        [_card(key, summary) for key, summary in scores.metrics.items()][:MOST_CARDS],
        f"Worst queries by {table.lead.key}",
        [pointer(row, figure(row[table.lead.key], 2)) for row in shown.iter_rows(named=True)],
        gap(scores),
        f"Why {count(sum(causes.values()), 'query')} missed evidence" if causes else "Missed evidence",
        causes,
        causes_note(scores, causes),
        charts_of(scores, scores.measures, None),
        _slices(scores),
        *table.encode(room),
        details + requests(scores),
    )


def pointer(row: dict[str, Any], score: str) -> Pointer:
    query_id, text = row["query_id"], row["query"] or row["query_id"]
    is_shown = text != query_id and len(query_id) <= _SHORT_ID
    return Pointer(row["row"], query_id * is_shown, text[:_SHOWN_OF_A_QUERY], score, bool(row["lost"]))


def telling(slices: Sequence[T], size: Callable[[T], int]) -> list[T]:
    """The first that there is room for, where the smallest are the first to go."""
    kept = sorted(range(len(slices)), key=lambda place: size(slices[place]) < _FEW_QUERIES)[:MOST_TAGS]
    return [slices[place] for place in sorted(kept)]


def _card(key: str, summary: Summary) -> Card:
    ceiling = f"of {'at most ' * bool(summary.ceiling_is_upper_bound)}{figure(summary.ceiling)} possible"
    interval = "95% interval " + " to ".join(map(figure, summary.interval)) if summary.interval else ""
    return Card(key, figure(summary.mean), ceiling if summary.ceiling is not None else "", interval)


def gap(scores: Scores) -> Gap | None:
    """Of precision at k, or else at its first cutoff."""
    capped = [each for each in scores.measures if each.metric.name == "precision" and each.ceiling_key]
    if not capped:
        return None
    key = min(capped, key=lambda each: each.cutoff not in (scores.settings.k, "k")).key
    summary = scores.metrics[key]
    reached, ceiling = summary.mean or 0, summary.ceiling or 0
    own, beyond = max(ceiling - reached, 0), 1 - ceiling
    if figure(own) == figure(0):
        finding = "The ceiling: no retriever could do better." if beyond else "Neither: precision is 1."
    elif figure(beyond) == figure(0):
        finding = "The retriever: there is no ceiling below 1."
    # Under a low ceiling even a run that finds nothing has the smaller share of the gap, so both count.
    elif beyond <= own or reached < 0.25 * ceiling:
        finding = "Mostly the retriever."
    else:
        finding = "Mostly the ceiling." if reached >= 0.75 * ceiling else "Both."
    explanation = (
        f"The labels allow a {key} of {'at most ' * bool(summary.ceiling_is_upper_bound)}{ceiling:.2f}"
    )
    explanation += f", and this run reaches {reached / ceiling:.0%} of that." if ceiling else "."
    return Gap(key, reached, ceiling, finding, explanation)


def causes_note(scores: Scores, causes: dict[str, int]) -> str:
    trail = scores.trail
    goes_deeper = trail.deeper or (trail.queries["returned"] > trail.queries["k"]).any()
    if scores.traffic:
        return f"Evidence is missed in {scores_page.missed_requests(scores)}."
    if "never_retrieved" not in causes or goes_deeper:
        return ""
    return "The lists end at k. Set depth in the suite, or record longer lists, to see what ranks just below."


def charts_of(scores: Scores, measures: Sequence[Measure], baseline: Scores | None) -> list[Chart]:
    keys = [measure.at(scores.settings.k).key for measure in measures]
    was = {
        key: baseline.metrics[measure.at(baseline.settings.k).key].mean or 0
        for key, measure in zip(keys, measures, strict=True)
        if baseline
    }
    shares = [key for key, each in zip(keys, measures, strict=True) if each.metric.is_score]
    made = [
        charts.against_ceilings(scores, keys, was),
        charts.as_k_grows(scores, baseline),
        charts.relevant_counts(scores),
    ]
    if scores.traffic:
        made += [
            traffic_charts.by_day(scores, shares),
            traffic_charts.reranking(scores.traffic.reranking, shares),
        ]
    return list(filter(None, made))


def unanswered(scores: Scores) -> str:
    """A sentence on what scored 0 for want of an answer, or nothing."""
    if scores.traffic:
        failed = scores.traffic.counts["error"]
        return f"{count(failed, 'request')} failed, and scored 0." if failed else ""
    size = scores.counts["error"] + scores.counts["missing"]
    return f"{count(size, 'query')} failed or had no answer, and scored 0." if size else ""


def requests(scores: Scores, *, is_described: bool = False) -> Page:
    if not (traffic := scores.traffic):
        latency = traffic_page.describe_latency(scores.latency_ms)
        return [Prose(latency)] * bool(latency)
    page: Page = [] if is_described else [Heading("Requests"), Prose(traffic_page.describe_requests(scores))]
    for name in traffic.source.by:
        page += traffic_page.groups_table(name, traffic.groups[name], traffic)
    return page


def _slices(scores: Scores) -> Slices | None:
    if not (scores.slices and scores.lead):
        return None
    key = scores.lead.key
    weakest = sorted(scores.slices.items(), key=lambda each: each[1].metrics[key].mean or 0)
    shown, keys = telling(weakest, lambda each: each[1].queries), dict.fromkeys([key, *scores.metrics])

    def cell(name: str, each: Summary) -> str:
        is_capped = (scores.metrics[name].ceiling or 1) < 1
        return figure(each.mean) + (f" of {figure(each.ceiling, 2)}" if is_capped else "")

    rows = [
        [tag, *(cell(name, part.metrics[name]) for name in keys), f"{part.queries:,}"] for tag, part in shown
    ]
    bars: list[tuple[float, float, Tone]] = [(0, part.metrics[key].mean or 0, "plain") for _, part in shown]
    return Slices(Grid([["tag", *keys, "queries"], *rows]), bars, len(weakest) - len(shown))
