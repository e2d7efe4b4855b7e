"""Labels' ids held against the corpus, to explain misses."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from harness.chunk_ids import NUMBERED, usual_parents
from harness.labels import Labels

# A larger corpus takes longer to read than a run does to score, and surely holds more than k documents.
_QUICKLY_READ_BYTES = 64 << 20


def is_quickly_read(corpus: Path) -> bool:
    size = 0
    for file in corpus.rglob("*") if corpus.is_dir() else [corpus]:
        if (size := size + (file.stat().st_size if file.is_file() else 0)) > _QUICKLY_READ_BYTES:
            return False
    return True


def place_in_corpus(labels: Labels, corpus: pl.DataFrame) -> Labels:
    """Notes which labels name what the corpus lacks, and the document of those that name a chunk."""
    ids = labels.rows["doc_id"]
    known = pl.concat([corpus["id"], corpus["doc_id"]]).implode()
    listed = ids.to_frame("id").join(corpus, on="id", how="left", maintain_order="left")["doc_id"]
    guesses = [pl.lit(usual_parents(ids)), pl.col("doc_id").str.extract(NUMBERED)]
    is_listed = pl.col("doc_id").is_in(known)
    rows = labels.rows.with_columns(
        parent=pl.when(is_listed)
        .then(pl.when(pl.lit(listed) != pl.col("doc_id")).then(pl.lit(listed)))
        .otherwise(pl.coalesce(pl.when(guess.is_in(known)).then(guess) for guess in guesses))
    )
    is_known = rows.select(is_listed | pl.col("parent").is_not_null()).to_series()
    if not is_known.any():  # The corpus goes by other ids, so it tells nothing.
        return labels
    # A quote that names its document has no id of a chunk, so this holds for quotes too.
    return replace(labels, rows=rows.with_columns(is_gone=labels.is_gone | ~is_known.fill_null(True)))
