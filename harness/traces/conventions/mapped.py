"""A team's own attributes, as the suite file maps them."""

from fnmatch import fnmatchcase
from typing import Any

from harness.traces.conventions.base import Convention
from harness.traces.conventions.flat import read_flat
from harness.traces.documents import Picker, Ranking
from harness.traces.reading import SpanMapping
from harness.traces.spans import Span
from harness.traces.steps import Step
from harness.traces.values import REDACTED, follow


class Mapped(Convention):
    name = "the suite's mapping"
    marker_decides = False
    record_input = record_output = "Check the attribute names under traces in the suite."

    def __init__(self, mapping: SpanMapping) -> None:
        self._mapping = mapping
        self.input, self.output = mapping.query or "", mapping.documents
        self.top_k = (mapping.top_k,) if mapping.top_k else ()

    def matches(self, span: Span) -> bool:
        return fnmatchcase(span.name, self._mapping.span)

    def kind(self, span: Span) -> str:
        return self._mapping.role

    def step(self, span: Span, kind: str, picker: Picker) -> Step:
        return self.read(span, self._mapping.role, picker)

    def value(self, span: Span, key: str) -> Any:
        """A name may go on into an attribute's JSON, like `output.value.hits`."""
        attribute = key
        while attribute and attribute not in span.attributes:
            attribute = attribute.rpartition(".")[0]
        value = span.get(key) if attribute == key else follow(span.get(attribute), key[len(attribute) + 1 :])
        if key == self.output and type(value) is str and not value.startswith(("[", "{", REDACTED)):
            return [each for each in value.split(",") if each.strip()]
        return value

    def read_output(self, span: Span, picker: Picker) -> tuple[Ranking | None, str | None]:
        has_query = not self.input or self.value(span, self.input) is not None
        ranking, loss = read_flat(span, self.output, picker, has_query=has_query, may_start_at_1=has_query)
        return (ranking, loss) if ranking or loss else super().read_output(span, picker)
