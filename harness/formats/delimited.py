"""CSV and TSV, as programs and spreadsheets write them. Every cell is read as text."""

import csv
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from io import StringIO

import polars as pl

from harness import limits
from harness.errors import InputError, Origin
from harness.formats.guards import ROUNDED, restore
from harness.formats.source import Source
from harness.formats.table import (
    LINE,
    QUERY_ID,
    QUERY_TEXT,
    ReadWhole,
    Table,
    is_id_name,
    is_named,
    numbered,
    plain_names,
    trim,
)
from harness.phrases import brief, count

SEPARATORS = ",\t;|"
# A title or comments may stand above the header.
HEADER_WITHIN = 30
_LONGEST_HEADER = 50 * limits.COLUMNS


class NoHeader(InputError):
    """No row names a key column."""

    def __init__(self, key: str, found: str, place: str) -> None:
        hint = f"Start the file with a line of column names, one of them {key}."
        super().__init__(f"no {key} column in the header {found}", place=place, hint=hint)


@dataclass(frozen=True)
class Header:
    line: int
    separator: str
    names: list[str]


def find_header(source: Source, key_names: Iterable[str]) -> Header | None:
    """The first line that names a key column; a line with other columns too wins over a title."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))  # It starts at 128 kB.
    lines = source.head.splitlines()[:HEADER_WITHIN]
    alone = None
    for number, line in enumerate(lines, 1):
        text = source.decode(line, number)[:_LONGEST_HEADER]
        if re.match(r"#[^,;\t]|\S+\s+Q?0\s+\S+\s+\d", text):  # a comment, or a TREC line
            continue
        for separator in SEPARATORS:
            names = _names(text, separator)
            if any(is_named(name, key_names) for name in names):
                if len(list(filter(None, names))) > 1:
                    below = b"".join(lines[number : number + 1]).decode(errors="replace")
                    own = _names(below[:_LONGEST_HEADER], separator)
                    if header_place([names, own], key_names) == 2:
                        return Header(number + 1, separator, own)
                    return Header(number, separator, names)
                alone = alone or Header(number, separator if len(names) > 1 else "\t", names)
        if len(names := text.split()) > 1 and is_named(names[0], QUERY_ID) and "\t" not in text:
            return Header(number, " ", names)
    return alone


def _names(line: str, separator: str) -> list[str]:
    return [name.strip() for name in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def header_place(rows: Sequence[Sequence[str | None]], key_names: Iterable[str]) -> int | None:
    """As `find_header`, for rows that are already split: the number of the header's row."""
    widths = {
        number: len(set(filter(None, cells)))
        for number, cells in enumerate(rows, 1)
        if any(cell and is_named(cell, key_names) for cell in cells)
    }
    first = min(widths, key=lambda number: (widths[number] == 1, number), default=None)
    # Headings that span several columns stand above the columns' own names.
    return first + 1 if first and widths.get(first + 1, 0) > widths[first] else first


def column_names(header: Header, origin: Origin) -> list[str]:
    names = [name or f"column {number}" for number, name in enumerate(header.names, 1)]
    return plain_names([LINE, *names], origin, header.line)[1:]


def _plain_line_ends(data: bytes, header: Header, source: Source) -> bytes:
    """LF throughout. But where the first line ends in LF, a CR in a quoted cell is part of its text."""
    if b"\r" not in data:
        return data
    if b'"' in data and b"\r" not in source.head.partition(b"\n")[0]:
        return re.sub(rb"(%s)|\r\n?" % _quoted_cell(header), lambda found: found[1] or b"\n", data)
    data = data.replace(b"\r\n", b"\n")
    return data.replace(b"\r", b"\n") if b"\r" in data else data


def _quoted_cell(header: Header) -> bytes:
    edge = rb"[^\r\n" + re.escape(header.separator).encode() + b"]"
    return rb'(?<!%s)"[^"]*+(?:""[^"]*+)*+"(?!%s)' % (edge, edge)


def read_delimited(source: Source, header: Header) -> Table:
    data = _below(header.line, _plain_line_ends(source.read(), header, source))
    return _parse(data, header, source, is_whole=True)


