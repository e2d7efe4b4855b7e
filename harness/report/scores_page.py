"""One run's scores, for people: how good, against what ceiling, and what was worst or left out."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from harness.phrases import CONTROL, count
from harness.report import traffic_page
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
from harness.report.rows import per_query as per_query_rows
from harness.report.terminal import Screen
from harness.scoring.scores import STATUSES, Scores, Summary

_NOTICEABLE_MS = 10


def of_scores(scores: Scores, most: int, *, per_query: bool, by_tag: bool) -> Page:
    """`most` is how many of the worst queries to show."""
    page: Page = [Heading("", title(scores)), Grid(metric_rows(scores))]
    if by_tag and scores.slices:
        page += [Heading("By tag"), Grid(_tags(scores))]
    page += traffic_page.tables(scores.traffic) if scores.traffic else []
    worst = _worst(scores, most)
    page += [*worst, Heading("Scored", accounts(scores), spaced=not worst)]
    page += [Prose(traffic_page.describe_requests(scores))] if scores.traffic else []
    if not scores.traffic and (latency := scores.latency_ms) and latency.p50 >= _NOTICEABLE_MS:
        page.append(Prose(traffic_page.describe_latency(latency)))
    if causes := scores.count_causes():
        size = count(sum(causes.values()), "query") + f" ({missed_requests(scores)})" * bool(scores.traffic)
        page.append(Prose(f"Evidence missed in {size}: {list_causes(causes)}"))
    if len(scores.slices) > 1 and scores.lead and not by_tag:
        page.append(Lines([_weakest_tags(scores)]))
    page += warnings(scores.notices)
    return [*page, Heading("Each query"), Lines(_per_query(scores), clipped=False)] if per_query else page


def title(scores: Scores) -> str:
    settings, suite = scores.settings, scores.suite
    against = f"{suite.name} ({'frozen' if suite.frozen else 'not frozen'})" if suite else scores.labels.name
    parts = [f"{scores.name} on {against}"]
    if settings.k_source:
        parts.append(f"k {f'= {settings.k}' if settings.k else 'varies,'} from {settings.k_source}")
    if settings.min_grade != 1:
        parts.append(f"relevant from grade {settings.min_grade:g}")
    if scores.traffic:
        parts += filter(
            None, [scores.traffic.source.selection, "weighted by traffic" * (settings.weight == "traffic")]
        )
    return "; ".join(parts)


def _span(ends: tuple[float, float] | None) -> str:
    return f"{number(ends[0])}-{number(ends[1])}" if ends else ""


def metric_rows(scores: Scores) -> list[list[str]]:
    def row(key: str, each: Summary) -> list[str]:
        prevalence = "" if each.prevalence is None else f"{each.prevalence:.3g}"
        mean, ceiling, micro = map(number, (each.mean, each.ceiling, each.micro))
        ceiling = "<=" * bool(each.ceiling_is_upper_bound) + ceiling
        return [key, mean or "-", ceiling, _span(each.interval), micro, _span(each.tie_range), prevalence]

    header = ["metric", "mean", "ceiling", "95% interval", "micro", "range of ties", "prevalence"]
    return [header, *(row(key, summary) for key, summary in scores.metrics.items())]


def _tags(scores: Scores) -> list[list[str]]:
    def cell(each: Summary) -> str:
        return number(each.mean) + (f"/{each.ceiling:.2f}" if each.ceiling is not None else "")

    return [
        ["tag", "queries", *scores.metrics],
        *(
            [tag, f"{part.queries:,}", *map(cell, part.metrics.values())]
            for tag, part in scores.slices.items()
        ),
    ]


def _weakest_tags(scores: Scores) -> str:
    key = scores.lead.key if scores.lead else ""
    means = sorted((part.metrics[key].mean or 0, tag) for tag, part in scores.slices.items())
    return f"Weakest tags by {key}: " + ", ".join(f"{tag} {mean:.2f}" for mean, tag in means[:3])


def _worst(scores: Scores, most: int) -> Page:
    worst = scores.worst(most)
    if worst.is_empty() or not scores.lead:
        return []
    lines = []
    for row in worst.iter_rows(named=True):
        lines += [
            f"{row[scores.lead.key]:.4f}  {name_query(row)}",
            f"  expected  {list_ids(row['expected'])}",
            f"  got       {list_ids(row['got'], row['error'] or row['status'])}",
            *cause_line(row),
        ]
        if scores.traffic:
            lines.append(f"  in trace  {row['trace_id']}{_among_requests(row)}")
    return [Heading("Worst queries by", scores.lead.key), Lines(lines)]


def _among_requests(row: Mapping[str, Any]) -> str:
    if row["requests"] == 1:
        return ""
    return (
        f"; {row['missed']:,} of {row['requests']:,} missed"
        if row["missed"]
        else f", the worst of {row['requests']:,}"
    )


def missed_requests(scores: Scores) -> str:
    if not scores.traffic:
        return ""
    missed, requests = scores.counted.select(pl.col("missed", "requests").sum()).row(0)
    return f"{missed:,} of {count(requests, 'request')}"


def accounts(scores: Scores) -> str:
    counts = scores.counts
    uncounted = ["unlabelled"] if scores.settings.no_relevant == "zero" else ["no_relevant", "unlabelled"]
    uncounted += ["unscorable", "unseen"]
    scored = [
        f"{counts[status]:,} {status}" for status in STATUSES if counts[status] and status not in uncounted
    ]
    left_out = []
    for status in filter(counts.get, uncounted):
        if scores.traffic and status in {"unlabelled", "unscorable"}:  # They have no names to show.
            left_out.append(f"{counts[status]:,} {status}")
            continue
        ids = [Screen(24).clip(each) for each in scores.with_status(status)["query_id"].head(3)]
        left_out.append(f"{counts[status]:,} {status} ({', '.join(ids)}{', ...' * (counts[status] > 3)})")
    text = f"{scores.counted.height:,} of {count(counts['total'], 'query')} ({', '.join(scored)})."
    return f"{text} Left out: {', '.join(left_out)}." if left_out else text


def _per_query(scores: Scores) -> list[str]:
    """Laid out by Polars, as there may be a million lines."""
    rows = per_query_rows(scores)
    cells = {
        "query_id": pl.col("query_id").str.replace_all(CONTROL, " "),
        "status": pl.col("status"),
        "R": pl.col("relevant"),
    } | ({"requests": pl.col("requests")} if scores.traffic else {})
    for measure in scores.measures:
        cells[measure.key] = pl.col(measure.key).cast(pl.Decimal(None, 4)).cast(pl.String).fill_null("-")
        if measure.ceiling_key:
            ceiling = pl.col(measure.ceiling_key)
            below = pl.when(ceiling < 1).then(
                " (max " + ceiling.cast(pl.Decimal(None, 2)).cast(pl.String) + ")"
            )
            cells[measure.key] += below.fill_null("")
    found_at = (" (rank " + pl.col("found_at").cast(pl.String) + ")").fill_null("")
    cells["cause"] = (pl.col("cause") + found_at).fill_null("")
    table = rows.select(**cells).cast(pl.String)
    table = pl.concat([pl.DataFrame([table.columns], table.columns, orient="row"), table])
    padded = pl.all().str.pad_end(pl.all().str.len_chars().max())
    return table.select(pl.concat_str(padded, separator="  ").str.strip_chars_end()).to_series().to_list()
