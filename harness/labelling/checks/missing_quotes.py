"""Quotes that the corpus no longer has, or no longer has at their offsets."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from harness.labelling.checks.findings import Finding, Severity
from harness.labelling.checks.missing_documents import severity_of
from harness.labelling.checks.nearest import Documents, Passage, nearest_ids
from harness.labelling.checks.placed import Placed
from harness.phrases import brief
from harness.quotes import Chunk, Quote, plain
from harness.suite.quote_check import offsets_fit

Row = dict[str, Any]
_MOST_STARTS = 20


class MissingQuotes:
    def __init__(self, placed: Placed, corpus: pl.DataFrame) -> None:
        self._placed, self._corpus = placed, corpus
        self._positions = {own_id: position for position, own_id in enumerate(corpus["id"])}
        chunks = corpus.filter(pl.col("id") != pl.col("doc_id"))
        whole = corpus.filter(pl.col("id") == pl.col("doc_id"))
        # Only these have offsets that can be checked.
        self._whole = dict(whole.select("id", "text").iter_rows())
        parents = chunks.group_by("doc_id", maintain_order=True).agg("text")
        joined = {doc_id: " ".join(texts) for doc_id, texts in parents.iter_rows()}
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
        yield from self._look_elsewhere(unsettled)

    def _look_elsewhere(self, rows: list[Row]) -> Iterator[Finding]:
        """These quotes name no document, or one that does not have them whole."""
        ends = self._documents.with_ends(row["quote"] for row in rows)
        # Many passages may open alike, or close alike, but seldom both.
        holders = {quote: self._documents.holder(quote, min(both, key=len)) for quote, both in ends.items()}
        gone = [
            row
            for row in rows
            if (row["doc_id"] or not holders[row["quote"]]) and not self._straddles(row, ends[row["quote"]])
        ]
        gone.sort(key=lambda row: not row["is_evidence"])
        nearest = self._documents.nearest(
            dict.fromkeys((row["doc_id"], row["quote"]) for row in gone if not holders[row["quote"]])
        )
        known = self._documents.texts
        absent = dict.fromkeys(row["doc_id"] for row in gone if row["doc_id"] and row["doc_id"] not in known)
        ids = nearest_ids(absent, known)
        for row in gone:
            if holder := holders[row["quote"]]:
                yield self._moved(row, holder)
            else:
                yield self._changed(row, nearest.get((row["doc_id"], row["quote"])), ids.get(row["doc_id"]))

    def _straddles(self, row: Row, ends: tuple[list[str], list[str]]) -> bool:
        """Whether rows of the corpus that lie side by side would supply it together."""
        doc_id, quote = row["doc_id"], Quote(row["doc_id"], row["quote"], None, None)
        if doc_id in self._whole:
            return False
        starts = [
            self._positions[each] for side in ends for each in side[:_MOST_STARTS] if each in self._positions
        ]
        for at in starts:
            reach = 2 + len(row["quote"]) // (len(self._corpus["text"][at]) or 1)
            near = self._corpus[max(0, at - reach) : at + reach + 1].select("id", "doc_id", "text")
            chunks = [Chunk(own_id, parent, text, None, None) for own_id, parent, text in near.iter_rows()]
            if list(quote.find(chunks, self._placed.labels.min_coverage, ())):
                return True
        return False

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


def _from_difference(quote: str, passage: str) -> str:
    """A long passage is shown clipped, which must not hide the change."""
    old, new = quote.split(), passage.split()
    same = next((n for n, (a, b) in enumerate(zip(old, new, strict=False)) if plain(a) != plain(b)), 0)
    skipped = max(0, same - 3) * (len(passage) > 80)
    return "..." * bool(skipped) + " ".join(new[skipped:])
