"""Divides exports among workers. Each worker finds where its first record starts."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from harness.traces.pieces import Piece

Share = list[Piece]


def divide(files: Sequence[Piece], most: int, *, may_reread: bool) -> list[Share]:
    """Each share is a stretch of neighbouring bytes, so that few traces are split between two.

    With few shares, it pays that each unzips a file's start again to get to its own range.
    """
    total, done = sum(file.weight for file in files), 0
    shares: list[Share] = [[] for _ in range(most)]
    for file in files:
        size = file.weight
        near = range(done * most // (total + 1), (done + size) * most // (total + 1) + 1)
        is_divisible = file.has_ranges and (file.can_skip or (may_reread and not file.source.remote))
        borders = {total * share // most - done for share in near} if is_divisible else ()
        for start, end in pairwise([0, *sorted(each for each in borders if 0 < each < size), size]):
            middle = done + (start + end) // 2
            shares[middle * most // (total + 1)].append(
                replace(file, start=start, end=end if end < size else None)
            )
        done += size
    return [share for share in shares if share]
