"""A run: the ranked results of many queries, in one shape whatever their source."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import polars as pl

from harness.errors import Notice, Origin

T = TypeVar("T")

# Reading is one thread, so more workers than this would only wait for it.
WORKERS = 2
# What may be known of a result besides its id: its parent, its size, and for quote labels its content.
DETAILS = ("doc_id", "chars", "start", "end", "text")


@dataclass(frozen=True)
class Batch:
    """Some queries, each with all of its results.

    `queries` has `query_id`, `returned` and `line`, and may have `query`, `error`, `top_k` and
    `latency_ms`.
    `results` has `entry` (a row of `queries`), `rank` (from 1) and `id`, and may have the `DETAILS`,
    and `tie_first` and `tie_last`: the ranks that share the result's score. A query's rows
    lie together, in any order.
    """

    origin: Origin
    queries: pl.DataFrame
    results: pl.DataFrame
    notices: tuple[Notice, ...] = ()


def detached(rows: pl.DataFrame) -> pl.DataFrame:
    """Copy the text, since a few strings taken from a batch keep all of its strings in memory."""
    return rows.with_columns(pl.col(pl.String) + "")


class StartOver:
    """A reader yields this to withdraw its batches so far: it met a query that it took for complete."""


# Batches are yielded unbuilt, so that building them can overlap with reading.
Batches = Iterable[Callable[[], Batch] | StartOver]
Reader = Callable[[], Batches]


@dataclass(frozen=True)
class Run:
    """Results that are read batch by batch, as often as needed, and never all held at once."""

    name: str
    readers: tuple[Reader, ...]
    # The same queries asked again for more results; cutoffs above k are scored on it.
    deeper: "Run | None" = None
    notices: tuple[Notice, ...] = ()
    # Samples the results' other fields, to explain ids that match no label.
    other_fields: Callable[[], dict[str, list[str]]] = dict
    # A replay keeps no text, but reports may show the start of it.
    excerpts: "Run | None" = None

    def map(self, work: Callable[[Batch], T]) -> list[T]:
        """Apply `work` to every batch, and return what it gave in reading order."""
        with ThreadPoolExecutor(WORKERS) as pool:
            return [job.result() for reader in self.readers for job in _submit(pool, reader, work)]


def _submit(pool: ThreadPoolExecutor, reader: Reader, work: Callable[[Batch], T]) -> Iterator[Future[T]]:
    def process(build: Callable[[], Batch]) -> T:
        return work(build())

    jobs: deque[Future[T]] = deque()
    for build in reader():
        if isinstance(build, StartOver):
            jobs.clear()
            continue
        jobs.append(pool.submit(process, build))
        if len(jobs) > WORKERS:
            jobs[-WORKERS - 1].result()  # Waiting bounds the batches in memory.
    return iter(jobs)
