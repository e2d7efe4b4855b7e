"""What the labels leave out, and who made them."""

from collections.abc import Iterator

import polars as pl

from harness.labelling.checks.findings import Finding, Severity
from harness.labelling.checks.placed import Placed
from harness.labelling.placeholders import PLACEHOLDER
from harness.labels import Labels
from harness.phrases import count, some
from harness.provenance import is_from_model


def from_models(labels: Labels) -> pl.Series:
    """The source of each label that a model made."""
    return labels.rows.filter(is_from_model())["source"]


def _placeholders(placed: Placed) -> Iterator[Finding]:
    cells = placed.rows.filter("is_evidence").unpivot(
        [name for name in ("doc_id", "quote") if name in placed.key], index=["query_id", "line"]
    )
    found = cells.filter(pl.col("value").str.contains(PLACEHOLDER)).sort("line")
    if found.height:
        first, *others = map(placed.place, found["line"])
        yield Finding(
            "placeholder-labels",
            "warning",
            first,
            f"{count(found.height, 'relevant label')} may only stand for a blank: "
            f"{some(found['value'].unique(maintain_order=True))}",
            "Name the document, remove the row, or clear the cell and mark the query unanswerable.",
            found["query_id"].unique(maintain_order=True).to_list(),
            others,
        )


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
    yield from _placeholders(placed)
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
