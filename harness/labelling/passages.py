"""Finds the text of results that were saved without it."""

import polars as pl

from harness.suite.retriever_schema import Chunked


def with_text(results: pl.DataFrame, corpus: pl.DataFrame, chunking: Chunked | None) -> pl.DataFrame:
    """Fills in `text` and `doc_id`: by offsets, else by id, else by cutting as the suite does.

    A passage is not taken if its size is not the one that the result records.
    """
    size = pl.coalesce("chars", pl.col("end") - pl.col("start"))

    def filled(rows: pl.DataFrame, text: pl.Expr) -> pl.DataFrame:
        fits = (text.str.len_chars() == size).fill_null(True)
        return rows.with_columns(text=pl.coalesce("text", pl.when(fits).then(text))).drop("found")

    def by_id(rows: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
        rows = rows.join(known.select("id", parent="doc_id", found="text").unique("id"), on="id", how="left")
        return (
            filled(rows, pl.col("found")).with_columns(doc_id=pl.coalesce("doc_id", "parent")).drop("parent")
        )

    documents = corpus.select(doc_id="id", found="text")
    cut = pl.col("found").str.slice("start", (pl.col("end") - pl.col("start")).clip(0))
    results = filled(
        results.join(documents, on="doc_id", how="left"), pl.when(pl.col("start").is_not_null()).then(cut)
    )
    results = by_id(results, corpus)
    parents = results.filter(pl.col("text").is_null())["id"].str.extract(r"^(.*)#\d+$").drop_nulls()
    wanted = corpus.filter(pl.col("id").is_in(parents.implode()))
    if not chunking or wanted.is_empty():
        return results
    from harness.retrievers.chunks import Chunks

    return by_id(results, pl.DataFrame(Chunks.of(wanted, chunking).results))
