"""Finds the text of results that were saved without it."""

import polars as pl

from harness.suite.retriever_schema import Chunked

_SIZE = pl.coalesce("chars", pl.col("end") - pl.col("start"))


def reused_ids(results: pl.DataFrame) -> pl.Series:
    """The ids that name one passage in one `run`, and another in another."""
    text = pl.col("text").str.replace_all(r"\s", "")
    results = results.drop_nulls("id").unique(["run", "id", "doc_id", "text", "chars", "start", "end"])
    results = results.select("run", "id", "doc_id", "start", text=text, size=_SIZE)

    def varies(name: str) -> pl.Expr:
        return pl.col(name).drop_nulls().n_unique() > 1

    differs = varies("text") | varies("start") | (varies("size") & pl.col("text").has_nulls())
    # An id that has several passages within a run is a document's, and so are the others with no parent.
    documents = results.group_by("run", "id").agg(differs.alias("differs")).filter("differs")["id"]
    is_chunk = (pl.col("id") != pl.col("doc_id")).fill_null(documents.is_empty())
    chunks = results.filter(is_chunk, ~pl.col("id").is_in(documents.implode()))
    return chunks.group_by("id").agg(differs.alias("differs")).filter("differs")["id"].sort()


def with_text(results: pl.DataFrame, corpus: pl.DataFrame, chunking: Chunked | None) -> pl.DataFrame:
    """Fills in `text` and `doc_id`: by offsets, else by id, else by cutting as the suite does.

    A passage is not taken if its size is not the one that the result records.
    """

    def filled(rows: pl.DataFrame, text: pl.Expr) -> pl.DataFrame:
        fits = (text.str.len_chars() == _SIZE).fill_null(True)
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
