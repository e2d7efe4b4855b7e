"""Quote labels' offsets, held against the corpus, which is free to change."""

from dataclasses import replace

import polars as pl

from harness.errors import Notice
from harness.labels import Labels
from harness.phrases import count, some
from harness.quotes import plain


def without_stale_offsets(labels: Labels, corpus: pl.DataFrame) -> Labels:
    """A label whose quote is no longer at its offsets is matched by text."""
    texts = dict(corpus.filter(pl.col("id") == pl.col("doc_id")).select("id", "text").iter_rows())
    stale = [
        label
        for quotes in labels.quotes.values()
        for label, quote in quotes.items()
        if quote.text and quote.start is not None and quote.doc_id in texts
        if plain(texts[quote.doc_id][quote.start : quote.end]) != plain(quote.text)
    ]
    if not stale:
        return labels
    is_sound = ~pl.int_range(pl.len()).is_in(stale)
    documents = labels.rows["doc_id"].gather(stale).unique(maintain_order=True)
    message = f"The offsets of {count(len(stale), 'quote')} do not fit the corpus, so text decides: "
    return replace(
        labels,
        rows=labels.rows.with_columns(pl.when(is_sound).then(pl.col("start", "end"))),
        notices=(*labels.notices, Notice("stale-offsets", message + some(documents))),
    )
