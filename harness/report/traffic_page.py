"""The parts of a report that only traces have, for people. None of them shows a request's text."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from harness.phrases import count
from harness.report.page import Grid, Heading, Lines, Page, Prose, number, warnings
from harness.scoring.scores import Scores
from harness.scoring.traffic_scores import Group, Reranking, TrafficScores
from harness.traffic import Latency

if TYPE_CHECKING:
    from harness.inventory import Inventory

_MOST_GROUPS, _MOST_FIELDS, _MOST_ATTRIBUTES = 31, 12, 30


def tables(traffic: TrafficScores) -> Page:
    page = _reranking(traffic.reranking) if traffic.reranking else []
    for name, groups in traffic.groups.items():
        if len(groups) > 1 or name in traffic.source.by:
            page += groups_table(name, groups, traffic)
    return page


def describe_requests(scores: Scores) -> str:
    traffic = scores.traffic
    assert traffic
    covered = (
        "Annotations cover"
        if traffic.source.is_annotated
        else f"The {'suite covers' if scores.suite else 'labels cover'}"
    )
    parts = [
        f"{_counted(traffic.counts)}.",
        f"{covered} {_share(traffic.coverage)}.",
        f"Stage scored: {_listed(traffic.stages)}." if traffic.stages else "",
        describe_latency(traffic.latency_ms),
    ]
    return " ".join(filter(None, parts))


def _share(share: float) -> str:
    """Only all is 100%, and only none is 0%."""
    return f"{min(max(share, 0.001), 0.999):.1%}" if 0 < share < 1 else f"{share:.0%}"


def _counted(counts: Mapping[str, int]) -> str:
    each = ", ".join(f"{size:,} {status}" for status, size in counts.items() if size and status != "total")
    return f"{count(counts['total'], 'request')} ({each})"


def _listed(sizes: Mapping[str, int], most: int = 6) -> str:
    return ", ".join(
        [*(f"{name} ({size:,})" for name, size in list(sizes.items())[:most]), *["..."] * (len(sizes) > most)]
    )


def _milliseconds(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.1f}"


def describe_latency(latency: Latency | None) -> str:
    return (
        f"Latency: p50 {_milliseconds(latency.p50)} ms, p95 {_milliseconds(latency.p95)} ms."
        if latency
        else ""
    )


def _reranking(stage: Reranking) -> Page:
    size = f"{count(stage.requests, 'request')} for {count(stage.queries, 'query')}"
    return [Heading(f"What reranking changed, in {size}"), reranking_grid(stage)]


def reranking_grid(stage: Reranking) -> Grid:
    rows = [
        [key, number(before), number(stage.after[key]), number(stage.after[key] - before, "+")]
        for key, before in stage.before.items()
    ]
    return Grid([["metric", "before", "after", "change"], *rows])


def groups_table(name: str, groups: list[Group], traffic: TrafficScores) -> Page:
    """The latest days, or the groups with most requests."""
    largest = sorted(groups, key=lambda group: -group.requests)[:_MOST_GROUPS]
    shown = groups[-_MOST_GROUPS:] if name == "day" else [group for group in groups if group in largest]
    more = [Prose(f"And {len(groups) - len(shown):,} more in the JSON report.")] * (len(groups) > len(shown))
    return [Heading("By", name), grid_of(name, shown, traffic), *more]


def grid_of(name: str, groups: list[Group], traffic: TrafficScores) -> Grid:
    rows = [
        [
            (group.value or "(none)")[:40],
            f"{group.requests:,}",
            f"{group.queries:,}",
            *map(number, group.metrics.values()),
            _milliseconds(group.latency_ms.p95) if group.latency_ms else "",
        ]
        for group in groups
    ]
    return Grid([[name, "requests", "queries", *traffic.keys, "p95 ms"], *rows])


def of_inventory(inventory: "Inventory") -> Page:
    traffic, period, lengths = (
        inventory.traffic,
        inventory.period,
        inventory.requests["ids"].list.len().drop_nulls().sort(),
    )
    facts = {
        "Spans": f"{traffic.spans:,}, as {', '.join(traffic.containers)}" if traffic.containers else "",
        "Selected": traffic.selection,
        "Time": " to ".join(period or ()),
        "Services": _listed(inventory.tally("service")),
        "Conventions": _listed(inventory.tally("convention")),
        "Final stages": _listed(inventory.tally("stage")),
        "Final spans": _listed(inventory.tally("span")),
        "Distinct queries": f"{inventory.queries:,}",
        "Results in a list": " to ".join(dict.fromkeys(f"{each:,}" for each in lengths[[0, -1]]))
        if len(lengths)
        else "",
        "Recorded top_k": _listed(inventory.tally("top_k")) or "none, so scoring needs --k or a suite",
        "Latency": describe_latency(inventory.latency_ms).removeprefix("Latency: ").rstrip("."),
        "Labelled": "" if inventory.coverage is None else f"{_share(inventory.coverage)} of the requests",
    }
    page: Page = [Heading("", f"{traffic.name}: {_counted(inventory.counts)}")]
    page += [Prose(f"{name}: {fact}") for name, fact in facts.items() if fact]
    page += _id_fields(inventory)
    if inventory.unscorable:
        page.append(Heading("Unscorable"))
        page += [
            Prose(f"{count(each.requests, 'request')}: {each.problem}. {each.remedy}")
            for each in inventory.unscorable
        ]
    if names := traffic.attributes:
        more = f", and {len(names) - _MOST_ATTRIBUTES:,} more" * (len(names) > _MOST_ATTRIBUTES)
        page += [
            Heading("Attributes, for --where and --by"),
            Prose(", ".join(names[:_MOST_ATTRIBUTES]) + more),
        ]
    return page + ([Lines([""]), *warnings(inventory.notices)] if inventory.notices else [])


def _id_fields(inventory: "Inventory") -> Page:
    rows = [
        [
            each.path,
            f"{each.distinct:,}",
            "" if each.labelled is None else f"{each.labelled:,}",
            (each.example or "")[:40],
        ]
        for each in inventory.id_fields[:_MOST_FIELDS]
    ]
    if not rows:
        return [Heading("No document has a field that could be an id.")]
    return [
        Heading("Id fields in a sample, for --id-field"),
        Grid([["field", "values", "labelled", "example"], *rows]),
    ]
