"""Rows with named columns: finding a column by any usual name, and reading its cells."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import polars as pl

from harness import limits
from harness.errors import Notice, Origin
from harness.formats.cells import LIST_START, parse_container
from harness.phrases import brief, some

# The column of line or row numbers. No header can be spelled like this.
LINE = "\0line"

# In each list the first name is the documented one, and wins over the others.
QUERY_ID = ("query_id", "qid", "question_id", "topic_id", "query_no")
QUERY_TEXT = (
    "query",
    "question",
    "query_text",
    "question_text",
    "user_query",
    "user_question",
    "search_query",
)
DOC_ID = ("doc_id", "docno", "document_id", "corpus_id", "passage_id", "pid", "doc", "document")
CHUNK_ID = ("id", "chunk_id", "result_id", "node_id")

LIST_HINT = 'Write the whole list as JSON, like ["a", "b"], with no "...", or give one value a row.'

_YES_NO = {
    **dict.fromkeys(("true", "yes", "y", "relevant", "good", "correct", "positive"), 1),
    **dict.fromkeys(
        ("false", "no", "n", "irrelevant", "not relevant", "bad", "incorrect", "wrong", "negative"), 0
    ),
}
# How R, spreadsheets and Python write a blank.
_BLANKS = ("na", "n/a", "#n/a", "nan", "<na>", "null", "none")
_LARGEST_EXACT: dict[type, int] = {pl.Float32: 2**24, pl.Float64: 2**53}


@lru_cache(maxsize=2 * limits.COLUMNS)
def simplify(name: str) -> str:
    """`Query ID`, `query-id` and `queryId` are one name, as are `relevant?` and `Relevant (0-3)`."""
    return re.sub(r"[\s_?:-]|\((\d[^()]*|y(es)?/no?)\)", "", name.lower())


def is_named(name: str, names: Iterable[str]) -> bool:
    return simplify(name) in map(simplify, names)


def is_id_name(name: str) -> bool:
    return is_named(name, (*QUERY_ID, *DOC_ID, *CHUNK_ID))


@dataclass(frozen=True)
class Table:
    rows: pl.DataFrame
    origin: Origin
    # True where the format rules out blank cells and white space around them.
    trimmed: bool = False
    notices: tuple[Notice, ...] = ()

    @property
    def columns(self) -> list[str]:
        return [name for name in self.rows.columns if name != LINE]

    def find(self, names: Sequence[str]) -> str | None:
        """The one column that goes by any of these names."""
        wanted = list(map(simplify, names))
        found = [name for name in self.columns if simplify(name) in wanted]
        found = [name for name in found if simplify(name) == wanted[0]] or found
        if len(found) > 1:
            raise self.origin.error(
                f"the columns {some(found)} could each be {names[0]}",
                hint=f"Name the right one {names[0]}, and rename or remove the others.",
            )
        return found[0] if found else None

    def lacks(self, what: str, hint: str) -> Exception:
        return self.origin.error(
            f"no {what} column; the columns are {some(self.columns, 12) or 'none'}", hint=hint
        )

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
        if kind := {pl.Binary: "bytes", pl.Duration: "durations"}.get(type(cells.dtype)):
            raise self.origin.error(
                f"{column} holds {kind}", hint="Store it as text (in pandas: astype(str))."
            )
        if cells.dtype.is_float():
            cells = cells.fill_nan(None)
        if self.trimmed or cells.dtype.is_numeric():
            return cells.cast(pl.String)
        return trim(cells.cast(pl.String))

    def optional(self, names: Sequence[str], blanks: Sequence[str] = ()) -> pl.Series:
        """The text of a column that holds no ids, where `NA` and the like mean blank."""
        cells = self.text(self.find(names))
        if cells.null_count() == len(cells):
            return cells
        return cells.set(cells.str.to_lowercase().is_in([*_BLANKS, *blanks]).fill_null(False), None)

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
        """Cells as 64-bit floats; blank ones are null, and `NA` is NaN."""
        numbers, unreadable = self.try_numbers(column, yes_no=yes_no)
        self.refuse(
            unreadable,
            lambda row: f"{column} is {brief(row[column])}, not a number" + " or yes or no" * yes_no,
            "Write a number such as 1 or 0.5, with a decimal point and no thousands separator"
            + ("; or yes or no, in English." if yes_no else "."),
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
            decimal_comma = (cells.str.contains(r"^[+-]?\d+,\d+([eE][+-]?\d+)?$") & ~thousands).any()
            spelled = cells.str.replace(",", ".", literal=True) if decimal_comma else cells
            numbers = spelled.cast(pl.Float64, strict=False)
            words = dict.fromkeys(_BLANKS, float("nan")) | (_YES_NO if yes_no else {})
            meanings = cells.str.to_lowercase().replace_strict(
                list(words), list(map(float, words.values())), default=None, return_dtype=pl.Float64
            )
            numbers = numbers.fill_null(meanings)
        return numbers, numbers.is_null() & cells.is_not_null()

    def lists(self, column: str, *, plural: bool, separators: str = ";|\n,") -> list[Any] | None:
        """Each cell as a Python container, or None where blank; or None if the column has single values.

        Under a `plural` name, a cell with no brackets is a list too, such as `a;b`.
        """
        cells = self.rows[column]
        if isinstance(cells.dtype, pl.List | pl.Array):
            return cells.to_list()
        if not plural and (cells.dtype != pl.String or not _any_starts_with(cells, "[", "array(")):
            return None
        cells = self.ids(column)
        bracketed = cells.str.contains(r"(?s)^(\[.*\]|\{.*\}|\(.*\))$" if plural else r"(?s)^\[.*\]$")
        bracketed |= cells.str.contains(LIST_START)
        if not plural and not bracketed.any():
            return None
        # One separator for the column, so that `Paris, Texas;Rome` is two values.
        marks = (
            mark for mark in separators if cells.filter(~bracketed).str.contains(mark, literal=True).any()
        )
        separator = next(marks, None) if plural else None
        if separator:
            for other in marks:
                self._refuse_mixed(column, cells.set(bracketed.fill_null(False), None), separator, other)

        def parse(cell: str | None, has_brackets: bool) -> Any:
            if cell is None or has_brackets:
                return cell and parse_container(cell)
            return list(filter(None, map(str.strip, cell.split(separator)))) if separator else [cell]

        parsed = list(map(parse, cells, bracketed))
        self.refuse(
            pl.Series([each is None for each in parsed], dtype=pl.Boolean) & bracketed,
            lambda row: f"cannot read {brief(row[column])} as a list",
            LIST_HINT,
        )
        return parsed

    def _refuse_mixed(self, column: str, cells: pl.Series, separator: str, other: str) -> None:
        """Unless a cell with both marks shows that the other one belongs to the values."""
        has_other = cells.str.contains(other, literal=True)
        if not (has_other & cells.str.contains(separator, literal=True)).any():
            self.refuse(
                has_other,
                lambda row: f"{brief(row[column])} could be one value or several, beside {separator!r} lists",
                'Split every cell by one mark, or write this one as JSON, like ["a", "b"].',
            )


def plain_names(names: list[str], origin: Origin, line: int | None = None) -> list[str]:
    """Polars takes `*` and `^...$` for patterns, but not with a space after them."""
    if len(names) > limits.COLUMNS + (LINE in names):
        raise origin.error(
            f"it has more than {limits.COLUMNS:,} columns",
            line,
            hint="Keep the columns that you need, and give each result or label a row.",
        )
    names = [f"{name} " if name == "*" or (name[:1] == "^" and name[-1] == "$") else name for name in names]
    if len(set(names)) < len(names):
        [(repeated, _)] = Counter(names).most_common(1)
        raise origin.error(
            f"two columns are named {brief(repeated)}", line, hint="Rename or remove one of them."
        )
    return names


def side_by_side(columns: Sequence[pl.Series], origin: Origin) -> pl.DataFrame:
    names = plain_names([each.name for each in columns], origin)
    return pl.DataFrame(
        [each if each.name == name else each.alias(name) for each, name in zip(columns, names, strict=True)]
    )


class ReadWhole(Exception):
    """A block of a table cannot be understood without the others."""


@dataclass(frozen=True)
class TableBlocks:
    """A table that may be too large to hold. `read` gives at least one block, and may raise `ReadWhole`."""

    origin: Origin
    read: Callable[[], Iterator[Table]]
    whole: Callable[[], Table]


def _any_starts_with(cells: pl.Series, *starts: str) -> bool:
    return any(cells.str.starts_with(start).any() for start in starts)


def trim(cells: pl.Series) -> pl.Series:
    cells = cells.str.strip_chars()
    return cells.replace("", None) if (cells == "").any() else cells


def numbered(rows: pl.DataFrame, origin: Origin, first: int = 1) -> Table:
    plain_names([LINE, *rows.columns], origin)
    return Table(rows.with_row_index(LINE, first), origin)
