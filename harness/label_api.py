"""The Python API for labels. Each function does what its command does."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any
from warnings import warn

from harness.api import Data, PathLike, Scheduler, Spans, open_results, read_suite
from harness.formats.frames import to_pandas
from harness.formats.output import check_new_table
from harness.jobs import agreeing, checking, judging, merging, pooling
from harness.jobs.importing import import_labels
from harness.jobs.options import Options, Replaying
from harness.labelling.sheet import write_sheet
from harness.outcomes import CheckResult, LabelAgreement

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["agree", "check", "import_labels", "judge", "merge", "pool"]


def check(suite: PathLike, *, strict: bool = False) -> CheckResult:
    """The faults in a suite and its labels. With `strict`, a warning makes the result false too."""
    return CheckResult(checking.check(suite, strict=strict))


def pool(
    *runs: "Data | Spans",
    suite: PathLike | None = None,
    labels: "Data | None" = None,
    queries: "Data | None" = None,
    k: int | None = None,
    corpus: PathLike | None = None,
    limit: int | None = None,
    sample: int | None = None,
    seed: int = 0,
    id_field: str | None = None,
    scheduler: Scheduler = None,
    output: PathLike | None = None,
) -> "pd.DataFrame":
    """The runs' unjudged top results, those that matter most first. `output` also writes them as a sheet."""
    if target := _path(output):
        check_new_table(target)
    found = pooling.pool(
        [open_results(run, id_field, scheduler) for run in runs],
        suite=read_suite(suite),
        labels=labels,
        queries=queries,
        k=k,
        corpus=_path(corpus),
        limit=limit,
        sample=sample,
        seed=seed,
    )
    for notice in found.notices:
        warn(notice.message, stacklevel=2)
    if target and found.sheet.height:
        write_sheet(target, found.sheet)
    return to_pandas(found.sheet)


def judge(
    sheet: PathLike,
    judge: Callable[..., Any] | str,
    *,
    suite: PathLike | None = None,
    model: str | None = None,
    key_env: str | None = None,
    threshold: float | None = None,
    rubric: str | None = None,
    grades: Sequence[float] = (),
    min_grade: float | None = None,
    output: PathLike | None = None,
    concurrency: int | None = None,
    timeout: float | None = None,
    rate: float | None = None,
    retries: int | None = None,
    cache: bool = True,
) -> judging.Judged:
    """Fill in a sheet's blank grades with `judge(query, text)`, "cross-encoder" or an endpoint's URL."""
    choice = judging.Choice(judge, model, key_env, threshold, rubric, grades, min_grade)
    how = Replaying(concurrency=concurrency, timeout=timeout, rate=rate, retries=retries)
    return judging.judge_sheet(
        Path(sheet).expanduser(), choice, read_suite(suite), _path(output), how, uses_cache=cache
    )


def merge(
    *sheets: PathLike,
    suite: PathLike | None = None,
    labels: PathLike | None = None,
    queries: PathLike | None = None,
    output: PathLike | None = None,
    overwrite: bool = False,
) -> merging.Merged:
    """Add the sheets' grades to the label file. Each conflict is a Python warning, and is not applied."""
    merged = merging.merge(
        [Path(each).expanduser() for each in sheets],
        suite=read_suite(suite),
        labels=_path(labels),
        queries=_path(queries),
        output=_path(output),
        overwrite=overwrite,
    )
    for conflict in merged.plan.conflicts:
        warn(f"not applied: {conflict}", stacklevel=2)
    if merged.guessed_yes:
        warn("yes became grade 1. If min_grade is more, merge again with suite and overwrite.", stacklevel=2)
    return merged


def agree(
    first: Data,
    second: Data,
    *,
    runs: "Mapping[str, Data | Spans] | None" = None,
    suite: PathLike | None = None,
    min_grade: float | Sequence[float] = (),
    k: int | None = None,
    id_field: str | None = None,
    scheduler: Scheduler = None,
) -> LabelAgreement:
    """How far two sets of labels agree, and whether they put `runs`, a dict by name, in the same order."""
    opened = [(name, open_results(run, id_field, scheduler)) for name, run in (runs or {}).items()]
    levels = min_grade if isinstance(min_grade, Sequence) else [min_grade]
    return LabelAgreement(agreeing.agree_on(first, second, opened, read_suite(suite), levels, Options(k)))


def _path(given: PathLike | None) -> Path | None:
    return None if given is None else Path(given).expanduser()
