"""Grades that only their writer can explain: words such as `ja` or `x`, and blanks."""

import math
import shlex
from collections.abc import Mapping

import polars as pl

from harness.errors import InputError
from harness.formats.table import Table
from harness.phrases import brief

BLANK, SKIP = "blank", "skip"


def translated(cells: pl.Series, meanings: Mapping[str, str | float]) -> pl.Series:
    """Each cell that `meanings` explains, in any case, as a number or `SKIP`."""
    known = {word.strip().lower() or BLANK: str(meaning) for word, meaning in meanings.items()}
    for meaning in set(known.values()) - {SKIP}:
        number = pl.Series([meaning]).cast(pl.Float64, strict=False)[0]
        if number is None or not math.isfinite(number):
            raise InputError(
                f"{brief(meaning)} is no grade",
                place="--grade",
                hint=f"Write a number or {SKIP}, like --grade ja=1.",
            )
    words = cells.str.to_lowercase().fill_null(BLANK)
    return words.replace_strict(known, default=cells, return_dtype=pl.String) if known else cells


def refuse_unexplained(table: Table, name: str, needs_grade: pl.Series) -> None:
    """Whatever the column is called, a blank among grades is not taken for relevant."""
    cells = table.text(name)
    numbers, unreadable = table.try_numbers(name, yes_no=True)
    blank = cells.is_null() & needs_grade & bool(cells.count())
    unreadable |= numbers.is_nan().fill_null(False) & needs_grade
    table.refuse(
        unreadable & cells.str.starts_with("["),
        lambda row: f"{name} is the list {brief(row[name])}",
        'Give each document a row, or write documents with their grades, like {"a": 2, "b": 0}.',
    )
    words = cells.filter(unreadable).str.to_lowercase().unique(maintain_order=True).head(6)
    options = " ".join(f"--grade {shlex.quote(f'{word}=N')}" for word in words)
    table.refuse(
        unreadable,
        lambda row: f"{name} is {brief(row[name])}, not a number or yes or no",
        f"Say what each means, with 1 for relevant and 0 for not as N: {options}"
        + f" --grade {BLANK}=N" * blank.any()
        + ". If these are no grades, add --column grade=.",
    )
    table.refuse(
        blank,
        lambda _: f"{name} is blank, which could mean no or not yet judged",
        f"Add --grade {BLANK}=0 for no, --grade {BLANK}=1 for yes, or --grade {BLANK}={SKIP} for not judged.",
    )
