"""What is known about queries: their ids, text and tags, from a queries file or from label rows."""

import re
from collections.abc import Iterable, Sequence

import polars as pl

from harness.formats import detect
from harness.formats.cells import column_of, is_missing
from harness.formats.detect import Keyed, RecordBlocks
from harness.formats.source import Source
from harness.formats.table import LINE, QUERY_ID, QUERY_TEXT, Table, numbered
from harness.phrases import brief

# In a file of queries, plain `id` and `text` can only mean the query's.
_OWN_ID = (*QUERY_ID, "id")
_OWN_TEXT = (*QUERY_TEXT, "text")


def read_queries(given: object) -> Table:
    content = detect.load(given, "queries", (*_OWN_ID, *_OWN_TEXT))
    if isinstance(content, Source):
        content = _read_topics(content)
    elif isinstance(content, RecordBlocks):
        content = content.whole()
    elif isinstance(content, Keyed):
        ids, texts = list(content.entries), list(content.entries.values())
        content = numbered(
            pl.DataFrame([column_of("query_id", ids), column_of("query", texts)]), content.origin
        )
    return Table(query_columns(content, _OWN_ID, _OWN_TEXT), content.origin)


def _read_topics(source: Source) -> Table:
    """An id, a tab and the text on each line, as TREC and MS MARCO publish them."""
    rows = []
    for number, line in enumerate(source.decode(source.read()).split("\n"), 1):
        query_id, tab, text = line.partition("\t")
        if tab:
            rows.append((number, query_id, text))
        elif line.strip() and not line.startswith("#"):
            raise source.origin.error(
                f"{brief(line)} is not an id, a tab and a query",
                number,
                hint="Or start the file with a header, such as query_id,query,tags.",
            )
    schema = {LINE: pl.UInt32, "query_id": pl.String, "query": pl.String}
    return Table(pl.DataFrame(rows, schema, orient="row"), source.origin)


def query_columns(table: Table, id_names: Sequence[str], text_names: Sequence[str]) -> pl.DataFrame:
    """`query_id` and line numbers, with `query`, `tags` and `unanswerable` where the table has them."""
    id_name, text_name = table.find(id_names), table.find(text_names)
    if not id_name and not text_name:
        raise table.lacks("query_id", "Name each row's query in query_id, or give its text in query.")
    rows = table.rows.select(LINE).with_columns(query_id=table.ids(id_name))
    nameless = rows["query_id"].is_null()
    if text_name:
        rows = rows.with_columns(query=table.text(text_name).str.replace_all("\r\n", "\n", literal=True))
        nameless &= rows["query"].is_null()
    table.refuse(nameless, lambda _: "this row names no query", "Give the query's id or text in every row.")
    if name := table.find(["tags", "tag"]):
        rows = rows.with_columns(
            tags=pl.Series(
                list(map(_tags, table.lists(name, plural=True, separators=";") or [])),
                dtype=pl.List(pl.String),
            )
        )
    if name := table.find(["unanswerable"]):
        rows = rows.with_columns(unanswerable=table.numbers(name, yes_no=True).fill_nan(None) > 0)
    return rows


def _tags(cell: Iterable[object] | None) -> list[str]:
    joined = ";".join(str(tag) for tag in cell or () if not is_missing(tag))
    return list(filter(None, map(str.strip, re.split("[;,|\n]", joined))))


def fill_ids(tables: Sequence[Table]) -> list[Table]:
    """A row with only text belongs to the query that has that text, or else goes by the text itself."""
    if not any(table.rows["query_id"].has_nulls() for table in tables):
        return list(tables)
    pairs = pl.concat(table.rows.select("query", "query_id") for table in tables if "query" in table.columns)
    known = pairs.drop_nulls().unique().group_by("query").agg(ids=pl.col("query_id").sort())
    filled = []
    for table in tables:
        if table.rows["query_id"].has_nulls():
            table = Table(table.rows.join(known, on="query", how="left", maintain_order="left"), table.origin)
            table.refuse(
                table.rows["query_id"].is_null() & (table.rows["ids"].list.len() > 1),
                lambda row: f"{brief(row['query'])} is the text of several queries: {brief(row['ids'])}",
                "Say which by its query_id.",
            )
            query_id = pl.coalesce("query_id", pl.col("ids").list.first(), "query")
            table = Table(table.rows.with_columns(query_id=query_id).drop("ids"), table.origin)
        filled.append(table)
    return filled


def describe_queries(ids: pl.Series, tables: Sequence[Table]) -> pl.DataFrame:
    """One row for each id, with what all the tables say about that query."""
    about: dict[str, pl.DataType] = {
        "query": pl.String(),
        "tags": pl.List(pl.String),
        "unanswerable": pl.Boolean(),
    }
    said = [
        table.rows.select("query_id", LINE, *about.keys() & table.columns, table=number)
        for number, table in enumerate(tables)
        if about.keys() & table.columns
    ]
    queries = ids.to_frame("query_id")
    if not said:
        return queries.with_columns(
            pl.lit(False if name == "unanswerable" else None, dtype).alias(name)
            for name, dtype in about.items()
        )
    rows = pl.concat([pl.DataFrame(schema=about), *said], how="diagonal")
    texts = rows.drop_nulls("query").unique(["query_id", "query"], keep="first", maintain_order=True)
    for second in texts.filter(~pl.col("query_id").is_first_distinct()).head(1).iter_rows(named=True):
        first = texts.filter(query_id=second["query_id"]).row(0, named=True)
        raise tables[second["table"]].origin.error(
            f"query {brief(second['query_id'])} is {brief(second['query'])}, "
            f"but {tables[first['table']].origin.place(first[LINE])} says {brief(first['query'])}",
            second[LINE],
            hint="Give each query one id and one text.",
        )
    tags = rows.select("query_id", "tags").explode("tags").drop_nulls().unique()
    # `Critical` and `critical` are one tag, or a rule on it would skip some queries. The usual spelling wins.
    folded = pl.col("tags").str.normalize("NFKC").str.to_lowercase()
    tags = tags.with_columns(pl.col("tags").mode().max().over(folded)).unique().sort("tags")
    unanswerable = rows.filter("unanswerable")["query_id"]
    return (
        queries.join(texts.select("query_id", "query"), on="query_id", how="left", maintain_order="left")
        .join(tags.group_by("query_id").agg("tags"), on="query_id", how="left", maintain_order="left")
        .with_columns(unanswerable=pl.col("query_id").is_in(unanswerable.implode()))
    )