def read_blocks(source: Source, header: Header) -> Iterator[Table]:
    above = header.line
    for block in _whole_rows(source, above):
        data = _below(above, _plain_line_ends(block, header, source))
        yield _parse(data, header, source, is_whole=False)
        above, header = 0, replace(header, line=header.line + data.count(b"\n"))


def _whole_rows(source: Source, first_lines: int) -> Iterator[bytes]:
    """Blocks that do not end inside a quoted cell. The first has at least `first_lines`."""
    held, quotes = list[bytes](), 0
    for block in source.blocks():
        quotes += block.count(b'"') if b'"' in block else 0
        end = _last_row_end(block) if quotes % 2 else len(block)
        has_header = first_lines < 0 or block.count(b"\n", 0, end) > first_lines
        first_lines -= block.count(b"\n") if first_lines >= 0 else 0
        if end and has_header:
            yield b"".join([*held, block[:end]])
            held = []
        if rest := block[end:] if has_header else block:
            held.append(rest)
        if sum(map(len, held)) > limits.LINE_BYTES:  # Most likely a stray quote.
            raise ReadWhole
    if held:
        yield b"".join(held)


def _last_row_end(block: bytes) -> int:
    """In a block that ends inside a quoted cell. 0 if no row ends in it."""
    end, quotes = len(block), 0
    while quotes % 2 == 0 and (quote := block.rfind(b'"', 0, end)) >= 0:
        start = block.rfind(b"\n", 0, quote) + 1
        quotes, end = quotes + block.count(b'"', start, end), start
    return end if quotes % 2 else 0


def _below(lines: int, data: bytes) -> bytes:
    return b"".join(data.split(b"\n", lines)[lines:])


def _parse(data: bytes, header: Header, source: Source, *, is_whole: bool) -> Table:
    """`data` starts below `header.line`."""
    if not data.isascii() and BOM_UTF8 in data:  # Joined files keep theirs.
        data = re.sub(rb"(?m)(%s)|^%s" % (_quoted_cell(header), BOM_UTF8), rb"\1", data)
    names, quoted = column_names(header, source.origin), b'"' in data
    rows = None if header.separator == " " else _parse_regular(data, names, header, source)
    if rows is None:
        if quoted and not is_whole:
            raise ReadWhole
        rows = _parse_irregular(source.decode(data, header.line + 1), names, header, source)
    elif not quoted and data.isascii() and not any(map(data.__contains__, _blanks_besides(header))):
        return replace(as_table(rows, header, source.origin), trimmed=b"'" not in data)
    if header.separator == "\t" and quoted and _swallowed_rows(rows, data, names):
        if not is_whole:
            raise ReadWhole
        rows = _parse_irregular(source.decode(data), names, header, source, quotes=False)
    return as_table(rows, header, source.origin)


def _blanks_besides(header: Header) -> bytes:
    return b" \t\v\f".replace(header.separator.encode(), b"")


def as_table(rows: pl.DataFrame, header: Header, origin: Origin) -> Table:
    """The rows below a header, without what is only there for people and spreadsheets."""
    table = Table(_without_filler(rows, header), origin)
    names = table.columns
    if is_named(names[0], QUERY_ID) and not (hashed := table.rows[names[0]].str.starts_with("#")).all():
        table.refuse(
            hashed,
            lambda row: f"{brief(row[names[0]])} could be an id or a row that is commented out",
            "Start a comment with '# ', or rename the query.",
        )
    for name in filter(is_id_name, names):
        _refuse_rounded(table, name)
    return Table(restore(table.rows), origin)


def _refuse_rounded(table: Table, name: str) -> None:
    if table.rows[name].str.contains("E+", literal=True).any():
        table.refuse(
            table.rows[name].str.contains(f"^{ROUNDED}"),
            lambda row: (
                f"{name} is {brief(row[name])}: a spreadsheet took the id for a number and rounded it"
            ),
            "Format the column as text, and enter the ids again.",
        )


