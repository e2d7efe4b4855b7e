"""What the labels leave out, and who made them."""

from collections.abc import Iterator

import polars as pl

from harness.labelling.checks.findings import Finding, Severity
from harness.labelling.checks.placed import Placed
from harness.labels import Labels
from harness.phrases import count, some
from harness.provenance import is_from_model


def from_models(labels: Labels) -> pl.Series:
    """The source of each label that a model made."""
    return labels.rows.filter(is_from_model())["source"]


def find_gaps(placed: Placed, *, is_replayed: bool) -> Iterator[Finding]:
    labels, grade = placed.labels, f"grade {placed.min_grade:g} or more"
    queries = labels.queries.with_columns(has_evidence=placed.evidence.list.len() > 0)

    def those(code: str, severity: Severity, which: pl.Expr, problem: str, hint: str) -> Iterator[Finding]:
        if ids := queries.filter(which)["query_id"].to_list():
            message = f"{count(len(ids), 'query')} with {problem}: {some(ids)}"
            yield Finding(code, severity, placed.place_of_query(ids[0]), message, hint, ids)

    if queries["has_evidence"].any():
        yield from those(
            "no-relevant-label",
            "warning",
            pl.col("labelled") & ~pl.col("has_evidence") & ~pl.col("unanswerable"),
            f"no label of {grade}, left out of the means",
            "Label a relevant document, or mark the query unanswerable.",
        )
    else:
        message = f"no answerable query has a label of {grade}"
        hint = "Label relevant documents, or lower min_grade."
        yield Finding("nothing-to-score", "error", labels.name, message, hint)
    yield from those(
        "unlabelled-queries", "note", ~pl.col("labelled"), "no label", "Label them, or they are not scored."
    )
    if is_replayed:
        yield from those(
            "no-query-text",
            "error",
            pl.col("query").is_null(),
            "no text to ask the retriever",
            "Add a query column to the labels, or set queries in the suite.",
        )
    for notice in labels.notices:
        yield Finding(
            notice.code, "warning", labels.name, notice.message, "Check that this is what you meant."
        )
    if len(sources := from_models(labels)):
        yield Finding(
            "model-labels",
            "note",
            labels.name,
            f"{len(sources):,} of {count(labels.rows.height, 'label')} came from a model: "
            f"{some(sources.unique(maintain_order=True))}",
            "Label a sample yourself, and measure the agreement with `harness labels agree`.",
        )
