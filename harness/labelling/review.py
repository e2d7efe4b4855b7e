"""A person's way through a sheet. Each grade is on disk before the next row is shown."""

from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

import polars as pl

from harness.errors import InputError
from harness.formats.output import check_new_table, check_writable
from harness.formats.table import LINE, Table
from harness.labelling.sheet import END, PARENT, PERSON, START, read_sheet, write_sheet
from harness.labelling.sheet_file import SheetFile
from harness.provenance import is_from_model

_WHICH = ["query_id", "doc_id", "text"]
_PLAIN_COPY = "Save the rows to grade as a CSV file of their own."


class Review:
    def __init__(
        self, path: Path, rows: pl.DataFrame, name: str | None, write: Callable[[pl.DataFrame], None]
    ) -> None:
        """`write` is given all the rows after each grade."""
        self.path, self._rows, self._write = path, rows, write
        self._source = f"{PERSON}:{name}" if name else PERSON
        self._waiting = deque(rows["grade"].is_null().arg_true())
        # Each row that was passed, with the source that it had.
        self._passed: list[tuple[int, str | None]] = []
        self._stamp = _stamp(path)

    @classmethod
    def of_blanks(cls, path: Path, name: str | None = None) -> "Review":
        file = SheetFile(path, _PLAIN_COPY)
        rows = _rows(file.sheet)
        file.check_editable()
        check_writable([path], [])
        return cls(path, rows, name, file.save)

    @classmethod
    def of_models_rows(cls, path: Path, output: Path, name: str | None = None) -> "Review":
        """They come in random order, so that wherever a person stops, their rows are a fair sample."""
        sheet = _rows(read_sheet(path))
        rows = sheet.filter(pl.col("grade").is_not_null(), is_from_model())
        if rows.is_empty():
            raise InputError(
                "no row has a model's grade",
                place=str(path),
                hint="Run harness labels judge, or remove --recheck.",
            )
        check_writable([output], [path])
        # Other columns may hold the model's reasons.
        shown = [name for name in rows.columns if name in {*_WHICH, "query", "title", PARENT, START, END}]
        rows = rows.select(*shown, grade=pl.lit(None, pl.Float64), source=pl.lit(None, pl.String))
        rows = rows.sort(pl.concat_str("query_id", "doc_id").hash())
        if not output.exists():
            check_new_table(output)
            return cls(output, rows, name, lambda rows: _write_graded(output, rows))
        file = SheetFile(output, "Name a new file.")
        done = _rows(file.sheet)
        if done.filter(is_from_model() | pl.col("grade").is_null()).height or not done["text"].count():
            raise InputError(
                "this file is not from an earlier --recheck", place=str(output), hint="Name a new file."
            )
        rows = rows.join(done, on=_WHICH, how="anti", nulls_equal=True, maintain_order="left")
        rows = pl.concat([done, rows], how="diagonal_relaxed")
        return cls(output, rows, name, lambda rows: file.save(rows.drop_nulls("grade")))

    @property
    def total(self) -> int:
        return self._rows.height

    @property
    def graded(self) -> int:
        return self._rows["grade"].count()

    @property
    def current(self) -> dict[str, Any] | None:
        return self._rows.row(self._waiting[0], named=True) if self._waiting else None

    def grade(self, grade: float) -> None:
        row = self._waiting[0]
        source = self._rows["source"][row]
        self._save(row, grade, self._source)
        self._passed.append((self._waiting.popleft(), source))

    def skip(self) -> None:
        row = self._waiting.popleft()
        self._passed.append((row, self._rows["source"][row]))

    def undo(self) -> bool:
        """Goes back a row and clears its grade. False if there is none to go back to."""
        if not self._passed:
            return False
        row, source = self._passed.pop()
        if self._rows["grade"][row] is not None:
            self._save(row, None, source)
        self._waiting.appendleft(row)
        return True

    def _save(self, row: int, grade: float | None, source: str | None) -> None:
        if _stamp(self.path) != self._stamp:
            raise InputError(
                "another program changed this file during the review, so the last grade was not saved",
                place=str(self.path),
                hint="Close it there, and start the review again. It goes on where it stopped.",
            )
        self._rows[row, "grade"], self._rows[row, "source"] = grade, source
        self._write(self._rows)
        self._stamp = _stamp(self.path)


def _write_graded(path: Path, rows: pl.DataFrame) -> None:
    if (graded := rows.drop_nulls("grade")).height:
        write_sheet(path, graded)
    else:
        path.unlink()


def _rows(sheet: Table) -> pl.DataFrame:
    for name in ("query_id", "doc_id"):
        if name not in sheet.columns:
            raise sheet.lacks(name, "Make a sheet with harness labels pool.")
    return sheet.rows.drop(LINE)


def _stamp(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_mtime_ns, path.stat().st_size) if path.exists() else None
