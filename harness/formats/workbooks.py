"""xlsx workbooks. Every cell is read as the text that a CSV file would hold."""

import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date, time, timedelta
from io import BytesIO
from typing import Any
from zipfile import BadZipFile, ZipFile

import polars as pl

from harness.errors import InputError, Notice, Origin
from harness.formats.delimited import HEADER_WITHIN, Header, NoHeader, as_table, column_names, header_place
from harness.formats.expansion import check_workbook
from harness.formats.source import Source
from harness.formats.table import Table, is_id_name, numbered
from harness.phrases import brief, some

MOST_ROWS = 1_048_575
# A spreadsheet keeps 15 digits of a number.
_EXACT_BELOW = 1e15
_WIDEST, _LINE_HEIGHT, _MOST_LINES = 80, 15, 20
# A formula that failed, or that no spreadsheet has worked out yet. The library reads both as blank.
_NO_VALUE = re.compile(
    rb'<c r="([A-Z]+\d+)"(?:[^>]* t="e"'
    rb'|(?![^>]* t="str")[^>]*><f[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>)'
)
# The library fails to escape `_x0041_x0042_`, so such text is written in runs that end after each `_x`.
_TWO_ESCAPES = re.compile(r"(?:_x[0-9a-fA-F]{4}){2}_")

# What reading a part of a damaged archive raises. SyntaxError is for its XML.
DAMAGED = (
    BadZipFile,
    zlib.error,
    EOFError,
    RuntimeError,
    ValueError,
    LookupError,
    SyntaxError,
    StopIteration,
)

Grid = list[list[Any]]


@dataclass(frozen=True)
class Sheet:
    name: str
    header: Header
    grid: Grid
    # The other sheets that are not empty.
    others: list[str]


def read_workbook(source: Source, key_names: Iterable[str], sheet: str | None = None) -> Table:
    data = source.read()
    found = find_sheet(data, source.origin, key_names, sheet)
    _refuse_lost_values(data, found.name, source.origin)
    table = _as_table(found.grid, found.header, Origin(source.origin.name, "row"))
    message = (
        f"Only the sheet {brief(found.name)} of {source.origin.name} was read, not {some(found.others, 12)}."
    )
    return replace(table, notices=(Notice("unread-sheets", message),)) if found.others else table


def find_sheet(data: bytes, origin: Origin, key_names: Iterable[str], sheet: str | None = None) -> Sheet:
    """The named sheet, or the only one that holds a table."""
    grids = _filled_sheets(data, origin)
    if sheet is not None and sheet not in grids:
        raise origin.error(
            f"no sheet with data is named {brief(sheet)}", hint=f"Choose from {some(grids, 12)}."
        )
    grids = grids if sheet is None else {sheet: grids[sheet]}
    headers = {
        name: header_place([list(map(_spell, row)) for row in grid[:HEADER_WITHIN]], key_names)
        for name, grid in grids.items()
    }
    name, line = next(((name, line) for name, line in headers.items() if line), ("", 0))
    if not line:
        key, first = next(iter(key_names)), next(row for row in next(iter(grids.values())) if any(row))
        raise NoHeader(key, some(filter(None, first), 12), origin.name)
    grid = grids.pop(name)
    # A sheet that is as wide as the table may be more of it, without the header.
    if rivals := [other for other, cells in grids.items() if headers[other] or len(cells[0]) >= len(grid[0])]:
        raise origin.error(
            f"several sheets hold data: {some([name, *rivals], 12)}",
            hint="Put the rows on one sheet, or choose one with harness labels import --sheet NAME.",
        )
    header = Header(line, "", [(_spell(cell) or "").strip() for cell in grid[line - 1]])
    return Sheet(name, header, grid, list(grids))


def _filled_sheets(data: bytes, origin: Origin) -> dict[str, Grid]:
    from python_calamine import CalamineError, CalamineWorkbook

    grids = {}
    try:
        if data.startswith(b"PK"):
            check_workbook(data, origin)
        book = CalamineWorkbook.from_filelike(BytesIO(data))
        for name in book.sheet_names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=True)
            grid: Grid = sheet.to_python(skip_empty_area=False)
            # A cell that is merged over several rows speaks for each.
            for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
                for row in grid[top + 1 : bottom + 1]:
                    row[left : left + 1] = grid[top][left : left + 1]
            if any(cell != "" for row in grid for cell in row):
                grids[name] = grid
    except InputError:
        raise
    except (CalamineError, *DAMAGED):
        raise origin.error(
            "this is a zip archive, or a spreadsheet that is damaged, locked or not xlsx",
            hint="Unpack the archive, or save the spreadsheet again as .xlsx with no password.",
        ) from None
    if not grids:
        raise origin.error("it is empty", hint="Check the step that writes it.")
    return grids


