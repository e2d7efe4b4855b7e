"""Which reports a command writes, and where."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from harness.cli.streams import emit, screen_of, tell
from harness.errors import InputError
from harness.formats.output import check_writable, write_whole

if TYPE_CHECKING:
    from harness.report.reports import Detail, Report

_BY_SUFFIX = {
    ".txt": "table",
    ".json": "json",
    ".csv": "csv",
    ".md": "markdown",
    ".xml": "junit",
    ".html": "html",
    ".htm": "html",
}


@dataclass(frozen=True)
class Reporting:
    # The command's own choices, which also limit its files.
    formats: Sequence[str]
    format: str
    files: Sequence[Path]
    per_query: bool
    by_tag: bool

    @property
    def detail(self) -> "Detail":
        from harness.report.reports import Detail

        return Detail(self.per_query, self.by_tag)

    def check(self, inputs: Iterable[Path], *written: Path | None) -> None:
        check_writable([*self.files, *filter(None, written)], inputs)
        for path in self.files:
            self._format_of(path)

    def write(self, report: "Report", stream: TextIO) -> None:
        render = cache(report.render)  # One format may go to a file and to the stream.
        # HTML takes longest, so a run that is stopped there has its other reports.
        for path in sorted(self.files, key=lambda path: self._format_of(path) == "html"):
            write_whole(path, render(self._format_of(path)).encode(errors="replace"))
        # A table is for whoever reads the terminal; the other formats are the same wherever they go.
        if self.format == "table":
            emit(report.render("table", screen_of(stream)), stream, stream.encoding)
        else:
            emit(render(self.format), stream, "utf-8")
        if self.format in {"csv", "junit"}:  # They have no place for warnings.
            for notice in report.notices:
                tell(f"warning: {notice.message}")

    def _format_of(self, path: Path) -> str:
        formats = {suffix: name for suffix, name in _BY_SUFFIX.items() if name in self.formats}
        suffix = Path(path.name.removesuffix(".gz")).suffix.lower()
        if suffix not in formats:
            raise InputError(
                "its suffix names none of this command's formats",
                place=str(path),
                hint=f"End the name in {', '.join(formats)}.",
            )
        return formats[suffix]
