"""Works out the measures for every query."""

from dataclasses import replace

import polars as pl

from harness.errors import InputError
from harness.labels import marked
from harness.phrases import brief
from harness.scoring.credit import Credit, TieOrder, places
from harness.scoring.measures import Measure


class NoSize(InputError):
    pass


def calculate(credit: Credit, queries: pl.DataFrame, measures: list[Measure]) -> list[pl.Series]:
    """A column for each measure and ceiling; and where ties matter, for how far they could move it."""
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
    is_tied = marked(tied, queries.height)
    among_ties = replace(credit.source, matches=matches.filter(is_tied.gather(matches["q"])))
    tied_queries = queries.filter(is_tied)
    orders: tuple[TieOrder, ...] = ("worst", "best")
    for order in orders:
        extremes = evaluate(
            Credit(replace(credit.pieces, wanted=is_tied), among_ties, order), tied_queries, movable
        )
        for measure in movable:
            shift = extremes[measure.key] - values[measure.key].gather(tied)
            shift = shift.clip(upper_bound=0) if order == "worst" else shift.clip(lower_bound=0)
            shifts = pl.zeros(queries.height, eager=True).scatter(tied, shift)
            columns.append(shifts.alias(f"{measure.key}_{order}"))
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

    finished = [formula.cast(pl.Float64).fill_nan(0.0).alias(name) for name, formula in formulas.items()]
    queries = queries.with_columns(any_quoted=pl.col("quoted").any())
    return pl.concat(
        part.hstack(_add_up(own, part, sums)).select(finished) for own, part in credit.parts(queries)
    )


def _add_up(credit: Credit, queries: pl.DataFrame, sums: dict[str, dict[str, pl.Expr]]) -> list[pl.Series]:
    """`sums` has, for each table, what to add up by query."""
    rows = places(queries["q"], credit.pieces.queries)
    totals = []
    for table, columns in sums.items():
        credited = _sized(credit.slots, queries, rows) if table == "slots" else credit.table(table)
        row = rows.gather(credited["q"])
        credited = credited.with_columns(row.alias("row"), *queries.select("relevant", "k")[row])
        summed = credited.lazy().drop_nulls("row").select("row", **columns).group_by("row").sum().collect()
        for name in columns:
            totals.append(
                pl.zeros(queries.height, eager=True).scatter(summed["row"], summed[name]).alias(name)
            )
    return totals


def _sized(slots: pl.DataFrame, queries: pl.DataFrame, rows: pl.Series) -> pl.DataFrame:
    if "chars" not in slots.columns:
        slots = slots.with_columns(chars=pl.lit(None, pl.Int64))
    for row in (
        slots.filter(pl.col("chars").is_null(), rows.gather(slots["q"]).is_not_null())
        .head(1)
        .iter_rows(named=True)
    ):
        raise NoSize(
            f"context_chars needs each result's size, and {brief(row['id'])} for query "
            f"{brief(queries['query_id'][rows[row['q']]])} has none",
            hint="Give each result its text, or its start and end.",
        )
    return slots
