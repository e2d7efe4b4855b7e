"""One pass of a judge over some pairs."""

from collections.abc import Sequence
from contextlib import closing
from threading import Lock

from harness.errors import InputError
from harness.labelling.judges import Judge, Pair
from harness.labelling.judges.cache import Cache
from harness.replay.calling import Caller
from harness.replay.limits import Limit
from harness.replay.session import Progress
from harness.replay.workers import Health, work_through
from harness.retrievers import Failure
from harness.retrievers.secrets import secrets_in
from harness.suite.retriever_schema import Paced


class Asking:
    """`grades` and `errors` fill as it goes, so they hold what was done however it ends."""

    def __init__(self, judge: Judge, pace: Paced, *, has_worked: bool, uses_cache: bool) -> None:
        """`has_worked` says that the judge graded other rows, so that these may only be its hard ones."""
        self.grades: dict[Pair, float] = {}
        self.errors: dict[Pair, str] = {}
        self.cached: set[Pair] = set()
        self._judge, self._pace, self._uses_cache = judge, pace, uses_cache
        self._caller = Caller(judge.service, pace, secrets_in({"headers": judge.headers}))
        self._health = Health(judge.service.batch_size or 1, has_worked)
        self._lock, self._has_ended = Lock(), False

    def ask_all(self, pairs: Sequence[Pair], progress: Progress | None) -> None:
        service, size = self._judge.service, self._health.batch_size
        with closing(Cache(self._judge.identity)) as cache, closing(self._caller):
            if self._uses_cache:
                self.grades = {pair: grade for pair in pairs if (grade := cache.find(pair)) is not None}
            self.cached = set(self.grades)
            self._health.has_answered |= bool(self.cached)
            left = [pair for pair in pairs if pair not in self.grades]
            if size > 1:  # A batch is padded to its longest text.
                left.sort(key=lambda pair: -len(pair[1]))

            def ask(batch: list[Pair], limit: Limit) -> None:
                grades, error, is_outage = self._ask(batch, limit)
                with self._lock:
                    if self._has_ended:
                        return
                    for pair, grade in zip(batch, grades, strict=False):
                        cache.add(pair, grade)
                        self.grades[pair] = grade
                    if error:
                        self.errors.update(dict.fromkeys(batch, error))
                    for _ in batch:
                        self._health.note(has_failed=bool(error), is_outage=is_outage)
                    if progress:
                        progress(len(self.grades) + len(self.errors), len(pairs))
                    self._stop_if_hopeless(error)

            batches = [left[start : start + size] for start in range(0, len(left), size)]
            try:
                work_through(batches, ask, self._pace.concurrency or service.concurrency, self._pace.timeout)
            finally:
                with self._lock:  # Threads may still be waiting for their replies.
                    self._has_ended = True

    def _ask(self, batch: list[Pair], limit: Limit) -> tuple[list[float], str | None, bool]:
        outcome = self._caller.call(batch, 1, limit)
        if outcome.error:
            return [], outcome.error, outcome.is_outage
        try:
            return self._judge.read(outcome.reply), None, False
        except Failure as failure:
            return [], self._caller.hide(str(failure)), False

    def _stop_if_hopeless(self, error: str | None) -> None:
        health, name = self._health, self._judge.service.name
        if health.never_worked:
            message = f"the first {health.failures} judgments all failed, last: {error}"
            raise InputError(message, place=name, hint="Mend that, and run this again.")
        if health.is_down:
            message = f"{health.outages} judgments in a row failed, last: {error}"
            raise InputError(message, place=name, hint="Once it is back, run this again to go on.")
