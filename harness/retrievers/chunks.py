"""The corpus as the built-in retrievers index it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from harness.errors import Notice
from harness.labels import Labels
from harness.phrases import count, some
from harness.retrievers.chunking import chunk_spans
from harness.suite.retriever_schema import Chunked


@dataclass(frozen=True)
class Chunks:
    results: list[dict[str, Any]]
    # What is indexed for each: its text after its document's title.
    texts: list[str]

    @classmethod
    def of(cls, corpus: pl.DataFrame, settings: Chunked) -> "Chunks":
        results, texts, size = [], [], settings.chunk_size
        for own_id, doc_id, title, text in corpus.select("id", "doc_id", "title", "text").iter_rows():
            spans = list(chunk_spans(text, size, settings.chunk_overlap)) if size else []
            for number, (start, end) in enumerate(spans or [(0, len(text))], 1):
                # A row that is itself a labelled chunk keeps its id, so that the label still matches.
                chunk_id = f"{own_id}#{number}" if size and own_id == doc_id else own_id
                chunk = {"id": chunk_id, "doc_id": doc_id, "text": text[start:end]}
                results.append(chunk | {"start": start, "end": end} if own_id == doc_id else chunk)
                texts.append(f"{title} {chunk['text']}".strip())
        return cls(results, texts)

    def best(self, scores: NDArray[Any], k: int, above: float) -> list[dict[str, Any]]:
        """Ties keep the corpus's order."""
        floor = np.partition(scores, -k)[-k] if k < len(scores) else above
        rows = np.flatnonzero((scores >= floor) & (scores > above))
        best = rows[np.argsort(-scores[rows], kind="stable")[:k]]
        return [self.results[row] | {"score": float(scores[row])} for row in best]

    def absent(self, labels: Labels, is_indexed: Iterable[object]) -> tuple[Notice, ...]:
        """A warning of the relevant documents that no search could find."""
        indexed = {
            chunk[key]
            for chunk, has in zip(self.results, is_indexed, strict=True)
            if has
            for key in ("id", "doc_id")
        }
        relevant = labels.rows.filter(pl.col("grade") > 0)["doc_id"].drop_nulls().unique(maintain_order=True)
        absent = [doc_id for doc_id in relevant if doc_id not in indexed]
        message = f"The corpus has no text for {count(len(absent), 'relevant document')}: {some(absent)}"
        return (Notice("not-in-corpus", message),) if absent else ()


def named(kind: str, settings: Chunked) -> str:
    return f"{kind}, chunk_size {settings.chunk_size}" if settings.chunk_size else kind
