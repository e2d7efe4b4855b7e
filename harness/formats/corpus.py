"""Reads the documents that a suite's queries search."""

from pathlib import Path

import polars as pl

from harness.errors import InputError, Origin
from harness.formats import beir, detect
from harness.formats.cells import LIST_START, column_of, parse_container
from harness.formats.detect import Keyed, RecordBlocks
from harness.formats.quote_columns import read_offsets
from harness.formats.source import Source
from harness.formats.table import CHUNK_ID, DOC_ID, Table, numbered
from harness.phrases import brief

TEXT = ("text", "content", "contents", "page_content", "body", "passage")
_SUFFIXES = {".md", ".mdx", ".markdown", ".rst", ".txt"}
_HINT = "A corpus is a table or JSON Lines with doc_id and text, or a folder of .md and .txt files."


def read_corpus(path: Path | Keyed, *, offsets: bool = False) -> pl.DataFrame:
    """`id`, `title` and `text`, and `doc_id`, which differs from `id` where the rows are already chunks."""
    table = _load(path)
    parent, text = table.find(DOC_ID[:-2]), table.find(TEXT) or table.find(["abstract"])
    own = table.find(CHUNK_ID) or parent
    if own is None or text is None:
        raise table.lacks("text" if own else "doc_id", _HINT)
    ids = table.ids(own)
    table.refuse(ids.is_null(), lambda _: f"{own} is blank", "Give every document an id.")
    table.refuse(
        ~ids.is_first_distinct(),
        lambda row: f"{own} {brief(row[own])} is used twice",
        "Give every row its own id.",
    )
    if ids.is_empty():
        raise table.origin.error("it holds no documents", hint=_HINT)
    title = table.text(table.find(["title"]))
    return pl.DataFrame(
        {
            "id": ids,
            "doc_id": table.ids(parent).fill_null(ids),
            "title": title.fill_null(""),
            "text": _texts(table, text).fill_null(""),
        }
    ).with_columns(read_offsets(table) if offsets else ())


def _texts(table: Table, name: str) -> pl.Series:
    """Untrimmed, because offsets count from the first character. Lists of sentences are joined."""
    cells = table.rows[name]
    if cells.dtype == pl.String and cells.count() and cells.str.contains(LIST_START).all():
        lists = column_of(name, [cell and parse_container(cell) for cell in cells])
        cells = lists if lists.dtype == pl.List and lists.count() == cells.count() else cells
    if cells.dtype == pl.List(pl.String):
        return cells.list.join(" ")
    return cells if cells.dtype == pl.String else table.text(name)


def _load(path: Path | Keyed) -> Table:
    content: detect.Content
    if isinstance(path, Keyed):
        content = path
    elif path.is_dir() and not beir.part(path, "corpus.jsonl"):
        files = sorted(
            file for file in path.rglob("*") if file.suffix.lower() in _SUFFIXES and file.is_file()
        )
        texts = {
            file.relative_to(path).as_posix(): (source := Source(file)).decode(source.read())
            for file in files
        }
        content = Keyed(Origin(str(path), None), texts)
    else:
        content = detect.load(beir.part(path, "corpus.jsonl") or path, "corpus", (*DOC_ID, *CHUNK_ID))
    if isinstance(content, Source):
        raise InputError("it has no header with a doc_id column", place=str(path), hint=_HINT)
    if isinstance(content, Keyed):
        ids, bodies = list(content.entries), list(content.entries.values())
        return numbered(pl.DataFrame([column_of("doc_id", ids), column_of("text", bodies)]), content.origin)
    return content.whole() if isinstance(content, RecordBlocks) else content
