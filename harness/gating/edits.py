"""How a change edits a suite, and which of its edits may count before it is merged."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from harness.formats.labels import read_labels
from harness.gating.rules import Rule
from harness.labels import Labels, label_name
from harness.phrases import count, some
from harness.suite.content import Entry
from harness.suite.schema import SuiteFile


def describe_edits(
    old: SuiteFile,
    old_rules: list[Rule],
    old_queries: list[Entry],
    new: SuiteFile,
    new_rules: list[Rule],
    new_queries: list[Entry],
) -> Iterator[str]:
    """All that could make the gate easier to pass."""
    for name, before, after in (
        ("k", old.k, new.k),
        ("min_grade", f"{old.min_grade:g}", f"{new.min_grade:g}"),
        ("min_coverage", f"{old.min_coverage:g}", f"{new.min_coverage:g}"),
        ("on_inconclusive", old.gate.on_inconclusive, new.gate.on_inconclusive),
    ):
        if before != after:
            yield f"sets {name} from {before} to {after}"
    for verb, rules, others in (("drops", old_rules, new_rules), ("adds", new_rules, old_rules)):
        if names := [rule.name for rule in rules if rule not in others]:
            yield f"{verb} {count(len(names), 'rule')} ({some(names)})"
    now = {query["query_id"]: query for query in new_queries}
    if deleted := [query["query_id"] for query in old_queries if query["query_id"] not in now]:
        yield f"deletes {count(len(deleted), 'query')} ({some(deleted)})"
    edited = [
        query["query_id"]
        for query in old_queries
        if (mine := now.get(query["query_id"])) and _in_order(_with_added(query, mine)) != _in_order(mine)
    ]
    if edited:
        yield f"edits the labels or tags of {count(len(edited), 'query')} ({some(edited)})"


def _in_order(query: Entry) -> Entry:
    labels = [{key: value for key, value in label.items() if value is not None} for label in query["labels"]]
    return {**query, "labels": sorted(labels, key=label_name)}


def with_added_labels(old_queries: list[Entry], new_queries: list[Entry], name: str) -> Labels:
    now = {query["query_id"]: query for query in new_queries}
    merged = [_with_added(query, now.get(query["query_id"], query)) for query in old_queries]
    rows = [
        {"query_id": query["query_id"], **label, "doc_id": list(filter(None, [label.get("doc_id")]))}
        for query in merged
        if query["labelled"]
        for label in query["labels"] or [{}]
    ]
    about = [{key: query[key] for key in ("query_id", "query", "tags", "unanswerable")} for query in merged]
    return replace(read_labels(rows, about), name=name)


def _with_added(old: Entry, new: Entry) -> Entry:
    """The old query with the labels that were added or raised. Taking labels away could hide a miss."""
    known = {label_name(label): label for label in old["labels"]}
    # An old label may join a new group to be given alternatives, but not to be merged with another.
    sharing = Counter(label["group"] for label in new["labels"] if label_name(label) in known)
    old_groups = {None, *(label["group"] for label in old["labels"])}

    def counts(label: Entry) -> bool:
        if (before := known.get(label_name(label))) is None:
            return True
        joins = before["group"] is None and label["group"] not in old_groups and sharing[label["group"]] == 1
        raised = label["grade"] > before["grade"] and label["group"] == before["group"]
        return bool(raised or (joins and label["grade"] >= before["grade"]))

    added = list(filter(counts, new["labels"]))
    replaced = set(map(label_name, added))
    labels = [label for label in old["labels"] if label_name(label) not in replaced] + added
    return {
        **old,
        "labels": sorted(labels, key=label_name),
        "labelled": old["labelled"] or bool(added),
    }
