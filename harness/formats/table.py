"""Rows with named columns: finding a column by any usual name, and reading its cells."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from harness.errors import Origin
from harness.phrases import brief, some

# The column of line or row numbers. No header can be spelled like this.
LINE = "\0line"

# In each list the first name is the documented one, and wins over the others.
QUERY_ID = ("query_id", "qid", "question_id", "topic_id", "query_no")
QUERY_TEXT = ("query", "question", "query_text", "question_text")
DOC_ID = ("doc_id", "docno", "document_id", "corpus_id", "passage_id", "pid", "doc", "document")
CHUNK_ID = ("id", "chunk_id", "result_id", "node_id")

_YES_NO = {
    **dict.fromkeys(("true", "yes", "y", "relevant"), 1),
    **dict.fromkeys(("false", "no", "n", "irrelevant", "not relevant"), 0),
}
_LARGEST_EXACT: dict[type, int] = {pl.Float32: 2**24, pl.Float64: 2**53}


def simplify(name: str) -> str:
    """`Query ID`, `query-id` and `queryId` are one name."""
    return re.sub(r"[\s_-]", "", name).lower()


def is_named(name: str, names: Iterable[str]) -> bool:
    return simplify(name) in map(simplify, names)


@dataclass(frozen=True)
class Table:
    rows: pl.DataFrame
    origin: Origin
    # True where the format rules out blank cells and white space around them.
    trimmed: bool = False

    @property
    def columns(self) -> list[str]:
        return [name for name in self.rows.columns if name != LINE]

    def find(self, names: Sequence[str]) -> str | None:
        """The one column that goes by any of these names."""
        found = [name for name in self.columns if is_named(name, names[:1])]
        found = found or [name for name in self.columns if is_named(name, names)]
        if len(found) > 1:
            raise self.origin.error(
                f"the columns {some(found)} could each be {names[0]}",
                hint=f"Name the right one {names[0]}, and rename or remove the others.",
            )
        return found[0] if found else None

    def lacks(self, what: str, hint: str) -> Exception:
        return self.origin.error(f"no {what} column among {some(self.columns, 12)}", hint=hint)

    def refuse(self, bad: pl.Series, describe: Callable[[dict[str, Any]], str], hint: str) -> None:
        """Stop at the first row that `bad` marks."""
        if bad.any():
            row = self.rows.row(bad.arg_true()[0], named=True)
            raise self.origin.error(describe(row), row[LINE], hint=hint)

    def text(self, column: str | None) -> pl.Series:
        """Cells without the white space around them. Blank cells, and an absent column, are null."""
        if column is None:
            return pl.Series(dtype=pl.String).clear(self.rows.height)
        cells = self.rows[column]
        if cells.dtype.is_nested() or cells.dtype == pl.Object:
            self.refuse(
                cells.is_not_null(),
                lambda row: f"{column} is {brief(row[column])}, not a single value",
                f"Give one {column} a row.",
            )
            return self.text(None)
        if self.trimmed or cells.dtype.is_numeric():
            return cells.cast(pl.String)
        return trim(cells.cast(pl.String))

    def ids(self, column: str | None) -> pl.Series:
        """Ids are text, and the integer 7 is the id 7. A float may have lost digits, so it is refused."""
        if column is None or not (
            self.rows[column].dtype.is_float() or self.rows[column].dtype == pl.Boolean
        ):
            return self.text(column)
        cells = self.rows[column]
        if cells.dtype.is_float():
            cells = cells.fill_nan(None)
            exact = (cells == cells.floor()) & (cells.abs() < _LARGEST_EXACT.get(type(cells.dtype), 0))
            if cells.has_nulls() and exact.all():  # pandas stores integers with gaps as floats
                return cells.cast(pl.Int64).cast(pl.String)
        self.refuse(
            cells.is_not_null(),
            lambda row: f"{column} is {brief(row[column])}, but an id is text or an integer",
            "Store ids as text (in pandas, read them with dtype=str).",
        )
        return self.text(None)

    def numbers(self, column: str, *, yes_no: bool = False) -> pl.Series:
        """Cells as 64-bit floats; blank ones are null."""
        numbers, unreadable = self.try_numbers(column, yes_no=yes_no)
        self.refuse(
            unreadable,
            lambda row: f"{column} is {brief(row[column])}, not a number" + " or yes or no" * yes_no,
            "Write a number such as 1 or 0.5, with a decimal point and no thousands separator.",
        )
        return numbers

    def try_numbers(self, column: str, *, yes_no: bool = False) -> tuple[pl.Series, pl.Series]:
        """The numbers, and which cells hold something else."""
        cells = self.rows[column]
        if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
            cells = cells.cast(pl.Float64)
        elif cells.dtype != pl.String:
            cells = self.text(column)
        numbers = cells.cast(pl.Float64, strict=False)
        if numbers.null_count() > cells.null_count():
            cells = trim(cells)
            # A comma before exactly three digits could also separate thousands.
            thousands = cells.str.contains(r"^[+-]?[1-9]\d{0,2},\d{3}$")
            decimal_comma = (cells.str.contains(r"^[+-]?\d+,\d+$") & ~thousands).any()
            spelled = cells.str.replace(",", ".", literal=True) if decimal_comma else cells
            numbers = spelled.cast(pl.Float64, strict=False)
            if yes_no:
                words = cells.str.to_lowercase().replace_strict(
                    _YES_NO, default=None, return_dtype=pl.Float64
                )
                numbers = numbers.fill_null(words)
        return numbers, numbers.is_null() & cells.is_not_null()

    def plural(self, column: str) -> pl.Series:
        """A column whose name says that a cell may hold several values, as lists."""
        lists = self.lists(column)
        return split_list(self.ids(column)) if lists is None else lists

    def lists(self, column: str) -> pl.Series | None:
        """The column as lists, if it holds lists or their spelling in JSON or Python; else None."""
        cells = self.rows[column]
        if isinstance(cells.dtype, pl.Array):
            return cells.arr.to_list()
        if isinstance(cells.dtype, pl.List):
            return cells
        if cells.dtype != pl.String or not cells.str.starts_with("[").any():
            return None
        item = r"""(?:'[^'\\]*'|"[^"\\]*"|[^\s,'"\[\]{}()]+)"""
        cells = trim(cells)
        spelled = cells.str.contains(rf"^\[\s*(?:{item}[\s,]*)*\]$")
        if not spelled.any():
            return None
        self.refuse(
            ~spelled,
            lambda row: f"{column} is {brief(row[column])}, but other rows hold a plain list",
            'Write every cell like ["a", "b"], or give one id a row.',
        )
        unquoted = pl.element().str.replace(r"""(?s)^['"](.*)['"]$""", "$1")
        return cells.str.extract_all(item).list.eval(unquoted)


