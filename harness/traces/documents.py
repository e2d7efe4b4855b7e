"""Finds a ranked list of documents in whatever a span recorded as its output."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from typing import Any

from msgspec import Struct

from harness.quotes import as_passage, text_id
from harness.traces.reading import IDS_ONLY, Reading
from harness.traces.values import REDACTED, all_texts, as_text, flattened, follow, unpacked

# The usual keys are `id`, `doc_id`, `metadata` and `content`.
Document = dict[str, Any]

LIST_KEYS = (
    *("documents", "docs", "nodes", "source_nodes", "results", "matches", "hits", "points", "chunks"),
    *("context_documents", "passages", "output", "outputs", "result", "data", "ids"),
)
_ID_KEYS = ("id", "id_", "_id", "chunk_id", "node_id", "doc_id", "document_id")
_PARENT_KEYS = frozenset(_ID_KEYS[-2:])
_TEXT_KEYS = ("content", "page_content", "pageContent", "text")
_REPRS = (
    re.compile(r"<NodeWithScore\(node=\w+\(id_=(?P<id>.*)\), score=[^)]*\)>\Z", re.DOTALL),
    re.compile(r"(?:NodeWithScore\()?node=\w+\(id_='(?P<id>[^']*)', "),
    re.compile(r"Document\(id='(?P<id>[^']*)', metadata="),
    re.compile(
        r"Document\(id=(?!None,)(?P<id>.*?)"
        r"(?=, (?:content|blob|dataframe|meta|score|embedding): |(?:, )?\)\Z)"
        r"(?:.*?, meta: (?P<metadata>\{.*\}))?",
        re.DOTALL,
    ),
)
_WRAPPERS = ("node", "document", "doc", "kwargs")
_IRREGULAR = frozenset((*_WRAPPERS, "meta", "document.id", "document.content"))
# Beyond this, a bare string in a list is a passage and not an id.
_MOST_SPACES = 7


class Ranking(Struct, array_like=True, omit_defaults=True, gc=False):
    """A list, best first. An id is None where the span does not hold it."""

    ids: Sequence[str | None]
    # The documents' own ids, where `ids` come from another field. They tie one stage to the next.
    own: Sequence[str | None] | None = None
    parents: list[str | None] | None = None
    sizes: list[int | None] | None = None
    # As `quotes.as_passage` packs them.
    passages: list[str | None] | None = None
    # Relevance annotations.
    grades: list[float | None] | None = None
    # True where the list may have gone on.
    is_cut: bool = False

    @property
    def keys(self) -> Sequence[str | None]:
        return self.own if self.own and None not in self.own else self.ids

    def part(self, start: int, end: int) -> "Ranking":
        columns: Any = (self.own, self.parents, self.sizes, self.passages, self.grades)
        own, parents, sizes, passages, grades = (column and column[start:end] for column in columns)
        return Ranking(self.ids[start:end], own, parents, sizes, passages, grades, self.is_cut)


def find_documents(given: Any) -> list[Document] | None:
    """None if this is no list of documents."""
    given = unpacked(given)
    if type(given) is dict:
        if type(ids := given.get("ids")) is list and len(ids) == 1 and type(ids[0]) is list:  # Chroma's reply
            about = (given.get("metadatas") or [[None] * len(ids[0])])[0]
            return [{"id": each, "metadata": metadata} for each, metadata in zip(ids[0], about, strict=True)]
        for key in filter(given.__contains__, LIST_KEYS):
            if (documents := find_documents(given[key])) is not None:
                return documents
        return None
    return list(map(as_document, given)) if type(given) in (list, tuple) else None


def as_document(item: Any) -> Document:
    if type(item) is dict and _IRREGULAR.isdisjoint(item):
        return item
    item = unpacked(item)
    if type(item) in (list, tuple):  # with its score
        scores = [type(each) in (int, float) for each in item]
        if scores == [True, False] and type(item[1]) is dict:
            return as_document(item[1])
        return as_document(item[0]) if scores in ([False, True], [True, True]) else {}
    if type(item) is str:
        for pattern in _REPRS:
            if written := pattern.match(item):
                return {"metadata": None} | written.groupdict()
        is_passage = (
            "\n" in item or item.count(" ") > _MOST_SPACES or item.startswith(("<", "{", "Document("))
        )
        return {"content" if is_passage else "id": item}
    if type(item) is not dict:
        return {"id": item}
    for wrapper in _WRAPPERS:
        if type(inner := item.get(wrapper)) is dict:
            return inner
    if "meta" in item:
        return {**item, "metadata": item["meta"]}
    if "document.id" in item or "document.content" in item:
        return {key.removeprefix("document."): value for key, value in item.items()}
    return item


def is_document(item: Document) -> bool:
    """As opposed to a bare word, or a chat message."""
    is_message = "role" in item or item.get("type") in ("ai", "human", "system", "tool", "tool_call")
    return (
        not is_message
        and len(item) > 1
        and not item.keys().isdisjoint((*_ID_KEYS, "page_content", "metadata"))
    )


class Picker:
    """Takes from documents what scoring needs."""

    def __init__(self, reading: Reading) -> None:
        self._id_paths = field_paths(reading.id_field)
        self._parent_paths = field_paths(reading.doc_id_field)
        self._grade_paths = field_paths(reading.relevance_field)
        self._needs, self._survey = reading.needs, reading.survey
        self._needs_content = reading.needs != IDS_ONLY
        self._is_plain = not (
            self._id_paths or self._parent_paths or reading.is_annotated or self._needs_content
        )
        # Values that could be ids, by their dotted path, in the first `survey` lists.
        self.fields: defaultdict[str, set[str]] = defaultdict(set)

    @property
    def own_ids_suffice(self) -> bool:
        return self._is_plain and not self._survey

    def wants(self, field: str) -> bool:
        """Text and scores are most of an export, and are seldom needed."""
        if field not in {"content", "score"}:
            return True
        return field in self._id_paths + self._grade_paths or (field == "content" and self._needs_content)

    def rank(self, documents: Sequence[Document]) -> Ranking:
        if self._survey:
            self._survey -= 1
            self._note_fields(documents)
        ranking = Ranking(_texts([each.get("id") or _first(each, _ID_KEYS) for each in documents]))
        if self._id_paths:
            ranking = Ranking(_texts([_at(each, self._id_paths) for each in documents]), ranking.ids)
        if self._parent_paths or not _PARENT_KEYS.isdisjoint(chain.from_iterable(documents)):
            ranking.parents = [as_text(_at(each, self._parent_paths or _ID_KEYS[-2:])) for each in documents]
        if self._needs_content:
            self._add_content(ranking, documents)
        if self._grade_paths:
            ranking.grades = [as_grade(_at(each, self._grade_paths)) for each in documents]
        return ranking

    def _add_content(self, ranking: Ranking, documents: Sequence[Document]) -> None:
        texts = [
            text if type(text := _first(each, _TEXT_KEYS)) is str and text != REDACTED else None
            for each in documents
        ]
        if self._needs.sizes:
            ranking.sizes = [
                _whole(each.get("chars")) if text is None else len(text)
                for each, text in zip(documents, texts, strict=True)
            ]
        if self._needs.passages:
            ranking.passages = [
                as_passage(text, _whole(each.get("start")), _whole(each.get("end")))
                for each, text in zip(documents, texts, strict=True)
            ]
        if not self._needs.ids:
            ranking.ids = [
                own or (text and text_id(text)) for own, text in zip(ranking.ids, texts, strict=True)
            ]

    def _note_fields(self, documents: Sequence[Document]) -> None:
        for document in documents:
            for path, value in flattened(
                {**document, "metadata": unpacked(document.get("metadata"))}
            ).items():
                is_whole = type(value) in (str, int) or (type(value) is float and value.is_integer())
                if is_whole and not _NO_ID.search(path) and (text := as_text(value)):
                    self.fields["id" if path == "id_" else path].add(text)


_NO_ID = re.compile(r"(?i)(^|\.)(\w*(content|text|score|template|sep[ae]rator)|class_name|mimetype|type)$")
_GRADES = {
    **dict.fromkeys(("relevant", "true", "yes", "good"), 1.0),
    **dict.fromkeys(("irrelevant", "unrelated", "not relevant", "not_relevant", "false", "no", "bad"), 0.0),
}


def as_grade(value: Any) -> float | None:
    text = (as_text(value) or "").lower()
    return float(text) if re.fullmatch(r"-?[0-9]*\.?[0-9]+(e-[0-9]+)?", text) else _GRADES.get(text)


def field_paths(field: str | None) -> tuple[str, ...]:
    """`chunk_id`, `meta.chunk_id` and `document.metadata.chunk_id` all find `metadata.chunk_id`."""
    if not field or field in {"id", "document.id"}:
        return ()
    path = re.sub(r"^meta\.", "metadata.", re.sub(r"^(document|node)\.", "", field))
    return (path,) if path.startswith("metadata.") else (path, f"metadata.{path}")


def _whole(value: Any) -> int | None:
    return value if type(value) is int and 0 <= value < 2**53 else None


def _texts(values: list[Any]) -> Sequence[str | None]:
    return all_texts(values) or list(map(as_text, values))


def _at(document: Document, paths: Sequence[str]) -> Any:
    for path in paths:
        if (value := follow(document, path)) is not None:
            return value
    return None


def _first(document: Document, keys: Sequence[str]) -> Any:
    for key in keys:
        if key in document and document[key] is not None:
            return document[key]
    return None
