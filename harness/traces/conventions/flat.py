"""Lists that are spread over numbered attributes, such as `retrieval.documents.0.document.id`.

An SDK keeps 128 attributes by default. Some drop the oldest, which are the query and the top ranks, and
some the newest.
"""

import re
from dataclasses import dataclass
from functools import lru_cache

from harness.traces.documents import Picker, Ranking
from harness.traces.spans import Span
from harness.traces.values import all_texts

# A list has to be about this long to overflow the default limit.
_OVERFLOWS_FROM = 25
# Phoenix takes some attributes out, and adds others.
_AT_THE_LIMIT = range(126, 130)


@dataclass(frozen=True, eq=False)
class _Layout:
    # For each document, the attribute of each of its fields.
    documents: list[dict[str, str]]
    has_gaps: bool
    # Some exports do not say that attributes were dropped.
    is_at_the_limit: bool
    # None unless each document has an id.
    id_keys: list[str] | None


@lru_cache(maxsize=512)
def _layout(keys: tuple[str, ...], prefix: str, may_start_at_1: bool = False) -> _Layout:
    """An instrumentor writes the same keys again and again, so they are sorted out once."""
    pattern = re.compile(rf"{re.escape(prefix)}\.([0-9]{{1,9}})(?:\.document)?(?:\.(.+))?")
    by_place: dict[int, dict[str, str]] = {}
    for found in filter(None, map(pattern.fullmatch, keys)):
        by_place.setdefault(int(found[1]), {})[found[2] or "id"] = found[0]
    documents = [by_place[place] for place in sorted(by_place)]
    has_ids = all("id" in fields and "doc_id" not in fields for fields in documents)
    return _Layout(
        documents,
        max(by_place, default=-1) >= len(by_place) + (may_start_at_1 and 0 not in by_place),
        len({re.sub(r"metadata\..*", "metadata", key) for key in keys}) in _AT_THE_LIMIT,
        [fields["id"] for fields in documents] if has_ids else None,
    )


def has_list(span: Span, prefix: str) -> bool:
    return prefix in span.attributes or bool(_layout(tuple(span.attributes), prefix, False).documents)


def whole_id_keys(span: Span, prefix: str) -> list[str] | None:
    layout = _layout(tuple(span.attributes), prefix)
    return None if layout.has_gaps or layout.is_at_the_limit else layout.id_keys


def read_flat(
    span: Span, prefix: str, picker: Picker, *, has_query: bool, may_start_at_1: bool = False
) -> tuple[Ranking | None, str | None]:
    """The list; or why it is lost; or neither, if the span has no such attributes.

    `has_query` says whether the attribute that is written before the list is still there.
    """
    layout = _layout(tuple(span.attributes), prefix, may_start_at_1 and not span.dropped_attributes)
    if not layout.documents:
        return None, None
    if layout.has_gaps or (span.hides_losses and _seems_renumbered(layout, has_query)):
        return None, "attribute-limit"
    if layout.id_keys and picker.own_ids_suffice and (ids := all_texts(span.get_all(layout.id_keys))):
        ranking = Ranking(ids)
    else:
        names, keys = _wanted(layout, picker)
        values = iter(span.get_all(keys))
        ranking = picker.rank([dict(zip(fields, values, strict=False)) for fields in names])
    if span.dropped_attributes or layout.is_at_the_limit:
        if ranking.ids[-1] is None and ranking.ids[0] is not None:  # The limit fell within a document.
            ranking = ranking.part(0, -1)
        ranking.is_cut = True
    return ranking, None


@lru_cache(maxsize=64)
def _wanted(layout: _Layout, picker: Picker) -> tuple[list[list[str]], list[str]]:
    """The fields to read of each document, and all of their attributes in that order."""
    names = [list(filter(picker.wants, fields)) for fields in layout.documents]
    return names, [
        fields[name] for fields, wanted in zip(layout.documents, names, strict=True) for name in wanted
    ]


def _seems_renumbered(layout: _Layout, has_query: bool) -> bool:
    first, *others = layout.documents
    return not has_query or (
        len(others) >= _OVERFLOWS_FROM and all(first.keys() < each.keys() for each in others)
    )
