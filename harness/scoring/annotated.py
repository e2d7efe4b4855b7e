"""Relevance annotations as labels. They judge only what was retrieved, and not what was missed."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from harness.errors import InputError, Notice
from harness.labels import Labels
from harness.phrases import count
from harness.scoring.each_request import results_of
from harness.scoring.matching import normalised
from harness.scoring.measures import Measure
from harness.traffic import Traffic, in_order, trace_name

NAME = "its annotations"
DEFAULT = ("precision@k", "mrr@k", "hit_rate@k")


def check_measures(measures: list[Measure]) -> list[Measure]:
    """Without their ceilings, which are unknown too."""
    for measure in measures:
        if "ideal" in measure.tables or {"relevant", "prevalence", "quoted"} & set(
            measure.metric.formula(measure.top()).meta.root_names()
        ):
            raise InputError(
                f"{measure.key} is undefined on annotations, which judge only what was retrieved",
                hint="Ask for precision, mrr or hit_rate, or score against labels.",
            )
    return [replace(measure, metric=replace(measure.metric, ceiling=None)) for measure in measures]


def match(traffic: Traffic) -> tuple[pl.DataFrame, Labels]:
    """As `matching.match`, with a query for each wording that has an annotated request."""
    requests = in_order(traffic.requests)
    requests = requests.with_columns(
        wording=normalised(requests["query"]),
        is_named=False,
        is_covered=(pl.col("grades").list.drop_nulls().list.len() > 0).fill_null(False),
    )
    key = pl.when("is_covered").then(pl.coalesce("wording", "span_id"))
    requests = requests.with_columns(q=(key.rank("dense") - 1).cast(pl.UInt32))
    queries = (
        requests.filter("is_covered")
        .unique("q", keep="first", maintain_order=True)
        .sort("q")
        .select(
            query_id=trace_name(),
            query=pl.lit(None, pl.String),
            tags=pl.lit(None, pl.List(pl.String)),
            unanswerable=False,
            labelled=True,
        )
    )
    if queries.is_empty():
        raise InputError(
            "no request has a relevance annotation",
            place=traffic.name,
            hint="Give the export whose spans were annotated, or check --relevance-field.",
        )
    return requests, Labels(NAME, queries, _rows(requests.filter("is_covered"), "q"))


def labels_by_request(requests: pl.DataFrame, labels: Labels) -> Labels:
    """Each request has its own annotations, which may differ from another's for the same query."""
    return Labels(NAME, labels.queries[requests["q"]], _rows(requests.with_row_index("row"), "row"))


def _rows(requests: pl.DataFrame, by: str) -> pl.DataFrame:
    stages = [
        results_of(requests, {f"{stage}ids": "doc_id", f"{stage}grades": "grade"})
        for stage in ("", "earlier_")
    ]
    rows = pl.concat(stages, how="diagonal").drop_nulls("grade")
    nothing = pl.lit(None, pl.String)
    return (
        rows.select("doc_id", "grade", q=requests[by].gather(rows["entry"]), group=nothing, source=nothing)
        .unique(["q", "doc_id"], keep="first", maintain_order=True)
        .sort("q", maintain_order=True)
    )


def check_grades(labels: Labels) -> None:
    grades = labels.rows["grade"]
    if ((grades > 0) & (grades < 1)).any() or ((grades > 0).all() and grades.n_unique() > 1):
        raise InputError(
            f"the annotations' scores run from {grades.sort()[0]:g} to {grades.sort()[-1]:g}",
            hint="Pass --min-grade with the lowest score that is relevant.",
        )


def review(requests: pl.DataFrame) -> Iterator[Notice]:
    yield Notice("annotations", "Annotations judge only what was retrieved: recall and NDCG are undefined.")
    if partly := int(requests["grades"].list.contains(None).sum()):
        yield Notice("partly-annotated", f"Unannotated results score 0 in {count(partly, 'request')}.")
