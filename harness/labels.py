"""Relevance labels, and the queries that they belong to."""

from dataclasses import dataclass
from functools import cached_property
from itertools import count

import polars as pl

from harness.errors import Notice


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
    `doc_id`, `grade`, `group` and `source`, and is sorted by `q`.
    """

    name: str
    queries: pl.DataFrame
    rows: pl.DataFrame
    notices: tuple[Notice, ...] = ()

    @cached_property
    def index(self) -> IdIndex:
        return IdIndex(self.queries["query_id"])

    def take(self, q: pl.Series) -> "Labels":
        """These queries, in this order and as often as they come."""
        found = self.labels_of(q)
        return Labels(self.name, self.queries[q], self.rows[found["label"]].with_columns(q=found["entry"]))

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
