"""`labels import`: turns labels that name chunks into labels that quote them."""

from pathlib import Path

import polars as pl

from harness.errors import InputError
from harness.formats.corpus import read_corpus
from harness.formats.quote_columns import COLUMNS
from harness.labels import Labels
from harness.phrases import count, some


def as_quotes(labels: Labels, chunks_path: Path) -> tuple[pl.DataFrame, int]:
    """Rows for a labels file, and how many labels became quotes. Those of parent documents stay."""
    chunks = read_corpus(chunks_path, offsets=True)
    rows = labels.rows.with_columns(pl.lit(None).alias(name) for name in COLUMNS if name not in labels.rows)
    is_id = ~labels.is_quote
    found = rows.select(id=pl.when(is_id).then("doc_id")).join(
        chunks, on="id", how="left", maintain_order="left"
    )
    is_chunk = found["text"].str.contains(r"\S").fill_null(False)
    if len(
        lost := rows["doc_id"].filter(
            is_id & ~is_chunk & ~(found["text"].is_null() & rows["doc_id"].is_in(chunks["doc_id"].implode()))
        )
    ):
        raise InputError(
            f"it has no text for {count(len(lost), 'label')}: {some(lost.unique(maintain_order=True))}",
            place=str(chunks_path),
            hint="Give the chunks as they were when the labels were made, or remove those labels.",
        )
    # A chunk's id says nothing once the corpus is cut anew, and offsets need a document.
    parent = pl.select(pl.when(found["doc_id"] != found["id"]).then(found["doc_id"])).to_series()
    new = {"doc_id": parent, "quote": found["text"]}
    new |= {
        name: pl.select(pl.when(parent.is_not_null()).then(found[name])).to_series()
        for name in ("start", "end")
    }
    rows = rows.with_columns(
        pl.when(is_chunk).then(column).otherwise(name).alias(name) for name, column in new.items()
    )
    same = ("q", "doc_id", *COLUMNS)
    if len(
        clashing := found["id"].filter(rows.select(pl.col("grade").n_unique().over(same) > 1).to_series())
    ):
        raise InputError(
            f"one query grades chunks that have the same text differently: {some(clashing)}",
            place=labels.name,
            hint="Give them one grade, or give the chunks their doc_id, start and end.",
        )
    return _as_table(labels, rows), int(is_chunk.sum())


def _as_table(labels: Labels, rows: pl.DataFrame) -> pl.DataFrame:
    """A query with nothing relevant keeps a row, marked unanswerable."""
    table = (
        labels.queries.with_row_index("q")
        .filter("labelled")
        .join(rows, on="q", how="left", maintain_order="left_right")
    )
    table = table.with_columns(
        unanswerable=pl.when(pl.col("unanswerable") | pl.col("grade").is_null()).then(True)
    )
    if (table["grade"] == table["grade"].floor()).all():
        table = table.with_columns(pl.col("grade").cast(pl.Int64))
    table = table.select(
        "query_id", "query", "doc_id", "grade", *COLUMNS, "group", "tags", "unanswerable", "source"
    )
    return table.select(column for column in table if column.count())
