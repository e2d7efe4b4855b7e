"""The suite's `gate` settings as a flat list of rules, and how each is checked."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from harness.comparison import DEFAULT_FALL, Change, Pair
from harness.errors import InputError, Notice
from harness.labelling.doubt import CODE, NEXT_STEP, Doubt, Favour
from harness.phrases import brief, count, did_you_mean, some
from harness.scoring.measures import Measure, parse_measures
from harness.significance import ALPHA, holm
from harness.stats import TOLERANCE
from harness.suite.schema import LATENCY, GateSettings, Limits

Status = Literal["pass", "inconclusive", "fail", "invalid"]
# From best to worst. The verdict is the worst that any rule gives.
STATUSES: tuple[Status, ...] = ("pass", "inconclusive", "fail", "invalid")
MAX_UNSCORABLE_RISE = 0.05
GUARDED_BY_DEFAULT = ("precision@k", "recall@k", "ndcg@k")


@dataclass(frozen=True)
class Rule:
    kind: Literal[
        "max_drop", "min", "max", "must_pass", "max_lost", "max_errors", "min_paired", "max_unscorable_rise"
    ]
    limit: float = 0
    # The metric's key. `measure` is None for latency, which is not scored.
    metric: str | None = None
    measure: Measure | None = None
    tag: str | None = None

    @property
    def name(self) -> str:
        if self.kind == "must_pass":
            return f"must_pass {self.tag}"
        return " ".join(
            filter(None, [self.metric, self.tag and f"[{self.tag}]", self.kind, f"{self.limit:g}"])
        )


@dataclass(frozen=True)
class Outcome:
    rule: Rule
    status: Status
    message: str
    value: float | None = None
    # For max_drop: the one-sided sign-flip p, after Holm's correction.
    p: float | None = None
    # The queries that break the rule, as positions among those that count.
    queries: tuple[int, ...] = ()


def list_rules(gate: GateSettings, k: int) -> list[Rule]:
    rules = [*_metric_rules(gate.metrics, k, None)]
    for tag, metrics in gate.tags.items():
        rules += _metric_rules(metrics, k, tag)
    rules += [Rule("must_pass", tag=tag) for tag in dict.fromkeys(gate.must_pass)]
    if gate.max_lost is not None:
        rules.append(Rule("max_lost", gate.max_lost))
    return [
        *rules,
        Rule("max_errors", gate.max_errors),
        Rule("min_paired", gate.min_paired),
        Rule("max_unscorable_rise", MAX_UNSCORABLE_RISE),
    ]


def _metric_rules(metrics: Mapping[str, Limits | None], k: int, tag: str | None) -> Iterator[Rule]:
    defaults = [measure.at(k) for measure in parse_measures(GUARDED_BY_DEFAULT)] if tag is None else []
    given: dict[Measure | None, Limits | None] = {}
    for spelling, limits in metrics.items():
        for measure in [None] if spelling == LATENCY else [each.at(k) for each in parse_measures([spelling])]:
            if measure in given:
                raise InputError(
                    f"the gate names {brief(spelling)} twice, by two spellings", hint="Keep one."
                )
            given[measure] = limits
    for measure, limits in (dict.fromkeys(defaults, Limits()) | given).items():
        if limits is None:
            continue
        key = measure.key if measure else LATENCY
        by_default = measure in defaults and "max_drop" not in limits.model_fields_set
        if (drop := DEFAULT_FALL if by_default else limits.max_drop) is not None:
            yield Rule("max_drop", drop, key, measure, tag)
        if limits.min is not None:
            yield Rule("min", limits.min, key, measure, tag)
        if limits.max is not None:
            yield Rule("max", limits.max, key, measure, tag)


def worst(statuses: Iterable[Status]) -> Status:
    return max(statuses, key=STATUSES.index, default="pass")


def _drops(rules: list[Rule], pair: Pair) -> list[tuple[Rule, Change]]:
    """The max_drop rules that have queries to judge, each with its change."""
    return [
        (rule, pair.change(rule.measure, rule.tag))
        for rule in rules
        if rule.kind == "max_drop" and rule.measure and (rule.tag is None or rule.tag in pair.tagged)
    ]


def check_rules(rules: list[Rule], pair: Pair) -> list[Outcome]:
    drops = _drops(rules, pair)
    corrected = holm([change.p_fall for _, change in drops])
    adjusted = {rule: p for (rule, _), p in zip(drops, corrected, strict=True)}
    in_force = applicable(rules, bool(pair.baseline.traffic), bool(pair.candidate.traffic))
    return [_check(rule, pair, adjusted.get(rule)) for rule in in_force]


def applicable(rules: list[Rule], baseline_is_traffic: bool, candidate_is_traffic: bool) -> list[Rule]:
    applies = {
        "max_errors": not candidate_is_traffic,
        "min_paired": baseline_is_traffic or candidate_is_traffic,
        "max_unscorable_rise": candidate_is_traffic,
    }
    return [rule for rule in rules if applies.get(rule.kind, True)]


def _check(rule: Rule, pair: Pair, p: float | None) -> Outcome:
    if rule.kind == "min_paired":
        return _check_paired(rule, pair)
    if rule.kind == "max_unscorable_rise":
        return _check_unscorable(rule, pair)
    if rule.tag is not None and rule.tag not in pair.tagged:
        if pair.has_traffic and pair.candidate.rows["tags"].list.contains(rule.tag).any():
            return Outcome(rule, "invalid", f"no query with the tag {brief(rule.tag)} is seen on both sides.")
        hint = did_you_mean(rule.tag, pair.tagged) or f"The tags are {some(pair.tagged, 10) or 'none'}."
        return Outcome(
            rule, "invalid", f"no query with evidence has the tag {brief(rule.tag)}. {hint}".strip()
        )
    if rule.measure and p is not None:
        return _check_drop(rule, rule.measure, pair, p)
    if rule.kind in {"min", "max"}:
        return _check_bound(rule, pair)
    if rule.kind == "max_errors":
        failed = pair.candidate.rows.drop_nulls(["error", "q"])["query_id"]
        message = f"{count(len(failed), 'query')} failed" + f": {some(failed)}" * bool(len(failed))
        return Outcome(rule, "invalid" if len(failed) > rule.limit else "pass", message, len(failed))
    if rule.tag is None:
        culprits, problem = pair.lost, "lost"
    else:
        tagged = pair.tagged[rule.tag]
        culprits, problem = tagged.filter(pl.Series(pair.hits[1]).gather(tagged) == 0), "with no hit"
    ids = pair.candidate.counted["query_id"].gather(culprits)
    message = f"{count(len(ids), 'query')} {problem}" + f": {some(ids)}" * bool(len(ids))
    return Outcome(
        rule, "fail" if len(ids) > rule.limit else "pass", message, len(ids), queries=tuple(culprits)
    )


def _check_paired(rule: Rule, pair: Pair) -> Outcome:
    paired, total = pair.candidate.counted.height, pair.pairable
    message = f"{paired:,} of {count(total, 'query')} seen on both sides"
    if paired >= (rule.limit if rule.limit > 1 else rule.limit * total) - TOLERANCE:
        return Outcome(rule, "pass", message, paired / total)
    return Outcome(
        rule, "invalid", f"only {message}. Export a longer period, or lower gate.min_paired.", paired / total
    )


def _check_unscorable(rule: Rule, pair: Pair) -> Outcome:
    """Requests that cannot be scored could hide a fall."""
    before, after = (
        side.traffic.unscorable_share if side.traffic else 0.0 for side in (pair.baseline, pair.candidate)
    )
    message = f"the share of unscorable requests went from {before:.1%} to {after:.1%}"
    return Outcome(
        rule, "invalid" if after - before > rule.limit + TOLERANCE else "pass", message, after - before
    )


def _check_drop(rule: Rule, measure: Measure, pair: Pair, p: float) -> Outcome:
    fall = 0.0 - pair.change(measure, rule.tag).change
    moved = f"{'fell' if fall > 0 else 'rose'} {abs(fall):.4f}" if abs(fall) > TOLERANCE else "unchanged"
    if fall <= rule.limit + TOLERANCE:
        return Outcome(rule, "pass", moved, fall, p)
    fallen = _fallen(pair, measure, rule.tag)
    if p <= ALPHA:
        return Outcome(rule, "fail", f"{moved} (p = {p:.2g})", fall, p, fallen)
    return Outcome(rule, "inconclusive", f"{moved}, which could be chance (p = {p:.2g})", fall, p, fallen)


def _fallen(pair: Pair, measure: Measure | None, tag: str | None) -> tuple[int, ...]:
    """The queries on which the measure fell, in the order of `Pair.moved`."""
    if measure is None:
        return ()
    fell = np.flatnonzero(pair.differences(measure) < 0)
    fell = fell if tag is None else np.intersect1d(fell, pair.tagged[tag].to_numpy())
    moved = pair.moved.to_numpy()
    return tuple(moved[np.isin(moved, fell)].tolist())


def _check_bound(rule: Rule, pair: Pair) -> Outcome:
    if rule.measure:
        change = pair.change(rule.measure, rule.tag)
        value, ceiling = change.candidate, change.ceiling or (1 if rule.measure.metric.is_share else None)
        if rule.kind == "min" and ceiling and rule.limit > ceiling + TOLERANCE:
            return Outcome(
                rule, "invalid", f"even a perfect retriever scores {ceiling:.4f}. Lower the floor.", value
            )
    else:
        q, traffic = pair.column(pair.candidate, "q", rule.tag), pair.candidate.traffic
        rows = (traffic.scored if traffic else pair.candidate.rows).filter(pl.col("q").is_in(q.implode()))
        times, answered = rows["latency_ms"], rows["status"].is_in(["ok", "empty"])
        if not answered.any() or times.filter(answered).has_nulls():
            return Outcome(rule, "invalid", "the results lack latency_ms. Record it, or let the gate replay.")
        value = float(np.percentile(times.drop_nulls().to_numpy(), 95))
    excess = rule.limit - value if rule.kind == "min" else value - rule.limit
    if excess <= TOLERANCE:
        return Outcome(rule, "pass", f"is {value:,.5g}", value)
    fallen = _fallen(pair, rule.measure, rule.tag) if rule.kind == "min" else ()
    return Outcome(rule, "fail", f"is {value:,.5g}", value, queries=fallen)


def review(rules: list[Rule], pair: Pair, accept: str) -> Iterator[Notice]:
    """Rules that pass, but guard less than they seem to."""
    drops = _drops(rules, pair)
    for rule, change in drops:
        if change.baseline <= rule.limit + TOLERANCE:
            yield Notice(
                "rule-cannot-fire", f"{rule.name} cannot fire: the baseline is only {change.baseline:.4f}."
            )
    if risen := [change.metric for rule, change in drops if change.change > rule.limit + TOLERANCE]:
        yield Notice(
            "stale-baseline",
            f"{', '.join(dict.fromkeys(risen))} rose by more than max_drop, and a later change could "
            f"give that back unseen. Keep the gain with: {accept}",
        )


def review_unjudged(outcomes: list[Outcome], doubt: Doubt) -> Iterator[Notice]:
    status = worst(each.status for each in outcomes)
    favours: list[Favour] = ["candidate", "all"] if status in {"fail", "inconclusive"} else []
    favours += ["baseline"] if status in {"pass", "inconclusive"} else []
    for words, pair in doubt.suppose(favours):
        supposed = worst(each.status for each in check_rules([each.rule for each in outcomes], pair))
        if supposed not in {status, "invalid"}:
            yield Notice(
                CODE,
                f"Unjudged results could change the verdict: if {words}, it would be {supposed}. {NEXT_STEP}",
            )
            return
