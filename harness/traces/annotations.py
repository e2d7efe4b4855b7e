"""Phoenix's relevance annotations, which name a document by its span and its position from 0."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from harness.errors import InputError
from harness.phrases import brief, some
from harness.traces.documents import as_grade
from harness.traces.spans import Span, as_hex
from harness.traces.values import follow

_POSITIONS = ("document_position", "documentPosition")
_LARGEST_WRAPPER, _MOST_WRAPPERS = 5, 16
_LONGEST_LIST = 100_000


def _records(value: Any, most: int | None = None, depth: int = 0) -> Iterator[dict[str, Any]]:
    """GraphQL's spans, or single annotations, through what they are wrapped in. `most` is for each list."""
    if depth > _MOST_WRAPPERS:
        return
    if type(value) is dict and ("documentEvaluations" in value or not value.keys().isdisjoint(_POSITIONS)):
        yield value
    elif type(value) is dict and len(value) <= _LARGEST_WRAPPER:
        for each in value.values():
            yield from _records(each, most, depth + 1)
    elif type(value) is list:
        for each in value[:most]:
            yield from _records(each, most, depth + 1)


def is_annotations(sample: Any) -> bool:
    first = next(_records(sample, 1), {})
    if "documentEvaluations" in first:
        return True
    has_span = not first.keys().isdisjoint(("span_id", "context.span_id", "spanId"))
    return has_span and not first.keys().isdisjoint(("label", "score", "result"))


@dataclass
class Annotations:
    # By name, span and position: each annotator's kind and grade.
    _given: dict[tuple[str, str, int], set[tuple[str, float]]] = field(
        default_factory=lambda: defaultdict(set)
    )
    # What GraphQL says of each span. With no export, these stand in for it.
    spans: dict[str, Span] = field(default_factory=dict)

    def take(self, value: Any) -> None:
        for record in _records(value):
            span_id = as_hex(
                follow(record, "context.spanId")
                or record.get("spanId")
                or record.get("span_id")
                or record["context.span_id"]
            )
            for each in record.get("documentEvaluations", [record]) or ():
                self._add(span_id, each)
            if size := record.get("numDocuments"):
                documents = [{} for _ in range(min(size, _LONGEST_LIST))]  # type: ignore[var-annotated]
                attributes = {"openinference.span.kind": "RETRIEVER", "retrieval.documents": documents}
                trace_id = as_hex(follow(record, "context.traceId")) or span_id
                self.spans[span_id] = Span(trace_id, span_id, "", "", 0, 0, attributes)

    def _add(self, span_id: str, annotation: dict[str, Any]) -> None:
        result = annotation.get("result") or annotation
        score, label = as_grade(result.get("score")), as_grade(result.get("label"))
        # A fraction is a model's confidence, and then the label is its decision.
        grade = score if label is None or (score is not None and score.is_integer()) else label
        if grade is None and result.get("label") not in (None, "", "NOT_PARSABLE"):
            raise InputError(
                f"an annotation has the label {brief(result['label'])} and no score",
                hint="Label documents relevant or unrelated, or give each a score.",
            )
        if grade is not None:
            name = str(annotation.get("name") or annotation.get("annotation_name") or "")
            position = int(float(annotation[_POSITIONS[_POSITIONS[1] in annotation]]))
            kind = str(annotation.get("annotator_kind") or annotation.get("annotatorKind"))
            self._given[name, span_id, position].add((kind, grade))

    def grades(self, name: str | None) -> tuple[dict[str, dict[int, float]], int]:
        """By span and position, and how many of them a model gave. A person's overrules a model's."""
        names = sorted({key[0] for key in self._given})
        if not names:
            raise InputError(
                "there is no annotation with a label or a score", hint="Annotate some documents first."
            )
        if name not in names and (name or len(names) > 1):
            problem = (
                f"no annotation is named {brief(name)}" if name else "the annotations have several names"
            )
            raise InputError(problem, hint=f"Choose one of {some(names, 10)} with --annotation.")
        grades: dict[str, dict[int, float]] = defaultdict(dict)
        by_model = 0
        for (each, span_id, position), given in self._given.items():
            if each == (name or names[0]):
                deciding = [(kind, grade) for kind, grade in given if kind == "HUMAN"] or list(given)
                by_model += deciding[0][0] == "LLM"
                grades[span_id][position] = sum(grade for _, grade in deciding) / len(deciding)
        return dict(grades), by_model
