"""When calls may be made: a rate limit, and pauses before another try."""

import random
from contextlib import suppress
from datetime import UTC, datetime
from threading import Lock
from time import monotonic, sleep

from harness.retrievers import Failure

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 30
# A service that asks for longer is, for this replay, down.
LONGEST_WAIT = 300


def as_transient(error: BaseException) -> Failure | None:
    """A client library's error counts too, if it carries a 429 or a 5xx."""
    if isinstance(error, Failure):
        return error if error.is_transient else None
    response = getattr(error, "response", None)
    status = getattr(error, "status_code", None) or getattr(response, "status_code", None)
    if not (isinstance(status, int) and (status == 429 or 500 <= status < 600)):
        return None
    headers = getattr(response, "headers", None) or getattr(error, "headers", None) or {}
    return Failure(
        "", is_transient=True, retry_after=headers.get("Retry-After") or headers.get("retry-after")
    )


def _seconds(retry_after: str) -> float | None:
    from email.utils import parsedate_to_datetime

    with suppress(ValueError):
        return max(0.0, float(retry_after))
    with suppress(ValueError, TypeError):
        return max(0.0, (parsedate_to_datetime(retry_after) - datetime.now(UTC)).total_seconds())
    return None


class Pacer:
    """All threads share one, so that a server's Retry-After holds them all."""

    def __init__(self, rate: float | None) -> None:
        self._interval = 1 / rate if rate else 0.0
        self._next, self._lock = 0.0, Lock()

    def wait_for_turn(self) -> None:
        while self._next or self._interval:
            with self._lock:
                now = monotonic()
                if (early := self._next - now) <= 0:
                    self._next = now + self._interval if self._interval else 0.0
                    return
            sleep(early)

    def back_off(self, tried: int, retry_after: str | None) -> bool:
        """Waits before another try, or returns False if that would take too long."""
        asked = _seconds(str(retry_after)) if retry_after else None
        if asked is None:
            sleep(min(_FIRST_PAUSE * 2 ** (tried - 1), _LONGEST_PAUSE) * random.uniform(1, 1.5))
        elif asked <= LONGEST_WAIT:
            with self._lock:
                self._next = max(self._next, monotonic() + asked)
        return asked is None or asked <= LONGEST_WAIT