def _swallowed_rows(rows: pl.DataFrame, data: bytes, names: list[str]) -> bool:
    """In TSV written with no quoting, two chance quotes can pass for one long cell of whole rows."""
    spans_rows = pl.any_horizontal(pl.col(pl.String).str.contains(r"(?s)\n.*\t|\t.*\n"))
    if not rows.select(spans_rows.any()).item():
        return False
    return all(line.count(b"\t") == len(names) - 1 for line in data.split(b"\n") if line.strip())


def _parse_regular(data: bytes, names: list[str], header: Header, source: Source) -> pl.DataFrame | None:
    """Polars is fast, but only right where quotes follow RFC 4180, and it cannot name a bad line."""
    quoted = b'"' in data
    if quoted and not re.fullmatch(rb'(?:[^"]*+%s)*+[^"]*+' % _quoted_cell(header), data):
        return None
    with suppress(pl.exceptions.PolarsError):
        rows = pl.read_csv(
            data, has_header=False, separator=header.separator, schema=dict.fromkeys(names, pl.String)
        )
        rows = numbered(rows, source.origin, header.line + 1).rows
        if quoted and data.count(b"\n", 0, -1) >= rows.height:
            breaks = pl.sum_horizontal(pl.col(name).str.count_matches("\n") for name in names)
            rows = rows.with_columns(pl.col(LINE) + breaks.cum_sum() - breaks)
        return rows
    return None


def _parse_irregular(
    text: str, names: list[str], header: Header, source: Source, *, quotes: bool = True
) -> pl.DataFrame:
    reader = csv.reader(
        StringIO(text),
        delimiter=header.separator,
        skipinitialspace=True,
        strict=True,
        quoting=csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE,
    )
    rows: list[list[object]] = []
    line = header.line + 1
    try:
        for cells in reader:
            if extra := [cell for cell in cells[len(names) :] if cell.strip()]:
                raise source.origin.error(
                    f"{brief(extra[0])} stands beyond the header's {count(len(names), 'column')}",
                    line,
                    hint=f"Name every column, and put quotes around a cell that has {header.separator!r}.",
                )
            rows.append([line, *cells[: len(names)], *[None] * (len(names) - len(cells))])
            line = header.line + reader.line_num + 1
    except csv.Error as error:
        if quotes and header.separator == "\t":  # Many programs write TSV with no quoting at all.
            return _parse_irregular(text, names, header, source, quotes=False)
        raise source.origin.error(
            f"cannot read {brief(text.split(chr(10))[line - header.line - 1])}: {error}",
            line,
            hint='Close the quoted cell, and write a quote inside it twice: "a ""quoted"" word".',
        ) from None
    return pl.DataFrame(rows, {LINE: pl.UInt32, **dict.fromkeys(names, pl.String)}, orient="row")


def _without_filler(rows: pl.DataFrame, header: Header) -> pl.DataFrame:
    """Drop blank rows, comments, Markdown's rules, and a header that joined files repeat."""
    # A run repeats each query's id many times.
    stretches = trim(rows.to_series(1).rle().struct["value"])
    is_odd = stretches.str.contains("^# |--|```") | (stretches == header.names[0])
    if not stretches.has_nulls() and not is_odd.any():
        return rows
    first = trim(rows.to_series(1))
    comment = first.str.starts_with("# ").fill_null(False) & (not is_named(header.names[0], QUERY_TEXT))
    if comment.any() and not is_id_name(header.names[0]):
        # A passage may start with a Markdown heading.
        filled = rows.select(
            pl.sum_horizontal(trim(column).is_not_null() for column in rows.get_columns()[1:])
        )
        comment &= (filled.to_series() == 1) & ~first.str.contains("\n").fill_null(False)
    cells = [column.str.strip_chars().fill_null("") for column in rows.get_columns()[1:]]
    blank = pl.all_horizontal(column.str.contains("^(:?--+:?|```)?$") for column in cells)
    again = pl.all_horizontal(column == name for column, name in zip(cells, header.names, strict=True))
    return rows.filter(~comment, ~blank, ~again)
