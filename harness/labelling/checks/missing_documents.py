"""Labels that name a document or chunk that the corpus lacks."""

import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from harness.chunk_ids import BUILT_IN, USUAL
from harness.labelling.checks.findings import Finding, Severity
from harness.labelling.checks.nearest import nearest_ids
from harness.labelling.checks.placed import Placed
from harness.phrases import brief, count, some
from harness.retrievers.chunks import Chunks
from harness.scoring.mismatch import ENOUGH_QUERIES
from harness.suite.retriever_schema import Chunked

_TO_QUOTES = "Label documents, or turn these into quotes with `harness labels import`."


def severity_of(is_evidence: bool) -> Severity:
    """A label that is not relevant costs no score when it is gone."""
    return "error" if is_evidence else "warning"


def find_missing_documents(placed: Placed, corpus: pl.DataFrame, retriever: object) -> Iterator[Finding]:
    """Quotes with text are left to `missing_quotes`, which can tell where they went."""
    rows = placed.rows.filter(pl.col("quote").is_null()) if placed.labels.has_quotes else placed.rows
    named = rows.drop_nulls("doc_id").group_by("doc_id", maintain_order=True)
    labelled = named.agg("query_id", "line", pl.col("is_evidence").any())
    ids = pl.concat([corpus["id"], corpus["doc_id"]]).unique(maintain_order=True)
    yield from _empty(placed, labelled, corpus)
    absent = labelled.filter(~pl.col("doc_id").is_in(ids.implode()))
    if absent.is_empty():
        return
    known, pattern = set(ids), re.compile(BUILT_IN if isinstance(retriever, Chunked) else USUAL)
    parents = {
        doc_id: match[1]
        for doc_id in absent["doc_id"]
        if (match := pattern.fullmatch(doc_id)) and match[1] in known
    }
    is_chunk = pl.col("doc_id").is_in(list(parents))
    if parents:
        yield from _chunks(placed, absent.filter(is_chunk), parents, corpus, retriever)
    absent = absent.filter(~is_chunk).sort("is_evidence", descending=True, maintain_order=True)
    if absent.height == labelled.height >= ENOUGH_QUERIES:
        yield _other_corpus(placed, absent["doc_id"], ids)
        return
    nearest = nearest_ids(absent["doc_id"].to_list(), ids.to_list())
    for row in absent.iter_rows(named=True):
        near = nearest.get(row["doc_id"])
        problem = "is not in the corpus" + f"; the nearest id is {brief(near)}" * bool(near)
        hint = "Correct the id, restore the document, or remove its labels."
        yield _finding(placed, "document-not-in-corpus", row, problem, hint, near)


def _other_corpus(placed: Placed, absent: pl.Series, ids: pl.Series) -> Finding:
    """One finding, as a line for each label would hide the cause."""
    message = f"the corpus has none of the {len(absent):,} labelled ids, such as {some(absent)}; "
    hint = "Set corpus to the documents that were labelled, or make both use the same ids."
    for doc_id, match in nearest_ids(absent.head(ENOUGH_QUERIES).to_list(), ids.to_list()).items():
        message += f"the nearest to {brief(doc_id)} is {brief(match)}"
        return Finding("document-not-in-corpus", "error", placed.place(None), message, hint, nearest=match)
    return Finding(
        "document-not-in-corpus", "error", placed.place(None), f"{message}it has {some(ids)}", hint
    )


def _empty(placed: Placed, labelled: pl.DataFrame, corpus: pl.DataFrame) -> Iterator[Finding]:
    has_text = pl.col("text").str.contains(r"\S") | (pl.col("title") != "")
    blank = corpus.filter(~has_text.any().over("doc_id") | ~has_text & (pl.col("id") != pl.col("doc_id")))
    for row in labelled.filter("is_evidence", pl.col("doc_id").is_in(blank["id"].implode())).to_dicts():
        hint = "Give the document its text, or remove its labels."
        yield _finding(placed, "empty-document", row, "has no text in the corpus", hint, severity="warning")


def _chunks(
    placed: Placed, labelled: pl.DataFrame, parents: dict[str, str], corpus: pl.DataFrame, retriever: object
) -> Iterator[Finding]:
    problem = "which cannot be checked, as the corpus has only their documents"
    if isinstance(retriever, Chunked):
        problem = "which will mean other text once a document or the chunk size changes"
        cut = Chunks.of(corpus.filter(pl.col("doc_id").is_in(list(parents.values()))), retriever).results
        last = {chunk["doc_id"]: chunk["id"] for chunk in cut}
        exists = pl.col("doc_id").is_in([chunk["id"] for chunk in cut])
        how = f"at chunk_size {retriever.chunk_size}" if retriever.chunk_size else "without a chunk_size"
        for row in labelled.filter(~exists).iter_rows(named=True):
            match = last.get(parents[row["doc_id"]], parents[row["doc_id"]])
            gone = f"is no chunk {how}; the nearest id is {brief(match)}"
            yield _finding(placed, "chunk-not-in-corpus", row, gone, _TO_QUOTES, match)
        labelled = labelled.filter(exists)
    if labelled.height:
        message = f"the labels name {count(labelled.height, 'chunk')} ({some(labelled['doc_id'])}), {problem}"
        yield Finding("chunk-labels", "warning", placed.place(labelled["line"][0][0]), message, _TO_QUOTES)


def _finding(
    placed: Placed,
    code: str,
    row: dict[str, Any],
    problem: str,
    hint: str,
    nearest: str | None = None,
    severity: Severity | None = None,
) -> Finding:
    query_ids = list(dict.fromkeys(row["query_id"]))
    place, *related = map(placed.place, sorted(set(row["line"])))
    subject = f"{brief(row['doc_id'])}, {'labelled' if row['is_evidence'] else 'not relevant'} for"
    message = f"{subject} {some(query_ids)}, {problem}"
    severity = severity or severity_of(row["is_evidence"])
    return Finding(code, severity, place, message, hint, query_ids, related, nearest)
