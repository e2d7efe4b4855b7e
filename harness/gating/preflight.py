"""What is wrong with a gate before any retriever runs: its rules, its lock or its baseline."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from harness.errors import InputError
from harness.formats.source import Source
from harness.gating import validity
from harness.gating.rules import Rule, list_rules
from harness.labelling.checks.findings import Finding, Severity
from harness.phrases import brief, count, did_you_mean, some
from harness.scoring.credit import Pieces
from harness.scoring.measures import Measure
from harness.scoring.metrics import METRICS, QUOTED, R, Top
from harness.significance import Sensitivity
from harness.stats import TOLERANCE
from harness.suite import lock
from harness.suite.baseline import read_baseline
from harness.suite.suite import Suite

# These weigh each piece found by at most 1, so recall's ceiling is theirs.
_UNDER_RECALL = {"map", "r_precision"}


def check_lock_and_baseline(suite: Suite) -> Iterator[Finding]:
    has_baseline = suite.baseline_path.exists()
    try:
        if not lock.verify(suite):
            # A suite that has never been gated is still being written.
            severity: Severity = "warning" if has_baseline else "note"
            message, hint = "the suite is not frozen, which the gate needs", f"Run: {suite.command('freeze')}"
            yield Finding("no-lock", severity, str(suite.lock_path), message, hint)
    except InputError as error:
        yield Finding.of("stale-lock", "error", error, suite.lock_path)
    if not has_baseline:
        hint = f"Make one with: {suite.accept_command}"
        yield Finding(
            "no-baseline", "note", str(suite.baseline_path), "there is no baseline to gate on", hint
        )
        return
    try:
        baseline = read_baseline(Source(suite.baseline_path), suite.accept_command)
        validity.check_coverage(suite, baseline, needs_all=not baseline.is_traffic)
    except InputError as error:
        yield Finding.of("unusable-baseline", "error", error, suite.baseline_path)


def check_rules(suite: Suite, corpus_size: int | None) -> Iterator[Finding]:
    place = str(suite.path)
    try:
        rules = list_rules(suite.file.gate, suite.k)
    except InputError as error:
        yield Finding.of("invalid-rule", "error", error, place) if suite.file.k else _no_k(error, place)
        return
    queries = _scored_queries(suite, corpus_size)
    if queries.is_empty():
        return
    sizes = dict(queries["tags"].explode().drop_nulls().value_counts().sort("tags").iter_rows())
    for tag in dict.fromkeys(rule.tag for rule in rules if rule.tag and rule.tag not in sizes):
        hint = did_you_mean(tag, sizes).strip() or f"The tags are {some(sizes, 10) or 'none'}."
        message = f"the gate names the tag {brief(tag)}, which no query with evidence has"
        yield Finding("unknown-tag", "error", place, message, f"{hint} Correct the rule, or tag the queries.")
    for rule in rules:
        if rule.measure and (rule.tag is None or rule.tag in sizes):
            own = queries.filter(pl.col("tags").list.contains(rule.tag)) if rule.tag else queries
            yield from _check_limit(suite, rule, rule.measure, own)
    yield from _small_slices(place, rules, {None: queries.height} | sizes)


def _no_k(error: InputError, place: str) -> Finding:
    return Finding("no-k", "warning", place, f"{error.message}, so no gate rule was checked", error.hint)


def _scored_queries(suite: Suite, corpus_size: int | None) -> pl.DataFrame:
    """The queries that count in the means, with the columns that metrics read."""
    labels, min_grade = suite.labels, suite.file.min_grade
    # As with quotes, one result supplies several pieces where a document is in several groups.
    several = pl.col("group").is_not_null() & pl.struct("q", "doc_id").is_duplicated()
    quoted = labels.rows.filter(several | labels.is_quote, pl.col("grade") >= min_grade)["q"]
    return (
        labels.queries.with_columns(
            relevant=Pieces.of(labels, min_grade).count_relevant(),
            quoted=pl.int_range(pl.len(), dtype=pl.UInt32).is_in(quoted.implode()),
        )
        .with_columns(returned=R, prevalence=R / pl.lit(corpus_size, pl.Int64))
        .filter(R > 0, ~pl.col("unanswerable"))
    )


@dataclass
class _Perfect(Top):
    """The results of a retriever that returns all the evidence that fits, and nothing else."""

    @property
    def useful(self) -> pl.Expr:
        return self.returned

    @property
    def found(self) -> pl.Expr:
        return pl.when(QUOTED).then(R).otherwise(self.useful)


def _ceiling(measure: Measure, queries: pl.DataFrame) -> float:
    metric = METRICS["recall"] if measure.metric.name in _UNDER_RECALL else measure.metric
    top = _Perfect(measure.suffix, measure.top().cutoff)
    formula = metric.formula(top)
    mean: float | None = None if top.sums else queries.select(formula.cast(pl.Float64).mean()).item()
    return mean if mean is not None else 1 if metric.is_share else np.inf


def _check_limit(suite: Suite, rule: Rule, measure: Measure, queries: pl.DataFrame) -> Iterator[Finding]:
    place, name = str(suite.path), measure.metric.name
    if name == "lift" and not (suite.file.corpus_size or suite.has_corpus):
        message = f"{rule.name} needs the size of the corpus"
        yield Finding("invalid-rule", "error", place, message, "Set corpus or corpus_size.")
    elif name == "capped_precision" and suite.labels.has_quotes:
        message = f"{rule.name} is undefined with quote labels"
        yield Finding("invalid-rule", "error", place, message, "Gate on precision or recall.")
    elif rule.kind == "min" and rule.limit > (best := _ceiling(measure, queries)) + TOLERANCE:
        message = f"{rule.name} cannot be met: even a perfect retriever scores {best:.4f}"
        yield Finding("floor-above-ceiling", "error", place, message, "Lower the floor.")
    asked = max(suite.k, suite.file.depth or 0)
    if suite.file.retriever and isinstance(measure.cutoff, int) and measure.cutoff > asked:
        message = f"{rule.name} needs {measure.cutoff} results, but the retriever is asked for {asked}"
        yield Finding("cutoff-above-depth", "warning", place, message, f"Set depth: {measure.cutoff}.")


def _fewest(tests: int) -> int:
    """How many queries must fall before the gate's test can find that significant."""
    return Sensitivity(np.ones(1), np.zeros(1), tests).queries_needed(1) or 1


