"""`accept` and `gate`."""

import os
from contextlib import suppress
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
from harness.runs import Run
from harness.scoring.measures import DEFAULT, Measure, parse_measures
from harness.scoring.scores import Scores
from harness.suite.baseline import Baseline, digests, last_revision, read_baseline
from harness.suite.suite import Suite


@dataclass(frozen=True)
class Accepted:
    path: Path
    scores: Scores
    # False if the baseline already had these rankings and this reason.
    is_new: bool
    against_old: Comparison | str
    # Rules that even this run breaks, such as a floor above its score.
    broken: list[Outcome]


def accept(suite: Suite, candidate: Candidate, reason: str) -> Accepted:
    if not isinstance(reason, str) or not reason.strip(". \t\n"):
        raise InputError(
            "the reason is blank", hint="Say why these rankings are right; reviewers will read it."
        )
    path, own_rules = suite.baseline_path, list_rules(suite.file.gate, suite.k)
    given = [Path(each) for each in candidate.results if isinstance(each, str | Path)]
    check_writable([path], [*(each for each in suite.inputs if each != path), *given])
    revision, old = 0, None
    if path.exists():
        revision = last_revision(Source(path))
        with suppress(InputError):
            old = read_baseline(Source(path), suite.accept_command)
    scorer, asked = _scorer(suite, own_rules, suite.labels, suite.file.min_grade)
    run = candidate.run(suite, scorer)
    scores = scorer.score(run)
    baseline = make_baseline(suite, run, scores, revision, reason.strip().encode(errors="replace").decode())
    if is_new := old is None or old.checksum != baseline.checksum:
        write_whole(path, replace(baseline, header=replace(baseline.header, revision=revision + 1)).encode())
    broken = [each for each in check_rules(own_rules, Pair(scores, scores, asked)) if each.status != "pass"]
    return Accepted(path, scores, is_new, _against(old, scorer, scores), broken)


def gate(path: str | os.PathLike[str], candidate: Candidate, base_ref: str | None) -> Verdict:
    """Bad input is a verdict too: `invalid`."""
    verdict = Verdict(Path(path).stem, base_ref=base_ref)
    try:
        suite = Suite.read(path)
        verdict = replace(
            verdict, suite=suite.name, accept_command=suite.accept_command + candidate.as_options
        )
        terms = settle_terms(suite, base_ref)
        validity.check_coverage(suite, terms.baseline)
        run = candidate.run(suite, _scorer(suite, terms.rules, terms.labels, terms.file.min_grade)[0])
        return _look_ahead(_decide(verdict, suite, terms, run), suite, terms, run)
    except InputError as problem:
        return replace(verdict, problem=problem)


def _decide(verdict: Verdict, suite: Suite, terms: Terms, run: Run) -> Verdict:
    baseline, in_force = terms.baseline, terms.rules
    scorer, asked = _scorer(suite, in_force, terms.labels, terms.file.min_grade)
    changed = validity.list_changes(baseline, digests(suite))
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
        is_behind=terms.is_behind,
        notices=[*terms.notices, *rules.review(in_force, pair, verdict.accept_command), *_warnings(pair)],
        acceptance=Acceptance(baseline.header.reason, _against(terms.replaced, scorer, after))
        if terms.replaced
        else None,
        inconclusive_blocks=terms.file.gate.on_inconclusive != "pass",
    )


def _look_ahead(verdict: Verdict, suite: Suite, terms: Terms, run: Run) -> Verdict:
    """Where a change edits the suite, say if the gate will stop passing once it is merged."""
    own = terms.own
    if own is None or terms.is_behind or not terms.notices:
        return verdict
    # A rule that could never be met must not block the change that takes it out.
    outcomes = [
        each
        for each in verdict.outcomes
        if each.status != "invalid"
        or each.rule in own.rules
        or not (each.rule.tag or each.rule.kind == "min")
    ]
    try:
        problems = [f"{each.rule.name}: {each.message}" for each in _decide(verdict, suite, own, run).broken]
    except InputError as problem:
        problems = [problem.message]
    verdict = replace(verdict, outcomes=outcomes)
    if verdict.exit_code or not problems:
        return verdict
    notice = Notice(
        "breaks-after-merge", f"Under this change's own suite the gate does not pass: {problems[0]}"
    )
    return replace(verdict, notices=[notice, *verdict.notices])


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
