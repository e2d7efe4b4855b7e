"""Makes one table of the requests in all the parts, and selects among them."""

from collections.abc import Iterable, Iterator

import polars as pl

from harness.errors import InputError, Notice
from harness.phrases import brief, count, some
from harness.traces.causes import CAVEATS, explain
from harness.traces.columns import Column
from harness.traces.reading import BUILT_IN, PERIODS, Reading
from harness.traces.scan import Census, Part
from harness.traffic import REQUESTS, has_caveat, tag_column

# So many characters of a query are no coincidence.
_TELLING = 8
_A_MINUTE = 60 * 10**9
_AS_WRITTEN = {name: dtype for name, dtype in REQUESTS.items() if name not in {"problem", "remedy"}} | {
    "inner_spans": pl.List(pl.String),
    "tags": pl.List(pl.String),
}


def _read(part: Part) -> pl.DataFrame:
    columns = [_series(name, column, part.size) for name, column in part.columns.items()]
    return pl.DataFrame(columns or [pl.Series("trace_id", dtype=pl.String)])


def _series(name: str, column: Column, size: int) -> pl.Series:
    dtype = _AS_WRITTEN[name]
    if not isinstance(dtype, pl.List):
        values = pl.Series(name, column.values, dtype)
        return values if len(values) == size else values.new_from_index(0, size)
    items, length = pl.Series(column.values, dtype=dtype.inner).implode(), pl.col("length")
    lists = pl.when(length.is_not_null()).then(
        pl.lit(items).first().list.slice(length.cum_sum() - length, length)
    )
    return (
        pl.DataFrame({"length": column.lengths}, {"length": pl.Int64}).select(lists.alias(name)).to_series()
    )


def tabulate(parts: Iterable[Part], reading: Reading) -> tuple[pl.DataFrame, Census]:
    census, scanned, rejoined, void = Census(), [], [], [pl.Series(dtype=pl.String)]  # type: ignore[var-annotated]
    for part in parts:
        census.add(part.census)
        (rejoined if part.replaces else scanned).append(_read(part))
        void.append(pl.Series(part.replaces, dtype=pl.String))
    is_void = pl.col("trace_id").is_in(pl.concat(void).implode())
    scanned = [pl.concat(scanned, how="diagonal").filter(~is_void)]
    rows = pl.concat([*scanned, *rejoined], how="diagonal", rechunk=True)
    del scanned, rejoined
    rows = rows.with_columns(
        pl.lit(None, dtype).alias(name) for name, dtype in _AS_WRITTEN.items() if name not in rows
    )
    if len(private := _quoting_queries(rows, "span")):
        rows = rows.with_columns(pl.col("span").replace(private, "(named after its query)"))
    time = pl.from_epoch("start", "ns")
    tags = {
        name: pl.col("tags").list.get(place, null_on_oob=True)
        for place, name in enumerate(reading.attributes)
    }
    tags |= {name: time.dt.strftime(PERIODS[name]) for name in _named(reading) if name in PERIODS}
    tags |= {name: pl.col(name) for name in BUILT_IN if name not in PERIODS}
    rows = _without_inner_lists(_without_reranked(rows)).with_columns(
        column.alias(tag_column(name)) for name, column in tags.items()
    )
    return _explained(rows.drop("tags", "inner_spans")), census


def _quoting_queries(rows: pl.DataFrame, column: str) -> pl.Series:
    """The values that mostly come with a query whose start they hold. Such a value is private too."""
    sample = rows.select(column, "query").drop_nulls().group_by(column).head(20)
    start = pl.col("query").str.head(_TELLING).str.to_lowercase()
    quotes = pl.col(column).str.to_lowercase().str.contains(start, literal=True) & (
        (start.str.len_chars() == _TELLING)
        | pl.col(column).str.to_lowercase().str.contains(" " + start, literal=True)
    )
    shares = sample.with_columns(quotes=quotes).group_by(column).agg(pl.col("quotes").mean())
    return shares.filter(pl.col("quotes") >= 0.5)[column]


def _named(reading: Reading) -> set[str]:
    return {*reading.by, *(condition.name for condition in reading.selection.conditions)}


def _without_reranked(rows: pl.DataFrame) -> pl.DataFrame:
    """With no span around them, a retriever and its reranker are two traces. The input ties them."""
    alone = (
        rows.filter(
            pl.col("earlier_ids").is_not_null(),
            pl.col("inner_spans").is_null(),
            pl.col("start").is_not_null(),
        )
        if rows["earlier_ids"].count()
        else rows.clear()
    )
    if alone.is_empty():
        return rows
    lists = rows.with_row_index().filter(stage="retriever").drop_nulls(["start", "ids"])
    taken = (
        alone.select("start", "query", key=pl.col("earlier_ids").list.join("\0"))
        .sort("start")
        .join_asof(
            lists.select("start", "query", "index", key=pl.col("ids").list.join("\0")).sort("start"),
            on="start",
            by=["query", "key"],
            tolerance=_A_MINUTE,
            check_sortedness=False,
        )
    )
    return rows.filter(~pl.int_range(pl.len(), dtype=pl.UInt32).is_in(taken["index"].drop_nulls().implode()))


