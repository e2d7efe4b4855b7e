"""Time limits that hold even for a function that never returns."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from queue import Empty, SimpleQueue
from types import CodeType, FrameType
from typing import Any

# It calls a function with its arguments, and raises OutOfTime if that takes too long.
Limit = Callable[..., Any]


class OutOfTime(BaseException):
    """No Exception, so that a retriever's own `except Exception` lets it through."""


def can_use_alarm() -> bool:
    return hasattr(signal, "setitimer") and threading.current_thread() is threading.main_thread()


@contextmanager
def by_alarm(seconds: float) -> Iterator[Limit]:
    """The function stays on the caller's thread, which a SQLite connection, for one, insists on."""
    is_calling = has_rung = False

    def ring(_: int, frame: FrameType | None) -> None:
        nonlocal has_rung
        if is_calling:
            if has_rung:
                _raise_in_handlers(frame, limit.__code__)
            has_rung = True
            raise OutOfTime

    def limit(function: Callable[..., Any], *arguments: Any) -> Any:
        nonlocal is_calling, has_rung
        is_calling, has_rung = True, False
        signal.setitimer(signal.ITIMER_REAL, seconds, 0.05)  # It rings again, should the first be caught.
        try:
            reply = function(*arguments)
        finally:
            is_calling = False
            if has_rung:
                sys.settrace(tracer)
            signal.setitimer(signal.ITIMER_REAL, 0)
        if has_rung:
            raise OutOfTime
        return reply

    tracer = sys.gettrace()
    timer, handler = signal.setitimer(signal.ITIMER_REAL, 0), signal.signal(signal.SIGALRM, ring)
    try:
        yield limit
    finally:
        signal.signal(signal.SIGALRM, handler)
        signal.setitimer(signal.ITIMER_REAL, *timer)


def _raise_in_handlers(frame: FrameType | None, outside: CodeType) -> None:
    """A loop around a bare `except` catches every alarm, but not an error on that clause's own line."""

    def trace(_frame: FrameType, event: str, _: object) -> Any:
        if event == "line":
            raise OutOfTime
        return trace

    while frame and frame.f_code is not outside:
        frame.f_trace, frame = trace, frame.f_back
    sys.settrace(lambda *_: None)


@contextmanager
def by_thread(seconds: float) -> Iterator[Limit]:
    """The function runs on a thread of its own, which is left behind if it hangs."""
    helper = _Helper()

    def limit(function: Callable[..., Any], *arguments: Any) -> Any:
        nonlocal helper
        context = copy_context()
        helper.inbox.put(lambda: context.run(function, *arguments))
        try:
            reply, error = helper.outbox.get(timeout=seconds)
        except Empty:
            helper.inbox.put(None)
            helper = _Helper()
            raise OutOfTime from None
        if error:
            raise error
        return reply

    try:
        yield limit
    finally:
        helper.inbox.put(None)


class _Helper:
    def __init__(self) -> None:
        self.inbox: SimpleQueue[Callable[[], Any] | None] = SimpleQueue()
        self.outbox: SimpleQueue[tuple[Any, BaseException | None]] = SimpleQueue()
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self) -> None:
        for call in iter(self.inbox.get, None):
            try:
                self.outbox.put((call(), None))
            except BaseException as error:
                self.outbox.put((None, error))
