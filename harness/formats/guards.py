"""Keeps text whole on its way through a spreadsheet, and gives it back as it was."""

import re
from collections.abc import Callable

import polars as pl

# How a cell starts that a spreadsheet would run.
FORMULA = r"(?:[\t\r\n]|\s*[=+\-@])"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
# What a spreadsheet would turn into a number, a date or a truth value.
_VALUE = (
    r"\s*(?i:true|false|[$€£(.]*[0-9][0-9.,:/ \-]*(?:e[+-]?[0-9]+|t[0-9:.]+z?|[%)$€£]|[ap]m)?"
    rf"|(?:[0-9]+[ /\-]?)?{_MONTH}[ /\-]?[0-9][0-9, /\-]*|[0-9]+[ /\-]?{_MONTH})\s*$"
)
_AT_RISK = rf"(?:{FORMULA}|#|{_VALUE})"
# People write `'--force' flag`, and that apostrophe is no guard. So such text is guarded with two.
_QUOTED_WORD = r"[=+\-@#0-9][^'\s]*'(?:[\s?,.:]|$)"
_WHOLE_NUMBER = r"0|-?[1-9][0-9]{0,10}"
_FRACTION = r"-?(?:0|[1-9][0-9]{0,4})\.[0-9]{0,5}[1-9]"
# What a spreadsheet makes of a long id that it took for a number.
ROUNDED = r"-?[0-9][.,][0-9]+E\+[1-9][0-9]$"
# A cell holds 32,767 UTF-16 units, and a character takes up to two.
CELL_UNITS, _PIECE = 32_000, 16_000


def guard(cells: pl.Series, *, typed: bool = False) -> pl.Series:
    """An apostrophe before what a spreadsheet would run or convert.

    A `typed` file marks text as text, so only what looks guarded, rounded or commented out needs one.
    """
    # Where the decimal mark is a comma, the id 1.5 becomes the first of May.
    plain = _WHOLE_NUMBER if cells.name.lower().endswith("id") else f"{_WHOLE_NUMBER}|{_FRACTION}"
    pattern = f"^(?:'+{_AT_RISK}|#|{ROUNDED})" if typed else f"^'*{_AT_RISK}"

    def guarded(cell: pl.Expr) -> pl.Expr:
        return (
            pl.when(cell.str.contains(f"^(?:{plain})$|^'{_QUOTED_WORD}"))
            .then(cell)
            .when(cell.str.contains(f"^'*{_QUOTED_WORD}"))
            .then("''" + cell)
            .otherwise("'" + cell)
        )

    return _changed(cells, pattern, guarded)


def guard_formulas(cells: pl.Series) -> pl.Series:
    """For text that programs read too: an apostrophe only before what a spreadsheet would run."""
    return _changed(
        cells,
        f"^{FORMULA}",
        lambda cell: pl.when(cell.str.contains("^-[0-9]+$")).then(cell).otherwise("'" + cell),
    )


def _unguard(cells: pl.Series) -> pl.Series:
    def bare(cell: pl.Expr) -> pl.Expr:
        is_doubled = cell.str.contains(f"^'+{_QUOTED_WORD}")
        return pl.when(is_doubled).then(cell.str.strip_prefix("''")).otherwise(cell.str.strip_prefix("'"))

    return _changed(cells, f"^'+{_AT_RISK}", bare) if cells.str.starts_with("'").any() else cells


def _changed(cells: pl.Series, pattern: str, change: Callable[[pl.Expr], pl.Expr]) -> pl.Series:
    """Only the cells that match are worked on, as a change copies their text."""
    if (found := cells.str.contains(pattern).arg_true()).is_empty():
        return cells
    new = cells.gather(found).to_frame("cell").select(change(pl.col("cell"))).to_series()
    return cells.clone().scatter(found, new)


def protect(rows: pl.DataFrame, *, typed: bool = False) -> pl.DataFrame:
    """Guard all text. What is too long for a cell goes on in columns named like `text (continued 1)`."""
    columns, overflow = [], []
    for column in rows:
        if column.dtype == pl.String:
            column, *rest = (guard(piece, typed=typed) for piece in _pieces(column))
            overflow += rest
        columns.append(column)
    headed = pl.DataFrame([*columns, *overflow])
    headed.columns = guard(pl.Series(headed.columns, dtype=pl.String), typed=typed).to_list()
    return headed


def _pieces(cells: pl.Series) -> list[pl.Series]:
    if not (cells.str.len_bytes() > CELL_UNITS).any():
        return [cells]
    sizes = cells.str.len_chars()
    is_long = (sizes + cells.str.count_matches(r"[\x{10000}-\x{10ffff}]") > CELL_UNITS).fill_null(False)
    starts = range(_PIECE, max(sizes.filter(is_long), default=0), _PIECE)
    return [
        cells.str.head(_PIECE).zip_with(is_long, cells),
        *(
            cells.str.slice(start, _PIECE).set(~is_long, None).alias(f"{cells.name} (continued {number})")
            for number, start in enumerate(starts, 1)
        ),
    ]


def restore(rows: pl.DataFrame) -> pl.DataFrame:
    """The reverse of `protect`."""
    columns: dict[str, pl.Series] = {}
    taken = set(rows.columns)
    for bare, column in zip(_unguard(pl.Series(rows.columns)), rows.get_columns(), strict=True):
        name = column.name if bare in taken else bare
        column = _unguard(column) if column.dtype == pl.String else column
        if (piece := re.fullmatch(r"(.+) \(continued \d+\)", name)) and piece[1] in columns:
            columns[piece[1]] += column.fill_null("")
        else:
            columns[name] = column
    return pl.DataFrame(columns)
