"""`accept` and `gate`."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from harness import comparison
from harness.comparison import Comparison, Pair, compare, with_companions
from harness.errors import InputError, Notice
from harness.formats.output import check_writable, write_whole
from harness.formats.source import Source
from harness.gating import rules, validity
from harness.gating.accept import make_baseline
from harness.gating.rules import Outcome, Rule, check_rules, list_rules
from harness.gating.terms import Terms, settle_terms
from harness.gating.verdict import Acceptance, Verdict
from harness.jobs.replaying import Candidate
from harness.jobs.scoring import Options, Scorer, for_suite
from harness.labels import Labels
from harness.scoring.measures import DEFAULT, Measure, parse_measures
from harness.scoring.scores import Scores
from harness.suite.baseline import Baseline, check_replaceable, digests
from harness.suite.suite import Suite


@dataclass(frozen=True)
class Accepted:
    path: Path
    scores: Scores
    # Rules that even this run breaks, such as a floor above its score.
    broken: list[Outcome]


def accept(suite: Suite, candidate: Candidate, reason: str) -> Accepted:
    if not reason.strip():
        raise InputError(
            "the reason is blank", hint="Say why these rankings are right; reviewers will read it."
        )
    path, own_rules = suite.baseline_path, list_rules(suite.file.gate, suite.k)
    given = [Path(each) for each in candidate.results if isinstance(each, str | Path)]
    check_writable([path], [*(each for each in suite.inputs if each != path), *given])
    if path.exists():
        check_replaceable(Source(path))
    scorer, asked = _scorer(suite, own_rules, suite.labels, suite.file.min_grade)
    run = candidate.run(suite, scorer)
    scores = scorer.score(run)
    baseline = make_baseline(suite, run, scores, reason.strip().encode(errors="replace").decode())
    write_whole(path, baseline.encode())
    outcomes = check_rules(own_rules, Pair(scores, scores, asked))
    return Accepted(path, scores, [outcome for outcome in outcomes if outcome.status != "pass"])


def gate(path: str | os.PathLike[str], candidate: Candidate, base_ref: str | None) -> Verdict:
    """Bad input is a verdict too: `invalid`."""
    verdict = Verdict(Path(path).stem, base_ref=base_ref)
    try:
        suite = Suite.read(path)
        verdict = replace(
            verdict, suite=suite.name, accept_command=suite.accept_command + candidate.as_options
        )
        return _decide(verdict, suite, settle_terms(suite, base_ref), candidate)
    except InputError as problem:
        return replace(verdict, problem=problem)


def _decide(verdict: Verdict, suite: Suite, terms: Terms, candidate: Candidate) -> Verdict:
    baseline, in_force = terms.baseline, terms.rules
    validity.check_coverage(suite, baseline)
    scorer, asked = _scorer(suite, in_force, terms.labels, terms.file.min_grade)
    changed = validity.list_changes(baseline, digests(suite))
    run = candidate.run(suite, scorer)
    after = scorer.score(run)
    validity.check_depth(suite, baseline, asked, validity.asked_depth(suite, run, after))
    validity.check_labels(suite, baseline, after, changed)
    try:
        before = scorer.score(baseline.as_run())
    except InputError as error:
        raise validity.needs_accept(suite, f"the baseline cannot be scored today: {error.message}") from None
    validity.check_answered(suite, before.with_status("missing")["query_id"])

    pair = Pair(before, after, asked)
    tests = max(1, sum(rule.kind == "max_drop" for rule in in_force))
    return replace(
        verdict,
        outcomes=check_rules(in_force, pair),
        comparison=compare([pair], tests=tests)[0],
        changed=changed,
        notices=[*terms.notices, *rules.review(in_force, pair, verdict.accept_command), *_warnings(pair)],
        acceptance=Acceptance(baseline.header.reason, _against(terms.replaced, scorer, after))
        if terms.newly_accepted
        else None,
        inconclusive_blocks=terms.file.gate.on_inconclusive != "pass",
    )


def _scorer(
    suite: Suite, in_force: list[Rule], labels: Labels, min_grade: float
) -> tuple[Scorer, list[Measure]]:
    """A scorer for all that a comparison needs, and the measures to show: the usual ones and the rules'."""
    spellings = [*DEFAULT, *(rule.measure.key for rule in in_force if rule.measure)]
    scorer = for_suite(suite, Options(metrics=spellings, min_grade=min_grade))
    asked = scorer.settings.measures
    return replace(
        scorer, labels=labels, settings=replace(scorer.settings, measures=with_companions(asked))
    ), asked


def _warnings(pair: Pair) -> list[Notice]:
    """The candidate's; what the baseline's lists are like was settled when it was accepted."""
    return list(
        comparison.review([replace(pair, baseline=replace(pair.baseline, notices=pair.candidate.notices))])
    )


def _against(old: Baseline | None, scorer: Scorer, after: Scores) -> Comparison | str:
    """The candidate against the baseline that was replaced, on the queries that it has."""
    if old is None:
        return "There is no earlier baseline."
    asked = parse_measures(DEFAULT)
    try:
        before = scorer.score(old.as_run(), measures=with_companions(asked), k=old.header.k)
    except InputError as error:
        return f"The old baseline cannot be scored on today's labels: {error.message}"
    absent = pl.col("q").is_in(before.with_status("missing")["q"].implode())
    before, after = (
        replace(side, rows=side.rows.with_columns(pl.col("counted") & ~absent.fill_null(False)))
        for side in (before, after)
    )
    if before.counted.is_empty():
        return "The old baseline has none of today's queries."
    return compare([Pair(before, after, asked)])[0]
