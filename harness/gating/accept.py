"""Turns a run into a baseline."""

from typing import Any

import polars as pl

from harness.errors import InputError
from harness.formats.results import DEEPER
from harness.gating.validity import asked_depth, relevant_ids
from harness.labels import Labels
from harness.phrases import brief, count, some
from harness.runs import Run
from harness.scoring.judge import judge
from harness.scoring.scores import Scores
from harness.suite.baseline import Baseline, Header, digests
from harness.suite.suite import Suite

# Longer lists are cut here, unless a metric reads further. It leaves room for later rules.
KEPT = 100


def make_baseline(suite: Suite, run: Run, scores: Scores, revision: int, reason: str) -> Baseline:
    _refuse_gaps(scores)
    cutoffs = [measure.cutoff for measure in scores.measures]
    kept = None if None in cutoffs else max(KEPT, *(cutoff for cutoff in cutoffs if isinstance(cutoff, int)))
    lists, was_cut = _ranked_lists(run, suite.labels, kept)
    deeper, deeper_cut = _ranked_lists(run.deeper, suite.labels, kept) if run.deeper else ({}, False)
    lines = []
    for query in suite.entries[1]:
        if (query_id := query["query_id"]) in lists:
            line = {
                "query_id": query_id,
                "query": query["query"],
                "relevant": relevant_ids(query, suite.file.min_grade),
            }
            line |= {"results": lists[query_id], DEEPER: deeper.get(query_id)}
            lines.append({key: value for key, value in line.items() if value is not None})
    limits = [asked_depth(suite, run, scores), kept if was_cut or deeper_cut else None]
    return Baseline(
        Header(revision, reason, suite.k, min(filter(None, limits), default=None), digests(suite)), lines
    )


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
    details = [name for name in ("doc_id", "chars") if name in judged.slots.columns]
    for q, own_id, *values in judged.slots.sort("q", "rank").select("q", "id", *details).iter_rows():
        known = {
            name: value for name, value in zip(details, values, strict=True) if value not in (None, own_id)
        }
        lists[q].append({"id": own_id, **known} if known else own_id)
    ids = labels.queries["query_id"].gather(pl.Series(list(lists), dtype=pl.UInt32))
    return dict(zip(ids, lists.values(), strict=True)), kept is not None and (
        answered["returned"] > kept
    ).any()
