"""The Python API."""

import json
import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from harness import jobs
from harness.errors import InputError, Notice
from harness.formats.frames import to_pandas
from harness.formats.output import check_writable
from harness.report import json_report, rows, terminal
from harness.scoring.measures import parse_measures
from harness.scoring.scores import Scores, Slice, Summary

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

__all__ = ["Evaluation", "InputError", "Notice", "Slice", "Summary", "evaluate", "run_suite"]

PathLike: TypeAlias = str | os.PathLike[str]
Data: TypeAlias = (
    "PathLike | Mapping[Any, Any] | Sequence[Mapping[str, Any]] | pd.DataFrame | pl.DataFrame | pl.LazyFrame"
)


class Evaluation:
    """The scores of one run. Printing it gives the terminal report."""

    def __init__(self, scores: Scores) -> None:
        self._scores = scores

    @property
    def k(self) -> int | None:
        """None where it was not needed, or varies by query."""
        return self._scores.settings.k

    @property
    def means(self) -> dict[str, float]:
        return {key: summary.mean for key, summary in self.metrics.items()}

    @property
    def metrics(self) -> dict[str, Summary]:
        """Each metric's mean, ceiling, 95% interval and micro mean."""
        return dict(self._scores.metrics)

    @property
    def slices(self) -> dict[str, Slice]:
        """The same for each tag."""
        return dict(self._scores.slices)

    @property
    def queries(self) -> dict[str, int]:
        """How many queries there are in total, and with each status."""
        return dict(self._scores.counts)

    @property
    def warnings(self) -> list[Notice]:
        return list(self._scores.notices)

    @cached_property
    def per_query(self) -> "pd.DataFrame":
        """A row for each query, with its status, scores, ceilings, and the ids expected and got."""
        return to_pandas(rows.per_query(self._scores))

    def to_dict(self, *, per_query: bool = False) -> dict[str, Any]:
        """The JSON report."""
        return dict(json.loads(json_report.render(self._scores, per_query=per_query)))

    def __getitem__(self, metric: str) -> float:
        """A metric's mean, by any of its spellings."""
        key = parse_measures([metric])[0].at(self.k).key
        if key not in self.metrics:
            raise KeyError(f"{key} was not computed; there are {', '.join(self.metrics)}")
        return self.metrics[key].mean

    def __repr__(self) -> str:
        return terminal.render(self._scores).rstrip()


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
    options = jobs.Options(
        k, _listed(metrics), min_grade, no_relevant, corpus_size, id_field, "the k argument"
    )
    return Evaluation(jobs.score_with_labels([results], labels, queries, options))


def run_suite(
    suite: PathLike,
    retriever: jobs.Search | str | None = None,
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
    from harness.suite.suite import Suite

    opened, saved = Suite.read(suite), Path(save).expanduser() if save else None
    check_writable([saved] if saved else [], opened.inputs)
    options = jobs.Options(
        k, _listed(metrics), min_grade, no_relevant, corpus_size, id_field, "the k argument"
    )
    return Evaluation(jobs.run_suite(opened, retriever, options, saved))


def _listed(metrics: str | Sequence[object] | None) -> list[str]:
    return [metrics] if isinstance(metrics, str) else list(map(str, metrics or ()))
