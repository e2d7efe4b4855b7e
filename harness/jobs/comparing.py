"""`compare`: each run against the first."""

from collections.abc import Sequence
from dataclasses import replace
from math import isfinite

from harness.comparison import Comparison, Pair, compare, with_companions
from harness.errors import InputError
from harness.formats.results import read_run
from harness.jobs.scoring import Scorer
from harness.phrases import count
from harness.scoring.scores import Scores


def compare_runs(
    runs: Sequence[tuple[str, object]], scorer: Scorer, ks: Sequence[int], id_field: str | None, fall: float
) -> list[Comparison]:
    """`runs` has each one's name and results; `ks` is empty, or has one k for all or one for each."""
    if len(runs) < 2:
        raise InputError(
            "there is only one run to compare", hint="Give the baseline first, then the candidates."
        )
    if len(ks) not in {0, 1, len(runs)}:
        raise InputError(
            f"there are {count(len(runs), 'run')} and {len(ks)} values of k",
            hint="Give one k, or one for each run.",
        )
    if not isfinite(fall) or fall <= 0:
        raise InputError(
            f"the fall is {fall}", hint="Give the size of a fall that matters to you, such as 0.02."
        )
    own_ks: list[int | None] = [*ks] if len(ks) > 1 else [next(iter(ks), None)] * len(runs)
    baseline, *candidates = (
        replace(_at_own_k(results, scorer, k, id_field), name=name)
        for (name, results), k in zip(runs, own_ks, strict=True)
    )
    return compare([Pair(baseline, candidate, scorer.settings.measures) for candidate in candidates], fall)


def _at_own_k(results: object, scorer: Scorer, k: int | None, id_field: str | None) -> Scores:
    """The k that was given; else the one that the run records, before the suite's."""
    run, measures = read_run([results], id_field), with_companions(scorer.settings.measures)
    scores = scorer.score(run, measures=measures, k=scorer.settings.k if k is None else k)
    if k is None and any(notice.code == "k-differs" for notice in scores.notices):
        return scorer.score(run, measures=measures, k=None)
    return scores
