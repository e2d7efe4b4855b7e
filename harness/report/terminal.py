"""Lays a page out as plain text."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

from rich.cells import cell_len, set_cell_size

from harness.phrases import printable
from harness.report.page import Block, Grid, Heading, Lines, Page

_BOLD, _DIM, _YELLOW = "1", "2", "33"


@dataclass(frozen=True)
class Screen:
    width: int = 80
    colour: bool = False

    def render(self, page: Page) -> str:
        return "".join(f"{line}\n" for block in page for line in self.lay_out(block)).lstrip("\n")

    def lay_out(self, block: Block) -> Iterator[str]:
        if isinstance(block, Heading):
            yield from [""] * block.spaced
            yield from (self._paint(line, _BOLD) for line in self._wrap(f"{block.title} {block.detail}"))
        elif isinstance(block, Lines):
            yield from map(self.clip if block.clipped else printable, block.lines)
        elif isinstance(block, Grid):
            columns = block.columns
            widths = [max(map(cell_len, column)) for column in columns]
            for row, (name, *cells) in enumerate(zip(*columns, strict=True)):
                line = "  ".join(
                    [set_cell_size(name, widths[0]), *map(str.rjust, cells, widths[1:])]
                ).rstrip()
                yield line if row else self._paint(line, _DIM)
        else:
            yield from (
                self._paint(line, _YELLOW) if block.is_warning else line for line in self._wrap(block.text)
            )

    def clip(self, text: str) -> str:
        start = text[: self.width * 2]  # Measuring is slow, and a query can be pages long.
        shown = printable(start)
        if start == text and cell_len(shown) <= self.width:
            return shown
        return set_cell_size(shown, self.width - 3).rstrip() + "..."

    def _wrap(self, text: str) -> list[str]:
        return textwrap.wrap(
            printable(text).strip(), self.width, subsequent_indent="  ", break_on_hyphens=False
        )

    def _paint(self, text: str, style: str) -> str:
        return f"\x1b[{style}m{text}\x1b[0m" if self.colour else text
