"""Finds the chunk ids that name more than one passage, so that no label on them could hold."""

import polars as pl

from harness.chunk_ids import usual_parents
from harness.labelling.passages import SIZE

_PASSAGE = ["text", "chars", "start", "end"]
# A retriever may add a title to a chunk, strip its markup or cut it short.
_LEAST_SHARED_WORDS = 0.8


def reused_ids(results: pl.DataFrame, corpus: pl.DataFrame | None, cut: pl.DataFrame | None) -> pl.Series:
    """`results` has what each `run` recorded, and `cut` the chunks that the suite's retriever makes."""
    known = results.select("run", "id", "doc_id", *_PASSAGE).filter(
        pl.col("id").is_not_null(), pl.any_horizontal(pl.col(_PASSAGE).is_not_null())
    )
    if known.is_empty():
        return known["id"]
    known = known.filter(pl.struct(pl.all()).hash().is_first_distinct())
    is_chunk = pl.col("id") != pl.col("doc_id")
    # An id that has several passages within a run is a document's, and so are the others with no parent.
    documents = _differing(known, ["run", "id"])
    chunks = known.filter(is_chunk.fill_null(documents.is_empty()), ~_is_in(documents))
    reused = chunks["id"].clear()
    if corpus is not None:
        reused = _unlike_corpus(chunks, corpus)
        chunks = chunks.filter(~_is_in(corpus["id"]))  # Runs may show different parts of a document.
    if cut is not None:
        chunks = pl.concat([chunks, cut.filter(_is_in(chunks["id"]))], how="diagonal_relaxed")
    reused = pl.concat([reused, _differing(chunks, ["id"])])
    if reused.is_empty():
        return reused
    # A document that was cut in two ways has all its chunks numbered anew, but for those seen to be the same.
    ids = results["id"].drop_nulls().unique()
    siblings = ids.filter(usual_parents(ids).is_in(usual_parents(reused).drop_nulls().implode()))
    confirmed = chunks["id"].filter(chunks["id"].is_duplicated())
    return pl.concat([reused, siblings.filter(~siblings.is_in(confirmed.implode()))]).unique().sort()


def _is_in(ids: pl.Series) -> pl.Expr:
    return pl.col("id").is_in(ids.implode())


def _differing(results: pl.DataFrame, by: list[str]) -> pl.Series:
    def varies(name: str) -> pl.Expr:
        return pl.col(name).drop_nulls().n_unique() > 1

    # Most ids were recorded in just one way, and need no closer look.
    ways = pl.struct(_PASSAGE).hash()
    results = results.with_columns(ways=ways).filter((pl.col("ways").min() != pl.col("ways").max()).over(by))
    results = results.select(*by, "start", text=pl.col("text").str.replace_all(r"\s", ""), size=SIZE)
    differs = varies("text") | varies("start") | (varies("size") & pl.col("text").has_nulls())
    return results.group_by(by).agg(differs.alias("differs")).filter("differs")["id"]


def _unlike_corpus(chunks: pl.DataFrame, corpus: pl.DataFrame) -> pl.Series:
    """Where the corpus lists a chunk, a result with its id must have much the same words."""
    listed = corpus.filter((pl.col("id") != pl.col("doc_id")) | usual_parents(corpus["id"]).is_not_null())
    both = chunks.join(listed.select("id", listed="text"), on="id").filter(pl.col("text") != pl.col("listed"))
    both = both.select(
        "id", pl.col("text", "listed").str.to_lowercase().str.extract_all(r"\w+").list.unique()
    )
    shared = pl.col("text").list.set_intersection("listed").list.len()
    fewest = pl.min_horizontal(pl.col("text", "listed").list.len())
    return both.filter(shared < _LEAST_SHARED_WORDS * fewest)["id"]
