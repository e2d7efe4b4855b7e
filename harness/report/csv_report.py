"""The CSV report: a row for each metric and tag, or a row for each query."""

from pathlib import Path

import polars as pl

from harness.formats.output import write_whole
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


def write_table(path: Path, rows: pl.DataFrame) -> None:
    """As CSV or JSON Lines, by its suffix. The mark tells a spreadsheet that it is UTF-8."""
    text = (
        spreadsheet_safe(rows).write_csv(include_bom=True)
        if path.suffix.lower() == ".csv"
        else rows.write_ndjson()
    )
    write_whole(path, text.encode())


def spreadsheet_safe(table: pl.DataFrame) -> pl.DataFrame:
    joined = pl.col(pl.List(pl.String), pl.List(pl.Null)).cast(pl.List(pl.String)).list.join("; ")
    table = table.with_columns(joined.replace("", None))
    return table.with_columns(_as_text(name) for name, dtype in table.schema.items() if dtype == pl.String)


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


def _as_text(name: str) -> pl.Expr:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    cell = pl.col(name)
    formula = cell.str.contains(r"^[=+\-@\t\r]") & ~cell.str.contains(r"^-[0-9]+$")
    return pl.when(formula).then("'" + cell).otherwise(cell).alias(name)
