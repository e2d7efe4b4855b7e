"""A pool: the unjudged results of several runs, as a sheet that does not say whose they are."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import polars as pl

from harness.chunk_ids import BUILT_IN, names_documents
from harness.labelling.passages import cut_by_suite, with_text
from harness.labelling.reused_ids import reused_ids
from harness.labelling.sheet import END, PARENT, START, takes_quotes
from harness.labelling.unjudged import TopResults
from harness.labels import Labels
from harness.scoring.credit import Pieces

if TYPE_CHECKING:
    from harness.suite.retriever_schema import Chunked

# Of a longer document, only the passages that were retrieved are shown.
_READABLE_CHARACTERS = 5000
_GAP = "\n\n[...]\n\n"


def make_pool(
    tops: Sequence[TopResults],
    labels: Labels,
    min_grade: float,
    corpus: pl.DataFrame | None,
    chunking: "Chunked | None",
) -> tuple[pl.DataFrame, pl.Series]:
    """A row for each label that is wanted, the weightiest first; and the ids that no label could pin down."""
    slots = pl.concat(
        (top.slots.with_columns(run=run) for run, top in enumerate(tops)), how="vertical_relaxed"
    )
    slots = slots.filter(~labels.queries["unanswerable"].gather(slots["q"]))
    slots = slots.with_columns(is_quote=takes_quotes(labels).gather(slots["q"]))
    recorded = slots.filter(~pl.col("is_quote"))
    named = labels.rows["doc_id"].filter(~labels.is_quote)
    # Labels on the ids of its chunks are for the suite's retriever, whatever runs are pooled.
    is_for_suite = named.str.contains(BUILT_IN).any()
    cut = cut_by_suite(slots["id"].filter(slots["text"].is_null() | is_for_suite), corpus, chunking)
    if corpus is not None:
        slots = with_text(slots, corpus, cut)
    # If the labels name documents, new ones must too, or a document would count twice.
    by_document = names_documents(named, slots)
    reused = reused_ids(recorded.clear() if by_document else recorded, corpus, cut if is_for_suite else None)
    is_quote = pl.col("is_quote")
    slots = slots.filter(~pl.col("is_judged"), is_quote | ~pl.col("id").is_in(reused.implode()))
    name = pl.when(~is_quote & by_document).then(pl.coalesce("doc_id", "id")).otherwise("id")
    has_text = is_quote & pl.col("text").is_not_null()
    slots = slots.with_columns(name=name, passage=pl.col("text").hash()).with_columns(
        # One for each row of the sheet. Two ways of chunking may give one id to different passages.
        key=pl.struct(
            "q",
            name=pl.when(has_text).then("doc_id").otherwise("name"),
            passage=pl.when(has_text).then("passage"),
            start=pl.when(is_quote & ~has_text).then("start"),
        ).hash()
    )
    rows = _described(slots, corpus, by_document=by_document).join(_weights(slots, len(tops)), on="key")
    queries = labels.queries[rows["q"]]
    is_paired = [pl.col("q").is_in(top.asked.implode()) for top in tops if top.asked is not None]
    relevant = Pieces.of(labels, min_grade).count_relevant().gather(rows["q"])
    rows = rows.with_columns(
        queries["query_id"],
        # Labels that are keyed by the query's text have no other.
        query=pl.coalesce(queries["query"], "query", queries["query_id"].str.extract(r"(?s)^(.*\s.*)$")),
        is_scored=pl.all_horizontal(relevant > 0, *is_paired),
        # One more relevant result moves recall and NDCG most where few are known.
        swing=(pl.col("swing") * (1 + 1 / (relevant + 1))).round(9),
    )
    order = ("is_scored", "is_disputed", "swing", "weight", "key")
    return _as_sheet(rows)[rows.select(pl.struct(order).arg_sort(descending=True)).to_series()], reused


def shuffled_by_query(sheet: pl.DataFrame) -> pl.DataFrame:
    """With one run there is nothing to compare, and the order of weight would only tell the ranks."""
    return sheet.sort(_chance("query_id"), _chance("query_id", "doc_id"), maintain_order=True)


def _chance(*columns: str) -> pl.Expr:
    return pl.concat_str(columns, separator="\0").hash()


def _weights(slots: pl.DataFrame, runs: int) -> pl.DataFrame:
    """`swing` is how far apart the runs would move if the result were relevant. No run is special."""
    # What it adds to precision, and to DCG.
    worth = 1 + 1 / (pl.col("rank") + 1).log(2)
    by_run = slots.select("key", "run", "list", worth=worth * pl.col("share"))
    by_run = by_run.group_by("key", "run", "list").max().group_by("key", "run").agg(pl.col("worth").sum())
    weights = by_run.group_by("key").agg(
        is_disputed=pl.len() < runs,
        most=pl.col("worth").max(),
        least=pl.col("worth").min(),
        weight=pl.col("worth").sum().round(9),
    )
    return weights.with_columns(swing=pl.col("most") - pl.col("least") * ~pl.col("is_disputed"))


def _described(slots: pl.DataFrame, corpus: pl.DataFrame | None, *, by_document: bool) -> pl.DataFrame:
    if (
        slots["text"].has_nulls() and slots["text"].count()
    ):  # A run that was saved without text borrows another's.
        lent = (
            slots.drop_nulls("text").group_by("id").agg(lent=pl.col("text").get(pl.col("passage").arg_min()))
        )
        slots = slots.join(lent, on="id", how="left").with_columns(
            text=pl.coalesce("text", pl.when(~pl.col("is_quote")).then("lent"))
        )
        slots = slots.with_columns(passage=pl.col("text").hash())
    if slots["is_quote"].any():  # One passage may have several ids and places, and no run may decide which.
        slots = _in_reading_order(slots)
    rows = slots.group_by("key").agg(
        pl.col("q", "name", "is_quote", "start", "end").first(),
        pl.col("query", "doc_id").min(),
        pl.col("text").first(ignore_nulls=True),
        has_parts=pl.col("passage").min() != pl.col("passage").max(),
    )
    if rows["has_parts"].any():
        parts = _in_reading_order(
            slots.join(rows.filter("has_parts"), on="key", how="semi").drop_nulls("text")
        )
        parts = (
            parts.unique(["key", "passage"], keep="first", maintain_order=True).group_by("key").agg("text")
        )
        rows = rows.update(parts.with_columns(pl.col("text").list.join(_GAP)), on="key")
    rows = rows.with_columns(pl.col("text").replace("", None))
    if corpus is None:
        return rows.with_columns(title=None)
    rows = rows.join(
        corpus.select("id", "title", whole="text"),
        left_on=pl.coalesce("doc_id", "name"),
        right_on="id",
        how="left",
    )
    is_readable = (pl.col("whole").str.len_chars() <= _READABLE_CHARACTERS) | pl.col("text").is_null()
    whole = pl.when(by_document & ~pl.col("is_quote") & is_readable).then("whole")
    return rows.with_columns(pl.col("title").replace("", None), text=pl.coalesce(whole, "text"))


def _in_reading_order(slots: pl.DataFrame) -> pl.DataFrame:
    return slots.sort("start", "id", "passage", nulls_last=True)


def _as_sheet(rows: pl.DataFrame) -> pl.DataFrame:
    is_quote, blank = pl.col("is_quote"), pl.lit(None, pl.String)
    sheet = rows.select(
        "query_id",
        "query",
        pl.col("name").alias("doc_id"),
        "title",
        "text",
        pl.lit(None, pl.Float64).alias("grade"),
        *[blank.alias("quote")] * rows["is_quote"].any(),
        blank.alias("source"),
        pl.when(is_quote | (pl.col("doc_id") != pl.col("name"))).then("doc_id").alias(PARENT),
        pl.when(is_quote).then("start").alias(START),
        pl.when(is_quote).then("end").alias(END),
    )
    return sheet.drop(name for name in ("title", PARENT, START, END) if not sheet[name].count())
