"""Turns labels that name chunks into labels that quote them."""

from dataclasses import replace

import polars as pl

from harness.errors import InputError
from harness.formats.quote_columns import COLUMNS
from harness.labels import Labels
from harness.phrases import count, some


def as_quotes(labels: Labels, chunks: pl.DataFrame, chunks_name: str) -> tuple[Labels, str]:
    """The new labels, and a note of what changed. Those of parent documents stay."""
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
            place=chunks_name,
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
    note = (
        f"{count(int(is_chunk.sum()), 'chunk id')} became quotes, which survive re-chunking. "
        "Cut each down to the words that answer, so that small chunks can supply it."
    )
    distinct = rows.unique([*same, "group"], keep="first", maintain_order=True)
    if distinct.height < rows.height:
        note += f" Merged {count(rows.height - distinct.height, 'label')} with the same text as another."
    return replace(labels, rows=distinct), note
