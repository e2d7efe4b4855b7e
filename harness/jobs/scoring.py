"""Settles what a run is scored against: labels, with the caller's options over the suite's."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import polars as pl

from harness.formats import beir
from harness.formats.agreements import read_agreements
from harness.formats.corpus import read_corpus
from harness.formats.labels import read_labels
from harness.jobs.options import Options
from harness.jobs.reading import Results
from harness.labels import Labels
from harness.runs import Run
from harness.scoring.engine import score
from harness.scoring.measures import Measure, parse_measures
from harness.scoring.scores import Scores, SuiteInfo
from harness.scoring.settings import Settings
from harness.traces.reading import Needs
from harness.traffic import Traffic

if TYPE_CHECKING:
    from harness.suite.suite import Suite


@dataclass(frozen=True)
class Scorer:
    labels: Labels
    settings: Settings
    suite: SuiteInfo | None = None
    add_text: Callable[[pl.DataFrame], pl.DataFrame] | None = None

    @property
    def needs(self) -> Needs:
        return Needs.of([measure.key for measure in self.settings.measures], self.labels)

    def score(self, run: Run | Traffic, **changes: Any) -> Scores:
        """`changes` are to the settings."""
        settings = replace(self.settings, **changes)
        if isinstance(run, Run):
            scores = score(run, self.labels, settings)
        else:
            from harness.scoring.traffic_engine import score_traffic

            scores = score_traffic(run, self.labels, settings)
        return replace(scores, suite=self.suite, add_text=self.add_text)


def score_annotations(results: Results, options: Options) -> Scores:
    from harness.scoring import annotated
    from harness.scoring.traffic_engine import score_annotated

    measures = annotated.check_measures(parse_measures(options.metrics or annotated.DEFAULT))
    settings = _settings(measures, options)
    traffic = results.read_traces(needs=Needs.of(options.metrics), annotated=True)
    return score_annotated(traffic, settings, has_min_grade=options.min_grade is not None)


def for_labels(labels: object, queries: object, options: Options) -> Scorer:
    measures = parse_measures(options.metrics)
    folder = beir.as_folder(labels)
    if folder and has_lift(measures) and options.corpus_size is None and beir.part(folder, "corpus.jsonl"):
        options = replace(options, corpus_size=read_corpus(folder).height)
    settings = replace(_settings(measures, options), agreements=read_agreements(labels))
    return Scorer(read_labels(labels, queries), settings)


def for_suite(suite: "Suite", options: Options) -> Scorer:
    from harness.suite.lock import verify

    measures = parse_measures(options.metrics or suite.file.metrics)
    frozen = verify(suite)
    if options.k is None:
        options = replace(options, k=suite.file.k, k_source="the suite")
    if options.min_grade is None:
        options = replace(options, min_grade=suite.file.min_grade)
    if options.corpus_size is None:
        options = replace(options, corpus_size=suite.corpus_size(needed=has_lift(measures)))
    agreements = read_agreements(suite.labels_path, suite.file.rubric or "")
    settings = replace(_settings(measures, options), agreements=agreements)
    return Scorer(
        suite.fitted(suite.labels), settings, SuiteInfo(suite.name, frozen), partial(_add_text, suite)
    )


def _add_text(suite: "Suite", results: pl.DataFrame) -> pl.DataFrame:
    from harness.labelling.passages import cut_by_suite, with_text

    if (corpus := suite.corpus_at_hand) is None:
        return results
    return with_text(results, corpus, cut_by_suite(results["id"], corpus, suite.chunking))


def has_lift(measures: list[Measure]) -> bool:
    return any(measure.metric.name == "lift" for measure in measures)


def _settings(measures: list[Measure], options: Options) -> Settings:
    k_source = None if options.k is None else options.k_source
    min_grade = 1 if options.min_grade is None else options.min_grade
    return Settings(
        measures, options.k, k_source, min_grade, options.no_relevant, options.corpus_size, options.weight
    )
