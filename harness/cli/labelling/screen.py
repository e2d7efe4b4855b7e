"""The screen of `labels review`: the rubric, a query, a result's text, and the keys."""

import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass

from rich.console import Console
from rich.text import Text

from harness.cli.streams import emit, screen_of
from harness.labelling.review import Review
from harness.phrases import printable

_WIDEST, _LEAST_TEXT = 100, 3
_CLEAR = "\x1b[H\x1b[J"
_LINES = {"j": 1, "\x1b[B": 1, "\x1bOB": 1, "k": -1, "\x1b[A": -1, "\x1bOA": -1}
_PAGES = {" ": 1, "\x1b[6~": 1, "b": -1, "\x1b[5~": -1}
_NO_TEXT = "(The sheet has no text for {}. Skip it; labels pool says how to get the text.)"


@dataclass
class ReviewScreen:
    review: Review
    rubric: str | None
    grades: dict[str, float]
    # The first line of text that is shown, how many are, and what the last key did.
    _top: int = 0
    _room: int = _LEAST_TEXT
    _said: str = ""

    def run(self, keys: Iterator[str]) -> None:
        self._draw()
        for key in keys:
            key = key.lower() if len(key) == 1 else key
            if key in {"q", "\x04"}:
                return
            self._press(key)
            self._draw()

    def _press(self, key: str) -> None:
        review = self.review
        if key in _LINES or key in _PAGES:
            self._top += _LINES.get(key, 0) + _PAGES.get(key, 0) * (self._room - 1)
            return
        if key == "u":
            self._said = "Undone." if review.undo() else "Nothing to undo."
        elif key == "s" and review.current:
            review.skip()
            self._said = "Skipped."
        elif key in self.grades and review.current:
            review.grade(self.grades[key])
            self._said = f"Saved grade {self.grades[key]:g}."
        else:
            return
        self._top = 0

    def _draw(self) -> None:
        is_terminal, size = sys.stdout.isatty(), shutil.get_terminal_size()
        width, row = min(size.columns, _WIDEST), self.review.current
        status = f"{self.review.graded:,} of {self.review.total:,} graded. {self._said}"
        if row is None:
            lines = [status, "That was the last row.  u undo  q quit"]
        else:
            rule = "-" * width
            rubric = _wrapped(f"Rubric: {self.rubric.strip()}", width) if self.rubric else []
            query = _wrapped(f"Query: {row['query'] or row['query_id']}", width)
            text = _wrapped(row["text"] or _NO_TEXT.format(row["doc_id"]), width)
            text = [*_wrapped(f"{row['title']}\n", width), *text] if row.get("title") else text
            head, foot = [*rubric, "", *query, rule], _wrapped(self._help(), width)
            room = size.lines - len(foot) - 3 if is_terminal else sys.maxsize
            if room - len(head) < _LEAST_TEXT:  # They cannot stay in view, so they scroll too.
                head, text = [], [*head, *text]
            self._room = max(_LEAST_TEXT, room - len(head))
            self._top = max(0, min(self._top, len(text) - self._room))
            if len(text) > self._room:
                more = (
                    f"-- lines {self._top + 1}-{self._top + self._room} of {len(text)}: space, b or arrows "
                )
                rule = more.ljust(width, "-")
            if screen_of(sys.stdout).colour:
                head = [f"\x1b[1m{line}\x1b[0m" if line in query else line for line in head]
            lines = [status, *head, *text[self._top : self._top + self._room], rule, *foot]
        emit(_CLEAR * is_terminal + "\n".join(lines) + "\n", sys.stdout, sys.stdout.encoding)

    def _help(self) -> str:
        top = max(int(key) for key in self.grades if key.isdigit())
        scale = f"  0-{top} grade" * (top > 1)
        return f"y relevant ({self.grades['y']:g})  n not (0){scale}  s skip  u undo  q quit"


def _wrapped(text: str, width: int) -> list[str]:
    """Text from documents may hold escapes that would take over the terminal."""
    safe = "\n".join(map(printable, str(text).replace("\r\n", "\n").split("\n")))
    return [line.plain.rstrip() for line in Text(safe).wrap(Console(), width, overflow="fold")]
