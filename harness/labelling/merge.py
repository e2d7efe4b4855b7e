"""Decides what proposed labels change. A person outranks a model; equals who disagree are a conflict."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from harness.labels import Labels, label_name
from harness.phrases import brief
from harness.provenance import is_from_model
from harness.quotes import plain

# What tells one label from another.
IDENTITY = ["query_id", "doc_id", "quote", "start", "end"]
LABEL = [*IDENTITY, "grade", "source"]
_SAME = ["query_id", "doc_id", "words"]
_SHOWN_OF_A_QUOTE = 40


@dataclass(frozen=True)
class Plan:
    # Both have the `LABEL` columns. An addition also has `query`, and `q` unless its query is new.
    added: pl.DataFrame
    replaced: pl.DataFrame
    unchanged: int
    # Rows that were not applied: where equals disagree, and where a model disagrees with a person.
    conflicts: list[str]
    overruled: list[str]

    @property
    def is_empty(self) -> bool:
        return self.added.is_empty() and self.replaced.is_empty()


def flat(labels: Labels) -> pl.DataFrame:
    """The labels with their queries' ids, and with quote columns whether or not any is a quote."""
    quoting = pl.DataFrame(schema={"quote": pl.String, "start": pl.Int64, "end": pl.Int64})
    rows = pl.concat([labels.rows, quoting], how="diagonal")
    return rows.with_columns(query_id=labels.queries["query_id"].gather(rows["q"]))


def applied(labels: Labels, plan: Plan) -> pl.DataFrame:
    """The rows that the labels are to have."""
    new = plan.replaced.select(*LABEL, is_replaced=True)
    rows = flat(labels).join(
        new, on=IDENTITY, how="left", nulls_equal=True, maintain_order="left", suffix=" new"
    )
    rows = rows.with_columns(
        pl.when("is_replaced").then(f"{name} new").otherwise(name).alias(name) for name in ("grade", "source")
    )
    return pl.concat([rows.select(*LABEL, "group"), plan.added.select(LABEL)], how="diagonal")


def plan_merge(proposed: pl.DataFrame, labels: Labels, min_grade: float, *, overwrite: bool) -> Plan:
    """With `overwrite`, a sheet wins over the label of its equal."""
    rows = _comparable(proposed).with_columns(
        is_outranked=pl.col("is_model") & ~pl.col("is_model").all().over(_SAME)
    )
    contenders = rows.filter(~pl.col("is_outranked"))
    firsts = contenders.unique(_SAME, keep="first", maintain_order=True)
    differing = _beside(rows, firsts).filter(pl.col("grade") != pl.col("grade old"))
    disputes = differing.filter(~pl.col("is_outranked"))

    existing = _comparable(flat(labels)).with_columns(place=pl.lit(labels.name))
    rows = _beside(firsts.join(disputes, on=_SAME, how="anti", nulls_equal=True), existing)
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
    return Plan(
        added=rows.filter(fate="added").select(*LABEL, "q", "query"),
        replaced=rows.filter(fate="replaced")
        .with_columns(pl.col(f"{name} old").alias(name) for name in ("quote", "start", "end"))
        .select(*LABEL, "query"),
        unchanged=rows.filter(fate="unchanged").height,
        conflicts=[
            *_described(disputes),
            *_described(rows.filter(fate="conflict")),
            *_described(rows.filter(fate="unanswerable"), "the query is marked unanswerable"),
        ],
        overruled=[*_described(differing.filter("is_outranked")), *_described(rows.filter(fate="overruled"))],
    )


def _comparable(rows: pl.DataFrame) -> pl.DataFrame:
    """Two quotes are one label if they have the same words, whatever a spreadsheet did to their spacing."""
    quotes = rows["quote"].drop_nulls().unique()
    words = pl.col("quote").replace(quotes, pl.Series(map(plain, quotes), dtype=pl.String))
    return rows.with_columns(
        words=pl.coalesce(words, pl.format("\0{}:{}", "start", "end")), is_model=is_from_model()
    )


def _beside(rows: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    others = others.select(*_SAME, "quote", "start", "end", "grade", "source", "is_model", "place")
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
