"""The column of a label's document: its usual names, and cells that list several."""

from typing import Any

from harness.errors import Notice
from harness.formats.table import CHUNK_ID, DOC_ID, Table, is_named
from harness.phrases import brief, count

_TRUE = ("relevant", "expected", "gold", "ground_truth", "correct", "positive")
_THINGS = ("id", "doc", "doc_id", "document", "document_id", "chunk_id", "passage_id")
_ONE = tuple(f"{true}_{thing}" for true in _TRUE for thing in _THINGS)
_SEVERAL = (
    *("doc_ids", "expected", "document_ids", "doc_id_list", "reference_context_ids"),
    *(f"{name}s" for name in _ONE),
)


def labelled_column(table: Table, *, beside_quotes: bool) -> str | None:
    """In a labels file, where a plain `id` will do if nothing else names the evidence."""
    return doc_column(table, beside_quotes=beside_quotes) or (None if beside_quotes else table.find(["id"]))


def doc_column(table: Table, *, beside_quotes: bool) -> str | None:
    name = table.find(DOC_ID) or table.find(_SEVERAL) or table.find(_ONE)
    if beside_quotes:  # Beside a quote, a chunk's id would only tie it to one chunking.
        return name
    if table.find(DOC_ID) and (chunk := table.find(["chunk_id"])):
        raise table.origin.error(
            f"it has both {name} and {chunk}, so a label could mean the document or the chunk",
            hint="Call the one to match doc_id, and rename or remove the other.",
        )
    name = name or table.find(CHUNK_ID[1:])
    if not name and (relevant := table.find(["relevant"])) and _holds_ids(table, relevant):
        return relevant
    return name


def _holds_ids(table: Table, column: str) -> bool:
    """A column called `relevant` holds either grades or the relevant ids."""
    return table.rows[column].dtype.is_nested() or table.try_numbers(column, yes_no=True)[1].any()


def doc_lists(table: Table, name: str) -> list[Any] | None:
    """Each cell's ids, or None if every cell is one id. The column's name says what may separate them."""
    if is_named(name, (*DOC_ID, *CHUNK_ID)):
        return table.lists(name, plural=False)
    if is_named(name, (*_SEVERAL, "relevant")) or name.lower().endswith(("s", "list")):
        return table.lists(name, plural=True)
    return table.lists(name, plural=True, separators=";\n")


def unsplit_lists(table: Table, name: str) -> list[Notice]:
    """`a;b` under a singular name is one id, which may not be what was meant."""
    ids = table.ids(name)
    joined = ids.filter(ids.str.contains(";", literal=True))
    if joined.is_empty():
        return []
    message = (
        f"{count(len(joined), 'cell')} of {name}, such as {brief(joined[0])}, counted as one id each. "
        "If they are lists, call the column doc_ids."
    )
    return [Notice("unsplit-lists", message)]
