"""Asks a retriever every query of a suite, and records its answers."""

import asyncio
import inspect
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cached_property
from threading import Thread
from time import perf_counter
from typing import Any

from harness.errors import InputError
from harness.formats import lists
from harness.formats.results import DEEPER, SCHEMA, from_memory
from harness.labels import Labels
from harness.phrases import brief, count, some
from harness.retrievers import Retriever
from harness.retrievers.function import describe_failure
from harness.runs import Run

Progress = Callable[[int, int], None]
_SAMPLED_RESULTS = 500


def check_texts(labels: Labels) -> None:
    textless = labels.queries["query_id"].filter(labels.queries["query"].is_null())
    if len(textless):
        raise InputError(
            f"there is no text to ask for {count(len(textless), 'query')}: {some(textless)}",
            place=labels.name,
            hint="Add a query column to the labels, or list them in the suite's queries file.",
        )


class Replay:
    """`answers` holds a record for each query, as a results file has them."""

    def __init__(self, retriever: Retriever, k: int, depth: int | None) -> None:
        self.retriever = retriever
        self._settings = {"top_k": k} | ({"id_field": retriever.id_field} if retriever.id_field else {})
        # Two calls, because asking for more can change a reranker's top k.
        self._calls = {"results": k} | ({DEEPER: depth} if depth and depth > k else {})
        self.answers: list[dict[str, Any]] = []
        self._sample: list[Any] = []
        self._cleanup = ExitStack()

    def ask_all(self, labels: Labels, progress: Progress | None = None) -> None:
        with self._cleanup:
            for query_id, query in labels.queries.select("query_id", "query").iter_rows():
                self.answers.append(
                    {"schema": SCHEMA, "query_id": query_id, **self._settings} | self._answer(query_id, query)
                )
                if progress:
                    progress(len(self.answers), labels.queries.height)
        if all("error" in answer for answer in self.answers):
            first = self.answers[0]
            raise InputError(
                f"every query failed, first {brief(first['query_id'])}: {first['error']}",
                place=self.retriever.name,
                hint="Call it yourself with one query and k, to see why.",
            )

    def as_run(self) -> Run:
        run = from_memory(self.answers, self.retriever.name)
        return replace(
            run, notices=self.retriever.notices, other_fields=lambda: lists.other_fields(self._sample)
        )

    def as_json_lines(self) -> bytes:
        return "".join(f"{json.dumps(answer)}\n" for answer in self.answers).encode()

    def _answer(self, query_id: str, query: str) -> dict[str, Any]:
        answer: dict[str, Any] = {}
        for key, wanted in self._calls.items():
            try:
                started = perf_counter()
                reply = self._call(query, wanted)
                answer.setdefault("latency_ms", round((perf_counter() - started) * 1000, 3))
                answer[key] = lists.snapshot(reply, self.retriever.id_field)
                if answer[key] and len(self._sample) < _SAMPLED_RESULTS:
                    self._sample.extend(answer[key] if isinstance(reply, Mapping) else lists.as_list(reply))
                continue
            except lists.BadResult as bad:
                # The wrong shape from the start is a wiring fault. Later it must not cost the answers so far.
                if not self._sample and reply is not None:
                    place = self.retriever.name
                    raise InputError(
                        f"query {brief(query_id)}: {bad.message}", place=place, hint=bad.hint
                    ) from None
                error = bad.message
            except (Exception, SystemExit, asyncio.CancelledError) as failure:
                error = describe_failure(failure)
            if key == DEEPER:
                error = f"when asked for {wanted}: {error}"
            return {key: [] for key in self._calls} | {"error": error}
        return answer

    @cached_property
    def _loop(self) -> asyncio.AbstractEventLoop:
        """One for all queries, as clients are tied to theirs; on a thread, as a notebook runs its own."""
        loop = asyncio.new_event_loop()

        def serve() -> None:
            with closing(loop):
                loop.run_forever()

        Thread(target=serve, daemon=True).start()
        self._cleanup.callback(loop.call_soon_threadsafe, loop.stop)
        return loop

    def _call(self, query: str, wanted: int) -> Any:
        reply = self.retriever.search(query, wanted)
        if inspect.isawaitable(reply) or inspect.isasyncgen(reply):
            reply = asyncio.run_coroutine_threadsafe(_wait(reply), self._loop).result()
        return list(reply) if isinstance(reply, Iterator) else reply


async def _wait(reply: Any) -> Any:
    try:
        return [result async for result in reply] if inspect.isasyncgen(reply) else await reply
    except SystemExit as stop:  # It would end the loop, and leave the replay waiting.
        raise RuntimeError(f"it called exit({stop.code})") from stop
