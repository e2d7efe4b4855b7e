"""Edits the labels in an xlsx workbook, keeping its formatting and its other sheets."""

import re
from io import BytesIO
from itertools import islice
from zipfile import ZipFile

from harness.formats.delimited import HEADER_WITHIN, header_place
from harness.formats.source import Source
from harness.formats.table import QUERY_ID, QUERY_TEXT
from harness.labelling.edits import CannotHold, Edits, as_text

# Parts of a workbook that the library would drop.
_FRAGILE = re.compile(r"xl/(charts|media|pivot|threadedComments|vba|drawings/drawing)")


def edit_workbook(source: Source, edits: Edits) -> bytes:
    from openpyxl import load_workbook  # type: ignore[import-untyped]
    from openpyxl.utils.exceptions import IllegalCharacterError  # type: ignore[import-untyped]

    data = BytesIO(source.read())
    if source.suffix != ".xlsx" or any(map(_FRAGILE.match, ZipFile(data).namelist())):
        raise CannotHold("changes without losing what else the workbook has")
    book = load_workbook(data, rich_text=True)
    for sheet in book.worksheets:
        top = [[str(cell or "").strip() for cell in row] for row in islice(sheet.values, HEADER_WITHIN)]
        if line := header_place(top, (*QUERY_ID, *QUERY_TEXT)):
            break
    else:
        raise CannotHold("a row for each label")
    columns = [*edits.columns, *edits.new_columns]
    last = max(cell.row for row in sheet.iter_rows() for cell in row if cell.value is not None)
    rows = {line: {name: name for name in edits.new_columns}} | edits.changes
    rows |= dict(enumerate(edits.additions, last + 1))
    for (number, cells), texts in zip(
        rows.items(), as_text(list(rows.values()), columns, typed=True), strict=True
    ):
        for name, value in cells.items():
            cell = sheet.cell(number, columns.index(name) + 1)
            try:
                if isinstance(value, str | list):  # Marked as text, it is no formula.
                    cell.value, cell.data_type = texts[columns.index(name)], "s"
                else:
                    cell.value = value
            except (IllegalCharacterError, AttributeError):
                raise CannotHold("control characters, or a change in merged cells") from None
    for number in edits.removals:  # Emptied, as moving rows up would break what refers to them.
        for cell in sheet[number]:
            if cell.value is not None:
                cell.value = None
    book.save(file := BytesIO())
    return file.getvalue()
