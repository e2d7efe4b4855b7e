"""`compare`: each run against the first."""

from collections.abc import Sequence
from dataclasses import replace
from math import isfinite
from typing import TYPE_CHECKING

from harness.comparison import Comparison, Pair, compare, with_companions
from harness.errors import InputError
from harness.jobs.reading import Results, read_each
from harness.jobs.scoring import Scorer
from harness.labelling.doubt import Doubt, Sides, in_comparison
from harness.labels import Labels
from harness.phrases import brief, count
from harness.runs import Run
from harness.scoring.scores import Scores
from harness.traffic import Traffic, in_order, tag_column

if TYPE_CHECKING:
    from harness.suite.suite import Suite

_MOST_GROUPS = 20


def compare_runs(
    given: Sequence[tuple[str, Results]],
    scorer: Scorer,
    suite: "Suite | None",
    ks: Sequence[int],
    fall: float,
) -> list[Comparison]:
    """`given` has each one's name and results; `ks` is empty, or has one k for all or one for each."""
    if not isfinite(fall) or fall <= 0:
        raise InputError(
            f"the fall is {fall}", hint="Give the size of a fall that matters to you, such as 0.02."
        )
    read = read_each([results for _, results in given], suite, scorer.needs)
    runs = [group for (name, _), run in zip(given, read, strict=True) for group in _groups(name, run)]
    if len(runs) < 2:
        raise InputError(
            "there is only one run to compare",
            hint="Give the baseline first, then the candidates; or split traces with --by.",
        )
    if len(ks) not in {0, 1, len(runs)}:
        raise InputError(
            f"there are {count(len(runs), 'run')} and {len(ks)} values of k",
            hint="Give one k, or one for each run.",
        )
    own_ks: list[int | None] = [*ks] if len(ks) > 1 else [next(iter(ks), None)] * len(runs)
    baseline, *candidates = (
        replace(_at_own_k(run, scorer, k), name=name) for (name, run), k in zip(runs, own_ks, strict=True)
    )

    def paired(number: int, candidate: Scores) -> Pair:
        def rescore(labels: Labels, sides: Sides) -> Pair:
            before, after = (
                _at_own_k(run, replace(scorer, labels=labels), own_ks[n])
                for run, n in zip(sides, (0, number), strict=True)
            )
            return Pair.of(before, after, pair.asked)

        pair = Pair.of(baseline, candidate, scorer.settings.measures)
        pair.notices.extend(in_comparison(Doubt(pair, (runs[0][1], runs[number][1]), rescore)))
        return pair

    return compare([paired(*each) for each in enumerate(candidates, 1)], fall)


def _groups(name: str, run: Run | Traffic) -> list[tuple[str, Run | Traffic]]:
    """Traffic that is grouped makes a run of each group, in the order in which they first appear."""
    if isinstance(run, Run) or not run.by:
        return [(name, run)]
    columns = list(map(tag_column, run.by))
    groups = in_order(run.requests.drop_nulls(columns)).partition_by(
        columns, maintain_order=True, as_dict=True
    )
    if len(groups) > _MOST_GROUPS:
        raise InputError(
            f"{brief(run.by[0])} makes {len(groups):,} groups, and the most to compare is {_MOST_GROUPS}",
            place=name,
            hint="Select some with --where, --since or --until.",
        )
    names = [
        ", ".join(f"{by}={value}" for by, value in zip(run.by, values, strict=True)) for values in groups
    ]
    return [
        (each, replace(run, name=each, requests=rows))
        for each, rows in zip(names, groups.values(), strict=True)
    ]


def _at_own_k(run: Run | Traffic, scorer: Scorer, k: int | None) -> Scores:
    """The k that was given; else the one that a saved run records, before the suite's."""
    measures = with_companions(scorer.settings.measures)
    scores = scorer.score(run, measures=measures, k=scorer.settings.k if k is None else k)
    if k is None and isinstance(run, Run) and any(notice.code == "k-differs" for notice in scores.notices):
        return scorer.score(run, measures=measures, k=None)
    return scores
