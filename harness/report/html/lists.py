"""What an opened row shows: a query's results with their marks, and its evidence."""

import polars as pl

from harness.labels import label_name
from harness.scoring.clues import repeated
from harness.scoring.scores import Scores

MOST_EVIDENCE = 20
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


def results_of(scores: Scores, rows: pl.DataFrame) -> pl.DataFrame:
    """For each `row`, its first results in order: `id`, `text`, `mark`, `grade` and `is_unjudged`."""
    trail, wanted = scores.trail, _keys(scores, rows)
    slots = trail.results(wanted["q"], scores.shown)
    on, is_wanted = ["q", "rank"], pl.col("q").is_in(wanted["q"].implode())
    grades = trail.credit.matches.filter(is_wanted).group_by(on).agg(pl.col("grade").max())
    useful = trail.credit.evidence.filter(is_wanted, "useful").select(*on, "useful")
    again = repeated(slots, "q").select(*on, again=True)
    for marks in (grades, useful, again):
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
    slots = slots.with_columns(mark=mark, is_unjudged=pl.col("grade").is_null())
    return _with_excerpts(slots, scores).sort("row", "rank")


def evidence_of(scores: Scores, rows: pl.DataFrame) -> pl.DataFrame:
    """For each `row`, its evidence, the missed first: `id`, `text`, `cause`, `found_at` and `earlier`."""
    trail, wanted = scores.trail, _keys(scores, rows)
    pieces = trail.pieces(wanted["q"]).join(wanted, on="q")
    pieces = pieces.with_columns(has_hit=pl.col("cause").has_nulls().over("row"))
    order = ["row", "cause", "found_at", -pl.col("grade"), "label"]
    pieces = pieces.sort(order, nulls_last=True).filter(pl.int_range(pl.len()).over("row") < MOST_EVIDENCE)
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
    return rows.with_columns(id=clipped(pl.col("id"), _ID), text=clipped(text, _EXCERPT))
