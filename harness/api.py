"""The Python API."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from harness.errors import InputError
from harness.formats.output import check_writable
from harness.formats.results import read_run
from harness.jobs.scoring import Options, Search, for_labels, for_suite
from harness.outcomes import Comparisons, Evaluation, GateResult

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

PathLike: TypeAlias = str | os.PathLike[str]
Data: TypeAlias = (
    "PathLike | Mapping[Any, Any] | Sequence[Mapping[str, Any]] | pd.DataFrame | pl.DataFrame | pl.LazyFrame"
)
_K_SOURCE = "the k argument"


def evaluate(
    results: Data,
    labels: Data,
    k: int | None = None,
    *,
    metrics: str | Sequence[str] = (),
    queries: "Data | None" = None,
    min_grade: float = 1,
    no_relevant: Literal["skip", "zero"] = "skip",
    corpus_size: int | None = None,
    id_field: str | None = None,
) -> Evaluation:
    """Score results against labels, and leave both unchanged.

    Each is a path, a pandas or Polars frame, a list of records, or a dict by query id. In a dict,
    results are a list (best first) or `{doc_id: score}`; labels are the relevant ids or
    `{doc_id: grade}`. `k` is the number of chunks that the pipeline puts in its prompt. The default
    metrics are precision, recall, mrr and ndcg at k. Bad input raises `InputError`.
    """
    options = Options(k, _listed(metrics), min_grade, no_relevant, corpus_size, _K_SOURCE)
    return Evaluation(for_labels(labels, queries, options).score(read_run([results], id_field)))


def run_suite(
    suite: PathLike,
    retriever: Search | str | None = None,
    *,
    k: int | None = None,
    metrics: str | Sequence[str] = (),
    min_grade: float | None = None,
    no_relevant: Literal["skip", "zero"] = "skip",
    corpus_size: int | None = None,
    id_field: str | None = None,
    save: PathLike | None = None,
) -> Evaluation:
    """Replay a suite against `retriever(query, k)`, or against the retriever that the suite names.

    `save` writes the results as JSON Lines. A frozen suite that has changed raises `InputError`.
    """
    from harness.jobs.replaying import Candidate
    from harness.suite.suite import Suite

    opened, saved = Suite.read(suite), Path(save).expanduser() if save else None
    check_writable([saved] if saved else [], opened.inputs)
    scorer = for_suite(opened, Options(k, _listed(metrics), min_grade, no_relevant, corpus_size, _K_SOURCE))
    return Evaluation(scorer.score(Candidate((), retriever, id_field, saved).run(opened, scorer)))


def compare(
    runs: Mapping[str, Data] | Sequence[Data],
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
) -> Comparisons:
    """Compare each run with the first. `runs` is a list, or a dict by name; `k` may list one for each."""
    from harness.jobs.comparing import compare_runs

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
    return Comparisons(compare_runs(named, for_labels(labels, queries, options), ks, id_field, fall))


def accept(
    suite: PathLike,
    retriever: Search | str | None = None,
    *,
    reason: str,
    results: "Data | None" = None,
    id_field: str | None = None,
) -> Evaluation:
    """Make a retriever's rankings, or these results, the suite's baseline. Returns their scores."""
    from harness.jobs import gating
    from harness.jobs.replaying import Candidate
    from harness.suite.suite import Suite

    candidate = Candidate([] if results is None else [results], retriever, id_field)
    return Evaluation(gating.accept(Suite.read(suite), candidate, reason).scores)


def gate(
    suite: PathLike,
    retriever: Search | str | None = None,
    *,
    results: "Data | None" = None,
    base_ref: str | None = None,
    id_field: str | None = None,
) -> GateResult:
    """Check a retriever, or these results, against the baseline. Bad input is the verdict `invalid`."""
    from harness.jobs import gating
    from harness.jobs.replaying import Candidate

    return GateResult(
        gating.gate(suite, Candidate([] if results is None else [results], retriever, id_field), base_ref)
    )


def _listed(metrics: str | Sequence[object] | None) -> list[str]:
    return [metrics] if isinstance(metrics, str) else list(map(str, metrics or ()))
