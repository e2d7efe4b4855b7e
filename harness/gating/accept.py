"""Turns a run into a baseline."""

import json
from itertools import zip_longest
from typing import Any

import polars as pl

from harness.errors import InputError
from harness.formats.results import DEEPER
from harness.gating.validity import asked_depth, relevant_ids
from harness.labels import Labels
from harness.phrases import brief, count, some
from harness.quotes import Chunk, needs_text
from harness.runs import DETAILS, Run
from harness.scoring.judge import Judged, judge
from harness.scoring.scores import Scores
from harness.suite.baseline import Baseline, Header, digests
from harness.suite.suite import Suite
from harness.traffic import RESULT_FIELDS, Traffic, in_order

# Longer lists are cut here, unless a metric reads further. It leaves room for later rules.
KEPT = 100
_KEPT_WITH_TEXT = 20
# By `q`.
Answers = dict[int, dict[str, Any]]


def make_baseline(suite: Suite, run: Run | Traffic, scores: Scores, revision: int, reason: str) -> Baseline:
    cutoffs = [measure.cutoff for measure in scores.measures]
    kept = (
        None
        if None in cutoffs
        else max(
            _KEPT_WITH_TEXT if scores.labels.has_quotes else KEPT,
            *(cutoff for cutoff in cutoffs if isinstance(cutoff, int)),
        )
    )
    content = digests(suite)  # First, so that the lines reuse its memory.
    answers, was_cut = _of_run(run, scores, kept) if isinstance(run, Run) else _of_traffic(scores, kept)
    lines = _lines(suite, scores.labels, answers)
    depth = min(filter(None, [asked_depth(suite, run, scores), kept if was_cut else None]), default=None)
    unscorable = scores.traffic.unscorable_share if scores.traffic else None
    return Baseline(Header(revision, reason, suite.k, depth, content, unscorable), lines)


def _lines(suite: Suite, labels: Labels, answers: Answers) -> list[dict[str, Any]]:
    queries = labels.queries.select("query_id", "query").with_row_index("q")
    queries = queries.with_columns(relevant=relevant_ids(suite.labels, suite.file.min_grade)).sort("query_id")
    lines = []
    for q, query_id, query, relevant in zip(*(column.to_list() for column in queries), strict=True):
        if answer := answers.get(q):
            wording = {} if query is None else {"query": query}
            lines.append({"query_id": query_id, **wording, "relevant": relevant, **answer})
    return lines


def _of_run(run: Run, scores: Scores, kept: int | None) -> tuple[Answers, bool]:
    _refuse_gaps(scores)
    labels, judged = scores.labels, scores.trail.credit.source
    if (judged.queries["returned"] > scores.shown).any():  # Scoring did not keep enough.
        judged = judge(run, labels, kept)
    lists, was_cut = _ranked_lists(judged, labels, kept)
    answers = {q: {"results": each} for q, each in lists.items()}
    if run.deeper:
        deeper, deeper_cut = _ranked_lists(judge(run.deeper, labels, kept), labels, kept)
        was_cut |= deeper_cut
        for q in answers.keys() & deeper.keys():
            answers[q][DEEPER] = deeper[q]
    return answers, was_cut


def _of_traffic(scores: Scores, kept: int | None) -> tuple[Answers, bool]:
    """Only the suite's own queries are stored, under its own wording."""
    assert scores.traffic
    requests = in_order(scores.traffic.requests.filter("is_covered", pl.col("status") != "unscorable"))
    lists = pl.col(*RESULT_FIELDS) if kept is None else pl.col(*RESULT_FIELDS).list.head(kept)
    distinct = requests.select("q", "error", lists).group_by(pl.all(), maintain_order=True).len()
    answers: Answers = {}
    for q, error, ids, doc_ids, chars, passages, times in distinct.sort(
        "len", descending=True, maintain_order=True
    ).iter_rows():
        results = [
            {"id": own_id, "doc_id": doc_id, "chars": size, **json.loads(passage or "{}")}
            for own_id, doc_id, size, passage in zip_longest(
                ids or (), doc_ids or (), chars or (), passages or ()
            )
        ]
        answer = {"error": error} if error else {"results": _stored(results, scores.labels, q)}
        answers.setdefault(q, {"requests": []})["requests"].append(answer | {"times": times})
    return answers, kept is not None and bool((requests["ids"].list.len() > kept).any())


def _stored(results: list[dict[str, Any]], labels: Labels, q: int) -> list[Any]:
    """Text is kept only where a quote label needs it."""
    quotes = labels.quotes.get(q, {}).values()
    kept = (
        each if quotes and needs_text(quotes, Chunk.of(each), labels.documents) else each | {"text": None}
        for each in results
    )
    details = ({name: each[name] for name in DETAILS if each.get(name) is not None} for each in kept)
    return [
        {"id": each["id"], **known} if known else each["id"]
        for each, known in zip(results, details, strict=True)
    ]


def _refuse_gaps(scores: Scores) -> None:
    """A query that scores 0 in the baseline can never be seen to get worse."""
    failed, missing = scores.rows.drop_nulls(["error", "q"]), scores.with_status("missing")["query_id"]
    if failed.height:
        raise InputError(
            f"{count(failed.height, 'query')} failed, first {brief(failed['query_id'][0])}: "
            f"{failed['error'][0]}",
            place=scores.name,
            hint="A baseline needs a run with no errors. Fix the cause, and accept again.",
        )
    if len(missing):
        raise InputError(
            f"the results lack {count(len(missing), 'query')} of the suite: {some(missing)}",
            place=scores.name,
            hint='A baseline needs every query. Give one that returned nothing as "results": [].',
        )


def _ranked_lists(judged: Judged, labels: Labels, kept: int | None) -> tuple[dict[int, list[Any]], bool]:
    """Each query's results with ties settled, and whether any list was cut.

    Scores are left out, as they differ on every run and would bury the changes that matter.
    """
    answered, slots = judged.queries.drop_nulls("q"), judged.slots.sort("q", "rank")
    if "doc_id" in slots.columns and not labels.has_quotes:
        slots = slots.with_columns(pl.when(pl.col("doc_id") != pl.col("id")).then("doc_id"))
    details = [name for name in DETAILS if name in slots.columns and slots[name].count()]
    results = slots.select("id", *details).to_dicts() if details else slots["id"].to_list()
    lists: dict[int, list[Any]] = {q: [] for q in answered["q"].to_list()}
    end = 0
    for size, q in slots["q"].rle().struct.unnest().iter_rows():
        own, end = results[end : end + size], end + size
        lists[q] = _stored(own, labels, q) if details else own
    return lists, kept is not None and bool((answered["returned"] > kept).any())
