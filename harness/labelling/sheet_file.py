"""Saves grades into a sheet's own cells, so that its title, notes and formatting stay."""

from pathlib import Path

import polars as pl

from harness.errors import InputError
from harness.formats.output import write_whole
from harness.formats.source import Source
from harness.formats.table import LINE
from harness.labelling.edits import CannotHold, Edits
from harness.labelling.rewriting import edited
from harness.labelling.sheet import as_sheet, load_table, own_names, with_whole_grades

_GRADING = ["grade", "source"]


class SheetFile:
    def __init__(self, path: Path, hint: str) -> None:
        """`hint` says what to do if the file cannot take grades."""
        self.path, self._hint = path, hint
        self._table = load_table(path)
        self.sheet = as_sheet(self._table)

    def check_editable(self) -> None:
        """Tries a grade in every blank row, before anyone has worked on them."""
        self._edited(self.sheet.rows.with_columns(pl.col("grade").fill_null(0)))

    def save(self, rows: pl.DataFrame, copy: Path | None = None) -> None:
        """`rows` are the sheet's in their order, with other grades and sources, and perhaps more or fewer."""
        content = self._edited(rows)
        table = load_table(Source(self.path, content))
        sheet, telling = as_sheet(table), pl.col("^(query_id|doc_id|grade|source)$")
        wanted = rows.select(telling)
        if not sheet.rows.select(wanted.columns).equals(wanted):
            raise self._refusal("the grades so that they read back, as when their cells are merged")
        write_whole(copy or self.path, content)
        if not copy:
            self._table, self.sheet = table, sheet

    def _edited(self, rows: pl.DataFrame) -> bytes:
        names = {name: name for name in (*self._table.columns, *_GRADING)} | own_names(self._table)
        old = self.sheet.rows
        before, after = old.head(rows.height), rows.head(old.height)
        differs = before["grade"].ne_missing(after["grade"]) | before["source"].ne_missing(after["source"])
        changes = after.select(_GRADING).with_columns(before[LINE]).filter(differs)
        additions = rows.slice(old.height).select(name for name in rows.columns if name in names)
        edits = Edits(
            [names[name] for name in _GRADING if names[name] not in self._table.columns],
            [with_whole_grades(changes).rename(names, strict=False)],
            with_whole_grades(additions).rename(names, strict=False),
            set(old[LINE].slice(rows.height)),
        )
        try:
            return edited(Source(self.path), self._table, edits)
        except CannotHold as what:
            raise self._refusal(str(what)) from None

    def _refusal(self, what: str) -> InputError:
        return InputError(f"this file cannot hold {what}", place=str(self.path), hint=self._hint)
