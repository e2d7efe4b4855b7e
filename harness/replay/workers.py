"""Works through calls, several at once if allowed, and gives up when they all fail."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from queue import SimpleQueue
from threading import Event, Thread
from typing import Any, TypeVar

from harness.replay import limits

Job = TypeVar("Job")

# Work stops if its first calls all fail, or if later the service is out for many in a row.
_HOPELESS_START, _LONG_OUTAGE = 10, 50


def work_through(
    jobs: Sequence[Job], do: Callable[[Job, limits.Limit], None], concurrency: int, timeout: float
) -> None:
    """The first error ends the work, and is raised."""
    workers, waiting, stop = min(concurrency, len(jobs)), iter(jobs), Event()

    def work(limiting: Callable[[float], Any]) -> None:
        with limiting(timeout) as limit:
            while not stop.is_set() and (job := next(waiting, None)):
                do(job, limit)

    if concurrency == 1:
        work(limits.by_alarm if limits.can_use_alarm() else limits.by_thread)
        return
    endings: SimpleQueue[BaseException | None] = SimpleQueue()

    def serve() -> None:
        try:
            work(limits.by_thread)
            endings.put(None)
        except BaseException as error:
            endings.put(error)

    try:
        for _ in range(workers):
            Thread(target=serve, daemon=True).start()  # Ctrl-C must not wait for them.
        for _ in range(workers):
            if error := endings.get():
                raise error
    finally:
        stop.set()


@dataclass
class Health:
    """Counts answers, of which one call brings `batch_size`."""

    batch_size: int
    has_answered: bool = False
    failures: int = 0
    # In a row.
    outages: int = 0

    def note(self, *, has_failed: bool, is_outage: bool) -> None:
        self.has_answered |= not has_failed
        self.failures += has_failed
        self.outages = self.outages + 1 if has_failed and is_outage else 0

    @property
    def never_worked(self) -> bool:
        return not self.has_answered and self.failures >= _HOPELESS_START * self.batch_size

    @property
    def is_down(self) -> bool:
        return self.outages >= _LONG_OUTAGE * self.batch_size
