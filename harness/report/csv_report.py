"""The CSV report: a row for each metric and tag, or a row for each query."""

import polars as pl

from harness.formats.sheets import spreadsheet_safe
from harness.report import rows
from harness.scoring.scores import Scores, Slice

_COLUMNS = {
    "metric": pl.String,
    "tag": pl.String,
    "queries": pl.Int64,
    **dict.fromkeys(
        ("mean", "ceiling", "interval_low", "interval_high", "micro", "tie_low", "tie_high"), pl.Float64
    ),
}


def render(scores: Scores, *, per_query: bool = False) -> str:
    return spreadsheet_safe(rows.per_query(scores) if per_query else _summary(scores)).write_csv()


def _summary(scores: Scores) -> pl.DataFrame:
    parts = [(None, Slice(scores.counted.height, scores.metrics)), *scores.slices.items()]
    unknown = (None, None)
    summary = [
        (
            key,
            tag,
            part.queries,
            each.mean,
            each.ceiling,
            *(each.interval or unknown),
            each.micro,
            *(each.tie_range or unknown),
        )
        for tag, part in parts
        for key, each in part.metrics.items()
    ]
    groups = [
        {"metric": key, "tag": f"{name}={group.value or ''}", "queries": group.queries, "mean": mean}
        for name in (scores.traffic.source.by if scores.traffic else ())
        for group in (scores.traffic.groups[name] if scores.traffic else ())
        for key, mean in group.metrics.items()
    ]
    return pl.concat([pl.DataFrame(summary, _COLUMNS, orient="row"), pl.DataFrame(groups, _COLUMNS)])
