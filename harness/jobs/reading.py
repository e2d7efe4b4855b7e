"""Opens what a user gave as results: a run, or trace exports."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from harness.errors import InputError
from harness.formats.remote import is_url
from harness.formats.source import Source
from harness.traces.exports import Inputs, is_frame, list_files, sort_inputs
from harness.traces.reading import IDS_ONLY, Needs, Reading

if TYPE_CHECKING:
    from harness.runs import Run
    from harness.suite.suite import Suite
    from harness.traffic import Traffic


def files_of(given: Iterable[object]) -> list[Path]:
    """Every file that these results stand for, so that no output replaces one."""
    paths = [str(each) for each in given if isinstance(each, str | Path) and not is_url(each)]
    return [Path(file) for path in paths for file in (path, *list_files(path))]


class Results:
    def __init__(self, given: Sequence[object], reading: Reading) -> None:
        self.inputs, self.reading = sort_inputs(given), reading
        self._begun: tuple[tuple[Reading, bool], Callable[[], Traffic]] | None = None

    def take_annotations(self, labels: object) -> bool:
        """Whether annotations stand in for labels: they come with the traces, or were given as the labels."""
        if labels is None:
            return bool(self.inputs.annotations or self.reading.relevance_field)
        if self.reading.relevance_field:
            raise InputError("--relevance-field takes the place of labels", hint="Give one or the other.")
        # A pipe could not be read again as labels.
        is_file = is_url(labels) or (isinstance(labels, str | Path) and Path(labels).is_file())
        given = (
            sort_inputs([labels]).annotations if self.inputs.exports and (is_file or is_frame(labels)) else []
        )
        self.inputs.annotations = given or self.inputs.annotations
        return bool(given)

    def begin(
        self, suite: "Suite | None" = None, needs: Needs = IDS_ONLY, *, annotated: bool = False
    ) -> None:
        """Start on large exports in the background. That work is kept if `read` asks for the same."""
        if self.inputs.has_traces:
            self._start(suite, needs, annotated)

    def read(
        self, suite: "Suite | None" = None, needs: Needs = IDS_ONLY, *, annotated: bool = False
    ) -> "Run | Traffic":
        if self.inputs.has_traces:
            return self.read_traces(suite, needs, annotated=annotated)
        reading, others = self.reading, self.inputs.others
        if reading.selection or reading.by or reading.relevance_field:
            raise InputError(
                "these results are not traces, so there are no requests to select or group",
                place=self.inputs.name,
                hint="Remove --since, --until, --service, --where and --by.",
            )
        if reading.scheduler is not None:
            raise InputError(
                "these results are not traces, and only traces are read on a cluster",
                place=self.inputs.name,
                hint="Leave out the scheduler.",
            )
        for folder in (each for each in others if isinstance(each, str)):
            raise InputError("this folder holds no trace export", place=folder, hint="Name a file in it.")
        if (
            len(others) == 1
            and isinstance(source := others[0], Source)
            and b'"unscorable_share"' in source.head
        ):
            from harness.suite.baseline import read_baseline

            return replace(read_baseline(source, "harness accept").as_run(), name=source.origin.name)
        from harness.formats.lists import NO_ID_NEEDED
        from harness.formats.results import read_run

        return read_run(others, reading.id_field or (None if needs.ids else NO_ID_NEEDED))

    def read_traces(
        self, suite: "Suite | None" = None, needs: Needs = IDS_ONLY, *, annotated: bool = False
    ) -> "Traffic":
        finish = self._start(suite, needs, annotated)
        self._begun = None
        return finish()

    def _start(self, suite: "Suite | None", needs: Needs, annotated: bool) -> Callable[[], "Traffic"]:
        from harness.traces.read import start_reading

        reading = replace(self.reading, needs=needs)
        reading = suite.file.traces.applied_to(reading) if suite else reading
        if not self._begun or self._begun[0] != (reading, annotated):
            self._begun = None  # This stops its workers.
            inputs = self.inputs if annotated else _without_annotations(self.inputs)
            self._begun = (reading, annotated), start_reading(inputs, reading)
        return self._begun[1]


def read_each(given: Sequence[Results], suite: "Suite | None", needs: Needs) -> "list[Run | Traffic]":
    """Where only some are traces, the selection and the id field are for those."""
    if any(results.inputs.has_traces for results in given):
        for results in given:
            if not results.inputs.has_traces:
                results.reading = Reading()
    return [results.read(suite, needs) for results in given]


def _without_annotations(inputs: Inputs) -> Inputs:
    if not inputs.exports and inputs.annotations:
        raise InputError(
            "these are annotations, with no spans",
            place=inputs.name,
            hint="Score them with no labels, beside their export: harness score EXPORT ANNOTATIONS",
        )
    return replace(
        inputs, annotations=[], skipped=[*inputs.skipped, *(each.name for each in inputs.annotations)]
    )