def _without_inner_lists(rows: pl.DataFrame) -> pl.DataFrame:
    """A span whose parent is absent, and whose like is never final in a whole trace, is not final either."""
    if rows["caveats"].null_count() == rows.height:
        return rows
    is_orphan = has_caveat("missing-parent")
    whole = rows.filter(~is_orphan)
    inner = set(whole["inner_spans"].explode().drop_nulls().unique()) - set(whole["span"].unique())
    is_inner = is_orphan & pl.col("span").is_in(pl.Series(list(inner), dtype=pl.String).implode())
    changes = {"status": "unscorable", "cause": "incomplete-trace", "ids": None, "earlier_ids": None}
    return rows.with_columns(
        pl.when(is_inner).then(pl.lit(value, rows.schema[name])).otherwise(name).alias(name)
        for name, value in changes.items()
    )


def _explained(rows: pl.DataFrame) -> pl.DataFrame:
    causes = rows.select("cause", "convention").drop_nulls().unique()
    words = pl.DataFrame(
        [(*key, *explain(*key)) for key in causes.iter_rows()],
        dict.fromkeys([*causes.columns, "problem", "remedy"], pl.String),
        orient="row",
    )
    if words.is_empty():
        return rows.with_columns(pl.lit(None, pl.String).alias(name) for name in ("problem", "remedy"))
    return rows.join(words, on=causes.columns, how="left", maintain_order="left")


def select(rows: pl.DataFrame, reading: Reading, name: str) -> pl.DataFrame:
    for each in sorted(_named(reading)):
        _check_tag(rows, each, name)
    selection, conditions = reading.selection, []
    if selection.since:
        conditions.append(pl.col("start") // 1000 >= round(selection.since.timestamp() * 1e6))
    if selection.until:
        conditions.append(pl.col("start") // 1000 < round(selection.until.timestamp() * 1e6))
    for condition in selection.conditions:
        values = [spelling for value in condition.values for spelling in _spellings(value)]
        conditions.append(
            pl.col(tag_column(condition.name)).is_in(values).fill_null(False) != condition.is_negated
        )
    chosen = rows.filter(conditions) if conditions else rows
    if chosen.is_empty():
        raise InputError(
            f"none of its {count(rows.height, 'request')} is selected by: {selection}",
            place=name,
            hint=" ".join(_on_offer(rows, reading)),
        )
    return chosen


def _spellings(value: str) -> list[str]:
    """A table may have turned 3 into 3.0, or the other way round."""
    whole = value.removesuffix(".0")
    return [whole, f"{whole}.0"] if whole.isdigit() else [value]


def unknown_values(rows: pl.DataFrame, reading: Reading) -> Iterator[Notice]:
    for condition in reading.selection.conditions:
        known = rows[tag_column(condition.name)]
        if unknown := [each for each in condition.values if not known.is_in(_spellings(each)).any()]:
            yield Notice("unknown-value", f"No request has {condition.name} {some(unknown)}.")


def _check_tag(rows: pl.DataFrame, tag: str, name: str) -> None:
    values = rows[tag_column(tag)]
    if values.null_count() == len(values):
        raise InputError(
            f"no request has {'a time' if tag in PERIODS else brief(tag)}",
            place=name,
            hint="`harness traces` lists the attributes that the spans have.",
        )
    if tag not in BUILT_IN and len(_quoting_queries(rows, values.name)):
        raise InputError(
            f"{brief(tag)} holds the text of queries, which reports leave out",
            place=name,
            hint="Choose another attribute.",
        )


def _on_offer(rows: pl.DataFrame, reading: Reading) -> Iterator[str]:
    if reading.selection.since or reading.selection.until:
        times = rows.select(pl.from_epoch("start", "ns").drop_nulls().sort()).to_series()
        yield (
            f"They run from {times[0]:%Y-%m-%d %H:%M} to {times[-1]:%Y-%m-%d %H:%M} UTC."
            if len(times)
            else "They have no times."
        )
    for condition in reading.selection.conditions:
        values = rows[tag_column(condition.name)].drop_nulls().unique().sort()
        yield f"The values of {condition.name} are {some(values, 8)}."


def review(rows: pl.DataFrame, census: Census, skipped: list[str]) -> Iterator[Notice]:
    if census.cut_off:
        places = ", ".join(census.cut_off[:3])
        yield Notice(
            "cut-off-line",
            f"Left out {count(len(census.cut_off), 'cut-off last line')}: {places}",
        )
    if skipped:
        yield Notice(
            "skipped-files", f"Skipped {count(len(skipped), 'file')} with nothing to score: {some(skipped)}"
        )
    noted = (
        rows.select("caveats", "span", "status")
        .drop_nulls("caveats")
        .filter(pl.col("status") != "unscorable")
    )
    by_code = noted.explode("caveats").group_by("caveats").agg(pl.len(), pl.col("span").unique().sort())
    for code, size, spans in by_code.sort("caveats").iter_rows():
        named = f" {some(spans)}" * CAVEATS[code].endswith(":")
        yield Notice(code, f"{count(size, 'request')} {CAVEATS[code]}{named}")
