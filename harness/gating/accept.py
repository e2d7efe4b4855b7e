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
from harness.scoring.judge import judge
from harness.scoring.scores import Scores
from harness.suite.baseline import Baseline, Header, digests
from harness.suite.suite import Suite
from harness.traffic import RESULT_FIELDS, Traffic, in_order

# Longer lists are cut here, unless a metric reads further. It leaves room for later rules.
KEPT = 100
_KEPT_WITH_TEXT = 20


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
    answers, was_cut = _of_run(run, scores, kept) if isinstance(run, Run) else _of_traffic(scores, kept)
    lines = []
    for query in suite.entries[1]:
        if (query_id := query["query_id"]) in answers:
            line = {
                "query_id": query_id,
                "query": query["query"],
                "relevant": relevant_ids(query, suite.file.min_grade),
            }
            lines.append(
                {key: value for key, value in (line | answers[query_id]).items() if value is not None}
            )
    depth = min(filter(None, [asked_depth(suite, run, scores), kept if was_cut else None]), default=None)
    unscorable = scores.traffic.unscorable_share if scores.traffic else None
    return Baseline(Header(revision, reason, suite.k, depth, digests(suite), unscorable), lines)


def _of_run(run: Run, scores: Scores, kept: int | None) -> tuple[dict[str, dict[str, Any]], bool]:
    _refuse_gaps(scores)
    lists, was_cut = _ranked_lists(run, scores.labels, kept)
    deeper, deeper_cut = _ranked_lists(run.deeper, scores.labels, kept) if run.deeper else ({}, False)
    answers = {query_id: {"results": each, DEEPER: deeper.get(query_id)} for query_id, each in lists.items()}
    return answers, was_cut or deeper_cut


def _of_traffic(scores: Scores, kept: int | None) -> tuple[dict[str, dict[str, Any]], bool]:
    """Only the suite's own queries are stored, under its own wording."""
    assert scores.traffic
    requests = in_order(scores.traffic.requests.filter("is_covered", pl.col("status") != "unscorable"))
    lists = pl.col(*RESULT_FIELDS) if kept is None else pl.col(*RESULT_FIELDS).list.head(kept)
    distinct = requests.select("q", "error", lists).group_by(pl.all(), maintain_order=True).len()
    answers: dict[str, dict[str, Any]] = {}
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
        answers.setdefault(scores.labels.queries["query_id"][q], {"requests": []})["requests"].append(
            answer | {"times": times}
        )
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


def _ranked_lists(run: Run, labels: Labels, kept: int | None) -> tuple[dict[str, list[Any]], bool]:
    """Each query's results with ties settled, and whether any list was cut.

    Scores are left out, as they differ on every run and would bury the changes that matter.
    """
    judged = judge(run, labels, kept)
    answered = judged.queries.drop_nulls("q")
    lists: dict[int, list[Any]] = {q: [] for q in answered["q"]}
    for result in judged.slots.sort("q", "rank").iter_rows(named=True):
        is_own_parent = result.get("doc_id") == result["id"] and not labels.has_quotes
        lists[result["q"]].append(result | {"doc_id": None} if is_own_parent else result)
    lists = {q: _stored(results, labels, q) for q, results in lists.items()}
    ids = labels.queries["query_id"].gather(pl.Series(list(lists), dtype=pl.UInt32))
    return dict(zip(ids, lists.values(), strict=True)), kept is not None and (
        answered["returned"] > kept
    ).any()
