"""One call to a retriever: awaited if need be, within its time limit, and tried again if that may help."""

import asyncio
import inspect
from collections.abc import Iterable, Iterator
from contextlib import closing
from threading import Lock, Thread
from time import perf_counter
from typing import Any, NamedTuple

from harness.errors import InputError
from harness.formats.lists import BadResult
from harness.redaction import redact
from harness.replay.limits import Limit, OutOfTime
from harness.replay.pacing import Pacer, as_transient
from harness.retrievers import Failure, Retriever
from harness.retrievers.function import describe_failure
from harness.retrievers.secrets import secrets_in
from harness.suite.retriever_schema import Paced

_LONGEST_ERROR = 500


class Outcome(NamedTuple):
    reply: Any
    # Of the last try.
    milliseconds: float
    error: str | None = None
    # Whether the service was down or slow, so that the query is worth asking again later.
    is_outage: bool = False


class Caller:
    def __init__(self, retriever: Retriever, settings: Paced, secrets: Iterable[str] = ()) -> None:
        self._retriever, self._settings = retriever, settings
        self._secrets = {*secrets, *secrets_in(settings.model_dump())}
        self._pacer = Pacer(settings.rate)
        self._loop: asyncio.AbstractEventLoop | None = None
        self._lock = Lock()
        self.retried = 0

    def call(self, asked: Any, k: int, limit: Limit) -> Outcome:
        """What may be a fault in the wiring, and not in this query, is raised."""
        tried = 0
        while True:
            self._pacer.wait_for_turn()
            started, tried = perf_counter(), tried + 1
            try:
                return Outcome(limit(self._search, asked, k), (perf_counter() - started) * 1000)
            except (BadResult, InputError):
                raise
            except (OutOfTime, Exception, SystemExit, asyncio.CancelledError) as failure:
                took, transient = (perf_counter() - started) * 1000, as_transient(failure)
                is_late = isinstance(failure, OutOfTime) or took >= self._settings.timeout * 1000
                error = (
                    f"timed out after {self._settings.timeout:g} s" if is_late else self._describe(failure)
                )
            if (
                is_late
                or not transient
                or tried > self._settings.retries
                or not self._pacer.back_off(tried, transient.retry_after)
            ):
                return Outcome(
                    None, took, error + f" ({tried} tries)" * (tried > 1), is_late or bool(transient)
                )
            self.retried += 1

    def _describe(self, failure: BaseException) -> str:
        return self.hide(str(failure) if isinstance(failure, Failure) else describe_failure(failure))

    def hide(self, text: str) -> str:
        text = redact(text, self._secrets)
        return text if len(text) <= _LONGEST_ERROR else f"{text[:_LONGEST_ERROR]}..."

    def _search(self, asked: Any, k: int) -> Any:
        reply = self._retriever.search(asked, k)
        if type(reply) is list:
            return reply
        if inspect.isawaitable(reply) or inspect.isasyncgen(reply):
            waiting = asyncio.wait_for(_wait(reply), self._settings.timeout)
            reply = asyncio.run_coroutine_threadsafe(waiting, self._running_loop()).result()
        return list(reply) if isinstance(reply, Iterator) else reply

    def _running_loop(self) -> asyncio.AbstractEventLoop:
        """One for all queries, as clients are tied to theirs; on a thread, as a notebook runs its own."""
        with self._lock:
            if self._loop is None:
                self._loop = asyncio.new_event_loop()
                Thread(target=_serve, args=[self._loop], daemon=True).start()
        return self._loop

    def close(self) -> None:
        if self._loop:
            self._loop.call_soon_threadsafe(self._loop.stop)


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    with closing(loop):
        loop.run_forever()
        for task in (unfinished := asyncio.all_tasks(loop)):
            task.cancel()
        if unfinished:
            loop.run_until_complete(asyncio.wait(unfinished, timeout=1))


async def _wait(reply: Any) -> Any:
    try:
        return [result async for result in reply] if inspect.isasyncgen(reply) else await reply
    except SystemExit as stop:  # It would end the loop, and leave the replay waiting.
        raise RuntimeError(f"it called exit({stop.code})") from stop
