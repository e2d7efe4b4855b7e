"""Filters, joiners and rerankers are often plain functions, whose spans have no kind of their own.

Such a span becomes a guess if it returns documents. `flow` keeps it if they are the ones that were retrieved.
"""

import re
from functools import lru_cache
from typing import Any

from harness.traces.documents import LIST_KEYS, Document, as_document, is_document
from harness.traces.steps import role_by_name
from harness.traces.values import unpacked

# These only pass on what the spans in them return, or choose documents for an answer and not for a prompt.
_NO_STAGE = re.compile(
    r"^Runnable(?!Lambda)|^LangGraph|Pipeline\.run|(?i:prompt|template|parser|generat|synthesi|get_response|cit[ae]|sources)"
)
_LIKE_DOCUMENTS = re.compile(
    r'\A\[\]|": ?\[\]|"(?:id|id_|page_content|metadata)\\?":|NodeWithScore|Document\('
)


@lru_cache(maxsize=4096)
def may_be_a_stage(name: str) -> bool:
    return bool(role_by_name(name)) or not _NO_STAGE.search(name)


def may_hold_documents(output: Any) -> bool:
    """It is asked of most spans, so it parses nothing."""
    if type(output) is str:
        return output.startswith(("[", "{")) and bool(_LIKE_DOCUMENTS.search(output))
    if type(output) is dict:
        return any(type(each) in (list, dict) or str(each).startswith(("[", "{")) for each in output.values())
    return type(output) is list


def taken_and_given(taken: Any, given: Any) -> tuple[list[Document] | None, list[list[Document]]]:
    """The documents that went in, and each list that could be the result: a node may return a whole state."""
    before, after = _lists(taken, joined=True), _lists(given, joined=False)
    options = {key: each for key, each in after.items() if each or key in {"", *LIST_KEYS} or before.get(key)}
    options = {
        key: each for key, each in options.items() if not each or each not in before.values()
    } or options
    usual = {key: each for key, each in options.items() if key in LIST_KEYS}
    distinct: list[list[Document]] = []
    for each in (usual or options).values():
        distinct += [each] * (each not in distinct)
    return next(filter(None, before.values()), None), distinct


def _lists(value: Any, *, joined: bool, key: str = "", depth: int = 0) -> dict[str, list[Document]]:
    """By the key that each stands under. With `joined`, a list of lists counts as one."""
    value = unpacked(value)
    if type(value) is dict and depth < 2:
        found = (
            _lists(inner, joined=joined, key=str(name), depth=depth + 1) for name, inner in value.items()
        )
        return {name: each for lists in found for name, each in lists.items()}
    if type(value) is not list:
        return {}
    if joined and (
        nested := [each for each in value if type(each) is list and not is_document(as_document(each))]
    ):
        value = [item for each in nested for item in each]
    if value and not is_document(as_document(value[0])):
        return {}
    return {key: list(map(as_document, value))}
