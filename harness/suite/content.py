"""A suite's content in a canonical form, and the differences between two."""

import json
from collections.abc import Iterator, Mapping
from os.path import commonprefix
from typing import Any, NotRequired, TypedDict

import msgspec
import polars as pl

from harness.labels import Labels, label_name
from harness.phrases import brief
from harness.suite.schema import SuiteFile

SCHEMA = 1
_SHOWN_CHARACTERS = 70

Entry = Mapping[str, Any]


class LockedSettings(TypedDict):
    k: int | None
    min_grade: float
    min_coverage: float
    rubric: str | None


class LockedLabel(TypedDict):
    doc_id: str | None
    grade: float
    group: str | None
    source: str | None
    # Only in a suite that has quote labels.
    quote: NotRequired[str | None]
    start: NotRequired[int | None]
    end: NotRequired[int | None]


class LockedQuery(TypedDict):
    query_id: str
    query: str | None
    tags: list[str]
    unanswerable: bool
    labelled: bool
    labels: list[LockedLabel]


# A field that these lacked would be left out of the digests, so it is an error.
class _Label(msgspec.Struct, gc=False, kw_only=True, forbid_unknown_fields=True):
    doc_id: Any
    end: Any = msgspec.UNSET
    grade: Any
    group: Any
    quote: Any = msgspec.UNSET
    source: Any
    start: Any = msgspec.UNSET


class _Query(msgspec.Struct, gc=False, forbid_unknown_fields=True):
    labelled: Any
    labels: tuple[_Label, ...]
    query: Any
    query_id: Any
    tags: tuple[str, ...]
    unanswerable: Any


def for_digests(canonical: bytes) -> tuple[Entry, list[Any]]:
    """The settings and the queries, as objects that are far lighter than dicts. Their fields are sorted."""
    settings, _, queries = canonical.partition(b"\n")
    return msgspec.json.decode(settings), msgspec.json.Decoder(_Query).decode_lines(queries)


def encode(file: SuiteFile, labels: Labels) -> bytes:
    settings = {
        "schema": SCHEMA,
        "k": file.k,
        "min_grade": float(file.min_grade),
        "min_coverage": float(file.min_coverage),
        "rubric": " ".join((file.rubric or "").split()) or None,
    }
    quoting = ["quote", "start", "end"] * labels.has_quotes
    rows = (
        labels.rows.sort("doc_id", *quoting, "group")
        .group_by("q")
        .agg(labels=pl.struct("doc_id", "grade", "group", "source", *quoting))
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


def list_differences(
    old_settings: Entry, old_queries: list[Entry], settings: Entry, queries: list[Entry]
) -> list[str]:
    return [*_changed_fields("", old_settings, settings), *_changed_queries(old_queries, queries)]


def _changed_fields(subject: str, old: Entry, new: Entry) -> Iterator[str]:
    for key in new:
        if key not in {"labels", "labelled", "schema", "quote", "start", "end"} and old[key] != new[key]:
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
            yield from changes
            if not changes and old["labelled"] != new["labelled"]:
                yield f"{subject} is {'now' if new['labelled'] else 'no longer'} labelled"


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
        earlier = merged.get(name := label_name(label))
        merged[name] = {**label, "group": [earlier["group"], label["group"]]} if earlier else label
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
