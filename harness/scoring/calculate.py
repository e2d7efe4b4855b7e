"""Works out the measures for every query."""

from dataclasses import replace

import polars as pl

from harness.errors import InputError
from harness.phrases import brief
from harness.scoring.credit import Credit, TieOrder, places
from harness.scoring.measures import Measure


class NoSize(InputError):
    pass


def calculate(credit: Credit, queries: pl.DataFrame, measures: list[Measure]) -> list[pl.Series]:
    """A column for each measure and ceiling; and where ties matter, for its lowest and highest value."""
    if not measures:
        return []
    values = evaluate(credit, queries, measures)
    columns, matches = values.get_columns(), credit.source.matches
    movable = [measure for measure in measures if measure.metric.is_quality]
    if "tie_first" not in matches.columns or not movable:
        return columns
    tied = matches["q"].filter(matches["tie_first"] < matches["tie_last"]).unique().sort()
    if tied.is_empty():
        return columns
    among_ties = replace(credit.source, matches=matches.filter(pl.col("q").is_in(tied.implode())))
    orders: tuple[TieOrder, ...] = ("worst", "best")
    for order in orders:
        extremes = evaluate(Credit(credit.pieces, among_ties, order), queries[tied], movable)
        for measure in movable:
            given = values[measure.key]
            moved = given.clone().scatter(tied, extremes[measure.key])
            beyond = moved < given if order == "worst" else moved > given
            columns.append(moved.zip_with(beyond, given).alias(f"{measure.key}_{order}"))
    return columns


def evaluate(credit: Credit, queries: pl.DataFrame, measures: list[Measure]) -> pl.DataFrame:
    """`queries` may be any of the labels' queries."""
    tops = {measure.suffix: measure.top() for measure in measures}
    formulas = {}
    for measure in measures:
        formulas[measure.key] = measure.metric.formula(tops[measure.suffix])
        if measure.metric.ceiling and measure.ceiling_key:
            formulas[measure.ceiling_key] = measure.metric.ceiling(tops[measure.suffix])
    sums: dict[str, dict[str, pl.Expr]] = {}
    for top in tops.values():
        for table, columns in top.sums.items():
            sums.setdefault(table, {}).update(columns)

    rows = places(queries["q"], credit.pieces.queries)
    totals = []
    for table, columns in sums.items():
        credited = _sized(credit.slots, queries) if table == "slots" else credit.table(table)
        row = rows.gather(credited["q"])
        credited = credited.with_columns(row.alias("row"), *queries.select("relevant", "k")[row])
        summed = credited.lazy().drop_nulls("row").select("row", **columns).group_by("row").sum().collect()
        for name in columns:
            totals.append(
                pl.zeros(queries.height, eager=True).scatter(summed["row"], summed[name]).alias(name)
            )
    return queries.hstack(totals).select(
        formula.cast(pl.Float64).fill_nan(0.0).alias(name) for name, formula in formulas.items()
    )


def _sized(slots: pl.DataFrame, queries: pl.DataFrame) -> pl.DataFrame:
    if "chars" not in slots.columns:
        slots = slots.with_columns(chars=pl.lit(None, pl.Int64))
    for row in slots.filter(pl.col("chars").is_null()).head(1).iter_rows(named=True):
        raise NoSize(
            f"context_chars needs each result's size, and {brief(row['id'])} for query "
            f"{brief(queries['query_id'][row['q']])} has none",
            hint="Give each result its text, or its start and end.",
        )
    return slots
