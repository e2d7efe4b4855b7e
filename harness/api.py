"""The Python API."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from harness.errors import InputError
from harness.formats.output import check_writable
from harness.jobs.options import Options, Replaying
from harness.jobs.reading import Results
from harness.jobs.scoring import for_labels, for_suite, score_annotations
from harness.outcomes import Comparisons, Evaluation, GateResult, Traces
from harness.traces.reading import Reading, Selection, When
from harness.traces.values import as_text

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    from distributed import Client

    from harness.jobs.replaying import Candidate
    from harness.suite.suite import Suite

PathLike: TypeAlias = str | os.PathLike[str]
Data: TypeAlias = (
    "PathLike | Mapping[Any, Any] | Sequence[Mapping[str, Any]] | pd.DataFrame | pl.DataFrame | pl.LazyFrame"
)
# Traces as `read_traces` selects them, opentelemetry-sdk spans, or several paths.
Spans: TypeAlias = Traces | Iterable[Any]
# A Dask scheduler's address or a client, to read trace files on its workers.
Scheduler: TypeAlias = "str | Client | None"
_K_SOURCE = "the k argument"


def evaluate(
    results: "Data | Spans",
    labels: "Data | None" = None,
    k: int | None = None,
    *,
    suite: PathLike | None = None,
    metrics: str | Sequence[str] = (),
    queries: "Data | None" = None,
    min_grade: float | None = None,
    no_relevant: Literal["skip", "zero"] = "skip",
    corpus_size: int | None = None,
    id_field: str | None = None,
    weight: Literal["query", "traffic"] = "query",
    scheduler: Scheduler = None,
) -> Evaluation:
    """Score results or traces against labels or a suite, and leave both unchanged.

    Each is a path, a pandas or Polars frame, a list of records, or a dict by query id. In a dict,
    results are a list (best first) or `{doc_id: score}`; labels are the relevant ids or
    `{doc_id: grade}`. `k` is the number of chunks that the pipeline puts in its prompt. The default
    metrics are precision, recall, mrr and ndcg at k. Bad input raises `InputError`.
    """
    options = Options(k, _listed(metrics), min_grade, no_relevant, corpus_size, _K_SOURCE, weight)
    opened = open_results(results, id_field, scheduler)
    if opened.take_annotations(suite if labels is None else labels):
        return Evaluation(score_annotations(opened, options))
    if (suite is None) == (labels is None):
        raise InputError(
            "there is no one set of labels to score against", hint="Pass either labels or suite."
        )
    opened_suite = read_suite(suite)
    scorer = for_suite(opened_suite, options) if opened_suite else for_labels(labels, queries, options)
    return Evaluation(scorer.score(opened.read(opened_suite, scorer.needs)))


def read_traces(
    *exports: "Data | Spans",
    id_field: str | None = None,
    since: When = None,
    until: When = None,
    service: str | Sequence[str] = (),
    where: Mapping[str, object] | str | Sequence[str] = (),
    by: str | Sequence[str] = (),
    suite: PathLike | None = None,
    annotation: str | None = None,
    relevance_field: str | None = None,
    scheduler: Scheduler = None,
) -> Traces:
    """Select and group production requests, to look at or to pass wherever results go.

    Each export is a file, a folder, a pattern, a URL, a pandas or Polars frame, or opentelemetry-sdk spans.
    `suite` is for one that maps your own attributes. With `scheduler`, files are read on a Dask cluster.
    """
    conditions = (
        [
            f"{name}={as_text(each)}"
            for name, value in where.items()
            for each in (value if isinstance(value, list | tuple | set) else [value])
        ]
        if isinstance(where, Mapping)
        else _listed(where)
    )
    selection = Selection.of(since, until, _listed(service), conditions)
    reading = Reading(
        id_field,
        selection,
        tuple(_listed(by)),
        annotation=annotation,
        relevance_field=relevance_field,
        scheduler=scheduler,
    )
    opened = read_suite(suite)
    kept = [list(each) if isinstance(each, Iterator) else each for each in exports]
    return Traces(
        kept, opened.file.traces.applied_to(reading) if opened else reading, opened.labels if opened else None
    )


def run_suite(
    suite: PathLike,
    retriever: object = None,
    *,
    k: int | None = None,
    metrics: str | Sequence[str] = (),
    min_grade: float | None = None,
    no_relevant: Literal["skip", "zero"] = "skip",
    corpus_size: int | None = None,
    id_field: str | None = None,
    save: PathLike | None = None,
    spans: PathLike | None = None,
    concurrency: int | None = None,
    timeout: float | None = None,
    rate: float | None = None,
    retries: int | None = None,
    repeat: int = 1,
) -> Evaluation:
    """Replay a suite against `retriever(query, k)`, a framework's retriever, or the one that the suite names.

    `save` writes the results as JSON Lines. A frozen suite that has changed raises `InputError`.
    """
    from harness.jobs import running
    from harness.jobs.replaying import Candidate
    from harness.suite.suite import Suite

    if not isinstance(repeat, int) or repeat < 1:
        raise InputError(f"repeat is {repeat!r}", hint="Give a whole number from 1.")
    opened = Suite.read(suite)
    how = Replaying(
        Path(save).expanduser() if save else None,
        os.fspath(spans) if spans else None,
        concurrency,
        timeout,
        rate,
        retries,
    )
    check_writable(how.files, opened.inputs)
    options = Options(k, _listed(metrics), min_grade, no_relevant, corpus_size, _K_SOURCE)
    return Evaluation(*running.run(opened, Candidate((), retriever, Reading(id_field), how), options, repeat))


def compare(
    runs: "Mapping[str, Data | Spans] | Sequence[Data | Spans] | Traces",
    labels: Data,
    k: int | Sequence[int] | None = None,
    *,
    metrics: str | Sequence[str] = (),
    queries: "Data | None" = None,
    fall: float = 0.02,
    min_grade: float = 1,
    no_relevant: Literal["skip", "zero"] = "skip",
    corpus_size: int | None = None,
    id_field: str | None = None,
    scheduler: Scheduler = None,
) -> Comparisons:
    """Compare each run with the first. `runs` is a list, or a dict by name; `k` may list one for each."""
    from harness.jobs.comparing import compare_runs

    runs = [runs] if isinstance(runs, Traces) else runs
    if isinstance(runs, str) or not isinstance(runs, Mapping | Sequence):
        raise InputError(
            "there is only one run to compare", hint="Pass a list: the baseline, then the candidates."
        )
    named: list[tuple[str, object]] = (
        [(str(name), run) for name, run in runs.items()]
        if isinstance(runs, Mapping)
        else [
            (str(run) if isinstance(run, str | os.PathLike) else f"run {place}", run)
            for place, run in enumerate(runs, 1)
        ]
    )
    ks = list(k) if isinstance(k, Sequence) else [] if k is None else [k]
    options = Options(ks[0] if ks else None, _listed(metrics), min_grade, no_relevant, corpus_size, _K_SOURCE)
    opened = [(name, open_results(run, id_field, scheduler)) for name, run in named]
    return Comparisons(compare_runs(opened, for_labels(labels, queries, options), None, ks, fall))


def accept(
    suite: PathLike,
    retriever: object = None,
    *,
    reason: str,
    results: "Data | Spans | None" = None,
    id_field: str | None = None,
    scheduler: Scheduler = None,
) -> Evaluation:
    """Make a retriever's rankings, or these results, the suite's baseline. Returns their scores."""
    from harness.jobs import gating
    from harness.suite.suite import Suite

    return Evaluation(
        gating.accept(Suite.read(suite), _candidate(results, retriever, id_field, scheduler), reason).scores
    )


def gate(
    suite: PathLike,
    retriever: object = None,
    *,
    results: "Data | Spans | None" = None,
    base_ref: str | None = None,
    id_field: str | None = None,
    scheduler: Scheduler = None,
) -> GateResult:
    """Check a retriever, or these results, against the baseline. Bad input is the verdict `invalid`."""
    from harness.jobs import gating

    return GateResult(gating.gate(suite, _candidate(results, retriever, id_field, scheduler), base_ref))


def _given(results: object, id_field: str | None, scheduler: Scheduler) -> tuple[Sequence[object], Reading]:
    if not isinstance(results, Traces):
        return [results], Reading(id_field, scheduler=scheduler)
    given, reading = results.given
    return given, replace(
        reading, id_field=id_field or reading.id_field, scheduler=scheduler or reading.scheduler
    )


def open_results(results: object, id_field: str | None, scheduler: Scheduler = None) -> Results:
    return Results(*_given(results, id_field, scheduler))


def _candidate(results: object, retriever: object, id_field: str | None, scheduler: Scheduler) -> "Candidate":
    from harness.jobs.replaying import Candidate

    given, reading = _given(results, id_field, scheduler)
    return Candidate([] if results is None else given, retriever, reading)


def read_suite(path: PathLike | None) -> "Suite | None":
    if path is None:
        return None
    from harness.suite.suite import Suite

    return Suite.read(path)


def _listed(metrics: str | Sequence[object] | None) -> list[str]:
    return [metrics] if isinstance(metrics, str) else list(map(str, metrics or ()))
