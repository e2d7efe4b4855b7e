"""The built-in retriever: BM25 over the suite's corpus, with no server, key or download."""

from typing import Any

import bm25s
import polars as pl

from harness.errors import InputError
from harness.labels import Labels
from harness.retrievers import Retriever
from harness.retrievers.chunks import Chunks, named
from harness.suite.retriever_schema import Bm25Settings

# Chinese and Japanese have no spaces, so there each character is a word.
_UNSPACED = r"\u3040-\u30ff\u3400-\u9fff"
_TOKEN = rf"[^\W{_UNSPACED}]+|[{_UNSPACED}]"


def _tokens(texts: list[str]) -> list[list[str]]:
    """With Polars, whose `\\w` keeps the combining marks that Python's would split words at."""
    return pl.Series(texts).str.normalize("NFKC").str.to_lowercase().str.extract_all(_TOKEN).to_list()


def build(corpus: pl.DataFrame, settings: Bm25Settings, labels: Labels) -> Retriever:
    chunks = Chunks.of(corpus, settings)
    tokens = _tokens(chunks.texts)
    if not any(tokens):
        raise InputError("the corpus has no words to search", hint="Check its text column.")
    index = bm25s.BM25(k1=settings.k1, b=settings.b, dtype="float64")
    index.index(tokens, show_progress=False)

    def search(query: str, k: int) -> list[dict[str, Any]]:
        [words] = _tokens([query])
        # bm25s would fill the list with chunks that share no word, and leave the order of ties to chance.
        return chunks.best(index.get_scores(words), k, above=0) if words else []

    return Retriever(named("bm25", settings), search, notices=chunks.absent(labels, tokens))
