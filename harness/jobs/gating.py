"""`accept` and `gate`."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from harness.comparison import Comparison, Pair, compare, news, shared_queries, with_companions
from harness.errors import InputError, Notice
from harness.formats.output import check_writable, write_whole
from harness.formats.records import no_collecting
from harness.formats.source import Source
from harness.gating import rules, validity
from harness.gating.accept import make_baseline
from harness.gating.rules import Outcome, Rule, check_rules, list_rules
from harness.gating.terms import Terms, settle_terms
from harness.gating.verdict import Acceptance, Verdict
from harness.jobs.options import Options
from harness.jobs.reading import files_of
from harness.jobs.replaying import Candidate
from harness.jobs.scoring import Scorer, for_suite
from harness.labelling.doubt import Doubt, Sides
from harness.labels import Labels
from harness.runs import Run
from harness.scoring.measures import DEFAULT, Measure, parse_measures
from harness.scoring.scores import Scores
from harness.suite.baseline import Baseline, digests, last_revision, read_baseline
from harness.suite.suite import Suite
from harness.traffic import Traffic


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
    given = files_of(candidate.results)
    check_writable([path], [*(each for each in suite.inputs if each != path), *given])
    revision, old = 0, None
    if path.exists():
        revision = last_revision(Source(path))
        with suppress(InputError):
            old = read_baseline(Source(path), suite.accept_command)
    scorer, asked = _scorer(suite, own_rules, suite.labels, suite.file.min_grade)
    run = candidate.run(suite, scorer)
    scores = scorer.score(run)
    reason = reason.strip().encode(errors="replace").decode()
    with no_collecting():  # Until its many lines are freed.
        is_new = _write_if_new(path, make_baseline(suite, run, scores, revision, reason), old)
    broken = [each for each in check_rules(own_rules, Pair(scores, scores, asked)) if each.status != "pass"]
    return Accepted(path, scores, is_new, _against(old, scorer, scores), broken)


def _write_if_new(path: Path, baseline: Baseline, old: Baseline | None) -> bool:
    if is_new := old is None or old.checksum != baseline.checksum:
        header = replace(baseline.header, revision=baseline.header.revision + 1)
        write_whole(path, replace(baseline, header=header).encode())
    return is_new


def gate(path: str | os.PathLike[str], candidate: Candidate, base_ref: str | None) -> Verdict:
    """Bad input is a verdict too: `invalid`."""
    verdict = Verdict(Path(path).stem, base_ref=base_ref)
    try:
        suite = Suite.read(path)
        verdict = replace(
            verdict, suite=suite.name, accept_command=suite.accept_command + candidate.as_options
        )
        terms = settle_terms(suite, base_ref)
        validity.check_coverage(
            suite, terms.baseline, needs_all=not (candidate.is_traffic or terms.baseline.is_traffic)
        )
        scorer, asked = _scorer(suite, terms.rules, terms.labels, terms.file.min_grade)
        run = candidate.run(suite, scorer)
        verdict = replace(verdict, changed=validity.list_changes(terms.baseline, digests(suite)))
        decided = _decide(verdict, suite, terms, run, scorer, asked)
        if terms.own and terms.notices and not terms.is_behind:  # The change edits the suite.
            return _look_ahead(_without_dropped_faults(decided, terms.own), suite, terms.own, run)
        return decided
    except InputError as problem:
        return replace(verdict, problem=problem)


def _decide(
    verdict: Verdict, suite: Suite, terms: Terms, run: Run | Traffic, scorer: Scorer, asked: list[Measure]
) -> Verdict:
    baseline, in_force = terms.baseline, terms.rules
    after = scorer.score(run)
    validity.check_depth(suite, baseline, asked, validity.asked_depth(suite, run, after))
    validity.check_labels(suite, baseline, after, verdict.changed)
    try:
        recorded = baseline.as_run()
        before = scorer.score(recorded)
    except InputError as error:
        raise validity.needs_accept(suite, f"the baseline cannot be scored today: {error.message}") from None
    pair = Pair.of(before, after, asked)
    if not pair.has_traffic:
        validity.check_answered(suite, before.with_status("missing")["query_id"])
    tests = max(1, sum(rule.kind == "max_drop" for rule in in_force))

    def rescore(labels: Labels, runs: Sides) -> Pair:
        supposed = replace(scorer, labels=labels)
        return Pair.of(supposed.score(runs[0]), supposed.score(runs[1]), asked)

    outcomes = check_rules(in_force, pair)
    notices = [
        *terms.notices,
        *rules.review_unjudged(outcomes, Doubt(pair, (recorded, run), rescore)),
        *rules.review(in_force, pair, verdict.accept_command),
        *news(after),
    ]
    return replace(
        verdict,
        outcomes=outcomes,
        comparison=compare([pair], tests=tests)[0],
        is_behind=terms.is_behind,
        notices=notices,
        acceptance=Acceptance(baseline.header.reason, _against(terms.replaced, scorer, after))
        if terms.replaced
        else None,
        inconclusive_blocks=terms.file.gate.on_inconclusive != "pass",
    )


def _without_dropped_faults(verdict: Verdict, own: Terms) -> Verdict:
    """A rule that could never be met must not block the change that takes it out."""

    def stays(outcome: Outcome) -> bool:
        rule = outcome.rule
        return outcome.status != "invalid" or rule in own.rules or not (rule.tag or rule.kind == "min")

    return replace(verdict, outcomes=list(filter(stays, verdict.outcomes)))


def _look_ahead(verdict: Verdict, suite: Suite, own: Terms, run: Run | Traffic) -> Verdict:
    """Say so if a change that passes now will not once it is merged, and its own terms decide."""
    if verdict.exit_code:
        return verdict
    try:
        merged = _decide(verdict, suite, own, run, *_scorer(suite, own.rules, own.labels, own.file.min_grade))
        problems = [f"{each.rule.name}: {each.message}" for each in merged.broken]
    except InputError as problem:
        problems = [problem.message]
    if not problems:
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
        scorer,
        labels=scorer.labels if labels is suite.labels else suite.fitted(labels),
        settings=replace(scorer.settings, measures=with_companions(asked)),
    ), asked


def _against(old: Baseline | None, scorer: Scorer, after: Scores) -> Comparison | str:
    """The candidate against the baseline that was replaced, on the queries that it has."""
    if old is None:
        return "There is no earlier baseline."
    asked = parse_measures(DEFAULT)
    try:
        before = scorer.score(old.as_run(), measures=with_companions(asked), k=old.header.k)
    except InputError as error:
        return f"The old baseline cannot be scored on today's labels: {error.message}"
    shared = shared_queries(before, after)
    before, after = before.only(shared), after.only(shared)
    if before.counted.is_empty():
        return "The old baseline has none of today's queries."
    return compare([Pair(before, after, asked)])[0]
