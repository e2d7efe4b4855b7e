"""The columns of a label that quotes a passage."""

import polars as pl

from harness.errors import Notice
from harness.formats.table import Table, is_named
from harness.phrases import brief, some

QUOTE = ("quote", "quote_text", "quotes")
_LIKE_QUOTES = ("passage", "snippet", "evidence", "excerpt", "evidence_text")
COLUMNS = ("quote", "start", "end")
START, END = ("start", "start_index"), ("end", "end_index")


def read_quotes(table: Table) -> list[pl.Series]:
    """`quote`, `start` and `end`; or nothing if no row has any."""
    name = table.find(QUOTE)
    quotes = table.text(name)
    table.refuse(
        quotes.str.contains(r"""(?s)^\[["'].*["']\]$"""),
        lambda row: f"{name} is a list",
        "Give one quote a row.",
    )
    if name and table.rows[name].dtype == pl.String:
        # Untrimmed, as offsets count its spaces.
        visible = table.rows[name].str.contains(r"[^\s\u00ad\u200b-\u200d\u2060\ufeff]")
        quotes = pl.select(pl.when(visible).then(table.rows[name])).to_series()
    start, end = read_offsets(table)
    if quotes.count() + start.count() == 0:
        return []
    table.refuse(
        start == end, lambda _: "start and end are equal, so it quotes nothing", "The end is excluded."
    )
    return [quotes.alias("quote"), start, end]


def unused_passages(table: Table) -> list[Notice]:
    """Labels that were meant as quotes would be met by any chunk of the document."""
    names = [name for name in table.columns if is_named(name, _LIKE_QUOTES)]
    message = f"The labels' column {some(names)} is not used. To require that passage, call it quote."
    return [Notice("unused-passages", message)] if names else []


def read_offsets(table: Table) -> tuple[pl.Series, pl.Series]:
    names = table.find(START), table.find(END)
    if not (names[0] and names[1]):
        blank = pl.Series(dtype=pl.Int64).clear(table.rows.height)
        return blank.alias("start"), blank.alias("end")
    first, last = names[0], names[1]
    start, end = table.numbers(first).fill_nan(None), table.numbers(last).fill_nan(None)
    is_whole = (start == start.floor()) & (end == end.floor()) & (start >= 0) & (end >= start) & (end < 2**53)
    table.refuse(
        (start.is_null() != end.is_null()) | ~is_whole.fill_null(True),
        lambda row: f"{first} is {brief(row[first])} and {last} is {brief(row[last])}",
        "Give both or neither. They count characters from 0, and the end is excluded.",
    )
    return start.cast(pl.Int64).alias("start"), end.cast(pl.Int64).alias("end")
