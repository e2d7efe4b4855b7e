"""Quote labels: which results hold a quote, however the corpus was cut into chunks.

The part of a quote that results cover is a set of bits, one for each character of its plain form.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple
from unicodedata import normalize
from zlib import crc32

import msgspec

from harness.stats import TOLERANCE

# A shorter overlap could be chance. It counts bytes, so that three Chinese characters equal a long word.
_TELLING_BYTES = 8
_INVISIBLE = re.compile("[\u00ad\u200b-\u200d\u2060\ufeff]")


@lru_cache(maxsize=4096)
def plain(text: str) -> str:
    """Without case, white space or Unicode form. It is decomposed, so a cut between marks changes nothing."""
    if not text.isascii():
        text = _INVISIBLE.sub("", normalize("NFKD", normalize("NFKD", text).casefold()))
    return "".join(text.lower().split())


class Chunk(NamedTuple):
    id: str
    doc_id: str | None
    text: str | None
    start: int | None
    end: int | None

    @classmethod
    def of(cls, result: str | Mapping[str, Any]) -> "Chunk":
        return cls._make(map(({"id": result} if isinstance(result, str) else result).get, cls._fields))


def as_passage(text: str | None, start: int | None, end: int | None) -> str | None:
    """A chunk's content as one value, for a table's cell. None if it has none."""
    offsets = {"start": start, "end": end} if start is not None and end is not None and start <= end else {}
    return msgspec.json.encode({"text": text, **offsets}).decode() if text is not None or offsets else None


def text_id(text: str) -> str:
    """An id for a chunk that has none, which quote labels do not need."""
    return f"text-{crc32(text.encode(errors='replace')):08x}"


class CannotTell(Exception):
    """A result holds too little to say whether it has a quote."""

    def __init__(self, chunk: Chunk, lacks: str) -> None:
        self.chunk, self.lacks = chunk, lacks


def _bits(start: int, end: int) -> int:
    return (1 << end) - (1 << start)


@dataclass(frozen=True)
class Quote:
    doc_id: str | None
    text: str | None
    start: int | None
    end: int | None

    @cached_property
    def _plain(self) -> str:
        return plain(self.text or "")

    @cached_property
    def _size(self) -> int:
        return len(self._plain) or (self.end or 0) - (self.start or 0)

    @cached_property
    def _is_its_span(self) -> bool:
        return self.text is not None and len(self.text) == (self.end or 0) - (self.start or 0)

    def find(self, chunks: Sequence[Chunk], min_coverage: float, documents: Collection[str]) -> Iterator[int]:
        """The place at which the chunks first cover it together, and each at which they do so again.

        `documents` has the labels' document ids, which show that a result with no parent is another document.
        """
        own = [(place, chunk) for place, chunk in enumerate(chunks) if self._may_be_in(chunk, documents)]
        is_stale = any(self.is_contradicted_by(chunk) for _, chunk in own)
        needed, covered = min_coverage * self._size - TOLERANCE, 0
        for place, chunk in own:
            if self.can_use_offsets(chunk) and not (is_stale and chunk.text is not None):
                part = self._by_offsets(chunk)
            elif chunk.text is not None and self.text is not None:
                part = self._by_text(plain(chunk.text), covered)
            else:
                raise CannotTell(chunk, "text" if self.text else "offsets in the label's document")
            if part and (covered := covered | part).bit_count() >= needed:
                yield place
                covered = 0

    def _may_be_in(self, chunk: Chunk, documents: Collection[str]) -> bool:
        if self.doc_id is None or self.doc_id in (chunk.doc_id, chunk.id):
            return True
        return chunk.doc_id is None and chunk.id not in documents

    def can_use_offsets(self, chunk: Chunk) -> bool:
        """Offsets mean something only within one document."""
        if self.start is None or chunk.start is None or chunk.end is None:
            return False
        if self.doc_id is None:
            return chunk.doc_id is None and (chunk.text is None or self.text is None)
        return self.doc_id in (chunk.doc_id, chunk.id)

    def _overlap(self, chunk: Chunk) -> tuple[int, int]:
        """From the quote's first character."""
        assert self.start is not None and self.end is not None
        assert chunk.start is not None and chunk.end is not None
        return max(chunk.start, self.start) - self.start, min(chunk.end, self.end) - self.start

    def is_contradicted_by(self, chunk: Chunk) -> bool:
        """Whether the two have other words at the same offsets, as after the document was edited."""
        if not (self.text and chunk.text and self._is_its_span and self.can_use_offsets(chunk)):
            return False
        (first, last), shift = self._overlap(chunk), (self.start or 0) - (chunk.start or 0)
        if first >= last or len(chunk.text) != (chunk.end or 0) - (chunk.start or 0):
            return False
        return plain(self.text[first:last]) != plain(chunk.text[first + shift : last + shift])

    def _by_offsets(self, chunk: Chunk) -> int:
        first, last = self._overlap(chunk)
        if first >= last:
            return 0
        if self.text and self._is_its_span:
            return _bits(len(plain(self.text[:first])), len(plain(self.text[:last])))
        length = (self.end or 0) - (self.start or 0)
        return _bits(first * self._size // length, last * self._size // length)

    def _by_text(self, chunk: str, covered: int) -> int:
        quote = self._plain
        if quote in chunk:
            return _bits(0, len(quote))
        if _is_telling(chunk) and chunk in quote:  # If it is there twice, it is the one not yet seen.
            parts = (_bits(at, at + len(chunk)) for at in _occurrences(chunk, quote, 0))
            return max(parts, key=lambda part: (part & ~covered).bit_count())
        head, tail = _edge(chunk, quote), _edge(chunk[: len(quote)][::-1], quote[::-1])
        return _bits(0, head) | _bits(len(quote) - tail, len(quote))


def _is_telling(text: str) -> bool:
    return len(text) >= _TELLING_BYTES or len(text.encode(errors="replace")) >= _TELLING_BYTES


def _occurrences(part: str, text: str, start: int) -> Iterator[int]:
    while (start := text.find(part, start)) >= 0:
        yield start
        start += 1


def _edge(chunk: str, quote: str) -> int:
    """How many of the quote's first characters the chunk ends with."""
    for at in _occurrences(quote[:3], chunk, max(0, len(chunk) - len(quote))):
        if quote.startswith(chunk[at:]):
            return len(chunk) - at if _is_telling(chunk[at:]) else 0
    return 0


def needs_text(quotes: Iterable[Quote], chunks: Sequence[Chunk]) -> bool:
    """False where offsets settle everything, so that private text need not be stored."""
    return any(
        quote.is_contradicted_by(chunk)
        or not (
            quote.can_use_offsets(chunk)
            or (quote.doc_id and chunk.doc_id and quote.doc_id not in (chunk.doc_id, chunk.id))
        )
        for quote in quotes
        for chunk in chunks
    )
