"""Decides what proposed labels change. A person outranks a model; equals who disagree are a conflict."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from harness.formats.quote_columns import COLUMNS
from harness.labelling.overlaps import IS_WHOLE, gives_way, is_regraded, pairs
from harness.labelling.sheet import END, START, USUAL_TOP_GRADE, grade_of_yes
from harness.labels import Labels, label_name
from harness.phrases import brief
from harness.provenance import is_from_model
from harness.quotes import plain

# What tells one label from another.
IDENTITY = ["query_id", "doc_id", *COLUMNS]
LABEL = [*IDENTITY, "grade", "source"]
_SAME = ["query_id", "doc_id", "words"]
_SHOWN_OF_A_QUOTE = 40
# With no label to show the scale.
_HIGHEST_FIRST_GRADE = 10


@dataclass(frozen=True)
class Plan:
    # All have the `LABEL` columns and `query`. An addition also has `place`, and `q` unless its query is new.
    added: pl.DataFrame
    replaced: pl.DataFrame
    # Quotes whose passage is now graded in other words.
    removed: pl.DataFrame
    unchanged: int
    # Rows that were not applied: where equals disagree, and where a model disagrees with a person.
    conflicts: list[str]
    overruled: list[str]

    @property
    def is_empty(self) -> bool:
        return self.added.is_empty() and self.replaced.is_empty() and self.removed.is_empty()


def flat(labels: Labels) -> pl.DataFrame:
    """The labels with their queries' ids, and with quote columns whether or not any is a quote."""
    quoting = pl.DataFrame(schema={"quote": pl.String, "start": pl.Int64, "end": pl.Int64})
    rows = pl.concat([labels.rows, quoting], how="diagonal")
    return rows.with_columns(query_id=labels.queries["query_id"].gather(rows["q"]))


def applied(labels: Labels, plan: Plan) -> pl.DataFrame:
    """The rows that the labels are to have."""
    new = plan.replaced.select(*LABEL, is_replaced=True)
    rows = flat(labels).join(plan.removed, on=IDENTITY, how="anti", nulls_equal=True, maintain_order="left")
    rows = rows.join(new, on=IDENTITY, how="left", nulls_equal=True, maintain_order="left", suffix=" new")
    rows = rows.with_columns(
        pl.when("is_replaced").then(f"{name} new").otherwise(name).alias(name) for name in ("grade", "source")
    )
    return pl.concat([rows.select(*LABEL, "group"), plan.added.select(LABEL)], how="diagonal")


def plan_merge(proposed: pl.DataFrame, labels: Labels, min_grade: float, *, overwrite: bool) -> Plan:
    """With `overwrite`, a sheet wins over the label of its equal, and may widen the scale."""
    lowest, highest = _scale(labels, min_grade)
    fits = pl.col("grade").is_between(lowest, highest) | overwrite
    rows = _comparable(proposed.filter(fits))
    existing = _comparable(
        flat(labels).with_columns(
            pl.col("start").alias(START), pl.col("end").alias(END), text="quote", place=pl.lit(labels.name)
        )
    )
    people = pl.concat([rows, existing], how="diagonal_relaxed").filter(~pl.col("is_model"))
    shadowed = pairs(rows.filter("is_model"), people, gives_way(model="", person=" old"))
    shadowed = shadowed.unique("n", keep="first", maintain_order=True)
    firsts, disputes, outranked = _settled(_without(rows, shadowed))

    # A label that a row repeats word for word is that row's business alone.
    unclaimed = existing.join(
        pl.concat([firsts[_SAME], disputes[_SAME]]), on=_SAME, how="anti", nulls_equal=True
    )
    regraded = pairs(firsts.join(existing, on=_SAME, how="anti", nulls_equal=True), unclaimed, is_regraded())
    differs = pl.col("grade") != pl.col("grade old")
    clashes = regraded.filter(differs & (not overwrite))
    repeats = _without(regraded.filter((IS_WHOLE & ~differs).all().over("n")), clashes)
    firsts = _without(_without(firsts, clashes), repeats)

    rows = _beside(firsts, existing)
    is_new, agrees = pl.col("grade old").is_null(), pl.col("grade") == pl.col("grade old")
    is_unanswerable = labels.queries["unanswerable"].gather(rows["q"]).fill_null(False)
    rules = {
        "replaced": pl.col("is_model old") & ~pl.col("is_model") & agrees,
        "unchanged": agrees,
        "unanswerable": (pl.col("grade") >= min_grade) & is_unanswerable,
        "added": is_new,
        "overruled": pl.col("is_model") & ~pl.col("is_model old"),
        "conflict": (pl.col("is_model") == pl.col("is_model old")) & (not overwrite),
    }
    fate = pl.coalesce(
        *(pl.when(rule).then(pl.lit(name)) for name, rule in rules.items()), pl.lit("replaced")
    )
    rows = rows.with_columns(fate=fate)
    standing = _without(firsts, rows.filter(~pl.col("fate").is_in(["added", "replaced", "unchanged"])))
    displaced = pl.concat(
        [
            regraded.join(standing, on="n", how="semi")["n old"],
            pairs(standing, unclaimed, gives_way(model=" old", person=""))["n old"],
        ]
    )
    removed = existing.filter(pl.col("n").is_in(displaced.implode()))
    return Plan(
        added=rows.filter(fate="added").select(*LABEL, "q", "query", "place"),
        removed=removed.select(*LABEL, query=labels.queries["query"].gather(removed["q"])),
        replaced=rows.filter(fate="replaced")
        .with_columns(pl.col(f"{name} old").alias(name) for name in COLUMNS)
        .select(*LABEL, "query"),
        unchanged=rows.filter(fate="unchanged").height
        + repeats["n"].n_unique()
        + shadowed.filter(~differs).height,
        conflicts=[
            *_described(proposed.filter(~fits), f"grades go from {lowest:g} to {highest:g}"),
            *_described(disputes),
            *_described(clashes),
            *_described(rows.filter(fate="conflict")),
            *_described(rows.filter(fate="unanswerable"), "the query is marked unanswerable"),
        ],
        overruled=[
            *_described(shadowed.filter(differs)),
            *_described(outranked),
            *_described(rows.filter(fate="overruled")),
        ],
    )


