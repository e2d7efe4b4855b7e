"""Whether a baseline can stand beside a candidate at all. Each fault makes the gate `invalid`."""

from collections.abc import Collection, Iterable, Mapping

import polars as pl

from harness.errors import InputError
from harness.labels import Labels, label_name, marked
from harness.phrases import count, some
from harness.runs import Run
from harness.scoring.credit import places
from harness.scoring.measures import Measure
from harness.scoring.scores import Scores
from harness.suite.baseline import Baseline, returned_ids
from harness.suite.content import Entry
from harness.suite.suite import Suite
from harness.traffic import Traffic

_KEPT_OF_A_QUOTE = 60


def needs_accept(suite: Suite, problem: str) -> InputError:
    return InputError(
        problem, place=str(suite.path), hint=f"Make a new baseline with: {suite.accept_command}"
    )


def check_coverage(suite: Suite, baseline: Baseline, *, needs_all: bool) -> None:
    """The baseline must have asked the same questions, for the same k. Traces never ask them all."""
    if baseline.header.k != suite.file.k:
        raise needs_accept(
            suite, f"k is {suite.file.k}, but the baseline was accepted at {baseline.header.k}"
        )
    asked = pl.DataFrame(
        {name: [line.get(name) for line in baseline.lines] for name in ("query_id", "query")},
        dict.fromkeys(("query_id", "query"), pl.String),
    )
    labels = suite.labels
    scored = labels.queries.filter(
        marked(_relevant_rows(labels, suite.file.min_grade)["q"], labels.queries.height)
    )
    if needs_all:
        check_answered(suite, scored.join(asked, on="query_id", how="anti")["query_id"].sort())
    worded = scored.drop_nulls("query").join(asked.drop_nulls(), on="query_id")
    if reworded := sorted(worded.filter(pl.col("query") != pl.col("query_right"))["query_id"]):
        raise needs_accept(
            suite,
            f"the baseline answers another wording of {count(len(reworded), 'query')}: {some(reworded)}",
        )


def check_answered(suite: Suite, absent: Collection[str] | pl.Series) -> None:
    if len(absent):
        raise needs_accept(
            suite, f"the baseline lacks {count(len(absent), 'query')} of the suite: {some(absent)}"
        )


def _relevant_rows(labels: Labels, min_grade: float) -> pl.DataFrame:
    rows = labels.rows
    return rows.filter((rows["grade"] >= min_grade) & ~labels.queries["unanswerable"].gather(rows["q"]))


def relevant_ids(labels: Labels, min_grade: float) -> pl.Series:
    """For each query, the names of its relevant labels, in the lock's order."""
    rows = _relevant_rows(labels, min_grade).sort("doc_id", *["quote", "start", "end"] * labels.has_quotes)
    rows = labels.named(rows, _KEPT_OF_A_QUOTE).select("q", "doc_id").unique(maintain_order=True)
    lists = rows.group_by("q").agg("doc_id")
    return lists["doc_id"].gather(places(lists["q"], labels.queries.height)).fill_null([])


def _could_shift(name: str, line: Entry) -> bool:
    """Ids and offsets depend on the corpus. A quote that is matched by its text does not."""
    answers = line.get("requests", [line])
    return not name.endswith('"') or not any(
        "text" in each for answer in answers for each in answer.get("results", ()) if isinstance(each, dict)
    )


def asked_depth(suite: Suite, run: Run | Traffic, scores: Scores) -> int | None:
    """How many results the retriever was asked for, if the run records that. It must have been k."""
    if isinstance(run, Traffic):  # Production asks for what it likes, and a warning says so.
        return None
    recorded = scores.rows["top_k"].drop_nulls()
    if (other := recorded.filter(recorded != suite.file.k)).len():
        raise InputError(
            f"these results were retrieved with top_k {other[0]}, but the suite's k is {suite.file.k}",
            place=run.name,
            hint="Retrieve them again at the suite's k, or change k, freeze and accept.",
        )
    if recorded.is_empty():
        return None
    return suite.file.depth if run.deeper else suite.file.k


def check_depth(
    suite: Suite, baseline: Baseline, measures: Iterable[Measure], candidate_depth: int | None
) -> None:
    depth = baseline.header.depth
    for measure in measures:
        needed = measure.at(suite.file.k).cutoff or candidate_depth
        if depth is not None and (not isinstance(needed, int) or needed > depth):
            raise needs_accept(
                suite, f"{measure.key} needs longer lists than the baseline's, which end at {depth}"
            )


def list_changes(baseline: Baseline, today: Mapping[str, str | None]) -> list[str]:
    """Which of retriever, corpus and labels differ from when the baseline was accepted."""
    return [
        name for name in ("retriever", "corpus", "labels") if baseline.header.digests[name] != today[name]
    ]


def check_labels(suite: Suite, baseline: Baseline, candidate: Scores, changed: list[str]) -> None:
    """If ids changed meaning, the baseline would miss the new labels, and any candidate would beat it."""
    if "labels" not in changed:
        return
    today = {query["query_id"]: query for query in suite.entries[1]}
    relevant = dict(
        zip(
            suite.labels.queries["query_id"],
            relevant_ids(suite.labels, suite.file.min_grade).to_list(),
            strict=True,
        )
    )
    rewritten = {
        line["query_id"]: line
        for line in baseline.lines
        if (query := today.get(line["query_id"]))
        and set(line["relevant"]) - {label_name(label, _KEPT_OF_A_QUOTE) for label in query["labels"]}
        and any(_could_shift(name, line) for name in set(relevant[line["query_id"]]) - set(line["relevant"]))
    }
    # Chunking done in a team's own code is in no digest, but it shows in those queries' results.
    rows = candidate.with_evidence(candidate.rows.filter(pl.col("query_id").is_in(list(rewritten))))
    moved = any(
        all(got != ids[: len(got)] for ids in returned_ids(rewritten[query_id]))
        for query_id, got in rows.select("query_id", pl.col("got").fill_null([])).iter_rows()
    )
    if rewritten and (moved or len(changed) > 1):
        raise needs_accept(
            suite,
            f"the labels of {count(len(rewritten), 'query')} ({some(rewritten)}) were rewritten "
            "along with the corpus or retriever, so the baseline's ids may mean something else now",
        )
