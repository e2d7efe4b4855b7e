"""Labels as the table of a new file."""

import polars as pl

from harness.formats.quote_columns import COLUMNS
from harness.labelling.sheet import with_whole_grades

_ORDER = ("query_id", "query", "doc_id", "grade", *COLUMNS, "group", "tags", "unanswerable", "source")


def label_table(queries: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """Each of `rows`, which name their `query_id`, with all that is known of its query.

    A labelled query that has none keeps a row, marked unanswerable. Empty columns are left out.
    """
    table = queries.join(rows, on="query_id", how="left", maintain_order="left_right")
    table = table.filter(pl.col("labelled") | pl.col("grade").is_not_null()).with_columns(
        unanswerable=pl.when(pl.col("unanswerable") | pl.col("grade").is_null()).then(True)
    )
    return with_whole_grades(table).select(name for name in _ORDER if name in table and table[name].count())
