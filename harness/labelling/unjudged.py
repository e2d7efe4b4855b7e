"""The top results of a run or of traffic, each marked as judged or not by the code that scores them."""

from dataclasses import dataclass, replace

import polars as pl

from harness.errors import InputError, Notice
from harness.labels import Labels
from harness.phrases import count
from harness.runs import Run
from harness.scoring import matching
from harness.scoring.each_request import EachRequest
from harness.scoring.judge import Judged, judge, judge_batch
from harness.scoring.mismatch import check_ids, check_result_ids
from harness.scoring.settings import Settings
from harness.traffic import RESULT_FIELDS, Traffic, list_unscorable

_TEXTS = dict.fromkeys(("id", "doc_id", "text", "query"), pl.String)
_SLOTS = pl.Schema(_TEXTS | dict.fromkeys(("chars", "start", "end"), pl.Int64))


@dataclass(frozen=True)
class TopResults:
    """`slots` has a result's own fields, `q`, `rank` and `is_judged`.

    Traffic may answer a query with several lists, so it also has the `list`, and its `share` of the requests.
    """

    slots: pl.DataFrame
    notices: list[Notice]
    # The queries that traffic asks, which are all that it is compared on. A run answers for every query.
    asked: pl.Series | None = None


def top_results(run: Run | Traffic, labels: Labels, k: int | None, suite_k: int | None) -> TopResults:
    """As in `compare`, a saved run's own k comes before the suite's, and that before a span's."""
    if isinstance(run, Run):
        return _of_run(run, labels, k, suite_k)
    return _of_traffic(run, labels, k or suite_k)


def _of_run(run: Run, labels: Labels, k: int | None, suite_k: int | None) -> TopResults:
    depth = k or suite_k or 1
    judged = judge(run, _keeping_text(labels), depth)
    lists = pl.concat(
        [pl.DataFrame(schema={"top_k": pl.UInt32, "query": pl.String}), judged.queries], how="diagonal"
    )
    lists = lists.drop_nulls("q")
    if lists.is_empty():
        check_ids(run, labels, judged)
    lists = _with_k(lists.filter(pl.col("returned") > 0), pl.coalesce(k, "top_k", suite_k), run.name)
    if (deepest := lists.select(pl.col("k").max()).item() or 0) > depth:
        judged = judge(run, _keeping_text(labels), deepest)
    notices = [*judged.notices, *_doubts(run, labels, judged, lists.height)]
    if strays := judged.queries["q"].null_count():
        notices.append(_left_out(run.name, f"{count(strays, 'query')} that the labels lack"))
    return TopResults(_marked(judged, lists.select("q", "k", "query", list="q", share=1.0)), notices)


def _of_traffic(traffic: Traffic, labels: Labels, k: int | None) -> TopResults:
    requests = matching.match(traffic, labels)
    notices = [*traffic.notices]
    for each in list_unscorable(requests):
        notices.append(
            _left_out(traffic.name, f"{count(each.requests, 'request')}: {each.problem}", each.remedy)
        )
    asked = requests.filter(pl.col("status") != "unscorable")["q"].drop_nulls().unique()
    requests = requests.filter(pl.col("q").is_not_null(), status="ok")
    lacks_text = pl.col("passages").list.drop_nulls().list.len().fill_null(0) < pl.col("ids").list.len()
    usable = requests.filter(~(lacks_text & labels.queries_with_quotes.gather(requests["q"])))
    if lost := requests.height - usable.height:
        notices.append(
            _left_out(traffic.name, f"{count(lost, 'request')} with no text to hold against quotes")
        )
    if usable.is_empty():
        raise InputError(
            f"no request with a list asks a query that is in {labels.name}",
            place=traffic.name,
            hint="Pool unlabelled queries with --sample N. `harness traces` says what is unscorable.",
        )
    lists = (
        usable.group_by("q", "top_k", *RESULT_FIELDS, maintain_order=True)
        .len()
        .with_columns(share=pl.col("len") / pl.col("len").sum().over("q"), error=None, latency_ms=None)
    )
    lists = _with_k(lists, pl.coalesce(k, "top_k"), traffic.name).with_row_index("list")
    each_list = EachRequest(traffic.name, lists, _keeping_text(labels).take(lists["q"]), Settings([]))
    judged = judge_batch(each_list.batch, lists["list"], each_list.labels, None)
    run = Run(traffic.name, (lambda: [lambda: each_list.batch],), other_fields=traffic.other_fields)
    notices += _doubts(run, labels, judged, lists["q"].n_unique())
    return TopResults(_marked(judged, lists.select("q", "k", "list", "share")), notices, asked)


def _keeping_text(labels: Labels) -> Labels:
    """Results keep their text only where the labels have a column for quotes."""
    if labels.has_quotes:
        return labels
    offset = pl.lit(None, pl.Int64)
    return replace(
        labels, rows=labels.rows.with_columns(quote=pl.lit(None, pl.String), start=offset, end=offset)
    )


def _with_k(lists: pl.DataFrame, k: pl.Expr, name: str) -> pl.DataFrame:
    lists = lists.with_columns(k=k)
    if lists["k"].has_nulls():
        raise InputError(
            "a pool needs k, and none is set or recorded",
            place=name,
            hint="Pass --k with the number of chunks that your pipeline puts in its prompt.",
        )
    return lists


def _marked(judged: Judged, lists: pl.DataFrame) -> pl.DataFrame:
    matched = judged.matches.select("q", "rank", is_judged=True).unique()
    slots = (
        judged.slots.join(matched, on=["q", "rank"], how="left")
        .rename({"q": "list"})
        .join(lists, on="list")
        .filter(pl.col("rank") <= pl.col("k"))
        .with_columns(pl.col("is_judged").fill_null(False))
    )
    slots = pl.concat([_SLOTS.to_frame(), slots], how="diagonal_relaxed")
    return slots.select("q", "list", "share", "rank", "is_judged", *_SLOTS)


def _doubts(run: Run, labels: Labels, judged: Judged, answered: int) -> list[Notice]:
    """Ids that match no label stop a score. Here they only warn, as labelling them may be the cure."""
    try:
        return check_result_ids(run, labels, judged, answered)
    except InputError as doubt:
        return [Notice("ids-unmatched", f"{run.name}: {doubt.message}. {doubt.hint}")]


def _left_out(name: str, what: str, remedy: str = "") -> Notice:
    return Notice("left-out", f"{name}: left out {what}. {remedy}".strip())
