"""A baseline: the rankings that were accepted, so that they can be scored afresh on today's labels.

It is JSON Lines: a header, then one sorted line for each query, so that git shows a readable diff.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from hashlib import sha256
from typing import Any

import msgspec
import polars as pl

from harness.errors import InputError, newer_format
from harness.formats.records import no_collecting, read_json_lines
from harness.formats.results import BASELINE_KIND, from_memory
from harness.formats.source import Source
from harness.quotes import as_passage
from harness.runs import Run
from harness.suite.content import for_digests
from harness.suite.retriever_schema import PACE
from harness.suite.suite import Suite
from harness.traffic import REQUESTS, RESULT_FIELDS, Traffic

SCHEMA = 1


def digest(content: object) -> str:
    return sha256(msgspec.json.encode(content, order="sorted")).hexdigest()[:16]


def digests(suite: Suite) -> dict[str, str | None]:
    """Of content, not of bytes. `suite` covers all that the lock does; `labels` only the labels."""
    settings, queries = for_digests(suite.canonical)
    corpus = (
        sha256(suite.corpus.sort("id").write_ndjson().encode()).hexdigest()[:16] if suite.has_corpus else None
    )
    retriever = suite.file.retriever
    return {
        "suite": digest([settings, queries]),
        "labels": digest([settings["min_grade"], {query.query_id: query.labels for query in queries}]),
        "corpus": corpus,
        "retriever": digest(retriever.model_dump(exclude_defaults=True, exclude=PACE)) if retriever else None,
    }


@dataclass(frozen=True)
class Header:
    # Counts acceptances, so that an old baseline that comes back is not taken for a new one.
    revision: int
    reason: str
    k: int
    # The most results that a query could have here; None if the lists are whole.
    depth: int | None
    digests: Mapping[str, str | None]
    # Only from traces: the share of all their requests that could not be scored.
    unscorable_share: float | None = None

    def as_fields(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if value is not None or key == "depth"}


@dataclass(frozen=True)
class Baseline:
    """A line has `query_id`, `results`, and as they were on acceptance the `query` and its `relevant` ids.

    From traces it has `requests` in place of `results`: each distinct answer, with the `times` it was given.
    """

    header: Header
    lines: Sequence[Mapping[str, Any]]

    @cached_property
    def checksum(self) -> str:
        """Tells one acceptance from another, and either from an edit by hand."""
        return digest([self.header.as_fields(), self.lines])

    def encode(self) -> bytes:
        first = {
            "schema": SCHEMA,
            "kind": BASELINE_KIND,
            **self.header.as_fields(),
            "checksum": self.checksum,
        }
        lines = map(msgspec.json.Encoder().encode, (first, *self.lines))
        return b"\n".join([*(msgspec.json.format(line, indent=0) for line in lines), b""])

    @property
    def is_traffic(self) -> bool:
        return self.header.unscorable_share is not None

    def as_run(self) -> Run | Traffic:
        if self.is_traffic:
            rows = [
                _as_request(line, each) | {"top_k": self.header.k}
                for line in self.lines
                for each in line["requests"]
            ]
            requests = pl.DataFrame(rows, REQUESTS | {"times": pl.UInt32})
            repeated = requests.with_columns(times=pl.int_ranges("times")).explode("times").drop("times")
            return Traffic("the baseline", repeated, unscorable_share=self.header.unscorable_share)
        return from_memory([{"kind": BASELINE_KIND, "k": self.header.k}, *self.lines], "the baseline")


def _as_objects(answer: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    return [{"id": each} if isinstance(each, str) else each for each in answer.get("results", ())]


def returned_ids(line: Mapping[str, Any]) -> list[list[str]]:
    """Each list that the line holds."""
    return [[each["id"] for each in _as_objects(answer)] for answer in line.get("requests", [line])]


def _as_request(line: Mapping[str, Any], answer: Mapping[str, Any]) -> dict[str, Any]:
    results = _as_objects(answer)
    return {
        "trace_id": line["query_id"],
        "query_id": line["query_id"],
        "query": line.get("query"),
        "status": "error" if "error" in answer else "ok" if results else "empty",
        "error": answer.get("error"),
        "times": answer["times"],
        **{column: [each.get(key) for each in results] for column, key in RESULT_FIELDS.items()},
        "passages": [as_passage(*map(each.get, ("text", "start", "end"))) for each in results],
    }


def last_revision(source: Source) -> int:
    """A damaged baseline may be replaced, but not a file of another kind or a newer format."""
    if source.head.strip() and BASELINE_KIND.encode() not in source.head:
        raise source.origin.error(
            "this file is not a baseline", hint="Move it, or set gate.baseline to another path."
        )
    if found := re.match(rb'{"schema": (\d+)', source.head):
        _check_schema(int(found[1]), source)
    # After a merge conflict the file has two headers.
    return max(map(int, re.findall(rb'"revision": (\d+)', source.head)), default=0)


def _check_schema(schema: int, source: Source) -> None:
    if schema > SCHEMA:
        raise newer_format("the baseline", schema, SCHEMA, source.origin.place(1))


def read_baseline(source: Source, accept: str) -> Baseline:
    """`accept` is the command that would write it again."""
    hint = f"Restore it from version control, or write it again with: {accept}"
    try:
        with no_collecting():
            first, *lines = [item for block in read_json_lines(source) for item in block.items] or [{}]
    except InputError as error:
        raise InputError(f"the baseline is damaged: {error.message}", place=error.place, hint=hint) from None
    if first.get("kind") != BASELINE_KIND or not isinstance(first.get("schema"), int):
        raise source.origin.error("this is not a baseline", 1, hint=hint)
    _check_schema(first["schema"], source)
    header: dict[str, Any] = {field.name: first.get(field.name) for field in fields(Header)}
    baseline = Baseline(Header(**header), lines)
    if baseline.checksum != first.get("checksum"):
        raise source.origin.error("the baseline was edited or merged by hand", hint=hint)
    return baseline
