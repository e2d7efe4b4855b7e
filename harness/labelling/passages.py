"""Finds the text of results that were saved without it."""

from typing import TYPE_CHECKING

import polars as pl

from harness.chunk_ids import BUILT_IN

if TYPE_CHECKING:
    from harness.suite.retriever_schema import Chunked

SIZE = pl.coalesce("chars", pl.col("end") - pl.col("start"))
_CHUNK = {"id": pl.String, "doc_id": pl.String, "text": pl.String, "start": pl.Int64, "end": pl.Int64}


def cut_by_suite(
    ids: pl.Series, corpus: pl.DataFrame | None, chunking: "Chunked | None"
) -> pl.DataFrame | None:
    """The chunks that the suite's retriever makes of the documents that these ids come from."""
    if corpus is None or not (chunking and chunking.chunk_size):
        return None
    wanted = corpus.filter(pl.col("id").is_in(ids.str.extract(BUILT_IN).drop_nulls().implode()))
    if wanted.is_empty():
        return None
    from harness.retrievers.chunks import Chunks

    return pl.DataFrame(Chunks.of(wanted, chunking).results, _CHUNK).unique("id", keep="first")


def with_text(results: pl.DataFrame, corpus: pl.DataFrame, cut: pl.DataFrame | None) -> pl.DataFrame:
    """Fills in `text` and `doc_id`: by offsets, else by id, else from the chunks that are `cut`.

    A passage is not taken if its size is not the one that the result records.
    """

    def filled(rows: pl.DataFrame, text: pl.Expr) -> pl.DataFrame:
        has_sizes = rows["chars"].count() or rows["end"].count()
        fits = (text.str.len_chars() == SIZE).fill_null(True) if has_sizes else True
        return rows.with_columns(text=pl.coalesce("text", pl.when(fits).then(text))).drop("found")

    def by_id(rows: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
        rows = rows.join(known.select("id", parent="doc_id", found="text"), on="id", how="left")
        return (
            filled(rows, pl.col("found")).with_columns(doc_id=pl.coalesce("doc_id", "parent")).drop("parent")
        )

    if results["start"].count():
        part = pl.col("found").str.slice("start", (pl.col("end") - pl.col("start")).clip(0))
        results = results.join(corpus.select(doc_id="id", found="text"), on="doc_id", how="left")
        results = filled(results, pl.when(pl.col("start").is_not_null()).then(part))
    results = by_id(results, corpus)
    return results if cut is None else by_id(results, cut)
