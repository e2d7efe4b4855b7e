"""Quotes that the corpus no longer has, or no longer has at their offsets."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import polars as pl

from harness.labelling.checks.findings import Finding, Severity
from harness.labelling.checks.missing_documents import severity_of
from harness.labelling.checks.nearest import Documents, Passage, nearest_ids
from harness.labelling.checks.placed import Placed
from harness.phrases import brief
from harness.quotes import plain
from harness.suite.quote_check import offsets_fit

Row = dict[str, Any]
# Chunks that share less than this may do so by chance.
_LEAST_OVERLAP = 10


class MissingQuotes:
    def __init__(self, placed: Placed, corpus: pl.DataFrame) -> None:
        self._placed = placed
        chunks = corpus.filter(pl.col("id") != pl.col("doc_id"))
        whole = corpus.filter(pl.col("id") == pl.col("doc_id"))
        # Only these have offsets that can be checked.
        self._whole = dict(whole.select("id", "text").iter_rows())
        parents = chunks.group_by("doc_id", maintain_order=True).agg("text")
        joined = {doc_id: _joined(texts) for doc_id, texts in parents.iter_rows()}
        self._documents = Documents(joined | dict(chunks.select("id", "text").iter_rows()) | self._whole)

    def find(self) -> Iterator[Finding]:
        rows = self._placed.rows.filter("is_quote").sort("line").to_dicts()
        unsettled = []
        for row in rows:
            doc_id, quote = row["doc_id"], row["quote"]
            has_offsets = row["start"] is not None and doc_id in self._whole
            if quote is None:
                if has_offsets and row["end"] > len(self._whole[doc_id]):
                    yield self._beyond_end(row)
            elif has_offsets and offsets_fit(quote, self._whole[doc_id], row["start"], row["end"]):
                continue
            elif doc_id not in self._documents.texts or plain(quote) not in self._documents.flat(doc_id):
                unsettled.append(row)
            elif has_offsets:
                yield self._stale(row)
        holders = self._documents.holders(row["quote"] for row in unsettled)
        gone = [row for row in unsettled if row["doc_id"] or row["quote"] not in holders]
        gone.sort(key=lambda row: not row["is_evidence"])
        nearest = self._documents.nearest(
            dict.fromkeys((row["doc_id"], row["quote"]) for row in gone if row["quote"] not in holders)
        )
        known = self._documents.texts
        absent = dict.fromkeys(row["doc_id"] for row in gone if row["doc_id"] and row["doc_id"] not in known)
        ids = nearest_ids(absent, known)
        for row in gone:
            if holder := holders.get(row["quote"]):
                yield self._moved(row, holder)
            else:
                yield self._changed(row, nearest.get((row["doc_id"], row["quote"])), ids.get(row["doc_id"]))

    def _beyond_end(self, row: Row) -> Finding:
        size = len(self._whole[row["doc_id"]])
        problem = f"[{row['start']}:{row['end']}] of {brief(row['doc_id'])}, which ends at {size}"
        return self._finding("offsets-beyond-document", row, problem, "Give the passage's text as its quote.")

    def _stale(self, row: Row) -> Finding:
        now = self._documents.exact(row["quote"], row["doc_id"], row["start"])
        where = f"[{now.start}:{now.end}]"
        problem = f"[{row['start']}:{row['end']}] of {brief(row['doc_id'])}, but that text is at {where}"
        hint = "Correct start and end, or clear them. Until then the text decides."
        return self._finding("stale-offsets", row, problem, hint, where, "warning")

    def _moved(self, row: Row, holder: str) -> Finding:
        exists = row["doc_id"] in self._documents.texts
        problem = (
            f"{brief(row['quote'])} from {brief(row['doc_id'])}, which "
            f"{'lacks it' if exists else 'is not in the corpus'}; {brief(holder)} has it"
        )
        code = "quote-not-in-corpus" if exists else "document-not-in-corpus"
        return self._finding(code, row, problem, "Give the label the doc_id that has its quote.", holder)

    def _changed(self, row: Row, passage: Passage | None, nearest_id: str | None) -> Finding:
        doc_id, problem = row["doc_id"], brief(row["quote"])
        if doc_id and doc_id not in self._documents.texts:
            code = "document-not-in-corpus"
            problem += f" from {brief(doc_id)}, which is not in the corpus"
        else:
            code = "quote-not-in-corpus"
            problem += f", which {brief(doc_id) if doc_id else 'the corpus'} lacks"
        nearest = passage.text if passage else nearest_id
        if passage:
            where = f" [{passage.start}:{passage.end}]" * (passage.doc_id in self._whole)
            shown = brief(_from_difference(row["quote"], passage.text))
            problem += f"; the nearest is in {brief(passage.doc_id)}{where}: {shown}"
        elif nearest:
            problem += f"; the nearest id is {brief(nearest)}"
        return self._finding(code, row, problem, "Quote today's text, or remove the label.", nearest)

    def _finding(
        self,
        code: str,
        row: Row,
        problem: str,
        hint: str,
        nearest: str | None = None,
        severity: Severity | None = None,
    ) -> Finding:
        place, message = self._placed.place(row["line"]), f"query {brief(row['query_id'])} quotes {problem}"
        severity = severity or severity_of(row["is_evidence"])
        return Finding(code, severity, place, message, hint, [row["query_id"]], nearest=nearest)


def _joined(chunks: list[str]) -> str:
    """A document from its chunks, without their overlaps, so that a quote may straddle them."""
    parts = chunks[:1]
    for before, chunk in pairwise(chunks):
        at = before.find(chunk[:_LEAST_OVERLAP])
        while at >= 0 and not chunk.startswith(before[at:]):
            at = before.find(chunk[:_LEAST_OVERLAP], at + 1)
        parts.append(chunk[len(before) - at :] if at >= 0 and chunk else f" {chunk}")
    return "".join(parts)


def _from_difference(quote: str, passage: str) -> str:
    """A long passage is shown clipped, which must not hide the change."""
    old, new = quote.split(), passage.split()
    same = next((n for n, (a, b) in enumerate(zip(old, new, strict=False)) if plain(a) != plain(b)), 0)
    skipped = max(0, same - 3) * (len(passage) > 80)
    return "..." * bool(skipped) + " ".join(new[skipped:])
