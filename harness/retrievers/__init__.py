"""Retrievers: anything that answers `search(query, k)` with a ranked list."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from harness.errors import Notice

# The W3C trace context of the query that is being asked, if the replay is traced.
TRACEPARENT: ContextVar[str | None] = ContextVar("traceparent", default=None)


@dataclass(frozen=True)
class Retriever:
    name: str
    # With a `batch_size`, it takes a list of queries and returns a list for each.
    search: Callable[[Any, int], Any]
    batch_size: int | None = None
    # How many calls may be under way at once, unless the suite says.
    concurrency: int = 1
    notices: tuple[Notice, ...] = ()
    close: Callable[[], None] = lambda: None


class Failure(Exception):
    """A call that failed, described in full. A transient one is worth trying again."""

    def __init__(self, message: str, *, is_transient: bool = False, retry_after: str | None = None) -> None:
        super().__init__(message)
        self.is_transient, self.retry_after = is_transient, retry_after
