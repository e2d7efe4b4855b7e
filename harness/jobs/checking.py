"""`check`: the faults in a suite and its labels. It never calls the retriever."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from harness.errors import InputError
from harness.formats.labels import read_labels
from harness.formats.table import Table
from harness.gating import preflight
from harness.labelling.checks.conflicts import find_conflicts
from harness.labelling.checks.coverage import find_gaps, from_models
from harness.labelling.checks.duplicates import Duplicates
from harness.labelling.checks.findings import SEVERITIES, Checked, Finding
from harness.labelling.checks.missing_documents import find_missing_documents
from harness.labelling.checks.missing_quotes import MissingQuotes
from harness.labelling.checks.placed import Placed, settled
from harness.labels import Labels
from harness.suite.suite import Suite


class _LenientSuite(Suite):
    """Its labels are read in spite of conflicts, so that one fault hides no other."""

    @cached_property
    def placed(self) -> Placed:
        written: list[Table] = []

        def inspect(tables: list[Table]) -> list[Table]:
            written.extend(tables)
            return settled(tables)

        queries = self._existing("queries", self.file.queries) if self.file.queries else None
        labels = read_labels(self._existing("labels", self.file.labels), queries, inspect=inspect)
        return Placed(replace(labels, min_coverage=self.file.min_coverage), written, self.file.min_grade)

    @cached_property
    def labels(self) -> Labels:
        return self.placed.labels


def check(path: str | os.PathLike[str], *, strict: bool = False) -> Checked:
    """Only a suite file that cannot be read raises; a fault in what it names is a finding."""
    read = Suite.read(path)
    suite = _LenientSuite(read.path, read.file)
    checked = Checked(suite.name, [], strict=strict)
    try:
        labels = suite.labels
    except InputError as error:
        findings = [Finding.of("unreadable-labels", "error", error, suite.path)]
    else:
        findings, by_model = list(_check_labels(suite)), len(from_models(labels))
        checked = replace(
            checked, queries=labels.queries.height, labels=labels.rows.height, model_labels=by_model
        )
    if not (suite.file.rubric or "").strip():
        message = "the suite has no rubric, so each labeller decides anew what is relevant"
        hint = "Add one, such as `rubric: A chunk is relevant when it states the answer.`"
        findings.append(Finding("no-rubric", "warning", str(suite.path), message, hint))
    return replace(checked, findings=sorted(findings, key=lambda each: SEVERITIES.index(each.severity)))


def _check_labels(suite: _LenientSuite) -> Iterator[Finding]:
    placed, corpus = suite.placed, None
    yield from find_conflicts(placed)
    yield from Duplicates(placed).find()
    try:
        corpus = suite.corpus if suite.has_corpus else None
    except InputError as error:
        yield Finding.of("unreadable-corpus", "error", error, suite.path)
    else:
        if corpus is None:
            message = "the suite has no corpus, so its documents and quotes were not checked"
            yield Finding(
                "no-corpus", "note", str(suite.path), message, "Set corpus to the file of documents."
            )
    if corpus is not None:
        yield from find_missing_documents(placed, corpus, suite.file.retriever)
        if placed.labels.has_quotes:
            yield from MissingQuotes(placed, corpus).find()
    yield from preflight.check_rules(
        suite, suite.file.corpus_size or (None if corpus is None else corpus.height)
    )
    yield from find_gaps(placed, is_replayed=suite.file.retriever is not None)
    yield from preflight.check_lock_and_baseline(suite)
