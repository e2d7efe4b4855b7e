"""`labels agree`: two sources of labels, and the runs that they score."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from harness.errors import InputError, Notice
from harness.formats.agreements import record_agreements
from harness.jobs.options import Options
from harness.jobs.reading import Results
from harness.jobs.scoring import Scorer
from harness.labelling.agreement import Agreement, Ranking
from harness.labelling.sides import as_merged, read_sides
from harness.phrases import count
from harness.provenance import is_from_model
from harness.scoring.measures import parse_measures
from harness.scoring.settings import Settings

if TYPE_CHECKING:
    from harness.suite.suite import Suite

_USUAL_K = 10
_RUN_FAULTS = {"query-errors", "missing-queries", "ids-unmatched", "quotes-unmatched", "unscorable"}


def agree_on(
    first: object,
    second: object,
    runs: Sequence[tuple[str, Results]] = (),
    suite: "Suite | None" = None,
    min_grades: Sequence[float] = (),
    options: Options | None = None,
) -> Agreement:
    """`min_grades` is empty, or has one for both sides or one for each."""
    options, levels = options or Options(), [*min_grades] or [suite.file.min_grade if suite else 1]
    if len(levels) > 2:
        raise InputError(
            f"there are {len(levels)} values of min_grade", hint="Give one, or one for each side."
        )
    if len(runs) == 1:
        raise InputError("one run has no order", hint="Give --run two or more times.")
    k = options.k if options.k is not None else (suite and suite.file.k) or _USUAL_K
    measures = parse_measures(options.metrics or ["ndcg@k"])
    settings = [Settings(measures, k, min_grade=level) for level in (levels[0], levels[-1])]
    agreement = Agreement.of(*read_sides((first, second), [each.min_grade for each in settings]))
    return _with_rankings(agreement, runs, suite, settings) if runs else agreement


def record_agreement(agreement: Agreement, first: object, second: object, suite: "Suite | None") -> Path:
    """Beside the suite's labels, or else beside the model's."""
    if not (measured := agreement.measured()):
        raise InputError(
            "there is no kappa between a model's labels and a person's to record",
            hint="Give a model's labels the source model:NAME, and set them beside a person's.",
        )
    if suite:
        return record_agreements(suite.labels_path, measured, suite.file.rubric or "")
    has_model = agreement.pairs.select(is_from_model("second_source") & ~is_from_model("first_source"))
    labels = second if has_model.to_series().any() else first
    if not (isinstance(labels, str | os.PathLike) and Path(labels).exists()):
        raise InputError("the model's labels are in no file", hint="Name the suite to record for.")
    return record_agreements(Path(labels), measured)


def _with_rankings(
    agreement: Agreement, runs: Sequence[tuple[str, Results]], suite: "Suite | None", settings: list[Settings]
) -> Agreement:
    """Each side scores with all its labels, on the queries that the two share."""
    shared = agreement.pairs["query_id"].unique(maintain_order=True)
    scorers = []
    for side, each in zip(agreement.sides, settings, strict=True):
        labels = side.labels
        if side.sheet:
            if not suite:
                raise side.sheet.origin.error(
                    "it grades passages, and only their suite can tell which results hold them",
                    hint="Add --suite SUITE, or remove --run.",
                )
            labels = as_merged(side.sheet, suite.labels)
        found = labels.index.find(shared)
        if found.has_nulls():
            raise InputError(
                "the suite has other ids for its queries", place=labels.name, hint="Pool with this suite."
            )
        labels = labels.take(found)
        if suite:
            labels = suite.fitted(replace(labels, min_coverage=suite.file.min_coverage))
        # A side that finds nothing relevant for a query still has a mean, over the same queries as the other.
        scorers.append(Scorer(labels, replace(each, no_relevant="zero")))
    needs = next((scorer for scorer in scorers if scorer.labels.has_quotes), scorers[0]).needs
    means: dict[str, tuple[list[float], list[float]]] = {}
    notices = []
    for name, results in runs:
        run = results.read(suite, needs)
        for number, scores in enumerate(scorer.score(run) for scorer in scorers):
            for key, summary in scores.metrics.items():
                if summary.mean is None:
                    raise InputError(f"{key} has no value with these labels", hint="Choose another metric.")
                means.setdefault(key, ([], []))[number].append(summary.mean)
            notices += [
                Notice(n.code, f"{name}: {n.message}") for n in scores.notices if n.code in _RUN_FAULTS
            ]
    if unpaired := sum(len(scorer.labels.rows) - agreement.pairs.height for scorer in scorers):
        message = f"The runs' scores also differ by {count(unpaired, 'label')} that only one side has."
        notices.append(Notice("unpaired-labels", message))
    names = [name for name, _ in runs]
    rankings = [Ranking(key, names, *values) for key, values in means.items()]
    return replace(agreement, rankings=rankings, run_notices=notices)
