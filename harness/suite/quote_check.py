"""Quote labels held against the corpus, which is free to change."""

from dataclasses import replace
from functools import cache

import polars as pl

from harness.errors import Notice
from harness.labels import Labels
from harness.phrases import count, some
from harness.quotes import plain

# A quote that names no document is looked for in a corpus of up to so many characters.
_WORTH_SEARCHING = 20_000_000


def offsets_fit(quote: str, document: str, start: int, end: int | None) -> bool:
    return plain(document[start:end]) == plain(quote)


def fit_to_corpus(labels: Labels, corpus: pl.DataFrame) -> Labels:
    """Notes which quotes are unique, drops offsets that no longer fit, and warns of quotes that are gone."""
    documents = corpus.filter(pl.col("id") == pl.col("doc_id"))  # A quote could straddle two chunk rows.
    texts = dict(
        documents.filter(pl.col("id").is_in(list(labels.documents))).select("id", "text").iter_rows()
    )
    is_searched = (
        documents.height == corpus.height
        and corpus["text"].str.len_chars().cast(pl.Int64).sum() <= _WORTH_SEARCHING
    )

    @cache
    def flat(doc_id: str | None) -> str:
        return plain(texts[doc_id]) if doc_id else "\0".join(map(plain, corpus["text"]))

    is_unique: list[bool | None] = [None] * labels.rows.height
    stale, gone = [], dict[int, str]()
    for q, quotes in labels.quotes.items():
        for row, quote in quotes.items():
            if not quote.text or not (quote.doc_id in texts if quote.doc_id else is_searched):
                continue
            text, words = flat(quote.doc_id), plain(quote.text)
            first = text.find(words)
            is_unique[row] = first >= 0 and text.find(words, first + 1) < 0
            gone |= {row: labels.queries["query_id"][q]} if first < 0 else {}
            if (
                quote.doc_id
                and quote.start is not None
                and not offsets_fit(quote.text, texts[quote.doc_id], quote.start, quote.end)
            ):
                stale.append(row)
    notices = list(labels.notices)
    if gone:
        queries = some(dict.fromkeys(gone.values()))
        message = f"The corpus lacks {count(len(gone), 'quote')}, of the queries {queries}"
        message += ". `harness check` gives the nearest passages."
        notices.append(Notice("quotes-not-in-corpus", message))
    if stale:
        message = f"The offsets of {count(len(stale), 'quote')} do not fit the corpus, so text decides."
        notices.append(Notice("stale-offsets", message))
    offsets = pl.when(~pl.int_range(pl.len()).is_in(stale)).then(pl.col("start", "end"))
    rows = labels.rows.with_columns(
        offsets,
        is_unique=pl.Series(is_unique, dtype=pl.Boolean),
        is_gone=pl.int_range(pl.len()).is_in(list(gone)),
    )
    return replace(labels, rows=rows, notices=tuple(notices))
