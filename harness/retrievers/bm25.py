"""The built-in retriever: BM25 over the suite's corpus, with no server, key or download."""

from typing import Any

import bm25s
import numpy as np
import polars as pl

from harness.errors import InputError, Notice
from harness.labels import Labels
from harness.phrases import count, some
from harness.retrievers import Retriever
from harness.retrievers.chunking import chunk_spans
from harness.suite.schema import Bm25Settings

# Chinese and Japanese have no spaces, so there each character is a word.
_UNSPACED = r"\u3040-\u30ff\u3400-\u9fff"
_TOKEN = rf"[^\W{_UNSPACED}]+|[{_UNSPACED}]"


def _tokens(texts: list[str]) -> list[list[str]]:
    """With Polars, whose `\\w` keeps the combining marks that Python's would split words at."""
    return pl.Series(texts).str.normalize("NFKC").str.to_lowercase().str.extract_all(_TOKEN).to_list()


def build(corpus: pl.DataFrame, settings: Bm25Settings, labels: Labels) -> Retriever:
    chunks: list[dict[str, Any]] = []
    texts = []
    for own_id, doc_id, title, text in corpus.select("id", "doc_id", "title", "text").iter_rows():
        size = settings.chunk_size
        spans = list(chunk_spans(text, size, settings.chunk_overlap)) if size else []
        for number, (start, end) in enumerate(spans or [(0, len(text))], 1):
            # A row that is itself a labelled chunk keeps its id, so that the label still matches.
            chunk_id = f"{own_id}#{number}" if size and own_id == doc_id else own_id
            chunk = {"id": chunk_id, "doc_id": doc_id, "text": text[start:end]}
            chunks.append(chunk | {"start": start, "end": end} if own_id == doc_id else chunk)
            texts.append(f"{title} {chunk['text']}")
    tokens = _tokens(texts)
    if not any(tokens):
        raise InputError("the corpus has no words to search", hint="Check its text column.")
    index = bm25s.BM25(k1=settings.k1, b=settings.b, dtype="float64")
    index.index(tokens, show_progress=False)

    def search(query: str, k: int) -> list[dict[str, Any]]:
        [words] = _tokens([query])
        if not words:
            return []
        # bm25s would fill the list with chunks that share no word, and leave the order of ties to chance.
        scores = index.get_scores(words)
        floor = np.partition(scores, -k)[-k] if k < len(scores) else 0
        rows = np.flatnonzero((scores >= floor) & (scores > 0))
        best = rows[np.argsort(-scores[rows], kind="stable")[:k]]
        return [chunks[row] | {"score": float(scores[row])} for row in best]

    name = f"bm25, chunk_size {settings.chunk_size}" if settings.chunk_size else "bm25"
    indexed = {
        chunk[key] for chunk, words in zip(chunks, tokens, strict=True) if words for key in ("id", "doc_id")
    }
    relevant = labels.rows.filter(pl.col("grade") > 0)["doc_id"].unique(maintain_order=True)
    absent = [doc_id for doc_id in relevant if doc_id not in indexed]
    message = f"The corpus has no text for {count(len(absent), 'relevant document')}: {some(absent)}"
    return Retriever(name, search, notices=(Notice("not-in-corpus", message),) if absent else ())
