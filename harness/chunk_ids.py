"""What an id tells of the document that a chunk was cut from."""

import polars as pl

# The built-in retrievers number a document's chunks `doc#1`, `doc#2`...
BUILT_IN = r"(?s)^(.+)#\d+$"
# So do other splitters, in ways that a whole document's id seldom takes.
_TELLING = r"#[^#]+|::\d+|[-_:/]+chunk[-_]?\d+"
# Whole documents are numbered in these ways too, like `arxiv:2301`, so the parent must be known to exist.
USUAL = rf"(?s)^(.+?)(?:{_TELLING}|:\d+)$"
NUMBERED = r"(?s)^(.+)[-_.:/]\d+$"
_IN_EVERY_TELLING = ["#", "::", "chunk"]


def usual_parents(ids: pl.Series) -> pl.Series:
    """Null for an id that does not look like a chunk's."""
    if not ids.str.contains_any(_IN_EVERY_TELLING).any():  # Far quicker than the pattern.
        return ids.clear(len(ids))
    parents = ids.str.replace(f"(?:{_TELLING})$", "")  # A group for the rest would take seven times as long.
    return pl.select(pl.when((parents != ids) & (parents != "")).then(parents)).to_series()


def names_documents(labelled: pl.Series, results: pl.DataFrame) -> bool:
    """Whether the `labelled` ids name the results' parents more often than the results themselves."""
    chunks = results.filter(pl.col("id") != pl.col("doc_id"))
    of_parents, of_chunks = (labelled.is_in(chunks[name].implode()).sum() for name in ("doc_id", "id"))
    return of_parents > of_chunks
