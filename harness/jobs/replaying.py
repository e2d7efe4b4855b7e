"""Gets a suite's run: from saved results, or by replaying a retriever."""

import os
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, chdir, closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from harness.errors import InputError, Interrupted
from harness.formats.output import write_whole
from harness.formats.remote import shown
from harness.jobs.options import Replaying
from harness.jobs.reading import Results
from harness.jobs.scoring import Scorer
from harness.phrases import count
from harness.redaction import redact
from harness.replay import spans
from harness.replay.journal import Journal, Pass
from harness.replay.session import Replay, check_texts
from harness.retrievers import Retriever, registry
from harness.runs import Run
from harness.scoring.credit import Pieces
from harness.suite.baseline import digests
from harness.suite.retriever_schema import (
    PACE,
    Bm25Settings,
    Chunked,
    DenseSettings,
    HttpSettings,
    Outside,
    Paced,
    PythonSettings,
    RetrieverSettings,
)
from harness.suite.suite import Suite
from harness.traces.reading import Reading
from harness.traffic import Traffic

Kind = TypeVar("Kind", bound=Paced)


@dataclass(frozen=True)
class Setup:
    """One pass over the queries."""

    retriever: RetrieverSettings
    scorer: Scorer
    depth: int | None


@dataclass(frozen=True)
class Candidate:
    """What is to be scored: these results, else this retriever, else the suite's own."""

    results: Sequence[object] = ()
    retriever: object = None
    reading: Reading = field(default_factory=Reading)
    how: Replaying = field(default_factory=Replaying)

    @property
    def as_options(self) -> str:
        """The options that name this candidate, so that a suggested command accepts the same one."""
        given = [
            *(("--results", shown(each) if isinstance(each, str) else each) for each in self.results),
            ("--retriever", redact(self.retriever) if isinstance(self.retriever, str) else None),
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
            [run] = self.replay(suite, [Setup(self.settings(suite), scorer, suite.file.depth)])
            return run
        if self.retriever is not None or self.how.save or self.how.spans or self.how.resume:
            raise InputError(
                "with results given, nothing is replayed or saved", hint="Pass results or a retriever."
            )
        return self._opened.read(suite, scorer.needs)

    def settings(self, suite: Suite) -> RetrieverSettings:
        """The suite's, under the caller's choices."""
        settings, given = suite.file.retriever, self.retriever
        if isinstance(given, str) and ("://" in given or given in ("bm25", "dense")):
            settings = _of_another_kind(settings, given)
        elif given is not None and not (isinstance(settings, PythonSettings) and settings.target == given):
            name = given if isinstance(given, str) else getattr(given, "__qualname__", type(given).__name__)
            # Another function is likely to return the same shape, but not to take the same arguments.
            kept = (
                settings.model_dump(include=set(Outside.model_fields))
                if isinstance(settings, PythonSettings)
                else {}
            )
            settings = PythonSettings(type="python", target=name or "''", **kept)
        if settings is None:
            raise InputError(
                "the suite names no retriever",
                place=str(suite.path),
                hint="Set retriever in the suite; or on the command line, give --retriever or saved results.",
            )
        changes: dict[str, Any] = {name: getattr(self.how, name) for name in PACE}
        changes["id_field"] = self.reading.id_field if isinstance(settings, Outside) else None
        return changed(settings, {name: value for name, value in changes.items() if value is not None})

    def replay(self, suite: Suite, setups: Sequence[Setup]) -> list[Run]:
        if self.reading.selection:
            raise InputError("a replay has no requests to select", hint="Give trace exports with --results.")
        for setup in setups:
            _check_cutoffs(suite, setup)
        check_texts(setups[0].scorer.labels)
        how = self.how.with_absolute_paths()
        # A retriever may change the working directory.
        with chdir(Path.cwd()), self._journal(suite, setups) as journal, ExitStack() as stack:
            load = self._loader(suite, stack)
            runs = []
            for number, setup in enumerate(setups):
                k, labels = setup.scorer.settings.k or suite.k, setup.scorer.labels
                replay = Replay(
                    load(setup.retriever), setup.retriever, labels, k, setup.depth, is_traced=bool(how.spans)
                )
                replay.ask_all(journal.for_pass(number) if journal else Pass(), how.progress)
                runs.append(replay.as_run() if number else _kept(replay, suite, how))
        return runs

    def _loader(self, suite: Suite, stack: ExitStack) -> Callable[[RetrieverSettings], Retriever]:
        """A retriever serves every pass in a row that has its settings."""
        latest: list[tuple[RetrieverSettings, Retriever]] = []

        def load(settings: RetrieverSettings) -> Retriever:
            if not latest or latest[0][0] != settings:
                stack.close()
                latest.clear()
                given = None if isinstance(self.retriever, str) else self.retriever
                latest.append(
                    (settings, stack.enter_context(closing(registry.build(settings, suite, given))))
                )
            return latest[0][1]

        return load

    @contextmanager
    def _journal(self, suite: Suite, setups: Sequence[Setup]) -> Iterator[Journal | None]:
        if not self.how.keeps_journal:
            yield None
            return
        terms = {
            "the suite": suite.canonical,
            "the retriever's settings": [_identity(setup.retriever) for setup in setups],
            "the corpus": isinstance(setups[0].retriever, Chunked) and digests(suite)["corpus"],
            "k or depth": [(setup.scorer.settings.k, setup.depth) for setup in setups],
            "--spans": bool(self.how.spans),
        }
        with closing(Journal(suite.path, terms, resume=self.how.resume)) as journal:
            if self.how.resume and self.how.tell:
                self.how.tell(
                    f"Going on after {count(journal.resumed, 'query')}."
                    if journal.resumed
                    else "There is nothing to resume."
                )
            if journal.replaces_another and self.how.tell:
                self.how.tell("Starting afresh. Next time, --resume goes on with a replay that was stopped.")
            try:
                yield journal
            except KeyboardInterrupt:
                kept = f"Add --resume to go on after {count(journal.kept, 'query')}." if journal.kept else ""
                raise Interrupted(f"Stopped. {kept}".strip()) from None
            journal.discard()


def _of_another_kind(settings: RetrieverSettings | None, given: str) -> RetrieverSettings:
    """Another address takes the same request, and another built-in retriever the same chunks."""
    if "://" in given:
        return (
            changed(settings, {"url": given})
            if isinstance(settings, HttpSettings)
            else HttpSettings(type="http", url=given)
        )
    if settings and settings.type == given:
        return settings
    kept = settings.model_dump(include=set(Chunked.model_fields)) if isinstance(settings, Chunked) else {}
    return Bm25Settings(type="bm25", **kept) if given == "bm25" else DenseSettings(type="dense", **kept)


def changed(settings: Kind, changes: dict[str, Any]) -> Kind:
    """A copy of a suite's settings, checked afresh."""
    try:
        return (
            type(settings).model_validate(settings.model_dump(exclude_unset=True) | changes)
            if changes
            else settings
        )
    except ValidationError as error:
        fault = error.errors()[0]
        given = ", ".join(f"{name}={value}" for name, value in changes.items())
        raise InputError(
            f"cannot set {given}", hint=f"{fault['msg'].removeprefix('Value error, ')}."
        ) from None


def _identity(settings: RetrieverSettings) -> object:
    address = os.path.expandvars(settings.url) if isinstance(settings, HttpSettings) else None
    return settings.model_dump(exclude=PACE), address


def _kept(replay: Replay, suite: Suite, how: Replaying) -> Run:
    """Before scoring, so that the answers outlive a fault in it."""
    if how.save:
        write_whole(how.save, replay.as_json_lines())
    run = replay.as_run()
    return (
        replace(
            run,
            notices=(
                *run.notices,
                *spans.export(replay, suite.name, how.spans, is_endpoint=how.has_endpoint),
            ),
        )
        if how.spans
        else run
    )


def _check_cutoffs(suite: Suite, setup: Setup) -> None:
    """A cutoff beyond what the retriever is asked for would score misses that it never made."""
    settings = setup.scorer.settings
    asked = max(settings.k or suite.k, setup.depth or 0)
    for measure in settings.measures:
        needed = measure.cutoff
        if measure.key == "r_precision":
            needed = (
                Pieces.of(setup.scorer.labels, settings.min_grade).count_relevant().to_frame().max().item()
            )
        if isinstance(needed, int) and needed > asked:
            raise InputError(
                f"{measure.key} needs {needed} results, but the retriever is asked for {asked}",
                place=str(suite.path),
                hint=f"Set depth: {needed} in the suite, which adds a second, deeper call.",
            )
