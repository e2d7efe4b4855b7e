"""Scores a run: judge it, give every query a status, then work out the measures."""

from dataclasses import replace

import polars as pl

from harness.errors import InputError
from harness.labels import Labels
from harness.phrases import brief, count
from harness.runs import Run
from harness.scoring import notices
from harness.scoring.credit import SLOT_TABLES, Credit, Pieces, TieOrder
from harness.scoring.judge import Judged, judge
from harness.scoring.measures import Measure
from harness.scoring.mismatch import check_ids
from harness.scoring.scores import STATUS, Scores
from harness.scoring.settings import Settings

# How many of a query's results a report can show, at the most and where nothing says how many.
_MOST_SHOWN, _USUALLY_SHOWN = 20, 10


def score(run: Run, labels: Labels, settings: Settings) -> Scores:
    measures = [measure.at(settings.k) for measure in settings.measures]
    shown = min(settings.k or _USUALLY_SHOWN, _MOST_SHOWN)
    judged = judge(run, labels, _depth(measures, shown))
    id_notices = check_ids(run, labels, judged)
    pieces = Pieces.of(labels, settings.min_grade)
    queries, settings = _settle_k(_account(labels, pieces, judged, settings), settings, run)
    measures = list({measure.at(settings.k).key: measure.at(settings.k) for measure in measures}.values())

    deep = [measure for measure in measures if run.deeper and _is_deep(measure, settings.k)]
    credit = Credit(pieces, judged)
    values = _measure_with_ties(credit, queries, [measure for measure in measures if measure not in deep])
    longest = queries["returned"].max()
    if run.deeper and deep:
        deeper = judge(run.deeper, labels, _depth(deep, 0))
        deeper_queries = queries.with_columns(_by_query(deeper, "returned", queries.height).fill_null(0))
        values += _measure_with_ties(Credit(pieces, deeper), deeper_queries, deep)
        longest = deeper_queries["returned"].max()

    rows = _assemble(queries.hstack(values), measures, judged)
    scores = Scores(run.name, settings, measures, rows, labels, judged.slots, shown)
    found = [*id_notices, *notices.review(scores, credit, longest), *judged.notices, *labels.notices]
    return replace(scores, notices=found)


def _depth(measures: list[Measure], shown: int) -> int | None:
    cutoffs = [measure.cutoff for measure in measures if measure.tables & SLOT_TABLES]
    fixed = [cutoff for cutoff in cutoffs if isinstance(cutoff, int)]
    return max([shown, *fixed]) if len(fixed) == len(cutoffs) else None


def _is_deep(measure: Measure, k: int | None) -> bool:
    return measure.cutoff is None or (
        isinstance(measure.cutoff, int) and k is not None and measure.cutoff > k
    )


def _by_query(judged: Judged, column: str, queries: int) -> pl.Series:
    """A column of the run's queries, in the order of the labels' queries."""
    known = judged.queries.select("q", column).drop_nulls("q")
    where = (
        known["q"].clear(queries).scatter(known["q"], pl.int_range(known.height, dtype=pl.UInt32, eager=True))
    )
    return known[column].gather(where)


def _account(labels: Labels, pieces: Pieces, judged: Judged, settings: Settings) -> pl.DataFrame:
    """A row for each of the labels' queries, with its status. One that nothing mentions has none."""
    size = labels.queries.height
    queries = labels.queries.with_row_index("q").with_columns(
        *(
            _by_query(judged, name, size)
            if name in judged.queries.columns
            else pl.lit(None, dtype).alias(name)
            for name, dtype in (("returned", pl.UInt32), ("error", pl.String), ("top_k", pl.UInt32))
        ),
        relevant=pieces.count_relevant(size),
    )
    absent, unanswerable = pl.col("returned").is_null(), pl.col("unanswerable")
    status = pl.when(~pl.col("labelled") & absent).then(pl.lit(None, STATUS))
    chain = status.when(~pl.col("labelled")).then(pl.lit("unlabelled", STATUS))
    for name, condition in (
        ("no_relevant", unanswerable | (pl.col("relevant") == 0)),
        ("missing", absent),
        ("error", pl.col("error").is_not_null()),
        ("empty", pl.col("returned") == 0),
    ):
        chain = chain.when(condition).then(pl.lit(name, STATUS))
    counted = ["ok", "empty", "missing", "error", *["no_relevant"] * (settings.no_relevant == "zero")]
    queries = queries.with_columns(
        status=chain.otherwise(pl.lit("ok", STATUS)),
        returned=pl.col("returned").fill_null(0),
        contradicted=unanswerable & (pl.col("relevant") > 0),
        relevant=pl.col("relevant") * ~unanswerable,
    ).with_columns(counted=pl.col("status").is_in(counted).fill_null(False))
    if not queries["counted"].any():
        highest = labels.rows["grade"].max()
        raise InputError(
            f"nothing to score: no query has a label of grade {settings.min_grade:g} or more",
            place=labels.name,
            hint=f"The highest grade is {highest!r}. Label relevant documents, or lower --min-grade.",
        )
    if settings.corpus_size:
        queries = queries.with_columns(prevalence=pl.col("relevant") / settings.corpus_size)
    return queries


