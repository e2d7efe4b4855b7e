"""The jobs that the command line and the Python API share.

Suites and retrievers are imported where they are used, so that scoring a file starts quickly.
"""

from collections.abc import Callable, Sequence
from contextlib import chdir
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.errors import InputError, Interrupted
from harness.formats import beir
from harness.formats.corpus import read_corpus
from harness.formats.labels import read_labels
from harness.formats.output import write_whole
from harness.formats.results import read_run
from harness.runs import Run
from harness.scoring.credit import Pieces
from harness.scoring.engine import score
from harness.scoring.measures import Measure, parse_measures
from harness.scoring.scores import Scores, SuiteInfo
from harness.scoring.settings import Settings

if TYPE_CHECKING:
    from harness.replay import Progress
    from harness.retrievers import Retriever
    from harness.suite.suite import Suite

Search = Callable[[str, int], Any]


@dataclass(frozen=True)
class Options:
    """What the caller asked for. Each overrides the suite."""

    k: int | None = None
    metrics: Sequence[str] = ()
    min_grade: float | None = None
    no_relevant: str = "skip"
    corpus_size: int | None = None
    id_field: str | None = None
    k_source: str = "--k"


def score_with_labels(results: Sequence[object], labels: object, queries: object, options: Options) -> Scores:
    measures = parse_measures(options.metrics)
    folder = beir.as_folder(labels)
    if folder and _has_lift(measures) and options.corpus_size is None and beir.part(folder, "corpus.jsonl"):
        options = replace(options, corpus_size=read_corpus(folder).height)
    settings = _settings(measures, options)
    return score(read_run(results, options.id_field), read_labels(labels, queries), settings)


def score_with_suite(results: Sequence[object], suite: "Suite", options: Options) -> Scores:
    settings, info = _open(suite, options)
    return replace(score(read_run(results, options.id_field), suite.labels, settings), suite=info)


def run_suite(
    suite: "Suite",
    retriever: str | Search | None,
    options: Options,
    save: Path | None = None,
    progress: "Progress | None" = None,
) -> Scores:
    settings, info = _open(suite, options)
    run = _replay(suite, retriever, settings, options.id_field, save, progress)
    return replace(score(run, suite.labels, settings), suite=info)


def _replay(
    suite: "Suite",
    given: str | Search | None,
    settings: Settings,
    id_field: str | None,
    save: Path | None,
    progress: "Progress | None",
) -> Run:
    from harness.replay import Replay, check_texts

    k = _check_replay(suite, settings)
    check_texts(suite.labels)
    if save and not save.name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson", ".json")):
        raise InputError("results are saved as JSON Lines", place=str(save), hint="End the name in .jsonl.")
    save = save and save.absolute()
    with chdir(Path.cwd()):  # A retriever may change it.
        replay = Replay(_retriever(suite, given, id_field), k, suite.file.depth)
        try:
            replay.ask_all(suite.labels, progress)
        except KeyboardInterrupt:
            if not save or not replay.answers:
                raise
            write_whole(partial := save.with_name(f"partial-{save.name}"), replay.as_json_lines())
            raise Interrupted(f"Stopped. The answers so far are in {partial}.") from None
    if save:  # Before scoring, so that the answers outlive a fault in it.
        write_whole(save, replay.as_json_lines())
    return replay.as_run()


def _has_lift(measures: list[Measure]) -> bool:
    return any(measure.metric.name == "lift" for measure in measures)


def _settings(measures: list[Measure], options: Options) -> Settings:
    k_source = None if options.k is None else options.k_source
    min_grade = 1 if options.min_grade is None else options.min_grade
    return Settings(measures, options.k, k_source, min_grade, options.no_relevant, options.corpus_size)


def _open(suite: "Suite", options: Options) -> tuple[Settings, SuiteInfo]:
    from harness.suite.lock import verify

    measures = parse_measures(options.metrics or suite.file.metrics)
    frozen = verify(suite)
    if options.k is None:
        options = replace(options, k=suite.file.k, k_source="the suite")
    if options.min_grade is None:
        options = replace(options, min_grade=suite.file.min_grade)
    if options.corpus_size is None:
        options = replace(options, corpus_size=suite.corpus_size(needed=_has_lift(measures)))
    return _settings(measures, options), SuiteInfo(suite.name, frozen)


def _check_replay(suite: "Suite", settings: Settings) -> int:
    """Returns k. A cutoff beyond what the retriever is asked for would score misses that it never made."""
    k, depth, place = settings.k, suite.file.depth, str(suite.path)
    if k is None:
        raise InputError(
            "the suite sets no k",
            place=place,
            hint="Set k to the number of chunks in your prompt, or pass --k.",
        )
    asked = max(k, depth or 0)
    for measure in settings.measures:
        needed = measure.cutoff
        if measure.key == "r_precision":
            needed = Pieces.of(suite.labels, settings.min_grade).count_relevant().to_frame().max().item()
        if isinstance(needed, int) and needed > asked:
            raise InputError(
                f"{measure.key} needs {needed} results, but the retriever is asked for {asked}",
                place=place,
                hint=f"Set depth: {needed} in the suite, which adds a second, deeper call.",
            )
    return k


def _retriever(suite: "Suite", given: str | Search | None, id_field: str | None) -> "Retriever":
    from harness.retrievers.function import from_callable, from_target

    settings = suite.file.retriever
    if settings and settings.type == "python":
        id_field = id_field or settings.id_field
    if given is not None:
        return from_target(given, id_field) if isinstance(given, str) else from_callable(given, id_field)
    if settings is None:
        raise InputError(
            "the suite names no retriever",
            place=str(suite.path),
            hint="Pass --retriever module:name, or give saved results to `harness score`.",
        )
    if settings.type == "python":
        return from_target(settings.target, id_field)
    from harness.retrievers import bm25

    return bm25.build(suite.corpus, settings, suite.labels)
