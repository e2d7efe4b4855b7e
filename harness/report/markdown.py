"""Lays a page out as Markdown for a pull-request comment.

Users' text goes only into code spans and code blocks, where nothing is a link, markup or a mention.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice

from harness.report.page import Block, Grid, Heading, Page
from harness.report.terminal import Screen

# GitHub refuses a comment of over 65,536 characters. Counting bytes is on the safe side of that.
MOST_BYTES = 60_000
_MOST_ROWS = 100
_CUT = "_The rest is left out, to fit a comment. The JSON report has it all._"
_BLOCK, _CELL, _HEADING = Screen(110), Screen(60), Screen(200)


def render(page: Page) -> str:
    parts: list[str] = []
    room = MOST_BYTES
    for part in _parts(page):
        room -= len(part.encode(errors="replace")) + 2
        if room < 0:
            parts.append(_CUT)
            break
        parts.append(part)
    return "\n\n".join(parts) + "\n"


def _parts(page: Page) -> Iterator[str]:
    first = True
    for is_text, blocks in groupby(page, key=lambda block: not isinstance(block, Heading | Grid)):
        if is_text:
            yield from _fenced(blocks)
            continue
        for block in blocks:
            if isinstance(block, Heading):
                words = [block.title, block.detail and _code(_HEADING.clip(block.detail))]
                yield " ".join(filter(None, ["###" if first else "####", *words]))
                first = False
            elif isinstance(block, Grid):
                yield _table(block)


def _fenced(blocks: Iterable[Block]) -> Iterator[str]:
    # A clip counts columns, and combining marks take none, so the length is limited too.
    lines = (line[:300] for line in chain.from_iterable(map(_BLOCK.lay_out, blocks)))
    while text := "\n".join(islice(lines, _MOST_ROWS)):
        fence = _ticks(text, 3)
        yield f"{fence}text\n{text}\n{fence}"


def _table(grid: Grid) -> str:
    header, *rows = zip(*grid.columns, strict=True)
    rule = ["---", *["--:"] * (len(header) - 1)]
    lines = [
        [name if re.fullmatch(r"[-\w%/. ]+", name) else _cell(name) for name in header],
        rule,
        *(list(map(_cell, row)) for row in rows[:_MOST_ROWS]),
    ]
    more = f"\n\n_And {len(rows) - _MOST_ROWS:,} more rows._" if len(rows) > _MOST_ROWS else ""
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines) + more


def _cell(text: str) -> str:
    if re.fullmatch(r"(?:[-+.,/% 0-9]|e-)*", text):
        return text
    # A table is split at bars before code spans are read, and parsers disagree on escaping one.
    return _code(_CELL.clip(text).replace("|", "\N{BROKEN BAR}"))


def _code(text: str) -> str:
    text = text[:300]
    ticks, space = _ticks(text, 1), " " * ("`" in text)
    return f"{ticks}{space}{text}{space}{ticks}"


def _ticks(text: str, fewest: int) -> str:
    return "`" * max([fewest, *(len(run) + 1 for run in re.findall("`+", text))])
