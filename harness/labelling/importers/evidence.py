"""The labels in one row of a test set: its documents and passages, however the cells list them."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import polars as pl

from harness.formats.cells import LIST_START, parse_container
from harness.formats.doc_columns import doc_lists
from harness.formats.lists import BadResult, as_id
from harness.formats.quote_columns import END, START
from harness.formats.table import LINE, LIST_HINT, Table
from harness.labelling.placeholders import PLACEHOLDER
from harness.phrases import brief, count, some

# Ragas numbers the contexts of a question that needs several. The documents have no such mark.
_HOP = re.compile(r"\s*<\d+-hop>\s*")
_TEXT = ("content", "text", "page_content", "quote")
_ID = ("doc_uri", "doc_id", "document_id")


class Evidence(NamedTuple):
    doc_id: str | None = None
    quote: str | None = None
    start: object = None
    end: object = None
    grade: object = None


def read_evidence(
    table: Table, columns: Mapping[str, str], separator: str | None, notes: list[str]
) -> list[list[Evidence] | None]:
    """For each row, its labels, or None where its cells are blank. `separator` joins passages."""
    blank: list[Any] = [None] * table.rows.height
    documents = passages = blank
    if name := columns.get("doc_id"):
        documents = doc_lists(table, name) or [cell and [cell] for cell in table.ids(name)]
    if name := columns.get("quote"):
        passages = _passage_lists(table, name, separator, notes)
    found: list[list[Evidence] | None] = []
    for line, ids, quotes in zip(table.rows[LINE], documents, passages, strict=True):
        try:
            found.append(None if ids is None and quotes is None else _paired(_documents(ids), quotes))
        except BadResult as bad:
            raise table.origin.error(bad.message, line, hint=bad.hint) from None
    return found


def drop_placeholders(evidence: list[list[Evidence] | None], notes: list[str]) -> None:
    """`N/A` may mean no answer or not yet labelled, so it is read as a blank cell."""
    cells = pl.Series(
        [cell for each in evidence for label in each or () for cell in label[:2]], dtype=pl.String
    )
    found = cells.filter(cells.str.contains(PLACEHOLDER))
    if found.is_empty():
        return
    blanks = dict.fromkeys(found)
    for row, each in enumerate(evidence):
        if each:
            labels = (
                Evidence(blanks.get(doc_id, doc_id), blanks.get(quote, quote), *rest)
                for doc_id, quote, *rest in each
            )
            evidence[row] = [label for label in labels if label.doc_id or label.quote] or None
    notes.append(
        f"Read {count(len(found), 'placeholder')} as blank: {some(blanks, 8)}. "
        "If they are real, add --keep-ids."
    )


def _passage_lists(table: Table, name: str, separator: str | None, notes: list[str]) -> list[Any]:
    cells = table.rows[name]
    split = 0
    lists: list[Any] = []
    for line, cell in zip(
        table.rows[LINE], cells.to_list() if cells.dtype.is_nested() else cells.cast(pl.String), strict=True
    ):
        if not isinstance(cell, str):
            lists.append(cell)
        elif re.match(LIST_START, cell.strip()) or cell.strip() == "[]":
            if not isinstance(parsed := parse_container(cell.strip()), list):
                raise table.origin.error(f"cannot read {brief(cell)} as a list", line, hint=LIST_HINT)
            lists.append(parsed)
        else:
            lists.append((cell.split(separator) if separator else [cell]) if cell.strip() else None)
            split += len(lists[-1] or ()) > 1
    if split:
        notes.append(
            f"Split {count(split, 'cell')} of {name} at {separator!r}. "
            "If a passage has that character itself, import the JSON file."
        )
    bare = [each for cell in lists for each in cell or () if isinstance(each, str)]
    # MLflow leaves open what a bare string is, and no passage is one word like `faq.md#1`.
    if name.endswith("retrieved_context") and all(re.fullmatch(r"[!-~]+", each) for each in bare):
        return [
            cell and [{"doc_uri": each} if isinstance(each, str) else each for each in cell] for cell in lists
        ]
    if hops := sum(bool(_HOP.match(each)) for each in bare):
        notes.append(f"Removed {count(hops, 'marker')} like <1-hop>, which the documents do not have.")
    return lists


def _documents(cell: Any) -> list[Evidence]:
    if not isinstance(cell, list) and isinstance(cell, Mapping):
        return [Evidence(_id(key), grade=grade) for key, grade in cell.items()]
    items = sorted(cell, key=str) if isinstance(cell, set) else cell or ()
    return [_document(each) for each in items if each is not None and each != ""]


def _document(item: object) -> Evidence:
    if isinstance(item, str) or not isinstance(item, Mapping):  # The first test is far quicker.
        return Evidence(_id(item))
    return Evidence(_id(_first(item, (*_ID, "id")) or item), grade=_first(item, ("grade", "relevance")))


def _id(value: object) -> str:
    try:
        return as_id(value)
    except BadResult as bad:
        raise BadResult(bad.message, "An id is text or an integer.") from None


def _first(fields: Mapping[str, Any], names: tuple[str, ...]) -> Any:
    return next((fields[name] for name in names if fields.get(name) not in (None, "")), None)


def _passage(item: object) -> Evidence:
    if item is None or isinstance(item, str):
        text = item or ""
        text = text[hop.end() :] if (hop := _HOP.match(text)) else text
        return Evidence(quote=text if text.strip() else None)
    if isinstance(item, Mapping):
        doc_id, text = _first(item, _ID), _first(item, _TEXT)
        if isinstance(text, str) or (text is None and doc_id is not None):
            return Evidence(
                None if doc_id is None else _id(doc_id),
                _passage(text).quote,
                _first(item, START),
                _first(item, END),
                _first(item, ("grade", "relevance")),
            )
    raise BadResult(
        f"{brief(item)} is no passage", "A passage is text, or an object with content or doc_uri."
    )


def _paired(documents: list[Evidence], items: list[Any] | None) -> list[Evidence]:
    if not items:
        return documents
    passages = list(map(_passage, items))
    documents = (documents or [Evidence()]) * (len(passages) if len(documents) < 2 else 1)
    if len(documents) != len(passages):
        raise BadResult(
            f"{count(len(documents), 'document')} and {count(len(passages), 'passage')} cannot be paired",
            "Give one of each a row, or leave one kind out with --column quote= or --column doc_id=.",
        )
    pairs = (
        passage._replace(
            doc_id=passage.doc_id or document.doc_id,
            grade=document.grade if passage.grade is None else passage.grade,
        )
        for document, passage in zip(documents, passages, strict=True)
    )
    return [pair for pair in pairs if pair.doc_id or pair.quote]