def _small_slices(place: str, rules: list[Rule], sizes: dict[str | None, int]) -> Iterator[Finding]:
    """`sizes` has the number of queries for each tag, and under None for the whole suite."""
    drops = [rule for rule in rules if rule.kind == "max_drop" and rule.measure]
    fewest = _fewest(len(drops) or 1)
    for tag in dict.fromkeys(rule.tag for rule in drops if rule.tag in sizes):
        size, limit = sizes[tag], min(rule.limit for rule in drops if rule.tag == tag)
        subject = (
            f"{f'the tag {brief(tag)}' if tag else 'the suite'} has {count(size, 'query')} with evidence"
        )
        if size < fewest:
            message = (
                f"{subject}, and it takes {fewest} that fall for max_drop to give more than inconclusive"
            )
            hint = "Add queries, or guard these with must_pass or min, which need no test."
            yield Finding("slice-too-small", "warning", place, message, hint)
        elif size * limit < 1 - TOLERANCE:
            message = f"{subject}, so losing one can exceed max_drop {limit:g} and be inconclusive"
            hint = f"Add queries, or raise max_drop to {np.ceil(100 / size) / 100:g}."
            yield Finding("coarse-slice", "note", place, message, hint)
    ruled, needed = {rule.tag for rule in rules}, _fewest(len(drops) + 1)
    if small := [tag for tag, size in sizes.items() if tag not in ruled and size < needed]:
        message = (
            f"{count(len(small), 'tag')} with under {needed} queries, too few to gate: {some(small, 10)}"
        )
        yield Finding("small-slices", "note", place, message, "Add queries before you give one a max_drop.")
