"""The graded rows of sheets, as labels of the kind that the suite has: ids or quotes."""

from collections.abc import Sequence

import polars as pl

from harness.errors import Origin
from harness.formats.table import LINE, Table
from harness.labelling.sheet import END, PARENT, START, is_mostly_quotes, says_yes, takes_quotes
from harness.labels import Labels
from harness.phrases import brief
from harness.provenance import is_from_model
from harness.quotes import plain
from harness.scoring.matching import normalised

_NO_GRADES = "Fill in the grade column, or run harness labels review."


def propose(sheets: Sequence[Table], labels: Labels, yes: float) -> pl.DataFrame:
    """A label's own columns, its row's `place` and passage, and `q` where the labels have its query."""
    rows = pl.concat(_as_labels(_with_queries(_graded(sheet, yes), labels), labels) for sheet in sheets)
    if rows.is_empty():
        raise sheets[0].origin.error("no row has a grade", hint=_NO_GRADES)
    return rows


def _graded(sheet: Table, yes: float) -> Table:
    if "doc_id" not in sheet.columns:
        raise sheet.lacks("doc_id", "Keep the columns that harness labels pool wrote.")
    grades = sheet.rows["grade"].set(says_yes(sheet.rows), yes)
    sheet = Table(sheet.rows.with_columns(grades).drop_nulls("grade"), sheet.origin)
    texts = {name: sheet.ids(sheet.find([name])) for name in ("query_id", "doc_id", PARENT, "quote")}
    offsets = {
        name: sheet.numbers(found).cast(pl.Int64, strict=False) if (found := sheet.find([column])) else None
        for name, column in (("start", START), ("end", END))
    }
    rows = sheet.rows.select(LINE, "grade", "source", "text", query=sheet.text("query"), **texts, **offsets)
    sheet.refuse(
        rows["grade"].is_infinite(), lambda row: f"grade is {row['grade']}", "Give a number such as 0 or 1."
    )
    sheet.refuse(
        rows["doc_id"].is_null() | (rows["query_id"].is_null() & rows["query"].is_null()),
        lambda _: "this row has a grade, but lacks its query or doc_id",
        "Restore the row, or clear its grade.",
    )
    return Table(rows.cast({"start": pl.Int64, "end": pl.Int64}), sheet.origin)


def _with_queries(sheet: Table, labels: Labels) -> Table:
    """A query is known by its id, or failing that by its text."""
    rows = sheet.rows.with_columns(pl.col("query").str.replace_all("\r\n", "\n", literal=True))
    by_text = labels.find_by_text(rows["query"])
    own_id = rows["query_id"].fill_null(rows["query"])
    q = labels.index.find(own_id).fill_null(by_text["q"].set(by_text["shared"].fill_null(False), None))
    known = labels.queries[q]
    reworded = rows.with_columns(known=known["query"]).filter(pl.col("known") != pl.col("query"))
    Table(reworded, sheet.origin).refuse(
        normalised(reworded["known"]) != normalised(reworded["query"]),
        lambda row: (
            f"query {brief(row['query_id'])} is {brief(row['query'])}, "
            f"but the labels say {brief(row['known'])}"
        ),
        "Check that the sheet belongs to these labels. If the grade holds for their wording, copy that in.",
    )
    if labels.queries.height and labels.queries["query_id"].eq_missing(labels.queries["query"]).all():
        own_id = rows["query"].fill_null(own_id)  # These labels go by their queries' text.
    return Table(
        rows.with_columns(
            q=q, query_id=known["query_id"].fill_null(own_id), query=known["query"].fill_null(rows["query"])
        ),
        sheet.origin,
    )


def _as_labels(sheet: Table, labels: Labels) -> pl.DataFrame:
    rows, named = (
        sheet.rows,
        labels.rows.filter(~labels.is_quote).select(pl.struct("q", "doc_id")).to_series(),
    )

    def is_labelled(column: str) -> pl.Expr:
        return pl.struct("q", doc_id=column).is_in(named.implode())

    # A label that already covers the result is the one to agree or disagree with.
    covering = pl.when(is_labelled("doc_id")).then("doc_id").when(is_labelled(PARENT)).then(PARENT)
    is_usual = takes_quotes(labels).gather(rows["q"]).fill_null(is_mostly_quotes(labels))
    rows = rows.with_columns(covering=covering).with_columns(
        is_quote=pl.col("quote").is_not_null() | (pl.col("covering").is_null() & is_usual)
    )
    Table(rows, sheet.origin).refuse(
        rows.select(
            pl.col("is_quote") & pl.all_horizontal(pl.col("quote", "text", "start").is_null())
        ).to_series(),
        lambda row: f"the labels are quotes, and there is no text of {brief(row['doc_id'])} to quote",
        "Paste it into the text column, or clear the grade.",
    )
    rows = _narrowed(Table(rows, sheet.origin))
    is_quote = pl.col("is_quote")
    document = pl.coalesce(PARENT, pl.when(pl.col("doc_id").is_in(list(labels.documents))).then("doc_id"))
    # Offsets mean something only within a document.
    has_offsets = (
        is_quote & (pl.col("start") < pl.col("end")) & (document.is_not_null() | pl.col("text").is_null())
    )
    return rows.select(
        *("q", "query_id", "query", "grade", "source", "text", START, END),
        pl.when(has_offsets).then(pl.col("start", "end")),
        doc_id=pl.when(is_quote).then(document).otherwise(pl.coalesce("covering", "doc_id")),
        quote=pl.when(is_quote).then(pl.coalesce("quote", "text")),
        place=_places(sheet.origin),
    )


def _places(origin: Origin) -> pl.Expr:
    return (
        origin.place(0).removesuffix("0") + pl.col(LINE).cast(pl.String)
        if origin.unit
        else pl.lit(origin.name)
    )


def _narrowed(sheet: Table) -> pl.DataFrame:
    """Where `quote` has the words that answer, the offsets become theirs."""
    rows = sheet.rows
    for row in rows.filter(~pl.col("text").str.contains(pl.col("quote"), literal=True)).iter_rows(named=True):
        if plain(row["quote"]) not in plain(row["text"]):
            raise sheet.origin.error(
                f"the quote {brief(row['quote'])} is not in this row's text",
                row[LINE],
                hint="Copy the words as they stand, or clear the cell to quote all of the text.",
            )
    # A model's no is to the whole passage. Cut down, it would escape a person's later grade of that row.
    is_models_no = (pl.col("grade") <= 0) & pl.col("text").is_not_null() & is_from_model()
    if rows["quote"].count():
        rows = rows.with_columns(pl.when(~is_models_no).then("quote"))
    is_whole = pl.col("quote").is_null()
    is_exact = pl.col("text").str.len_chars() == pl.col("end") - pl.col("start")
    before = pl.col("text").str.split(pl.col("quote"))
    start = pl.when(is_exact & (before.list.len() > 1)).then(
        pl.col("start") + before.list.first().str.len_chars()
    )
    return rows.with_columns(
        pl.col("start").alias(START),
        pl.col("end").alias(END),
        start=pl.when(is_whole).then("start").otherwise(start),
        end=pl.when(is_whole).then("end").otherwise(start + pl.col("quote").str.len_chars()),
    )
