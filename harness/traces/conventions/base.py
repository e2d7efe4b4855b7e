"""What most conventions share: one attribute each for a span's kind, its input and its output."""

from collections.abc import Callable
from typing import Any

import msgspec

from harness.traces.conventions.guessing import may_be_a_stage, may_hold_documents, taken_and_given
from harness.traces.documents import Picker, Ranking, find_documents
from harness.traces.queries import as_count, find_query, find_top_k
from harness.traces.spans import Span
from harness.traces.steps import Node, Role, Step, is_named_as_a_stage, role_by_name
from harness.traces.values import REDACTED, unpacked

# It returns None for a span that needs the long way after all.
Shortcut = Callable[[Span], Node | None]


def passing(kind: str) -> Shortcut:
    """For spans of which only the place in the trace matters."""
    return lambda span: Node(span.parent_id, span.start, span.end, kind)


# A longer input is a prompt or a history, not a query.
_LONGEST_QUERY = 2000
_GIVEN_KEYS = ("documents", "nodes", "docs", "candidates", "retrieved_documents")


class Convention:
    name = ""
    # The attribute that holds a span's kind. A span that has it follows the convention.
    marker = ""
    # False where the kind depends on more than that.
    marker_decides = True
    input = ""
    output = ""
    # Where an embedding span has its text, if not in its input.
    embedded = ""
    top_k: tuple[str, ...] = ()
    # The tool's words for a kind, where they are not ours.
    kinds: dict[str, str] = {}  # noqa: RUF012
    # What makes the tool record a query, or a list.
    record_input = "Record the query as the span's input."
    record_output = "Record the list of documents as the span's output."

    def kind(self, span: Span) -> str:
        kind = str(self.value(span, self.marker)).lower()
        return self.kinds.get(kind, kind)

    def value(self, span: Span, key: str) -> Any:
        return span.get(key)

    def step(self, span: Span, kind: str, picker: Picker) -> Step | None:
        if kind == "reranker":
            return self.read(span, "reranker", picker)
        if kind == "retriever":
            step = self.read(span, "retriever", picker)
            if step.inputs or role_by_name(span.name) == "reranker":
                step.role = "reranker"
            elif role_by_name(span.name) and "retriever" not in span.name.lower():
                step.role = "joiner"
            return step
        if kind in {"llm", "embedding"} or not may_be_a_stage(span.name):
            return None
        if role_by_name(span.name) or may_hold_documents(span.get(self.output)):
            return self._guess(span, picker)
        return None

    def _guess(self, span: Span, picker: Picker) -> Step | None:
        named, output = role_by_name(span.name), unpacked(self.value(span, self.output))
        taken, options = taken_and_given(self.value(span, self.input), output)
        if not (named or len(options) == 1):
            return None
        step = self.read(span, named or "reranker", picker) if named else Step("reranker", self.name)
        step.is_guess, step.inputs = True, picker.rank(taken) if taken else step.inputs
        if options:
            step.ranking = picker.rank(options[0]) if len(options) == 1 else None
        if step.ranking is None:
            is_lost = options or step.loss or span.error is not None or output == REDACTED
            return step if is_lost and is_named_as_a_stage(span.name) else None
        return step if all(step.ranking.keys) or is_named_as_a_stage(span.name) else None

    def asked(self, span: Span, kind: str) -> str | None:
        """The input of a span that is no step, if it could be a query."""
        if kind == "llm":
            return None
        return self.as_asked((kind == "embedding" and span.get(self.embedded)) or span.get(self.input))

    def as_asked(self, given: Any) -> str | None:
        text = (
            given
            if given is None or type(given) is str
            else msgspec.json.encode(given, enc_hook=str).decode()
        )
        return text if text and len(text) <= _LONGEST_QUERY else None

    def shortcut(self, first: Span, picker: Picker) -> Shortcut | None:
        """A quicker way to the same node, for spans with this one's name and attribute keys."""
        kind, marker, said = self.kind(first), self.marker, first.get(self.marker)
        if kind in {"retriever", "reranker", "embedding"} or role_by_name(first.name):
            return None
        if kind == "llm":
            return lambda span: (
                Node(span.parent_id, span.start, span.end, kind) if span.get(marker) == said else None
            )
        output = self.output if may_be_a_stage(first.name) else marker
        read = first.reader(
            [key if key in first.attributes else marker for key in (marker, self.input, output)]
        )
        has_input = self.input in first.attributes

        def pass_by(span: Span) -> Node | None:
            says, given, gives = read(span)
            if says != said or may_hold_documents(gives):
                return None
            return Node(
                span.parent_id, span.start, span.end, kind, self.as_asked(given) if has_input else None
            )

        return pass_by

    def read(self, span: Span, role: Role, picker: Picker) -> Step:
        step = self.read_input(span, role, picker)
        step.ranking, step.loss = self.read_output(span, picker)
        return step

    def read_input(self, span: Span, role: Role, picker: Picker) -> Step:
        given = unpacked(self.value(span, self.input))
        step = Step(role, self.name, find_query(given), top_k=find_top_k(given))
        for key in self.top_k:
            if key in span.attributes:
                step.top_k = as_count(self.value(span, key)) or step.top_k
        if type(given) is dict:
            step.inputs = _given_documents(given, picker)
        return step

    def read_output(self, span: Span, picker: Picker) -> tuple[Ranking | None, str | None]:
        """The list, or else why it is lost if that is known."""
        given = unpacked(self.value(span, self.output))
        if (documents := find_documents(given)) is not None:
            return picker.rank(documents), None
        if type(given) is str and given.startswith(("{", "[")):
            return None, "length-limit"
        return None, "attribute-limit" if span.dropped_attributes and given is None else None


def _given_documents(given: dict[str, Any], picker: Picker) -> Ranking | None:
    arguments = given["kwargs"] if type(given.get("kwargs")) is dict else given
    for key in filter(arguments.__contains__, _GIVEN_KEYS):
        if type(listed := arguments[key]) is list:
            # A joiner is given a list of lists.
            if all(type(each) is list for each in listed):
                listed = [document for each in listed for document in each]
            return picker.rank(find_documents(listed) or [])
    return None
