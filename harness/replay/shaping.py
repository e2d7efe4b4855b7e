"""Turns a retriever's reply into what is recorded of it."""

from collections.abc import Mapping
from typing import Any

from harness.formats import lists
from harness.labels import Labels
from harness.quotes import Chunk, needs_text
from harness.retrievers.frameworks import as_results
from harness.suite.retriever_schema import Outside, Paced

_SAMPLED_RESULTS = 500
# For the HTML report, so many characters of so many results stay in memory.
_EXCERPT, _MOST_EXCERPTS = 400, 50_000
# Where search services keep these, if a result has neither at its top.
_USUAL = {
    "text": ("_source.text", "payload.text"),
    "doc_id": ("_source.doc_id", "payload.doc_id"),
    "score": ("_score",),
}


class Shaper:
    def __init__(self, settings: Paced, labels: Labels) -> None:
        outside = settings if isinstance(settings, Outside) else Outside()
        self.id_field, self._labels = outside.id_field, labels
        self._paths = {
            name: path
            for name, path in (("doc_id", outside.doc_id_field), ("text", outside.text_field))
            if path
        }
        self._id_field = self.id_field or (lists.NO_ID_NEEDED if labels.is_quote.all() else None)
        # The first results as they came, to explain ids that match no label.
        self.sample: list[Any] = []
        # By query, the ids of its first reply with the start of their text. They are never saved.
        self.excerpts: dict[int, list[dict[str, Any]]] = {}
        self._room = _MOST_EXCERPTS

    def shape(self, reply: Any, q: int) -> Any:
        """Raises BadResult. Text may be private, so it is kept only where a quote label needs it."""
        reply = as_results(reply)
        if type(reply) is not list:
            if isinstance(reply, Mapping):
                self.sample += reply if len(self.sample) < _SAMPLED_RESULTS else ()
                return lists.snapshot(reply, None)
            reply = lists.as_list(reply)
        results: Any = lists.snapshot(self._with_fields(reply), self._id_field)
        if len(self.sample) < _SAMPLED_RESULTS:
            self.sample += reply
        if results and type(results[0]) is dict:
            if self._room > 0 and "text" in results[0] and q not in self.excerpts:
                self._room -= len(results)
                self.excerpts[q] = [
                    {"id": each["id"], "text": (each.get("text") or "")[:_EXCERPT]} for each in results
                ]
            quotes = self._labels.quotes.get(q, {}).values()
            for result in results:
                if "text" in result and not (
                    quotes and needs_text(quotes, Chunk.of(result), self._labels.documents)
                ):
                    del result["text"]
        return results

    def _with_fields(self, results: list[Any]) -> list[Any]:
        first = results[0] if results else None
        is_served = type(first) is dict and ("_source" in first or "_score" in first or "payload" in first)
        if not (self._paths or is_served) or type(first) in (str, int):
            return results
        filled = []
        for result in results:
            fields = dict(lists.as_fields(result))
            for name, paths in _USUAL.items() if is_served else ():
                fields[name] = next(
                    (found for path in (name, *paths) if (found := lists.follow(result, path)) is not None),
                    None,
                )
            fields |= {name: lists.follow(result, path) for name, path in self._paths.items()}
            if self.id_field:
                fields[self.id_field] = lists.follow(result, self.id_field)
            filled.append(fields)
        for name, path in self._paths.items():
            if filled and all(each[name] is None for each in filled):
                known = ", ".join(list(lists.other_fields(results))[:12])
                raise lists.BadResult(
                    f"no result has {path}", f"Correct {name}_field in the suite. The results have {known}."
                )
        return filled
