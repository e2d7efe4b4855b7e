"""Boils spans down to what their requests need, trace by trace."""

import re
from collections.abc import Iterable
from typing import Any

import msgspec

from harness.traces.conventions import CONVENTIONS
from harness.traces.conventions.base import Convention, role_by_name
from harness.traces.conventions.mapped import Mapped
from harness.traces.documents import Picker
from harness.traces.reading import Reading
from harness.traces.spans import Span
from harness.traces.steps import Node, Step, Trace, add_node
from harness.traces.tags import TagFinder
from harness.traces.values import as_text, unpacked

# A longer input is a prompt or a history, not a query.
_LONGEST_QUERY = 2000
_MOST_NAMES = 500
_EXCEPTION = re.compile(r"[\w.]*(?:[a-z][A-Z]\w+|Error|Exception|Timeout)(?=[:(]|$)")


class Collector:
    """Adding a span twice changes nothing."""

    def __init__(self, reading: Reading) -> None:
        self.traces: dict[str, Trace] = {}
        self.picker = Picker(
            reading.id_field, reading.relevance_field, sizes=reading.sizes, survey=reading.survey
        )
        # For `harness traces`: each kind of span's attribute names.
        self.names: dict[str, set[str]] = {}
        self._reading = reading
        self._mapped = list(map(Mapped, reading.mappings))
        self._by_marker = {convention.marker: convention for convention in CONVENTIONS}
        self._tags = TagFinder(reading)

    def add(self, spans: Iterable[Span]) -> None:
        traces, find_tags, is_survey = self.traces, self._tags.find, self._reading.survey
        for span in spans:
            if not (span.trace_id and span.span_id):
                raise KeyError("trace or span id")
            node = Node(span.parent_id, span.start, span.end, "", find_tags(span), None)
            self._interpret(span, node)
            if (trace := traces.get(span.trace_id)) is None:
                traces[span.trace_id] = {span.span_id: node}
            elif trace.setdefault(span.span_id, node) is not node:
                add_node(trace, span.span_id, node)
            if is_survey and len(self.names) < _MOST_NAMES:
                names = self.names.setdefault(span.name, set())
                names.update(span.attributes, span.resource)
                if "metadata" in span.attributes and type(metadata := unpacked(span.get("metadata"))) is dict:
                    names.update(map(str, metadata))

    def _interpret(self, span: Span, node: Node) -> None:
        attributes = span.attributes
        conventions = [convention for marker, convention in self._by_marker.items() if marker in attributes]
        for mapped in self._mapped:
            conventions = [mapped] if mapped.matches(span) else conventions
        for convention in conventions:
            kind = convention.kind(span)
            if step := convention.step(span, kind, self.picker):
                node.step = _better(node.step, step) if node.step else step
                if node.step.query and node.step.has_ids:
                    break
            elif kind in {"llm", "tool", "agent", "embedding"} or not node.kind:
                node.kind = kind
                if kind != "llm" and node.asked is None:
                    node.asked = _short_input(convention, span, kind)
        if node.step:
            self._finish(node.step, span)
        elif role_by_name(span.name) == "reranker":
            node.kind = "unrecorded"

    def _finish(self, step: Step, span: Span) -> None:
        step.name = span.name
        step.service = as_text(span.resource.get("service.name") or span.get("service.name"))
        if span.error is not None or span.attributes.keys() & _SIGNS_OF_FAILURE:
            step.error = _failure(span)
        grades = self._reading.grades.get(span.span_id)
        if grades and step.loss:  # Positions count the documents that survived.
            step.ranking = None
        if step.ranking and self._reading.is_annotated:
            places = range(len(step.ranking.ids))
            step.ranking.ids = [
                each or f"{span.span_id}:{place}" for place, each in enumerate(step.ranking.ids)
            ]
            if grades:
                step.ranking.grades = list(map(grades.get, places))
        if not step.loss and span.dropped_attributes and not (step.query and step.has_ids):
            step.loss = "attribute-limit"


_SIGNS_OF_FAILURE = {"error.type", "langfuse.observation.level"}


def _better(first: Step, second: Step) -> Step:
    best = second if second.has_ids and not first.has_ids else first
    best.query, best.top_k = first.query or second.query, first.top_k or second.top_k
    return best


def _short_input(convention: Convention, span: Span, kind: str) -> str | None:
    given: Any = convention.asked(span, kind)
    if given is None:
        return None
    text = given if type(given) is str else msgspec.json.encode(given, enc_hook=str).decode()
    return text if len(text) <= _LONGEST_QUERY else None


def _failure(span: Span) -> str | None:
    """Only the exception's type, since its message may quote the query."""
    named = span.get("error.type")
    if span.error is None and not named and span.get("langfuse.observation.level") != "ERROR":
        return None
    types = (named, *(fields.get("exception.type") for _, fields in span.list_events()))
    given = next((each for each in types if type(each) is str and re.fullmatch(r"[\w.]+", each)), None)
    guessed = _EXCEPTION.match((span.error or "")[:200])
    return given or (guessed[0] if guessed else "failed")
