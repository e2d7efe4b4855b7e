"""One pass over a suite's queries."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from threading import Lock
from time import time_ns
from typing import Any

import msgspec

from harness.errors import InputError, Notice
from harness.formats import lists
from harness.formats.results import DEEPER, SCHEMA, from_memory
from harness.labels import Labels
from harness.phrases import brief, count, some
from harness.replay import limits
from harness.replay.calling import Caller
from harness.replay.journal import Pass
from harness.replay.shaping import Shaper
from harness.replay.workers import Health, work_through
from harness.retrievers import TRACEPARENT, Retriever
from harness.runs import Run
from harness.suite.retriever_schema import Paced

Answer = dict[str, Any]
Progress = Callable[[int, int], None]
# Rows of the labels' queries, with their ids and texts.
_Asked = Sequence[tuple[int, str, str]]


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

    def __init__(
        self,
        retriever: Retriever,
        settings: Paced,
        labels: Labels,
        k: int,
        depth: int | None,
        *,
        is_traced: bool,
    ) -> None:
        self.retriever, self.labels = retriever, labels
        self.answers: list[Answer] = []
        self._settings, self._is_traced = settings, is_traced
        self._caller, self._shaper = Caller(retriever, settings), Shaper(settings, labels)
        self._common = {"top_k": k} | ({"id_field": self._shaper.id_field} if self._shaper.id_field else {})
        # Two calls, because asking for more can change a reranker's top k.
        self._calls = {"results": k} | ({DEEPER: depth} if depth and depth > k else {})
        self._lock = Lock()
        self._health = Health(retriever.batch_size or 1)

    def ask_all(self, journal: Pass, progress: Progress | None) -> None:
        queries = self.labels.queries.select("query_id", "query").with_row_index().rows()
        done, size = journal.answers, self.retriever.batch_size or 1
        left = [query for query in queries if query[1] not in done]
        self._health.has_answered = any("error" not in answer for answer in done.values())

        def record(answer: Answer, is_outage: bool) -> None:
            with self._lock:
                done[answer["query_id"]] = answer
                if not is_outage:
                    journal.add(answer)
                if progress:
                    progress(len(done), len(queries))
                self._stop_if_hopeless(answer, is_outage, len(queries))

        def ask(batch: _Asked, limit: limits.Limit) -> None:
            for answer, is_outage in self._answer(batch, limit):
                record(answer, is_outage)

        batches = [left[start : start + size] for start in range(0, len(left), size)]
        concurrency = self._settings.concurrency or self.retriever.concurrency
        with closing(self._caller):
            work_through(batches, ask, concurrency, self._settings.timeout)
        self.answers = [done[query_id] for _, query_id, _ in queries]
        self._stop_if_hopeless(self.answers[0], False, 0)

    def _answer(self, batch: _Asked, limit: limits.Limit) -> Iterator[tuple[Answer, bool]]:
        """Each answer, and whether it failed for an outage."""
        answers: list[Answer] = [
            {"schema": SCHEMA, "query_id": query_id, **self._common} for _, query_id, _ in batch
        ]
        if self._is_traced:
            for answer in answers:
                answer |= {
                    "trace_id": os.urandom(16).hex(),
                    "span_id": os.urandom(8).hex(),
                    "start": time_ns(),
                }
        is_outage = False
        for key, wanted in self._calls.items():
            if self._is_traced:  # The deeper call is no part of the request.
                TRACEPARENT.set(
                    None if key == DEEPER else f"00-{answers[0]['trace_id']}-{answers[0]['span_id']}-01"
                )
            replies, error = [None] * len(batch), None
            try:
                outcome = self._caller.call(
                    [text for *_, text in batch] if self.retriever.batch_size else batch[0][2], wanted, limit
                )
                error, is_outage = outcome.error, outcome.is_outage
                replies = replies if error else self._for_each(outcome.reply, len(batch))
                for answer in answers:
                    answer.setdefault("latency_ms", round(outcome.milliseconds, 3))
            except lists.BadResult as bad:
                error = self._unless_miswired(bad, batch[0][1])
            for (q, query_id, _), answer, reply in zip(batch, answers, replies, strict=True):
                fault = error
                try:
                    answer[key] = [] if error else self._shaper.shape(reply, q)
                except lists.BadResult as bad:
                    fault = (
                        self._caller.hide(bad.message)
                        if reply is None
                        else self._unless_miswired(bad, query_id)
                    )
                if fault:
                    answer.setdefault(
                        "error", f"when asked for {wanted}: {fault}" if key == DEEPER else fault
                    )
            if all("error" in answer for answer in answers):
                break
        if self._is_traced:
            TRACEPARENT.set(None)
        for answer in answers:
            yield (answer | {key: [] for key in self._calls} if "error" in answer else answer), is_outage

    def _for_each(self, reply: Any, size: int) -> list[Any]:
        if not self.retriever.batch_size:
            return [reply]
        replies = list(reply) if getattr(reply, "ndim", None) == 2 else lists.as_list(reply)
        if len(replies) != size:
            message = f"a batch of {count(size, 'query')} got {count(len(replies), 'list')}"
            raise lists.BadResult(message, "Return a list of results for each query, in their order.")
        return replies

    def _unless_miswired(self, bad: lists.BadResult, query_id: str) -> str:
        """The wrong shape from the start is a wiring fault. Later it must not cost the answers so far."""
        message = self._caller.hide(bad.message)
        if not self._shaper.sample:
            raise InputError(
                f"query {brief(query_id)}: {message}", place=self.retriever.name, hint=bad.hint
            ) from None
        return message

    def _stop_if_hopeless(self, answer: Answer, is_outage: bool, total: int) -> None:
        health = self._health
        health.note(has_failed="error" in answer, is_outage=is_outage)
        if "error" not in answer:
            return
        last = f"{brief(answer['query_id'])}: {answer['error']}"
        if (health.never_worked and health.failures < total) or not (total or health.has_answered):
            what = f"the first {health.failures} queries all failed" if total else "every query failed"
            raise InputError(
                f"{what}, such as {last}",
                place=self.retriever.name,
                hint="Try it yourself with one query, to see why.",
            )
        if health.is_down:
            raise InputError(
                f"{health.outages} queries in a row failed, last {last}",
                place=self.retriever.name,
                hint="Once it is back, go on with --resume.",
            )

    def as_run(self) -> Run:
        notices, retried = self.retriever.notices, self._caller.retried
        if retried:
            notices += (Notice("retries", f"{count(retried, 'call')} failed and had another try."),)
        run = from_memory(self.answers, self.retriever.name)
        ids = self.labels.queries["query_id"]
        excerpts = [{"query_id": ids[q], "results": results} for q, results in self._shaper.excerpts.items()]
        return replace(
            run,
            notices=notices,
            other_fields=lambda: lists.other_fields(self._shaper.sample),
            excerpts=from_memory(excerpts, run.name) if excerpts else None,
        )

    def as_json_lines(self) -> bytes:
        return msgspec.json.Encoder().encode_lines(self.answers)
