"""Gets a suite's run: from saved results, or by replaying a retriever."""

import shlex
from collections.abc import Sequence
from contextlib import chdir
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from harness.errors import InputError, Interrupted
from harness.formats.output import write_whole
from harness.jobs.reading import Results
from harness.jobs.scoring import Scorer, Search
from harness.replay import Progress, Replay, check_texts
from harness.retrievers import Retriever
from harness.retrievers.function import from_callable, from_target
from harness.runs import Run
from harness.scoring.credit import Pieces
from harness.suite.suite import Suite
from harness.traces.reading import Reading
from harness.traffic import Traffic


@dataclass(frozen=True)
class Candidate:
    """What is to be scored: these results, else this retriever, else the suite's own."""

    results: Sequence[object] = ()
    retriever: str | Search | None = None
    reading: Reading = field(default_factory=Reading)
    save: Path | None = None
    progress: Progress | None = None

    @property
    def as_options(self) -> str:
        """The options that name this candidate, so that a suggested command accepts the same one."""
        given = [
            *(("--results", each) for each in self.results),
            ("--retriever", self.retriever),
            ("--id-field", self.reading.id_field),
            *self.reading.selection.as_options,
        ]
        return "".join(
            f" {name} {shlex.quote(str(value))}" for name, value in given if isinstance(value, str | Path)
        )

    @cached_property
    def _opened(self) -> Results:
        return Results(self.results, self.reading)

    @property
    def is_traffic(self) -> bool:
        return bool(self.results) and self._opened.inputs.has_traces

    def run(self, suite: Suite, scorer: Scorer) -> Run | Traffic:
        if not self.results:
            if self.reading.selection:
                raise InputError(
                    "a replay has no requests to select", hint="Give trace exports with --results."
                )
            return self._replay(suite, scorer)
        if self.retriever is not None or self.save:
            raise InputError(
                "with results given, nothing is replayed or saved", hint="Pass results or a retriever."
            )
        return self._opened.read(suite, scorer.metrics)

    def _replay(self, suite: Suite, scorer: Scorer) -> Run:
        _check_cutoffs(suite, scorer)
        check_texts(scorer.labels)
        save = self.save and self.save.absolute()
        if save and not save.name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson", ".json")):
            raise InputError(
                "results are saved as JSON Lines", place=str(self.save), hint="End the name in .jsonl."
            )
        with chdir(Path.cwd()):  # A retriever may change it.
            replay = Replay(self._load(suite), scorer.settings.k or suite.k, suite.file.depth)
            try:
                replay.ask_all(scorer.labels, self.progress)
            except KeyboardInterrupt:
                if not save or not replay.answers:
                    raise
                write_whole(partial := save.with_name(f"partial-{save.name}"), replay.as_json_lines())
                raise Interrupted(f"Stopped. The answers so far are in {partial}.") from None
        if save:  # Before scoring, so that the answers outlive a fault in it.
            write_whole(save, replay.as_json_lines())
        return replay.as_run()

    def _load(self, suite: Suite) -> Retriever:
        settings, given, id_field = suite.file.retriever, self.retriever, self.reading.id_field
        if settings and settings.type == "python":
            given, id_field = settings.target if given is None else given, id_field or settings.id_field
        if given is not None:
            return from_target(given, id_field) if isinstance(given, str) else from_callable(given, id_field)
        if settings is None or settings.type != "bm25":
            raise InputError(
                "the suite names no retriever",
                place=str(suite.path),
                hint="Set retriever in the suite; or on the command line, give --retriever or saved results.",
            )
        from harness.retrievers import bm25

        return bm25.build(suite.corpus, settings, suite.labels)


def _check_cutoffs(suite: Suite, scorer: Scorer) -> None:
    """A cutoff beyond what the retriever is asked for would score misses that it never made."""
    settings = scorer.settings
    asked = max(settings.k or suite.k, suite.file.depth or 0)
    for measure in settings.measures:
        needed = measure.cutoff
        if measure.key == "r_precision":
            needed = Pieces.of(scorer.labels, settings.min_grade).count_relevant().to_frame().max().item()
        if isinstance(needed, int) and needed > asked:
            raise InputError(
                f"{measure.key} needs {needed} results, but the retriever is asked for {asked}",
                place=str(suite.path),
                hint=f"Set depth: {needed} in the suite, which adds a second, deeper call.",
            )