def _scale(labels: Labels, min_grade: float) -> tuple[float, float]:
    grades = labels.rows["grade"].unique().to_list()
    usual = USUAL_TOP_GRADE if grades else _HIGHEST_FIRST_GRADE
    return min([0, *grades]), max(usual, grade_of_yes(min_grade), *grades)


def _settled(rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """The sheets' rows among themselves: those that stand, disputes, and models that a person contradicts."""
    # Of two equals who grade one row, the one who cut the quote down speaks for both.
    if rows["quote"].count():
        narrowed = pl.col("words").filter(~IS_WHOLE).first().over("query_id", "doc_id", "passage", "is_model")
        rows = rows.sort(IS_WHOLE, maintain_order=True)
        rows = rows.with_columns(words=pl.coalesce(pl.when(IS_WHOLE).then(narrowed), "words"))
    # Most labels are proposed once. Rows whose hashes only collide come through the rest unharmed.
    is_repeated = rows.select(_SAME).hash_rows().is_duplicated()
    alone, rows = rows.filter(~is_repeated), rows.filter(is_repeated)
    rows = rows.with_columns(is_outranked=pl.col("is_model") & ~pl.col("is_model").all().over(_SAME))
    firsts = rows.filter(~pl.col("is_outranked")).unique(_SAME, keep="first")
    differing = _beside(rows, firsts).filter(pl.col("grade") != pl.col("grade old")).sort("n")
    disputes = differing.filter(~pl.col("is_outranked"))
    firsts = firsts.join(disputes, on=_SAME, how="anti", nulls_equal=True).drop("is_outranked")
    return pl.concat([alone, firsts]).sort("n"), disputes, differing.filter("is_outranked")


def _without(rows: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    return rows.filter(~pl.col("n").is_in(others["n"].implode()))


def _comparable(rows: pl.DataFrame) -> pl.DataFrame:
    """Two quotes are one label if they have the same words, whatever a spreadsheet did to their spacing."""
    texts = pl.concat(rows.drop_nulls("quote")["quote", "text"].get_columns()).drop_nulls().unique()
    plains = pl.Series(map(plain, texts), dtype=pl.String)
    words = pl.coalesce(pl.col("quote").replace(texts, plains), pl.format("\0{}:{}", "start", "end"))
    passage = pl.when(pl.col("quote").is_not_null()).then(pl.col("text").replace(texts, plains))
    return rows.with_row_index("n").with_columns(
        words=words, passage=pl.coalesce(passage, words), is_model=is_from_model()
    )


def _beside(rows: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    others = others.select(*_SAME, *COLUMNS, "grade", "source", "is_model", "place")
    others = others.sort("is_model", maintain_order=True).unique(_SAME, keep="first")
    return rows.join(others, on=_SAME, how="left", nulls_equal=True, maintain_order="left", suffix=" old")


def _described(rows: pl.DataFrame, objection: str = "") -> Iterator[str]:
    def graded(grade: float, source: str | None) -> str:
        return f"{grade:g} ({source})" if source else f"{grade:g}"

    for row in rows.iter_rows(named=True):
        other = objection or f"{row['place old']} says {graded(row['grade old'], row['source old'])}"
        yield (
            f"{row['place']}: query {brief(row['query_id'])} "
            f"grades {brief(label_name(row, _SHOWN_OF_A_QUOTE))} "
            f"as {graded(row['grade'], row['source'])}, but {other}"
        )
