"""Which reports a command writes, and where."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TextIO

from harness.cli.streams import emit, screen_of, tell
from harness.errors import InputError
from harness.formats.output import check_writable, write_whole
from harness.report import csv_report, json_report, terminal
from harness.scoring.scores import Scores


class Format(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"


_BY_SUFFIX = {".txt": Format.table, ".json": Format.json, ".csv": Format.csv}


@dataclass(frozen=True)
class Reports:
    format: Format
    files: list[Path]
    per_query: bool
    by_tag: bool

    def check(self, inputs: Iterable[Path], saved: Path | None = None) -> None:
        check_writable([*self.files, *filter(None, [saved])], inputs)
        for path in self.files:
            _format_of(path)

    def write(self, scores: Scores, stream: TextIO) -> None:
        for path in self.files:
            write_whole(
                path, self._render(scores, _format_of(path), terminal.Screen(120)).encode(errors="replace")
            )
        # JSON and CSV are UTF-8 wherever they go; a table is for whoever reads the terminal.
        encoding = stream.encoding if self.format is Format.table else "utf-8"
        emit(self._render(scores, self.format, screen_of(stream)), stream, encoding)
        if self.format is Format.csv:  # It has no place for warnings.
            for notice in scores.notices:
                tell(f"warning: {notice.message}")

    def _render(self, scores: Scores, format: Format, screen: terminal.Screen) -> str:
        if format is Format.table:
            return terminal.render(scores, per_query=self.per_query, by_tag=self.by_tag, screen=screen)
        render = json_report.render if format is Format.json else csv_report.render
        return render(scores, per_query=self.per_query)


def _format_of(path: Path) -> Format:
    suffix = Path(path.name.removesuffix(".gz")).suffix.lower()
    if suffix not in _BY_SUFFIX:
        raise InputError(
            "its suffix names no report format",
            place=str(path),
            hint=f"End the name in {', '.join(_BY_SUFFIX)}.",
        )
    return _BY_SUFFIX[suffix]