def trim(cells: pl.Series) -> pl.Series:
    cells = cells.str.strip_chars()
    return cells.replace("", None) if (cells == "").any() else cells


def split_list(cells: pl.Series) -> pl.Series:
    value = pl.element().str.strip_chars()
    return cells.str.extract_all("[^;,|\n]+").list.eval(value.filter(value != ""))


def numbered(rows: pl.DataFrame, origin: Origin, first: int = 1) -> Table:
    return Table(rows.with_row_index(LINE, first), origin)


def column_of(name: str, values: list[Any]) -> pl.Series:
    """Python values as a column. Mixed types become text, so that nothing is coerced or lost."""
    types = set(map(type, values)) - {type(None)}
    if types <= {str}:
        return pl.Series(name, values, pl.String)
    if types == {bool}:
        return pl.Series(name, values, pl.Boolean)
    if types == {float}:
        return pl.Series(name, values, pl.Float64)
    if types == {int}:
        numbers = pl.Series(name, values, pl.Int64, strict=False)
        if numbers.null_count() == values.count(None):
            return numbers
    if any(map(_is_list_type, types)):
        lists = [
            None if value is None else list(map(_spell, value if _is_list_type(type(value)) else [value]))
            for value in values
        ]
        return pl.Series(name, lists, pl.List(pl.String))
    return pl.Series(name, list(map(_spell, values)), pl.String)


def _is_list_type(kind: type) -> bool:
    return hasattr(kind, "__len__") and not issubclass(kind, str | bytes | Mapping)


def _spell(value: object) -> str | None:
    return None if value is None else str(value)
