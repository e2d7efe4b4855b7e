"""Finds the quotes that grade one passage in different words, as when one is cut down from the other."""

import polars as pl

from harness.labelling.sheet import END, START

_FIELDS = ("n", "query_id", "doc_id", "words", "passage", START, END, "grade", "source", "is_model", "place")
IS_WHOLE = pl.col("words") == pl.col("passage")


def pairs(rows: pl.DataFrame, others: pl.DataFrame, rule: pl.Expr) -> pl.DataFrame:
    """Each quote beside the others that could lie in its passage. Their columns end in ` old`."""
    is_quote = pl.col("quote").is_not_null()
    is_apart = (pl.col(START) >= pl.col(f"{END} old")) | (pl.col(f"{START} old") >= pl.col(END))
    own, other = rows.lazy().filter(is_quote), others.lazy().filter(is_quote).select(_FIELDS)
    is_anywhere = pl.col("doc_id").is_null()  # Such a quote could be in any document.
    candidates = [
        own.join(other, on=["query_id", "doc_id"], suffix=" old"),
        own.filter(is_anywhere).join(other.drop("doc_id"), on="query_id", suffix=" old"),
        own.filter(~is_anywhere).join(other.filter(is_anywhere).drop("doc_id"), on="query_id", suffix=" old"),
    ]
    return (
        pl.concat(candidates)
        .filter(~is_apart.fill_null(False), rule)
        .sort("n", "n old")
        .collect(engine="streaming")
    )


def gives_way(*, model: str, person: str) -> pl.Expr:
    """Whether a model graded what a person did. The arguments are the endings of each side's columns."""
    # A person's passage may well have an irrelevant part, but not among the words that they call relevant.
    is_relevant_part = _holds(person, model) & (pl.col(f"grade{model}") > 0)
    is_denied_part = (pl.col(f"grade{person}") > 0) & _holds(person, model, "words")
    overlaps = _holds(model, person) | is_relevant_part | is_denied_part
    return pl.col(f"is_model{model}") & ~pl.col(f"is_model{person}") & overlaps


def is_regraded() -> pl.Expr:
    """Whether a row and its equal's label are the whole of a passage and a part of it."""
    is_nested = (pl.col("words old") == pl.col("passage")) | (IS_WHOLE & _holds("", " old"))
    return (pl.col("is_model") == pl.col("is_model old")) & is_nested


def _holds(outer: str, inner: str, within: str = "passage") -> pl.Expr:
    return pl.col(f"{within}{outer}").str.contains(pl.col(f"words{inner}"), literal=True)