def _settle_k(queries: pl.DataFrame, settings: Settings, run: Run) -> tuple[pl.DataFrame, Settings]:
    """k is given, or recorded with the results. It is never guessed from the length of a list."""
    if settings.k:
        return queries.with_columns(k=pl.lit(settings.k, pl.UInt32)), settings
    answered = queries.filter(pl.col("status").is_in(["ok", "empty"]))
    recorded = queries["top_k"].drop_nulls()
    if len(recorded) and not answered["top_k"].has_nulls():
        # A query that was never answered scores 0 at any k; the usual one gives it a ceiling.
        usual = recorded.mode().sort()[0]
        settings = replace(
            settings, k=usual if recorded.n_unique() == 1 else None, k_source="the results' top_k"
        )
        return queries.with_columns(k=pl.col("top_k").fill_null(usual)), settings
    if needy := next((measure for measure in settings.measures if measure.cutoff == "k"), None):
        shortest, longest = (answered if answered.height else queries)["returned"].sort()[[0, -1]]
        lengths = count(longest, "result") if shortest == longest else f"{shortest:,} to {longest:,} results"
        raise InputError(
            f"{needy.key} needs k, and none is set. The lists have {lengths}",
            place=run.name,
            hint="Pass --k with the number of chunks that your pipeline puts in its prompt, "
            "or ask for fixed cutoffs, such as -m precision@10.",
        )
    return queries.with_columns(k=pl.lit(None, pl.UInt32)), settings


def _measure_with_ties(credit: Credit, queries: pl.DataFrame, measures: list[Measure]) -> list[pl.Series]:
    """Each measure and ceiling, and the measure's lowest and highest value where ties could move it."""
    if not measures:
        return []
    values = _measure(credit, queries, measures)
    movable = [measure for measure in measures if measure.metric.is_quality]
    matches = credit.source.matches
    if "tie_first" not in matches.columns or not movable:
        return values.get_columns()
    tied = matches.filter(pl.col("tie_first") < pl.col("tie_last"))["q"].unique().sort()
    if tied.is_empty():
        return values.get_columns()
    among_ties = replace(credit.source, matches=matches.filter(pl.col("q").is_in(tied.implode())))
    columns = values.get_columns()
    orders: tuple[TieOrder, ...] = ("worst", "best")
    for order in orders:
        extremes = _measure(Credit(credit.pieces, among_ties, order), queries[tied], movable)
        for measure in movable:
            given = values[measure.key]
            moved = given.clone().scatter(tied, extremes[measure.key])
            moved = moved.zip_with(moved < given if order == "worst" else moved > given, given)
            columns.append(moved.alias(f"{measure.key}_{order}"))
    return columns


def _measure(credit: Credit, queries: pl.DataFrame, measures: list[Measure]) -> pl.DataFrame:
    tops = {measure.suffix: measure.top() for measure in measures}
    formulas = {measure.key: measure.metric.formula(tops[measure.suffix]) for measure in measures}
    for measure in measures:
        if measure.metric.ceiling and measure.ceiling_key:
            formulas[measure.ceiling_key] = measure.metric.ceiling(tops[measure.suffix])
    sums: dict[str, dict[str, pl.Expr]] = {}
    for top in tops.values():
        for table, columns in top.sums.items():
            sums.setdefault(table, {}).update(columns)

    # `queries` may be some of the labels' queries; `place` finds each one's row in it.
    rows = pl.int_range(queries.height, dtype=pl.UInt32, eager=True)
    place = rows.clear(max(queries["q"][-1], credit.pieces.rows["q"].last() or 0) + 1).scatter(
        queries["q"], rows
    )
    totals = []
    for table, columns in sums.items():
        credited = credit.table(table)
        if table == "slots":
            credited = _with_sizes(credited, queries)
        row = place.gather(credited["q"])
        credited = credited.with_columns(
            row=row, relevant=queries["relevant"].gather(row), k=queries["k"].gather(row)
        )
        summed = credited.drop_nulls("row").select("row", **columns).group_by("row").sum()
        totals += [
            pl.zeros(queries.height, eager=True).scatter(summed["row"], summed[name]).alias(name)
            for name in columns
        ]
    return queries.hstack(totals).select(
        formula.cast(pl.Float64).fill_nan(0.0).alias(name) for name, formula in formulas.items()
    )


def _with_sizes(slots: pl.DataFrame, queries: pl.DataFrame) -> pl.DataFrame:
    unsized = slots.filter(pl.col("chars").is_null()) if "chars" in slots.columns else slots
    for row in unsized.head(1).iter_rows(named=True):
        raise InputError(
            f"context_chars needs each result's size, and {brief(row['id'])} for query "
            f"{brief(queries['query_id'][row['q']])} has none",
            hint="Give each result its text, or its start and end.",
        )
    return slots if slots.height else slots.with_columns(chars=0)


def _assemble(queries: pl.DataFrame, measures: list[Measure], judged: Judged) -> pl.DataFrame:
    """Blank the scores of queries outside the means, and add those that only the run has."""
    if not queries["counted"].all() or queries["unanswerable"].any():
        no_relevant = pl.col("status") == "no_relevant"
        for measure in measures:
            left_out = pl.when(no_relevant).then(pl.lit(measure.metric.without_evidence, pl.Float64))
            earned = ~pl.col("unanswerable") | (not measure.metric.is_quality)
            queries = queries.with_columns(
                pl.when("counted")
                .then(pl.col(name) * earned)
                .otherwise(left_out if name == measure.key else None)
                .alias(name)
                for name in (measure.key, measure.ceiling_key, f"{measure.key}_worst", f"{measure.key}_best")
                if name in queries.columns and name
            )
        queries = queries.drop_nulls("status")
    if not judged.queries["q"].has_nulls():
        return queries
    strays = judged.queries.filter(pl.col("q").is_null()).sort("part", "line").drop("part", "line")
    strays = strays.with_columns(
        status=pl.lit("unlabelled", STATUS), relevant=pl.lit(0, pl.UInt32), counted=False
    )
    return pl.concat([queries, strays], how="diagonal")
