"""What an opened row shows: a query's results with their marks, and its evidence."""

import polars as pl

from harness.chunk_ids import names_documents
from harness.labels import label_name
from harness.scoring.clues import repeated
from harness.scoring.credit import count_within
from harness.scoring.scores import Scores

# Of the missed, and of the found.
_MOST_EVIDENCE = 10
MARKS = ("relevant", "repeat", "irrelevant", "unjudged")
# Characters of an id, and of a passage.
_ID, _EXCERPT = 200, 320
_PASSAGE = pl.Schema(
    dict.fromkeys(("id", "doc_id", "text"), pl.String) | dict.fromkeys(("chars", "start", "end"), pl.Int64)
)
_RANK = pl.col("rank")


def clipped(text: pl.Expr, most: int) -> pl.Expr:
    is_long = text.str.slice(most, 1) != ""
    return pl.when(is_long).then(text.str.head(most - 1) + "\N{HORIZONTAL ELLIPSIS}").otherwise(text)


def clipped_id(text: pl.Expr) -> pl.Expr:
    """URLs and paths differ most at their end."""
    ends = text.str.head(_ID // 3) + "\N{HORIZONTAL ELLIPSIS}" + text.str.tail(_ID - _ID // 3 - 1)
    return pl.when(text.str.len_chars() > _ID).then(ends).otherwise(text)


def results_of(scores: Scores, rows: pl.DataFrame) -> pl.DataFrame:
    """For each `row`, its first results in order: `id`, `text`, `mark`, `grade` and `is_sibling`."""
    trail, wanted = scores.trail, _keys(scores, rows)
    slots = trail.results(wanted["q"], scores.shown)
    on, is_wanted = ["q", "rank"], pl.col("q").is_in(wanted["q"].implode())
    grades = trail.credit.matches.filter(is_wanted).group_by(on).agg(pl.col("grade").max())
    useful = trail.credit.evidence.filter(is_wanted, "useful").select(*on, "useful")
    of_a_document = repeated(slots, "q")
    labelled = trail.labels.rows["doc_id"].filter(~trail.labels.is_quote)
    by_document = "doc_id" in slots.columns and names_documents(labelled, slots)
    # Where the labels name passages, another of the same document could still be relevant.
    again = of_a_document if by_document else repeated(slots.drop("doc_id", strict=False), "q")
    for marks in (grades, useful, again.select(*on, again=True), of_a_document.select(*on, is_sibling=True)):
        slots = slots.join(marks, on=on, how="left")
    mark = (
        pl.when("useful")
        .then(MARKS.index("relevant"))
        .when(pl.col("again") | (pl.col("grade") >= scores.settings.min_grade))
        .then(MARKS.index("repeat"))
        .when(pl.col("grade").is_not_null())
        .then(MARKS.index("irrelevant"))
        .otherwise(MARKS.index("unjudged"))
    )
    slots = slots.join(wanted, on="q").filter((pl.col("k") >= _RANK).fill_null(True))
    slots = slots.with_columns(mark=mark, is_sibling=pl.when(pl.col("again").is_null()).then("is_sibling"))
    return _with_excerpts(slots, scores).sort("row", "rank")


def evidence_of(scores: Scores, rows: pl.DataFrame) -> pl.DataFrame:
    """For each `row`, its evidence, the missed first: `id`, `text`, `cause`, `found_at` and `earlier`."""
    trail, wanted = scores.trail, _keys(scores, rows)
    pieces = trail.pieces(wanted["q"]).join(wanted, on="q")
    order = ["row", "cause", "found_at", -pl.col("grade"), "label"]
    pieces = pieces.sort(order, nulls_last=True).with_columns(is_found=pl.col("cause").is_null())
    pieces = pieces.filter(count_within("row", "is_found") <= _MOST_EVIDENCE)
    labels = trail.labels.rows[pieces["label"]]
    pieces = pieces.with_columns(id=labels["doc_id"]).with_row_index("place")
    if trail.labels.has_quotes:
        names = [label_name(label | {"quote": None}) or "quote" for label in labels.iter_rows(named=True)]
        pieces = pieces.with_columns(
            labels["start"],
            labels["end"],
            labels["doc_id"],
            text=labels["quote"],
            id=pl.Series(names, dtype=pl.String),
        )
    return _with_excerpts(pieces, scores).sort("place")


def count_unjudged(scores: Scores, rows: pl.DataFrame) -> pl.DataFrame:
    """For each `row`, how many results within k are `unjudged`, listed or not."""
    rows = rows.with_columns(k=pl.min_horizontal("returned", pl.col("k").fill_null(scores.shown)))
    wanted = _keys(scores, rows)
    judged = (
        scores.trail.credit.judged.join(wanted, on="q").filter(pl.col("k") >= _RANK).group_by("row").len()
    )
    counts = wanted.join(judged, on="row", how="left")
    return counts.select("row", unjudged=pl.col("k") - pl.col("len").fill_null(0))


def with_text_of(others: pl.DataFrame, results: pl.DataFrame) -> pl.DataFrame:
    """A baseline keeps no text, but the candidate may return a passage with its id and size."""
    texts = others.drop_nulls("text").select("id", "chars", known="text").unique()
    texts = texts.unique(["id", "chars"], keep="none")
    results = results.join(texts, on=["id", "chars"], how="left", maintain_order="left")
    return results.with_columns(pl.coalesce("text", "known"))


def _keys(scores: Scores, rows: pl.DataFrame) -> pl.DataFrame:
    return rows.select("row", "k", q=scores.trail_key).drop_nulls("q")


def _with_excerpts(rows: pl.DataFrame, scores: Scores) -> pl.DataFrame:
    rows = pl.concat([_PASSAGE.to_frame(), rows], how="diagonal_relaxed")
    if scores.add_text and rows["text"].has_nulls():
        known_by = [name for name in _PASSAGE if name != "text"]
        lacking = rows.filter(pl.col("text").is_null()).select(*_PASSAGE).unique().with_row_index("passage")
        found = scores.add_text(lacking).select("passage", found="text").unique("passage")
        found = lacking.join(found, on="passage").select(*known_by, "found")
        rows = rows.join(found, on=known_by, how="left", nulls_equal=True)
        rows = rows.with_columns(pl.coalesce("text", "found"))
    text = pl.col("text").str.head(2 * _EXCERPT).str.replace_all(r"\s+", " ").str.strip_chars()
    return rows.with_columns(id=clipped_id(pl.col("id")), text=clipped(text, _EXCERPT))