def sheet_part(archive: ZipFile, sheet: str) -> str:
    """The name of a sheet's XML in the archive."""
    from xml.etree.ElementTree import fromstring

    entry = next(
        each for each in fromstring(archive.read("xl/workbook.xml")).iter() if each.get("name") == sheet
    )
    link = next(value for key, value in entry.items() if key.endswith("}id"))
    links = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
    return target[1:] if target.startswith("/") else f"xl/{target}"


def _refuse_lost_values(data: bytes, sheet: str, origin: Origin) -> None:
    try:
        with ZipFile(BytesIO(data)) as archive:
            cells = archive.read(sheet_part(archive, sheet))
    except DAMAGED:  # another kind of workbook, such as .xls
        return
    if (b"<f" in cells or b't="e"' in cells) and (found := _NO_VALUE.search(cells)):
        raise origin.error(
            f"cell {found[1].decode()} holds an error or a formula with no value",
            hint="Correct it in a spreadsheet and save. Type an apostrophe before text that starts with =.",
        )


def _as_table(grid: Grid, header: Header, origin: Origin) -> Table:
    line = header.line
    names, body = column_names(header, origin), grid[line:]
    columns = []
    for index, name in enumerate(names):
        cells = [row[index] for row in body]
        if is_id_name(name):
            for number, cell in enumerate(cells, line + 1):
                if isinstance(cell, date | time | timedelta):
                    raise origin.error(
                        f"{name} is the date or time {cell}, which a spreadsheet may have made of an id",
                        number,
                        hint="Format the column as text, and enter the ids again.",
                    )
        columns.append(pl.Series(name, list(map(_spell, cells)), pl.String))
    return as_table(numbered(pl.DataFrame(columns), origin, line + 1).rows, header, origin)


def _spell(cell: object) -> str | None:
    if isinstance(cell, str):
        return cell or None
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, int | float) and cell % 1 == 0:
        return str(int(cell)) if abs(cell) < _EXACT_BELOW else f"{cell:.14E}"
    return str(cell)


def as_workbook(rows: pl.DataFrame) -> bytes:
    """One sheet, laid out for reading long text and typing beside it."""
    from xlsxwriter import Workbook

    file = BytesIO()
    with Workbook(file, {"in_memory": True, "nan_inf_to_errors": True}) as book:
        sheet = book.add_worksheet()
        heading = book.add_format({"bold": True, "bg_color": "#E7E6E6", "bottom": 1})
        text = book.add_format({"num_format": "@", "text_wrap": True, "valign": "top"})
        value = book.add_format({"valign": "top"})
        lines = pl.repeat(1, rows.height, eager=True)
        for index, column in enumerate(rows):
            is_text = not (column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null))
            spelled = column.cast(pl.String).fill_null("")
            sizes = spelled.str.len_chars()
            widest = _WIDEST if column.name in ("text", "quote") else _WIDEST // 2
            width = max(min(max(sizes, default=0), widest), len(column.name) + 2) + 2
            needed = (sizes * 1.1 / width).ceil().cast(pl.Int32) + spelled.str.count_matches("\n")
            lines = pl.select(pl.max_horizontal(lines, needed)).to_series()
            sheet.set_column(index, index, width, text if is_text else value)
            sheet.write_string(0, index, column.name, heading)
            for number, cell in enumerate(spelled if is_text else column, 1):
                if not is_text:
                    sheet.write(number, index, cell)
                elif _TWO_ESCAPES.search(cell):
                    sheet.write_rich_string(number, index, *re.split("(?<=_x)(?=.)", cell), text)
                elif cell:
                    sheet.write_string(number, index, cell)
        for number, needed_lines in enumerate(lines, 1):
            if needed_lines > 1:
                sheet.set_row(number, _LINE_HEIGHT * min(needed_lines, _MOST_LINES))
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, rows.height, rows.width - 1)
    return file.getvalue()
