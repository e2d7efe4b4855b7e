"""Reads exports as `Traffic`."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from harness.errors import InputError, Notice
from harness.formats.source import Source
from harness.phrases import UNMEASURED, count, some
from harness.traces.annotations import Annotations
from harness.traces.documents import field_paths
from harness.traces.exports import Export, InMemory, Inputs
from harness.traces.layouts import Sink, known_exports
from harness.traces.reading import Reading
from harness.traces.scan import Census, Part, feed
from harness.traces.tags import plain_names
from harness.traces.workers import start_scan

if TYPE_CHECKING:
    from harness.traffic import Traffic

# To explain ids that match no label, in effect every list is surveyed.
_THOROUGH = 5000


def start_reading(inputs: Inputs, reading: Reading) -> Callable[[], "Traffic"]:
    """A large export is read in the background until the result is called for."""
    for other in inputs.others:
        place = (
            other.origin.name if isinstance(other, Source) else other if isinstance(other, str) else "spans"
        )
        if isinstance(other, Source) and not other.head.strip():
            if inputs.has_traces:  # A log that has just been rotated.
                continue
            raise InputError("it is empty", place=place, hint="Check the step that writes it.")
        also = " Score other results apart from traces." * inputs.has_traces
        raise InputError("this is not a trace export", place=place, hint=known_exports() + also)
    exports = inputs.exports
    notices: list[Notice] = []
    if inputs.annotations:
        exports, reading, notices = _with_annotations(inputs, reading)
    parts = start_scan(exports, reading)

    def other_fields() -> dict[str, list[str]]:
        survey = Census()
        for part in start_scan(exports, replace(reading, survey=_THOROUGH, id_field=None)):
            survey.add(part.census)
        in_use = set().union(
            *(survey.fields.get(path, ()) for path in field_paths(reading.id_field) or ["id"])
        )
        return {path: list(values - in_use) for path, values in survey.fields.items()}

    def finish() -> "Traffic":
        from harness.traces import table
        from harness.traffic import Traffic

        rows, census = table.tabulate(parts, reading)
        if rows.is_empty():
            raise _no_requests(inputs.name, census, start_scan(exports, replace(reading, survey=1)))
        told = [*notices, *table.unknown_values(rows, reading)]
        if absent := len(reading.grades.keys() - census.annotated):
            message = f"The annotations of {count(absent, 'span')} match no retrieval in the export."
            told.append(Notice("annotations-unmatched", message))
        rows = table.select(rows, reading, inputs.name)
        return Traffic(
            inputs.name,
            rows,
            spans=census.spans,
            containers=sorted(census.containers),
            selection=str(reading.selection),
            by=reading.by,
            is_annotated=reading.is_annotated,
            notices=(
                *table.review(rows, census, inputs.skipped),
                *told,
            ),
            cut_off=len(census.cut_off),
            fields=census.fields,
            attributes=plain_names(set().union(*census.names.values())),
            other_fields=other_fields,
        )

    return finish


def _with_annotations(inputs: Inputs, reading: Reading) -> tuple[list[Export], Reading, list[Notice]]:
    annotations, cut_off = Annotations(), []  # type: ignore[var-annotated]
    for export in inputs.annotations:
        list(feed(export, Sink(annotations.take, lambda _: None, cut_off.append)))
    if cut_off:
        raise InputError("the annotations are cut off", place=cut_off[0], hint="Export them again.")
    grades, by_model = annotations.grades(reading.annotation)
    if not (inputs.exports or annotations.spans):
        raise InputError(
            "these are annotations, with no spans",
            place=inputs.name,
            hint="Give the export that they belong to as well.",
        )
    message = f"Model-labelled: {by_model:,} of {count(sum(map(len, grades.values())), 'annotation')}."
    message += f" {UNMEASURED}"
    exports = inputs.exports or [InMemory(list(annotations.spans.values()))]
    return exports, replace(reading, grades=grades), [Notice("model-labels", message)] * bool(by_model)


def _no_requests(name: str, census: Census, survey: Iterable[Part]) -> InputError:
    if not census.spans:
        problem = "its only record is cut off" if census.cut_off else "it holds no spans"
        return InputError(problem, place=name, hint="Check the step that writes it.")
    # A name of several words could be a query.
    names = sorted({each for part in survey for each in part.census.names if each.count(" ") < 2})
    return InputError(
        f"none of its {count(census.spans, 'span')} is a retrieval"
        + f". They are named {some(names, 8)}" * bool(names),
        place=name,
        hint="Export the retrievers' spans too. Map your own attributes under traces in the suite.",
    )
