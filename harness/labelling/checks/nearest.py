"""What a corpus has that is most like an id or a quote that it lacks."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from difflib import SequenceMatcher, get_close_matches
from functools import cached_property
from itertools import islice

import numpy as np
import polars as pl
from numpy.typing import NDArray

from harness.quotes import plain

# Comparing spellings is slow, so only this many missing ids, and as many quotes, get a nearest match.
MOST_SOUGHT = 1_000
_MOST_COMPARISONS = 20_000
_ALIKE = 0.6
# A passage is found by short pieces of it. They count bytes, as Chinese says more in a character.
_PIECE_BYTES, _MOST_PIECES, _MOST_PLACES = 10, 40, 50
_OPENING = 32
_MOST_COMPARED = 600


def nearest_ids(missing: Collection[str], ids: Collection[str]) -> dict[str, str]:
    """An id that differs only in form, or else the best of those that start or end most alike."""
    if not missing:
        return {}
    by_form = {_form(each): each for each in ids}
    found = {each: by_form[_form(each)] for each in missing if _form(each) in by_form}
    # The next number is no likelier than any other.
    sought = list(islice((each for each in missing if each not in found and not each.isdigit()), MOST_SOUGHT))
    forwards, backwards = sorted(ids), sorted(each[::-1] for each in ids)
    reach = _MOST_COMPARISONS // (4 * len(sought) or 1)
    for each in sought:
        near = {
            *_around(each, forwards, reach),
            *(one[::-1] for one in _around(each[::-1], backwards, reach)),
        }
        if best := get_close_matches(each, near, 1, _ALIKE):
            found[each] = best[0]
    return found


def _form(text: str) -> str:
    """Without case, folder, file suffix, `.0`, leading zeros or punctuation."""
    name = re.sub(r"^.*[/\\](?=.)|\.([a-z]{2,4}|0+)$", "", plain(text))
    return re.sub(r"(?<!\d)0+(?=\d)|(?<!\d)[\W_]|[\W_](?!\d)", "", name) or text


def _around(text: str, ordered: list[str], reach: int) -> list[str]:
    at = bisect_left(ordered, text)
    return ordered[max(0, at - reach) : at + reach]


@dataclass(frozen=True)
class Passage:
    doc_id: str
    start: int
    end: int
    text: str
    likeness: float


class Documents:
    """Looks for quotes as scoring does: without case, white space or Unicode form."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self.texts = texts
        self._flat: dict[str, str] = {}
        self._ends: dict[str, NDArray[np.int64]] = {}

    def flat(self, doc_id: str) -> str:
        if doc_id not in self._flat:
            self._flat[doc_id] = plain(self.texts[doc_id])
        return self._flat[doc_id]

    def with_ends(self, quotes: Iterable[str]) -> dict[str, tuple[list[str], list[str]]]:
        """The documents that have each quote's opening, and those with its close, from one pass."""
        ends = {}
        for quote in quotes:
            flat = plain(quote)
            size = min(_OPENING, (len(flat) + 1) // 2)
            ends[quote] = flat[:size], flat[-size:]
        having = self._having(end for both in ends.values() for end in both)
        return {quote: (having[opening], having[close]) for quote, (opening, close) in ends.items()}

    def holder(self, quote: str, among: list[str]) -> str | None:
        flat = plain(quote)
        return next((doc_id for doc_id in among if flat in self.flat(doc_id)), None)

    def exact(self, quote: str, doc_id: str, near: int = 0) -> Passage:
        """Where a document has the quote; if several times, the one nearest to an offset."""
        flat, words = self.flat(doc_id), plain(quote)
        around = int(self._character_ends(doc_id)[: near + 1][-1])
        places = [
            at for at in (flat.rfind(words, 0, around + len(words)), flat.find(words, around)) if at >= 0
        ]
        at = min(places, key=lambda place: abs(place - around))
        return self._passage(doc_id, at, at + len(words), 1)

    def nearest(self, quotes: Iterable[tuple[str | None, str]]) -> dict[tuple[str | None, str], Passage]:
        """For each document and quote, the nearest passage: there, or wherever most of its pieces are."""
        pieces = {each: dict(_pieces(plain(each[1]))) for each in islice(quotes, MOST_SOUGHT)}
        having = self._having(piece for each in pieces.values() for piece in each.values())
        found = {}
        for (own, quote), parts in pieces.items():
            rarest = sorted((having[piece] for piece in parts.values() if having[piece]), key=len)
            votes = Counter(doc_id for holders in rarest for doc_id in holders[:_MOST_PLACES])
            likely = [own] * (own in self.texts) + [doc_id for doc_id, _ in votes.most_common(2)]
            passages = [self._align(plain(quote), parts, each) for each in dict.fromkeys(likely) if each]
            best = max(filter(None, passages), key=lambda each: each.likeness, default=None)
            if best and best.likeness >= _ALIKE:
                found[own, quote] = best
        return found

    def _having(self, pieces: Iterable[str]) -> dict[str, list[str]]:
        having: dict[str, list[str]] = defaultdict(list)
        if sought := list(set(pieces)):
            found = pl.col("flat").str.extract_many(sought, overlapping=True).list.unique()
            rows = self._table.select("doc_id", piece=found).explode("piece").drop_nulls()
            having |= rows.group_by("piece").agg("doc_id").iter_rows()
        return having

    @cached_property
    def _table(self) -> pl.DataFrame:
        return pl.DataFrame({"doc_id": list(self.texts), "flat": list(map(self.flat, self.texts))})

    def _align(self, quote: str, pieces: Mapping[int, str], doc_id: str) -> Passage | None:
        """Each piece that the document has says where the quote would start."""
        flat, slack = self.flat(doc_id), len(quote) // 4 + 1
        starts = sorted(
            (at - offset, offset) for offset, piece in pieces.items() for at in _places(piece, flat)
        )
        if not starts:
            return None
        spans = [(n, bisect_left(starts, (start + slack, 0))) for n, (start, _) in enumerate(starts)]
        first, last = max(spans, key=lambda span: span[1] - span[0])
        agreeing = sorted(starts[first:last], key=lambda each: each[1])
        start = max(0, agreeing[0][0])
        end = min(len(flat), agreeing[-1][0] + len(quote))
        matcher = SequenceMatcher(
            None, quote[:_MOST_COMPARED], flat[start:end][:_MOST_COMPARED], autojunk=False
        )
        # Where the quote lost words near an end, the window takes in its neighbours' text.
        if runs := [run for run in matcher.get_matching_blocks() if run.size > 2]:
            if runs[-1].a + runs[-1].size == len(quote):
                end = start + runs[-1].b + runs[-1].size
            start += runs[0].b * (runs[0].a == 0)
        return self._passage(doc_id, start, end, matcher.ratio())

    def _passage(self, doc_id: str, first: int, last: int, likeness: float) -> Passage:
        start, end = map(int, self._character_ends(doc_id).searchsorted([first + 1, last]))
        return Passage(doc_id, start, end + 1, self.texts[doc_id][start : end + 1], likeness)

    def _character_ends(self, doc_id: str) -> NDArray[np.int64]:
        """For each character of a text, where it ends in the plain form."""
        if doc_id not in self._ends:
            text = self.texts[doc_id]
            sizes = {character: len(plain(character)) for character in set(text)}
            self._ends[doc_id] = np.fromiter(map(sizes.__getitem__, text), np.int64).cumsum()
        return self._ends[doc_id]


def _pieces(quote: str) -> Iterator[tuple[int, str]]:
    size = _PIECE_BYTES * len(quote) // len(quote.encode(errors="replace"))
    size = max(2, min(size, len(quote) // 3))
    for at in range(0, len(quote) - size + 1, max(size // 2, len(quote) // _MOST_PIECES)):
        yield at, quote[at : at + size]


def _places(piece: str, text: str) -> Iterator[int]:
    at = -1
    for _ in range(_MOST_PLACES):
        if (at := text.find(piece, at + 1)) < 0:
            return
        yield at
