"""Edits cells of an xlsx workbook, and leaves all else in it as it was.

The sheet's XML is changed in place, as a library that loads a workbook drops charts, images and the values
of formulas when it saves.
"""

import re
from io import BytesIO
from xml.sax.saxutils import escape
from zipfile import ZipFile

from harness.formats.expansion import column_index
from harness.formats.guards import CELL_UNITS
from harness.formats.source import Source
from harness.formats.table import QUERY_ID, QUERY_TEXT
from harness.formats.workbooks import DAMAGED, MOST_ROWS, find_sheet, sheet_part
from harness.labelling.edits import CannotHold, Cells, Edits, as_text

# Cells by their column, from 0.
Values = dict[int, object]

_ROWS = re.compile(r"(?s)<sheetData>(.*)</sheetData>")
_ROW = re.compile(r"(?s)<row\b([^>]*?)(?:/>|>(.*?)</row>)")
_CELL = re.compile(r"(?s)<c\b([^>]*?)(?:/>|>.*?</c>)")
# What XML cannot carry, and text that looks like the escape for it.
_TO_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9a-fA-F]{4}_)")
_UNUSUAL = "changes, until a spreadsheet has saved it as .xlsx"


def edit_workbook(source: Source, edits: Edits) -> bytes:
    if source.suffix != ".xlsx":
        raise CannotHold(_UNUSUAL)
    data = source.read()
    sheet = find_sheet(data, source.origin, (*QUERY_ID, *QUERY_TEXT))
    columns = {name: index for index, name in enumerate([*sheet.header.names, *edits.new_columns])}
    last = max(number for number, row in enumerate(sheet.grid, 1) if any(cell != "" for cell in row))
    if last + edits.additions.height > MOST_ROWS + 1:
        raise CannotHold("so many rows")
    named: dict[int, Cells] = {sheet.header.line: {name: name for name in edits.new_columns}}
    named |= edits.by_line(lambda rows: as_text(rows, typed=True))
    named |= enumerate(as_text(edits.additions, typed=True).iter_rows(named=True), last + 1)
    # Emptied, as moving rows up would break what refers to them.
    rows: dict[int, Values] = {number: dict.fromkeys(range(len(sheet.grid[0]))) for number in edits.removals}
    for number, cells in named.items():
        rows.setdefault(number, {columns[name]: value for name, value in cells.items()})

    try:
        return _repacked(data, sheet.name, rows)
    except DAMAGED:  # in a part that reading its cells did not touch
        raise CannotHold(_UNUSUAL) from None


def _repacked(data: bytes, sheet: str, rows: dict[int, Values]) -> bytes:
    with ZipFile(BytesIO(data)) as old, ZipFile(file := BytesIO(), "w") as new:
        part = sheet_part(old, sheet)
        for entry in old.infolist():
            content = old.read(entry)
            if entry.filename == part:
                content = _with_rows(content.decode(), rows).encode()
            elif entry.filename == "xl/workbook.xml" and b"fullCalcOnLoad" not in content:
                # A formula that counts the grades is now out of date.
                content = content.replace(b"<calcPr", b'<calcPr fullCalcOnLoad="1"')
            new.writestr(entry, content, compresslevel=1)
    return file.getvalue()


def _with_rows(xml: str, edited: dict[int, Values]) -> str:
    if not (body := _ROWS.search(xml)):
        raise CannotHold(_UNUSUAL)
    head = xml[: body.start(1)]
    rows = {int(_place(row[1])): row[0] for row in _ROW.finditer(body[1])}
    styles = [
        (range(int(_attribute(column, "min")) - 1, int(_attribute(column, "max"))), style)
        for column in re.findall(r"<col\b[^>]*", head)
        if (style := _attribute(column, "style"))
    ]
    for number, values in edited.items():
        if values:
            rows[number] = _with_cells(rows.get(number, f'<row r="{number}"/>'), number, values, styles)
    if size := re.search(r'<dimension ref="[^"]*?([A-Z]+)\d+"', head):
        widest = max(_index(size[1]), *(max(values, default=0) for values in edited.values()))
        head = head.replace(size[0], f'<dimension ref="A1:{_letters(widest)}{max(rows)}"')
    return head + "".join(rows[number] for number in sorted(rows)) + xml[body.end(1) :]


def _with_cells(row: str, number: int, values: Values, styles: list[tuple[range, str]]) -> str:
    """A cell keeps its style. A new one takes its row's, or else its column's."""
    [(attributes, content)] = _ROW.findall(row)
    cells = {_index(_place(cell[1])): cell[0] for cell in _CELL.finditer(content)}
    for index, value in values.items():
        if re.search(r"<f\b", old := cells.get(index, "")):
            raise CannotHold(f"a value in place of the formula in {_letters(index)}{number}")
        inherited = _attribute(attributes, "s") or next((each for span, each in styles if index in span), "")
        style = _attribute(old.partition(">")[0], "s") if old else inherited
        cells[index] = f'<c r="{_letters(index)}{number}" s="{style or 0}"{_content(value)}</c>'
    attributes = re.sub(r' spans="[^"]*"', "", attributes)
    return f"<row{attributes}>{''.join(cells[index] for index in sorted(cells))}</row>"


def _content(value: object) -> str:
    if value is None:
        return ">"
    if not isinstance(value, str):
        return f"><v>{value}</v>"
    if len(value.encode("utf-16")) > 2 * CELL_UNITS:
        raise CannotHold(f"a text of {len(value):,} characters in one cell")
    text = _TO_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", escape(value))
    return f' t="inlineStr"><is><t xml:space="preserve">{text}</t></is>'


def _attribute(tag: str, name: str) -> str:
    return found[1] if (found := re.search(rf"""\s{name}=["']([^"']*)""", tag)) else ""


def _place(tag: str) -> str:
    if not (place := _attribute(tag, "r")):
        raise CannotHold(_UNUSUAL)
    return place


def _letters(index: int) -> str:
    return (_letters(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)


def _index(place: str) -> int:
    return column_index(place.rstrip("0123456789"))
