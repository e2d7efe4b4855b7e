"""Reads the documents that a suite's queries search."""

from pathlib import Path

import polars as pl

from harness.errors import InputError, Origin
from harness.formats import beir, detect, records
from harness.formats.cells import column_of
from harness.formats.detect import Keyed, RecordBlocks
from harness.formats.quote_columns import read_offsets
from harness.formats.source import Source
from harness.formats.table import CHUNK_ID, DOC_ID, Table, numbered
from harness.phrases import brief

TEXT = ("text", "content", "contents", "page_content", "body", "passage")
_SUFFIXES = {".md", ".mdx", ".markdown", ".rst", ".txt"}
_HINT = "A corpus is a table or JSON Lines with doc_id and text, or a folder of .md and .txt files."


def read_corpus(path: Path, *, offsets: bool = False) -> pl.DataFrame:
    """`id`, `title` and `text`, and `doc_id`, which differs from `id` where the rows are already chunks."""
    table = _load(path)
    parent, text = table.find(DOC_ID[:-2]), table.find(TEXT)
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
    # Untrimmed, because offsets count from the text's first character.
    texts = table.rows[text] if table.rows[text].dtype == pl.String else table.text(text)
    title = table.text(table.find(["title"]))
    return pl.DataFrame(
        {
            "id": ids,
            "doc_id": table.ids(parent).fill_null(ids),
            "title": title.fill_null(""),
            "text": texts.fill_null(""),
        }
    ).with_columns(read_offsets(table) if offsets else ())


def _load(path: Path) -> Table:
    if path.is_dir() and not beir.part(path, "corpus.jsonl"):
        files = sorted(
            file for file in path.rglob("*") if file.suffix.lower() in _SUFFIXES and file.is_file()
        )
        texts = {
            file.relative_to(path).as_posix(): (source := Source(file)).decode(source.read())
            for file in files
        }
        content: detect.Content = Keyed(Origin(str(path), None), texts)
    else:
        content = detect.load(beir.part(path, "corpus.jsonl") or path, "corpus", (*DOC_ID, *CHUNK_ID))
    if isinstance(content, Source):
        raise InputError("it has no header with a doc_id column", place=str(path), hint=_HINT)
    if isinstance(content, Keyed):
        ids, bodies = list(content.entries), list(content.entries.values())
        return numbered(pl.DataFrame([column_of("doc_id", ids), column_of("text", bodies)]), content.origin)
    return records.join_tables(content.read()) if isinstance(content, RecordBlocks) else content
