"""The per-query rows that every report and the Python API share."""

import polars as pl

from harness.scoring.notices import under_ceiling
from harness.scoring.scores import Scores


def per_query(scores: Scores) -> pl.DataFrame:
    values = [name for measure in scores.measures for name in (measure.key, measure.ceiling_key) if name]
    return scores.with_evidence(scores.rows).select(
        "query_id",
        pl.col("status").cast(pl.String),
        *values,
        *["prevalence"] * any(measure.metric.name == "lift" for measure in scores.measures),
        pl.col("k", "relevant", "returned").cast(pl.Int64),
        "query",
        pl.col("tags").fill_null([]),
        "expected",
        "got",
        "error",
        pl.col("cause").cast(pl.String),
        pl.col("found_at").cast(pl.Int64),
        *trace_columns(scores),
        warning=pl.concat_str(
            ceiling_warnings(scores).values() or [pl.lit(None, pl.String)], separator=" ", ignore_nulls=True
        ).replace("", None),
    )


def trace_columns(scores: Scores) -> list[str]:
    return ["requests", "missed", "trace_id"] if scores.traffic else []


def ceiling_warnings(scores: Scores) -> dict[str, pl.Expr]:
    """For each measure that has a ceiling, each query's warning about it, or null."""
    return {
        measure.key: pl.when(under_ceiling(measure)).then(
            pl.format(
                f"With {{}} relevant, {measure.key} cannot exceed {{}}.",
                "relevant",
                pl.col(measure.ceiling_key).round(4),
            )
        )
        for measure in scores.measures
        if measure.ceiling_key
    }
