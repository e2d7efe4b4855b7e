"""The lock: a suite's content in a canonical form, so that only a change of meaning breaks it.

It is JSON Lines: the settings, then one sorted line for each query, so that git shows what changed.
"""

import json
from collections.abc import Iterator, Mapping
from os.path import commonprefix
from typing import Any

import polars as pl

from harness.errors import InputError
from harness.formats.output import write_whole
from harness.formats.records import read_json_lines
from harness.formats.source import Source
from harness.phrases import brief
from harness.suite.suite import Suite

SCHEMA = 1
_MOST_CHANGES_SHOWN = 10
_SHOWN_CHARACTERS = 70

Entry = Mapping[str, Any]


def freeze(suite: Suite) -> list[str] | None:
    """Write the lock. Returns what changed since the last one, or None if there was none to read."""
    content = _content(suite)
    try:
        changes = _changes(suite, content) if suite.lock_path.exists() else None
    except _DamagedLock:
        if (
            (old := Source(suite.lock_path).read().strip())
            and b'"schema"' not in old
            and b'"query_id"' not in old
        ):
            raise InputError(
                "this is not a suite's lock",
                place=str(suite.lock_path),
                hint="Delete it, or rename the suite file.",
            ) from None
        changes = None
    if changes != []:
        write_whole(suite.lock_path, content)
    return changes


def verify(suite: Suite) -> bool:
    """Whether the suite is frozen. If it is and has changed, that is an error."""
    if not suite.lock_path.exists():
        return False
    if changes := _changes(suite, _content(suite)):
        raise InputError(
            f"the suite has changed since it was frozen:\n{list_changes(changes)}",
            place=str(suite.path),
            hint=f"Undo the change, or keep it with `harness freeze {suite.path}`; "
            "scores from before will not compare.",
        )
    return True


def list_changes(changes: list[str]) -> str:
    more = len(changes) - _MOST_CHANGES_SHOWN
    lines = changes[:_MOST_CHANGES_SHOWN] + [f"and {more:,} more"] * (more > 0)
    return "\n".join(f"  {line}" for line in lines)


def _content(suite: Suite) -> bytes:
    file, labels = suite.file, suite.labels
    settings = {
        "schema": SCHEMA,
        "k": file.k,
        "min_grade": float(file.min_grade),
        "min_coverage": float(file.min_coverage),
        "rubric": " ".join((file.rubric or "").split()) or None,
    }
    rows = (
        labels.rows.sort("doc_id", "group")
        .group_by("q")
        .agg(labels=pl.struct("doc_id", "grade", "group", "source"))
    )
    queries = (
        labels.queries.with_row_index("q")
        .join(rows, on="q", how="left")
        .select(
            "query_id",
            "query",
            pl.col("tags").fill_null([]),
            "unanswerable",
            "labelled",
            pl.col("labels").fill_null([]),
        )
        .sort("query_id")
    )
    return f"{json.dumps(settings, ensure_ascii=False)}\n{queries.write_ndjson()}".encode()


class _DamagedLock(InputError):
    pass


def _changes(suite: Suite, content: bytes) -> list[str]:
    source = Source(suite.lock_path)
    if source.read() == content:
        return []
    settings, *queries = map(json.loads, content.splitlines())
    try:
        old_settings, *old_queries = (item for block in read_json_lines(source) for item in block.items)
        if (schema := old_settings["schema"]) <= SCHEMA:
            return [*_changed_fields("", old_settings, settings), *_changed_queries(old_queries, queries)]
    except (ValueError, LookupError, TypeError) as error:
        raise _DamagedLock(
            "the lock is damaged" + (f": {error.message}" if isinstance(error, InputError) else ""),
            place=error.place if isinstance(error, InputError) else source.origin.name,
            hint=f"Restore it from version control, or write it again with `harness freeze {suite.path}`.",
        ) from None
    raise source.origin.error(
        f"the lock has format {schema}, and the newest known here is {SCHEMA}",
        1,
        hint="Upgrade retrieval-harness.",
    )


def _changed_fields(subject: str, old: Entry, new: Entry) -> Iterator[str]:
    for key in new:
        if key not in {"labels", "labelled", "schema"} and old[key] != new[key]:
            name = "text" if key == "query" else key
            was, now = _from_first_difference(old[key], new[key])
            yield f"{subject}{name} was {_show(was)}, is now {_show(now)}"


def _changed_queries(old_queries: list[Entry], new_queries: list[Entry]) -> Iterator[str]:
    before, after = (
        {query["query_id"]: query for query in queries} for queries in (old_queries, new_queries)
    )
    for query_id in sorted(before.keys() | after.keys()):
        old, new, subject = before.get(query_id), after.get(query_id), f"query {brief(query_id)}"
        if old is None or new is None:
            yield f"{subject} was {'added' if new else 'removed'}"
        elif old != new:
            changes = [
                *_changed_fields(f"{subject}: ", old, new),
                *_changed_labels(subject, old["labels"], new["labels"]),
            ]
            yield from changes or [f"{subject} is {'now' if new['labelled'] else 'no longer'} labelled"]


def _changed_labels(query: str, old_labels: list[Entry], new_labels: list[Entry]) -> Iterator[str]:
    before, after = _by_document(old_labels), _by_document(new_labels)
    for doc_id in sorted(before.keys() | after.keys()):
        subject = f"{query}: label {brief(doc_id)}"
        if doc_id in before and doc_id in after:
            yield from _changed_fields(f"{subject}: ", before[doc_id], after[doc_id])
        else:
            yield f"{subject} was {'added' if doc_id in after else 'removed'}"


def _by_document(labels: list[Entry]) -> dict[str, Entry]:
    """A document in several groups has a label for each, which differ in nothing else."""
    merged: dict[str, Entry] = {}
    for label in labels:
        earlier = merged.get(label["doc_id"])
        merged[label["doc_id"]] = {**label, "group": [earlier["group"], label["group"]]} if earlier else label
    return merged


def _from_first_difference(old: object, new: object) -> tuple[object, object]:
    """Long texts are shown clipped, which must not hide the change."""
    if not (isinstance(old, str) and isinstance(new, str)) or max(len(old), len(new)) < _SHOWN_CHARACTERS:
        return old, new
    start = max(0, len(commonprefix([old, new])) - 20)  # noqa: RUF071 (these are not paths)
    was, now = (f"{'...' * bool(start)}{text[start : start + _SHOWN_CHARACTERS]}" for text in (old, new))
    return was, now


def _show(value: object) -> str:
    if value is None:
        return "not set"
    return f"{value:g}" if isinstance(value, float) else brief(value)
