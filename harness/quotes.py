"""Quote labels: which results hold a quote, however the corpus was cut into chunks.

The part of a quote that results cover is a set of bits, one for each character of its plain form.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any
from unicodedata import normalize
from zlib import crc32

import msgspec

from harness.stats import TOLERANCE

# A shorter overlap could be chance. It counts bytes, so that three Chinese characters equal a long word.
_TELLING_BYTES = 8
_SELDOM_REPEATED = 30
# Invisible marks, and the quotes and dashes that a keyboard lacks.
_ALIKE = (
    dict.fromkeys("\u00ad\u200b\u200c\u200d\u2060\ufeff", "")
    | dict.fromkeys("\u2018\u2019", "'")
    | dict.fromkeys("\u201c\u201d", '"')
    | dict.fromkeys("\u2010\u2013\u2014", "-")
)
_ASCII_SPACES = bytes(code for code in range(128) if chr(code).isspace())
_UNLIKE = re.compile(f"[{''.join(_ALIKE)}]")


@lru_cache(maxsize=4096)
def plain(text: str) -> str:
    """Without case, white space or Unicode form. It is decomposed, so a cut between marks changes nothing."""
    if text.isascii():  # Bytes lose their spaces five times as quickly.
        return text.lower().encode().translate(None, _ASCII_SPACES).decode()
    text = _UNLIKE.sub(lambda found: _ALIKE[found[0]], normalize("NFKD", normalize("NFKD", text).casefold()))
    return "".join(text.lower().split())


class Chunk(msgspec.Struct, frozen=True, gc=False):
    id: str
    doc_id: str | None
    text: str | None
    start: int | None
    end: int | None

    @classmethod
    def of(cls, result: str | Mapping[str, Any]) -> "Chunk":
        fields: Any = {"id": result} if isinstance(result, str) else result
        return cls(*map(fields.get, cls.__struct_fields__))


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
    # Whether its document has it just once. None where there is no corpus to tell.
    is_unique: bool | None = None

    @cached_property
    def _plain(self) -> str:
        return plain(self.text or "")

    @cached_property
    def _size(self) -> int:
        return len(self._plain) or (self.end or 0) - (self.start or 0)

    def find(self, chunks: Sequence[Chunk], min_coverage: float, documents: Collection[str]) -> Iterator[int]:
        """The place at which the chunks first cover it together, and each at which they do so again."""
        if not (own := self._candidates(chunks, documents)):
            return
        # Offsets are needed only to tell two equal passages apart, and one contradiction discredits them.
        trusts_offsets = not self.is_unique and (
            self.start is None or not any(self._is_contradicted_by(chunk) for _, chunk in own)
        )
        needed, covered = min_coverage * self._size - TOLERANCE, 0
        for place, chunk in own:
            has_offsets, has_text = (
                self._can_use_offsets(chunk),
                not (chunk.text is None or self.text is None),
            )
            if not (has_offsets or has_text):
                raise CannotTell(chunk, "text" if self.text else "offsets in the label's document")
            part = self._by_offsets(chunk) if has_offsets and not self._is_contradicted_by(chunk) else 0
            if not part and has_text and not (has_offsets and trusts_offsets):
                part = self._by_text(plain(chunk.text or ""), covered)
            if part and (covered := covered | part).bit_count() >= needed:
                yield place
                covered = 0

    def _candidates(self, chunks: Sequence[Chunk], documents: Collection[str]) -> list[tuple[int, Chunk]]:
        """With their places. Most chunks have nothing of it, and are ruled out here at little cost."""
        own = list(enumerate(chunks))
        if self.doc_id is not None:
            own = [(place, chunk) for place, chunk in own if self.may_be_in(chunk, documents)]
        if self.text is None:
            return own
        # To hold it or overlap it tellingly, a chunk has its head, or its tail early on, or lies within it.
        quote, size = self._plain, len(self._plain)
        fewest = _TELLING_BYTES if quote.isascii() else _TELLING_BYTES // 4  # Up to four bytes a character.
        head, tail, has_offsets = quote[:fewest], quote[-fewest:], self.start is not None
        return [
            (place, chunk)
            for place, chunk in own
            if chunk.text is None
            or (has_offsets and self._can_use_offsets(chunk))
            or head in (words := plain(chunk.text))
            or tail in words[:size]
            or words in quote
        ]

    def may_be_in(self, chunk: Chunk, documents: Collection[str]) -> bool:
        """`documents` has the labels' own, which show that a result with no parent is another document."""
        if self.doc_id is None or self.doc_id in (chunk.doc_id, chunk.id):
            return True
        return chunk.doc_id is None and chunk.id not in documents

    def is_elsewhere_in(self, chunks: Sequence[Chunk]) -> bool:
        """For one that was not found: whether a chunk has its words, and nothing says which side is wrong."""
        if self.is_unique is not None or len(self._plain) < _SELDOM_REPEATED:
            return False
        return any(self._can_use_offsets(each) and self._plain in plain(each.text or "") for each in chunks)

    def _can_use_offsets(self, chunk: Chunk) -> bool:
        """Offsets mean something only within one document."""
        if self.start is None or chunk.start is None or chunk.end is None:
            return False
        if self.doc_id is None:
            return chunk.doc_id is None and (chunk.text is None or self.text is None)
        return self.doc_id in (chunk.doc_id, chunk.id)

    def _is_contradicted_by(self, chunk: Chunk) -> bool:
        """Whether it lacks words that its offsets promise: they count bytes, say, or the text was edited."""
        if chunk.text is None or not self._can_use_offsets(chunk):
            return False
        first, last = self._promised(chunk)
        return self._plain[first:last] not in plain(chunk.text)

    def _promised(self, chunk: Chunk) -> tuple[int, int]:
        """The part of its plain form that lies within the chunk's offsets."""
        start, end = self.start or 0, self.end or 0
        first, last = max(chunk.start or 0, start) - start, min(chunk.end or 0, end) - start
        if first >= last:
            return 0, 0
        if self.text and len(self.text) == end - start:
            return len(plain(self.text[:first])), len(plain(self.text[:last]))
        return first * self._size // (end - start), last * self._size // (end - start)

    def _by_offsets(self, chunk: Chunk) -> int:
        return _bits(*self._promised(chunk))

    def _by_text(self, chunk: str, covered: int) -> int:
        quote = self._plain
        if quote in chunk:
            return _bits(0, len(quote))
        if chunk in quote and _is_telling(chunk):  # If it is there twice, it is the one not yet seen.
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


def needs_text(quotes: Iterable[Quote], chunk: Chunk, documents: Collection[str]) -> bool:
    """With no offsets, for the quotes that a pool may add. Beside them, to show if they have gone stale."""
    return any(quote.text and (chunk.start is None or quote.may_be_in(chunk, documents)) for quote in quotes)
