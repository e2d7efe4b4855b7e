"""Sheets laid out for people: a column for each document, or a question written once above its rows."""

import re
from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from harness.errors import InputError
from harness.formats.cells import column_of
from harness.formats.doc_columns import doc_column, doc_lists
from harness.formats.table import Table, simplify
from harness.labelling.importers.doubts import option
from harness.phrases import some


def gather_documents(table: Table, mapping: Mapping[str, str]) -> tuple[Table, Mapping[str, str]]:
    """`Doc 1` and `Doc 2` become one column of lists, `Doc*`, which the mapping then names."""
    families: dict[str, list[str]] = {}
    for name in table.columns:
        families.setdefault(simplify(_stem(name)), []).append(name)
    families = {stem: names for stem, names in families.items() if len(names) > 1}
    asked = mapping.get("doc_id")
    if asked is None:
        stems = Table(pl.DataFrame(schema=list(dict.fromkeys(map(_stem, table.columns)))), table.origin)
        stem = _document_stem(stems) if families else ""
    else:
        stem = asked[:-1] if asked.endswith("*") else ""
    names = families.pop(simplify(stem), [])
    if not stem or not names or set(names) & set(mapping.values()):
        return table, mapping
    joint = f"{_stem(names[0])}*"
    if families and not asked:
        raise table.origin.error(
            f"{some(names)} have {some(next(iter(families.values())))} beside them, which may grade them",
            hint=f"If all are relevant, add {option('doc_id', joint)}. Otherwise give each document a row.",
        )
    parts = [doc_lists(table, name) or [cell and [cell] for cell in table.ids(name)] for name in names]
    cells = [[each for cell in row for each in cell or ()] or None for row in zip(*parts, strict=True)]
    rows = table.rows.drop(names).with_columns(column_of(joint, cells))
    return replace(table, rows=rows), {**mapping, "doc_id": joint}


def _stem(name: str) -> str:
    return re.sub(r"(?<=[^\W\d])[ _#.-]*\d+$", "", name)


def _document_stem(stems: Table) -> str:
    try:
        return doc_column(stems, beside_quotes=True) or stems.find(["source_file", "source_doc"]) or ""
    except InputError:  # Choosing the columns will ask which.
        return ""


def with_queries(table: Table, columns: Mapping[str, str], *, fill_down: bool) -> Table:
    """With `fill_down`, a row that names no query takes the one above."""
    names = [columns[role] for role in ("query_id", "query") if role in columns]
    cells = [table.rows[name] if table.rows[name].dtype.is_nested() else table.text(name) for name in names]
    blank = pl.select(pl.all_horizontal(each.is_null() for each in cells)).to_series()
    if fill_down:
        above = pl.when(~blank).then(pl.int_range(pl.len())).forward_fill()
        return replace(table, rows=table.rows.with_columns(pl.col(names).gather(above)))
    if not blank[0]:
        table.refuse(
            blank,
            lambda _: "this row names no query",
            "If such rows belong to the query above them, add --fill-down. Otherwise fill it in.",
        )
    return table
