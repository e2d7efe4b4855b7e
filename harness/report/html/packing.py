"""Fits the query table into its room: first the rows, then their lists, then the passages' text."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import polars as pl

# The rows leave this share of the room to their lists.
_FOR_LISTS = 0.35
# What an item of a list is written as, after its passage's number.
_FIELDS = {
    "now": ("mark", "grade", "is_sibling"),
    "was": ("mark", "grade", "is_sibling"),
    "evidence": ("cause", "grade", "found_at", "earlier"),
}
_SIZE = pl.col("json").str.len_bytes().cast(pl.Int64) + 1


@dataclass(frozen=True)
class Packed:
    # The members of a JSON object: rows, lists, ids and texts.
    json: str
    # How many rows there are, how many of them have lists, and how many have all their text.
    rows: int
    listed: int
    with_text: int


def _as_json(*columns: str) -> pl.Expr:
    """Their values, with commas between. With no `<`, nothing in them can end the element that holds them."""
    values = (pl.struct(v=name).struct.json_encode().str.slice(len('{"v":')).str.head(-1) for name in columns)
    return pl.concat_str(values, separator=",").str.replace_all("<", r"\u003c", literal=True)


def _as_array(*columns: str) -> pl.Expr:
    """Far shorter than an object. Nulls at its end are left out too."""
    return "[" + _as_json(*columns).str.replace("(,null)+$", "") + "]"


def pack(summaries: pl.DataFrame, lists: Mapping[str, pl.DataFrame], room: int) -> Packed:
    """Every list's items have the `row` that they belong to, an `id` and a `text`."""
    rows = summaries.select(json=_as_array(*summaries.columns)).with_row_index("row")
    kept = _rows_within([rows], room * (1 - _FOR_LISTS), rows.height)
    rows = rows.head(kept)

    # A passage is written once, and counts against the first row that needs it.
    passages = pl.concat(items.select("row", "id", "text") for items in lists.values())
    passages = passages.sort("row", maintain_order=True).unique(
        ["id", "text"], keep="first", maintain_order=True
    )
    passages = passages.with_row_index("passage")
    ids, texts = (passages.select("row", json=_as_json(name)) for name in ("id", "text"))
    opened = rows.select("row")
    for name, items in lists.items():
        items = items.join(passages.drop("row"), on=["id", "text"], nulls_equal=True, maintain_order="left")
        item = _as_array("passage", *_FIELDS[name])
        joined = items.select("row", item.alias(name)).group_by("row").agg(pl.col(name).str.join(","))
        opened = opened.join(joined, on="row", how="left", maintain_order="left")
    members = pl.concat_str(
        [f'"{name}":[' + pl.col(name).fill_null("") + "]" for name in lists], separator=","
    )
    opened = opened.select("row", json="{" + members + "}")

    room -= _size([rows])
    listed = _rows_within([opened, ids], room, kept)
    opened, ids = (table.filter(pl.col("row") < listed) for table in (opened, ids))
    texts = texts.filter(pl.col("row") < listed) if passages["text"].count() else texts.clear()
    with_text = _rows_within([texts], room - _size([opened, ids]), listed)
    tables = {"rows": rows, "lists": opened, "ids": ids, "texts": texts.filter(pl.col("row") < with_text)}
    json = ",".join(f'"{name}":[{table["json"].str.join(",").item()}]' for name, table in tables.items())
    return Packed(json, kept, listed, with_text)


def _size(tables: Iterable[pl.DataFrame]) -> int:
    return sum(table.select(_SIZE.sum()).item() for table in tables)


def _rows_within(tables: Iterable[pl.DataFrame], room: float, most: int) -> int:
    """The first `row` at which these tables' `json` outgrows the room."""
    over = pl.concat(tables).sort("row").filter(_SIZE.cum_sum() > room)["row"]
    return min(most, over[0]) if len(over) else most
