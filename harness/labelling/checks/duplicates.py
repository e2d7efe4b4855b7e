"""Queries that are asked twice, and so count twice in every mean and test."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from harness.labelling.checks.findings import Finding, Severity
from harness.labelling.checks.placed import Placed
from harness.labelling.checks.similarity import as_written, near_pairs
from harness.labels import label_name
from harness.phrases import brief, some

_MOST_QUOTED = 3


class Duplicates:
    def __init__(self, placed: Placed) -> None:
        self._placed = placed
        queries = placed.labels.queries.with_row_index("q").with_columns(evidence=placed.evidence)
        queries = queries.drop_nulls("query")
        self._queries = queries.with_columns(written=as_written(queries["query"]))

    def find(self) -> Iterator[Finding]:
        for same in _sets(self._queries, "written"):
            yield self._exact(same)
        distinct = self._queries.unique("written", keep="first", maintain_order=True)
        if distinct.height < 2:
            return
        pairs = near_pairs(distinct["query"], distinct["evidence"])
        links = (np.ones(pairs.height), (pairs["a"].to_numpy(), pairs["b"].to_numpy()))
        _, sets = connected_components(coo_array(links, shape=(distinct.height,) * 2), directed=False)
        for alike in _sets(distinct.with_columns(set=sets), "set"):
            quoted = [_named(each["query_id"], each["query"]) for each in alike[:_MOST_QUOTED]]
            more = [f"{len(alike) - _MOST_QUOTED:,} more"] * (len(alike) > _MOST_QUOTED)
            yield self._finding(
                "near-duplicate-queries",
                "warning",
                alike,
                f"{' and '.join(quoted + more)} are nearly the same{_differing(alike)}",
                "Keep one, unless the difference is what you test.",
            )

    def _exact(self, same: list[dict[str, Any]]) -> Finding:
        subject = f"queries {some(each['query_id'] for each in same)} each ask {brief(same[0]['query'])}"
        if any(each["unanswerable"] for each in same) and any(each["evidence"] for each in same):
            conflict = "one is marked unanswerable and another has relevant labels"
        else:
            conflict = self._disputes.get(same[0]["written"], "")
        if conflict:
            hint = "No retriever can satisfy both. Settle the labels, and keep one query."
            return self._finding("duplicates-disagree", "error", same, f"{subject}, but {conflict}", hint)
        hint = "Keep one, with the labels of all, or it counts more than once."
        differing = _differing(same)
        code = "duplicates-disagree" if differing else "duplicate-queries"
        return self._finding(code, "warning", same, subject + differing, hint)

    @cached_property
    def _disputes(self) -> dict[str, str]:
        """For each text, a label that its queries grade differently."""
        placed = self._placed
        repeated = self._queries.filter(pl.col("written").is_duplicated()).select("q", "written")
        rows = placed.rows.join(repeated, on="q", maintain_order="left").sort("grade", maintain_order=True)
        labels = rows.group_by("written", *placed.key, maintain_order=True).agg("grade", "line")
        disputed = labels.filter(pl.col("grade").list.n_unique() > 1).unique("written", keep="first")
        return {
            row["written"]: f"{brief(label_name(row))} has grade {row['grade'][0]:g} at "
            f"{placed.place(row['line'][0])} and {row['grade'][-1]:g} at {placed.place(row['line'][-1])}"
            for row in disputed.iter_rows(named=True)
        }

    def _finding(
        self, code: str, severity: Severity, queries: list[dict[str, Any]], message: str, hint: str
    ) -> Finding:
        ids = [each["query_id"] for each in queries]
        place, *related = map(self._placed.place_of_query, ids)
        return Finding(code, severity, place, message, hint, ids, related)


def _sets(queries: pl.DataFrame, key: str) -> list[list[dict[str, Any]]]:
    repeated = queries.filter(pl.col(key).is_duplicated())
    return repeated.group_by(key, maintain_order=True).agg(rows=pl.struct(queries.columns))["rows"].to_list()


def _named(query_id: str, text: str) -> str:
    return brief(text) if query_id == text else f"{brief(query_id)} ({brief(text)})"


def _differing(queries: list[dict[str, Any]]) -> str:
    evidence = {tuple(each["evidence"]) for each in queries if each["labelled"]}
    return ", and their relevant labels differ" * (len(evidence) > 1)
