"""A suite's labels with the line that each came from, read in spite of any conflicts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from harness.formats import quote_columns
from harness.formats.table import LINE, Table
from harness.labels import Labels


def label_key(rows: pl.DataFrame) -> list[str]:
    """The columns that tell a label from the others of its query."""
    return ["doc_id", *(name for name in quote_columns.COLUMNS if name in rows.columns)]


def settled(tables: Sequence[Table]) -> list[Table]:
    """Where rows disagree on a grade or a query's text, the first wins, so that the checks can go on."""
    labels, *others = tables
    grade = pl.col("grade").fill_null(1.0).first().over("query_id", *label_key(labels.rows))
    tables = [Table(labels.rows.with_columns(grade), labels.origin), *others]
    first = wordings(tables).unique("query_id", keep="first")
    text = pl.col("query_id").replace_strict(first["query_id"], first["query"], default=None).cast(pl.String)
    return [
        Table(each.rows.with_columns(query=text), each.origin) if "query" in each.columns else each
        for each in tables
    ]


def wordings(tables: Sequence[Table]) -> pl.DataFrame:
    """Each `query_id` with each `query` text that it has, and the `table` and `line` that first give it."""
    schema = {"query_id": pl.String, "query": pl.String, "line": pl.Int64, "table": pl.Int32}
    parts = [
        each.rows.select("query_id", "query", line=LINE, table=number).cast(pl.Schema(schema))
        for number, each in enumerate(tables)
        if "query" in each.columns
    ]
    rows = pl.concat([pl.DataFrame(schema=schema), *parts]).drop_nulls("query")
    return rows.unique(["query_id", "query"], keep="first", maintain_order=True)


@dataclass(frozen=True)
class Placed:
    labels: Labels
    # The labels file's rows as they stand, and then the queries file's.
    tables: Sequence[Table]
    min_grade: float

    @cached_property
    def written(self) -> pl.DataFrame:
        """Every row that holds a label: `query_id`, its key, `grade` and `line`."""
        rows = self.tables[0].rows
        key = label_key(rows)
        rows = rows.filter(pl.any_horizontal(pl.col(key).is_not_null()))
        return rows.select("query_id", *key, pl.col("grade").fill_null(1.0), line=LINE)

    @cached_property
    def key(self) -> list[str]:
        return label_key(self.labels.rows)

    @cached_property
    def rows(self) -> pl.DataFrame:
        """`labels.rows` with `query_id`, `line`, `is_quote`, and `is_evidence` if scores depend on it."""
        rows, on = self.labels.rows, ["query_id", *self.key]
        queries = self.labels.queries.select("query_id", "unanswerable")[rows["q"]]
        lines = self.written.select(*on, "line").unique(on, keep="first")
        return (
            rows.hstack(queries)
            .with_columns(
                is_quote=self.labels.is_quote,
                is_evidence=(pl.col("grade") >= self.min_grade) & ~pl.col("unanswerable"),
            )
            .join(lines, on=on, how="left", nulls_equal=True, maintain_order="left")
        )

    @cached_property
    def evidence(self) -> pl.Series:
        """For each query, its relevant labels as sorted numbers."""
        rows = self.rows.filter("is_evidence").select("q", label=pl.struct(self.key).hash())
        lists = rows.group_by("q").agg(pl.col("label").unique().sort())
        every = self.labels.queries.with_row_index("q").select("q")
        return every.join(lists, on="q", how="left", maintain_order="left")["label"].fill_null([])

    def place(self, line: int | None) -> str:
        return self.tables[0].origin.place(line)

    def place_of_query(self, query_id: str) -> str:
        table, line = self._query_lines[query_id]
        return self.tables[table].origin.place(line)

    @cached_property
    def _query_lines(self) -> dict[str, tuple[int, int]]:
        """The queries file's line, or else the query's first label."""
        return {
            query_id: (number, line)
            for number, table in enumerate(self.tables)
            for query_id, line in table.rows.group_by("query_id").agg(pl.col(LINE).min()).iter_rows()
        }
