"""Whose rules, queries and baseline decide: the working tree's, or a base ref's."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from harness.errors import InputError, Notice
from harness.formats.labels import read_labels
from harness.formats.source import Source
from harness.gating.rules import Rule, list_rules
from harness.labels import Labels
from harness.phrases import count, some
from harness.suite import lock
from harness.suite.baseline import Baseline, read_baseline
from harness.suite.content import Entry
from harness.suite.git import Ref
from harness.suite.schema import SuiteFile
from harness.suite.suite import Suite
from harness.suite.yaml_file import read_yaml


@dataclass(frozen=True)
class Terms:
    # The suite file whose rules and min_grade apply.
    file: SuiteFile
    labels: Labels
    baseline: Baseline
    notices: list[Notice] = field(default_factory=list)
    # Set when the change carries a new acceptance. `replaced` is then the base ref's baseline, if it has one.
    newly_accepted: bool = False
    replaced: Baseline | None = None

    @property
    def rules(self) -> list[Rule]:
        return list_rules(self.file.gate, self.baseline.header.k)


def settle_terms(suite: Suite, base_ref: str | None) -> Terms:
    if not lock.verify(suite):
        raise InputError(
            "the suite is not frozen", place=str(suite.path), hint=f"Run: {suite.command('freeze')}"
        )
    if not suite.baseline_path.exists():
        raise InputError(
            "there is no baseline",
            place=str(suite.baseline_path),
            hint=f"Make one and commit it: {suite.accept_command}",
        )
    own = Terms(suite.file, suite.labels, read_baseline(Source(suite.baseline_path), suite.accept_command))
    return (
        own if base_ref is None else _under_ref(suite, own, Ref.find(base_ref, suite.path.absolute().parent))
    )


def _under_ref(suite: Suite, own: Terms, ref: Ref) -> Terms:
    def lacking(what: str) -> Terms:
        message = f"{ref.name} has no {what}, so this change's own rules and baseline decide."
        return replace(own, newly_accepted=True, notices=[Notice("base-ref-lacks-suite", message)])

    if (source := ref.read(suite.path)) is None:
        return lacking(f"suite at {suite.path}")
    base = Suite(suite.path, read_yaml(source, SuiteFile))
    if (source := ref.read(base.baseline_path)) is None:
        return lacking("baseline for this suite")
    if (locked := ref.read(base.lock_path)) is None:
        return lacking("lock for this suite")
    old_baseline, old_queries = (
        read_baseline(source, suite.accept_command),
        lock.read_entries(locked, suite)[1],
    )
    old = Terms(base.file, own.labels, old_baseline)
    queries = lock.entries(suite)[1]
    # A baseline that the ref once had is no new acceptance: the branch is behind, or has put an old one back.
    checksum = own.baseline.checksum
    if checksum != old_baseline.checksum and not ref.ever_had(base.baseline_path, checksum):
        changes = [
            Notice("suite-changed", f"This change {each}.") for each in _edits(old, own, old_queries, queries)
        ]
        return replace(own, newly_accepted=True, replaced=old_baseline, notices=changes)
    notices = [
        Notice("base-ref-decides", f"This change {each}, which counts once it is merged or accepted.")
        for each in _edits(old, own, old_queries, queries)
    ]
    if checksum != old_baseline.checksum:
        notices.append(
            Notice("base-ref-decides", f"{ref.name} has a newer baseline than this branch, and it decides.")
        )
    labels = (
        own.labels if old_queries == queries else _with_added_labels(old_queries, queries, own.labels.name)
    )
    return replace(old, labels=labels, notices=notices)


def _edits(old: Terms, new: Terms, old_queries: list[Entry], queries: list[Entry]) -> Iterator[str]:
    """What could make a gate easier to pass."""
    before, after = ([rule.name for rule in terms.rules] for terms in (old, new))
    if removed := [name for name in before if name not in after]:
        yield f"removes or alters {count(len(removed), 'rule')} ({some(removed)})"
    elif added := [name for name in after if name not in before]:
        yield f"adds {count(len(added), 'rule')} ({some(added)})"
    if old.file.gate.on_inconclusive != new.file.gate.on_inconclusive:
        yield f"sets on_inconclusive to {new.file.gate.on_inconclusive}"
    if old.file.min_grade != new.file.min_grade:
        yield f"sets min_grade to {new.file.min_grade:g}"
    now = {query["query_id"]: query for query in queries}
    if deleted := [query["query_id"] for query in old_queries if query["query_id"] not in now]:
        yield f"deletes {count(len(deleted), 'query')} ({some(deleted)})"
    edited = [
        query["query_id"]
        for query in old_queries
        if (mine := now.get(query["query_id"])) and _with_added(query, mine) != mine
    ]
    if edited:
        yield f"removes labels from or edits {count(len(edited), 'query')} ({some(edited)})"


def _with_added(old: Entry, new: Entry) -> Entry:
    """The old query with the labels that were added or raised. Taking labels away could hide a miss."""
    grades = {label["doc_id"]: label["grade"] for label in old["labels"]}
    added = [label for label in new["labels"] if label["grade"] > grades.get(label["doc_id"], float("-inf"))]
    raised = {label["doc_id"] for label in added}
    labels = [label for label in old["labels"] if label["doc_id"] not in raised] + added
    return {
        **old,
        "labels": sorted(labels, key=lambda label: label["doc_id"]),
        "labelled": old["labelled"] or bool(added),
    }


def _with_added_labels(old_queries: list[Entry], queries: list[Entry], name: str) -> Labels:
    now = {query["query_id"]: query for query in queries}
    merged = [_with_added(query, now.get(query["query_id"], query)) for query in old_queries]
    rows = [
        {"query_id": query["query_id"], **label, "doc_id": [label["doc_id"]] if label else []}
        for query in merged
        if query["labelled"]
        for label in query["labels"] or [{}]
    ]
    about = [{key: query[key] for key in ("query_id", "query", "tags", "unanswerable")} for query in merged]
    return replace(read_labels(rows, about), name=name)
