"""Boils spans down to what their requests need, trace by trace."""

import re
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass

from harness.errors import InputError
from harness.phrases import count
from harness.traces.conventions import CONVENTIONS
from harness.traces.conventions.base import Convention, Shortcut, passing
from harness.traces.conventions.mapped import Mapped
from harness.traces.documents import Picker
from harness.traces.reading import Reading
from harness.traces.spans import Span
from harness.traces.steps import Node, Step, Trace, add_node, role_by_name
from harness.traces.tags import TagFinder, Tags
from harness.traces.values import Unreadable, as_text, unpacked

_SIGNS_OF_FAILURE = {"error.type", "langfuse.observation.level"}
_MOST_NAMES = 500
_EXCEPTION = re.compile(r"[\w.]*(?:[a-z][A-Z]\w+|Error|Exception|Timeout)(?=[:(]|$)")


@dataclass(slots=True)
class _Plan:
    """What follows from a span's name and attribute keys alone. An export has few outlines and many spans."""

    conventions: list[Convention]
    find_tags: Callable[[Span, Tags], Tags] | None
    may_fail: bool
    # It is for the first kind that such a span had, as the others nearly always have the same.
    shortcut: Shortcut | None


class Collector:
    """Adding a span twice changes nothing."""

    def __init__(self, reading: Reading) -> None:
        self.traces: dict[str, Trace] = {}
        self.picker = Picker(reading)
        # The traces whose root has come.
        self.rooted: list[str] = []
        self.annotated: set[str] = set()
        # From a survey: the attributes that spans of each name have.
        self.names: dict[str, set[str]] = {}
        self._reading = reading
        self._mapped = list(map(Mapped, reading.mappings))
        self._tags = TagFinder(reading)
        self._plans: dict[Hashable, _Plan] = {}

    def add(self, spans: Iterable[Span]) -> None:
        traces, plans = self.traces, self._plans
        resource, service, tags = None, None, None
        for span in spans:
            if span.resource is not resource and span.resource != resource:
                resource = span.resource
                service, tags = as_text(resource.get("service.name")), self._tags.of_resource(resource)
            if (span.start | span.end) >> 63:
                raise Unreadable("a time is out of range")
            outline = span.outline or (span.name, *span.attributes)
            plan = plans.get(outline) or self._plan(span, outline)
            node = (plan.shortcut and plan.shortcut(span)) or self._interpret(span, plan)
            if plan.find_tags or tags:
                node.tags = plan.find_tags(span, tags) if plan.find_tags else tags
            if step := node.step:
                step.name, step.service = span.name, service or as_text(span.get("service.name"))
                if span.error is not None or plan.may_fail:
                    step.error = _failure(span)
            if (trace := traces.get(span.trace_id)) is None:
                if not (span.trace_id and span.span_id):
                    raise KeyError("trace or span id")
                traces[span.trace_id] = {span.span_id: node}
            elif trace.setdefault(span.span_id, node) is not node:
                add_node(trace, span.span_id, node)
            if not span.parent_id:
                self.rooted.append(span.trace_id)

    def _plan(self, span: Span, outline: Hashable) -> _Plan:
        attributes = span.attributes
        mapped: list[Convention] = [each for each in self._mapped if each.matches(span)]
        conventions = mapped[-1:] or [each for each in CONVENTIONS if each.marker in attributes]
        plan = self._plans[outline] = _Plan(
            conventions,
            self._tags.for_keys(attributes),
            not _SIGNS_OF_FAILURE.isdisjoint(attributes),
            self._shortcut(span, conventions),
        )
        if self._reading.survey and len(self.names) < _MOST_NAMES:
            metadata = unpacked(span.get("metadata"))
            names = self.names.setdefault(span.name, set())
            names.update(attributes, span.resource, map(str, metadata) if type(metadata) is dict else ())
        return plan

    def _shortcut(self, span: Span, conventions: list[Convention]) -> Shortcut | None:
        if len(conventions) == 1 and conventions[0].marker_decides:
            return conventions[0].shortcut(span, self.picker)
        return None if conventions or role_by_name(span.name) else passing("")

    def _interpret(self, span: Span, plan: _Plan) -> Node:
        node = Node(span.parent_id, span.start, span.end)
        for convention in plan.conventions:
            kind = convention.kind(span)
            step = convention.step(span, kind, self.picker)
            if (step is None or step.is_guess) and (
                kind in {"llm", "tool", "agent", "embedding"} or not node.kind
            ):
                node.kind, node.asked = kind, node.asked or convention.asked(span, kind)
            if step:
                node.step = _better(node.step, step) if node.step else step
                if node.step.query and node.step.has_ids:
                    break
        if node.step:
            self._finish(node.step, span)
        elif role_by_name(span.name) == "reranker":
            node.kind = "unrecorded"
        return node

    def _finish(self, step: Step, span: Span) -> None:
        grades = self._reading.grades.get(span.span_id)
        if grades:
            self.annotated.add(span.span_id)
        if (
            grades
            and step.ranking
            and not step.ranking.is_cut
            and not 0 <= min(grades) <= max(grades) < len(step.ranking.ids)
        ):
            raise InputError(
                f"span {span.span_id} has {count(len(step.ranking.ids), 'document')}, "
                f"and an annotation at position {max(grades) if min(grades) >= 0 else min(grades)}",
                hint="Count document_position from 0.",
            )
        if grades and step.loss:  # Positions count the documents that survived.
            step.ranking = None
        if step.ranking and self._reading.is_annotated:
            places = range(len(step.ranking.ids))
            step.ranking.ids = [
                each or f"{span.span_id}:{place}" for place, each in enumerate(step.ranking.ids)
            ]
            if grades:
                step.ranking.grades = list(map(grades.get, places))
        if step.ranking and step.ranking.is_cut and len(step.ranking.ids) == step.top_k:
            step.ranking.is_cut = False
        if not step.loss and span.dropped_attributes and not (step.query and step.has_ids):
            step.loss = "attribute-limit"


def _better(first: Step, second: Step) -> Step:
    best = second if second.has_ids and not first.has_ids else first
    best.query, best.top_k = first.query or second.query, first.top_k or second.top_k
    return best


def _failure(span: Span) -> str | None:
    """Only the exception's type, since its message may quote the query."""
    named = span.get("error.type")
    if span.error is None and not named and span.get("langfuse.observation.level") != "ERROR":
        return None
    types = (named, *(fields.get("exception.type") for _, fields in span.list_events()))
    given = next((each for each in types if type(each) is str and re.fullmatch(r"[\w.]+", each)), None)
    guessed = _EXCEPTION.match((span.error or "")[:200])
    return given or (guessed[0] if guessed else "failed")
