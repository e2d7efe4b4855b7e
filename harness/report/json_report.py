"""The JSON report. Its keys are described in docs/reports.md."""

import json
from collections.abc import Mapping
from dataclasses import asdict

import polars as pl

from harness.report.rows import ceiling_warnings, trace_columns
from harness.report.traffic_data import of_traffic
from harness.scoring.notices import ceiling_code
from harness.scoring.scores import Scores, Summary

SCHEMA = 1
WORST = 10


def render(scores: Scores, *, per_query: bool = False, more: Mapping[str, object] | None = None) -> str:
    settings = scores.settings
    report = {
        "schema": SCHEMA,
        "results": scores.name,
        "labels": scores.labels.name,
        "suite": scores.suite and asdict(scores.suite),
        "k": settings.k,
        "k_source": settings.k_source,
        "min_grade": settings.min_grade,
        "no_relevant": settings.no_relevant,
        "metrics": summaries(scores.metrics),
        "queries": scores.counts,
        "causes": scores.count_causes(),
        "latency_ms": asdict(latency) if (latency := scores.latency_ms) else None,
        **(more or {}),
        "warnings": list(map(asdict, scores.notices)),
        "slices": {
            tag: {"queries": part.queries, "metrics": summaries(part.metrics)}
            for tag, part in scores.slices.items()
        },
    }
    if scores.traffic:
        report["traffic"] = of_traffic(scores.traffic)
    lists = {"worst": scores.worst(WORST)} | (
        {"per_query": scores.with_evidence(scores.rows)} if per_query else {}
    )
    return with_lists(report, {name: _entries(scores, rows) for name, rows in lists.items()})


def with_lists(report: Mapping[str, object], lists: Mapping[str, pl.DataFrame]) -> str:
    """Polars writes the long lists, a row a line, many times faster than `json` could."""
    parts = [json.dumps(report, indent=2, allow_nan=False).removesuffix("\n}")]
    for name, rows in lists.items():
        lines = rows.write_ndjson().replace("\n", ",\n    ", rows.height - 1)
        parts += [f',\n  "{name}": [\n    ', lines, "  ]"] if lines else [f',\n  "{name}": []']
    return "".join([*parts, "\n}\n"])


def summaries(metrics: dict[str, Summary]) -> dict[str, dict[str, object]]:
    always = {"mean", "ceiling", "interval"}
    return {
        key: {name: value for name, value in vars(summary).items() if value is not None or name in always}
        for key, summary in metrics.items()
    }


def _entries(scores: Scores, rows: pl.DataFrame) -> pl.DataFrame:
    capped = [measure for measure in scores.measures if measure.ceiling_key]
    messages = ceiling_warnings(scores)
    warnings = [
        pl.when(messages[measure.key].is_not_null()).then(
            pl.struct(code=pl.lit(ceiling_code(measure)), message=messages[measure.key])
        )
        for measure in capped
    ]
    ceilings = [pl.col(str(measure.ceiling_key)).alias(measure.key) for measure in capped]
    return rows.select(
        "query_id",
        "status",
        pl.struct(measure.key for measure in scores.measures).alias("metrics"),
        (pl.struct(ceilings) if capped else pl.lit({}, pl.Struct({}))).alias("ceilings"),
        "k",
        "relevant",
        "returned",
        "query",
        pl.col("tags").fill_null([]),
        "expected",
        "got",
        "error",
        "cause",
        "found_at",
        *trace_columns(scores),
        warnings=pl.concat_list(warnings).list.drop_nulls() if capped else pl.lit([], pl.List(pl.String)),
    )
