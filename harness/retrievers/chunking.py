"""Cuts a text into chunks."""

import re
from collections.abc import Iterator

_WORD = re.compile(r"\S")
_WORD_START = re.compile(r"(?<=\s)\S")
_TO_LAST_WORD_END = re.compile(r".*\S(?=\s)", re.DOTALL)


def chunk_spans(text: str, size: int, overlap: int = 0) -> Iterator[tuple[int, int]]:
    """Start and end of chunks of at most `size` characters that together hold every word.

    A chunk ends between words, unless that would halve it, as in a text written without spaces.
    """
    position, stop = 0, len(text.rstrip())
    while word := _WORD.search(text, position):
        start = word.start()
        end = start + size
        if end >= stop:
            yield start, stop
            return
        if whole_words := _TO_LAST_WORD_END.match(text, start + max(size // 2, overlap), end + 1):
            end = whole_words.end()
        yield start, end
        next_word = _WORD_START.search(text, end - overlap, end)
        position = next_word.start() if next_word else end - overlap
