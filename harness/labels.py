"""Relevance labels, and the queries that they belong to."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Any

import polars as pl

from harness.chunk_ids import usual_parents
from harness.errors import Notice
from harness.quotes import Quote


def label_name(label: Mapping[str, Any], most: int | None = None) -> str:
    """What tells a label from the others of its query, as people read it. `most` shortens a quote."""
    quote, start = " ".join((label.get("quote") or "").split()), label.get("start")
    quote = f"{quote[:most]}..." if most and len(quote) > most else quote
    parts = [label["doc_id"], None if start is None else f"[{start}:{label['end']}]", quote and f'"{quote}"']
    return " ".join(filter(None, parts))


def marked(rows: pl.Series, size: int) -> pl.Series:
    """For each number below `size`, whether `rows` has it. Far cheaper than a hash table."""
    return pl.zeros(size, pl.UInt8, eager=True).scatter(rows.drop_nulls(), 1) > 0


class IdIndex:
    """Finds ids in a list of distinct ids.

    A join would hash the whole list again for each batch of a run; this sorts its hashes once.
    """

    def __init__(self, ids: pl.Series) -> None:
        self._ids = ids
        for self._seed in count():
            table = ids.hash(self._seed).to_frame("hash").with_row_index("row").sort("hash")
            self._hashes, self._rows = table["hash"], table["row"]
            if not (self._hashes == self._hashes.shift()).any():
                return
            if ids.n_unique() < len(ids):
                raise ValueError("an index needs distinct ids")

    def find(self, ids: pl.Series) -> pl.Series:
        """The row of each id, or null where the list lacks it."""
        if self._ids.is_empty():
            return self._rows.clear(len(ids))
        hashes = ids.hash(self._seed)
        order = hashes.arg_sort()  # Searching in order stays in the cache.
        nearest = self._hashes.search_sorted(hashes.gather(order)).clip(upper_bound=len(self._ids) - 1)
        rows = order.clone().scatter(order, self._rows.gather(nearest))
        return pl.select(pl.when(self._ids.gather(rows) == ids).then(rows)).to_series()


@dataclass(frozen=True)
class Labels:
    """Checked labels: no repeats and no conflicts.

    `queries` has `query_id`, `query` (its text), `tags`, `unanswerable` and `labelled`, which is
    false for a query that only the queries file lists. `rows` has `q` (a row of `queries`),
    `doc_id`, `grade`, `group` and `source`, and is sorted by `q`. If any label is a quote, it also has
    `quote`, `start` and `end`, perhaps `is_unique`, and `doc_id` may be null. Held against a corpus,
    it has `is_gone` and `parent`.
    """

    name: str
    queries: pl.DataFrame
    rows: pl.DataFrame
    notices: tuple[Notice, ...] = ()
    # The share of a quote that results must hold.
    min_coverage: float = 0.8

    @property
    def has_quotes(self) -> bool:
        return "quote" in self.rows.columns

    @cached_property
    def is_quote(self) -> pl.Series:
        if not self.has_quotes:
            return pl.repeat(False, self.rows.height, eager=True)
        return self.rows["quote"].is_not_null() | self.rows["start"].is_not_null()

    @cached_property
    def is_gone(self) -> pl.Series:
        """Whether the corpus is known to lack what each label names."""
        if "is_gone" not in self.rows.columns:
            return pl.repeat(False, self.rows.height, eager=True)
        return self.rows["is_gone"].fill_null(False)

    @cached_property
    def parents(self) -> pl.Series:
        """The document that each label is a passage of; null for a whole document, or where unknown."""
        ids = self.rows["doc_id"]
        parents = self.rows["parent"] if "parent" in self.rows.columns else usual_parents(ids)
        return ids.zip_with(self.is_quote, parents) if self.has_quotes else parents

    @cached_property
    def quotes(self) -> dict[int, dict[int, Quote]]:
        """By query, then by row."""
        quotes: dict[int, dict[int, Quote]] = {}
        if self.has_quotes:
            rows = self.rows.select(
                "q", "doc_id", "quote", "start", "end", pl.col("^is_unique$")
            ).with_row_index()
            for row, q, *fields in rows.filter(self.is_quote).iter_rows():
                quotes.setdefault(q, {})[row] = Quote(*fields)
        return quotes

    @cached_property
    def queries_with_quotes(self) -> pl.Series:
        return pl.int_range(self.queries.height, eager=True).is_in(list(self.quotes))

    def named(self, rows: pl.DataFrame, most: int) -> pl.DataFrame:
        """Some of `rows`, with each one's `label_name` for its `doc_id`."""
        if not self.has_quotes:
            return rows
        names = [label_name(row, most) for row in rows.iter_rows(named=True)]
        return rows.with_columns(doc_id=pl.Series(names, dtype=pl.String))

    @cached_property
    def documents(self) -> frozenset[str]:
        return frozenset(self.rows["doc_id"].filter(self.is_quote).drop_nulls())

    @cached_property
    def index(self) -> IdIndex:
        return IdIndex(self.queries["query_id"])

    def take(self, q: pl.Series) -> "Labels":
        """These queries, in this order and as often as they come."""
        found = self.labels_of(q)
        return replace(
            self, queries=self.queries[q], rows=self.rows[found["label"]].with_columns(q=found["entry"])
        )

    def labels_of(self, q: pl.Series) -> pl.DataFrame:
        """For each `entry` in `q`, the rows of its labels."""
        first, end = self.rows["q"].search_sorted(q, "left"), self.rows["q"].search_sorted(q, "right")
        return (
            pl.select(label=pl.int_ranges(first, end, dtype=pl.UInt32))
            .with_row_index("entry")
            .explode("label")
        )

    def find_by_text(self, texts: pl.Series) -> pl.DataFrame:
        """For each text, the query `q` that has it, and whether it is `shared` by several."""
        index, queries = self._by_text
        return queries[index.find(texts)]

    @cached_property
    def _by_text(self) -> tuple[IdIndex, pl.DataFrame]:
        texts = self.queries.with_row_index("q").drop_nulls("query").group_by("query")
        queries = texts.agg(pl.col("q").min(), shared=pl.len() > 1)
        return IdIndex(queries["query"]), queries.drop("query")
