"""The commands that make suites, and score and compare runs."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from harness import starter
from harness.cli import options as opt
from harness.cli.reporting import Destinations
from harness.cli.streams import progress_line, reserve_stdout, tell
from harness.errors import InputError
from harness.formats.results import read_run
from harness.formats.source import STDIN
from harness.jobs.scoring import Options, Scorer, for_labels, for_suite
from harness.phrases import count
from harness.report import reports
from harness.report.reports import Detail


def init(folder: Annotated[Path, Argument(metavar="[DIR]", help="Where to put it.")] = Path()) -> None:
    """Write a working example to edit."""
    suite = shlex.quote(str(starter.copy_example(folder)))
    tell(
        f"Wrote an example suite, with model-written documents and model-made labels. Next:\n"
        f"  harness run {suite}\n"
        f"  harness run {suite} --retriever your.module:search\n"
        f"  harness freeze {suite}\n"
        f"  harness accept {suite} --reason 'First baseline'\n"
        f"  harness gate {suite}"
    )


def run(
    suite: opt.SuitePath,
    retriever: opt.RetrieverOption = None,
    save: opt.Save = None,
    k: opt.K = None,
    metrics: opt.Metrics = None,
    min_grade: opt.MinGrade = None,
    no_relevant: opt.NoRelevantOption = opt.NoRelevant.skip,
    corpus_size: opt.CorpusSize = None,
    id_field: opt.IdField = None,
    per_query: opt.PerQuery = False,
    by_tag: opt.ByTag = False,
    format: opt.FormatOption = opt.Format.table,
    outputs: opt.Outputs = None,
) -> None:
    """Replay a suite against a retriever, and score it."""
    from harness.jobs.replaying import Candidate
    from harness.suite.suite import Suite

    opened, destinations = Suite.read(suite), Destinations(format, outputs or [])
    destinations.check(opened.inputs, save)
    scorer = for_suite(opened, Options(k, metrics or (), min_grade, no_relevant.value, corpus_size))
    with reserve_stdout() as stdout, progress_line() as progress:
        scores = scorer.score(Candidate((), retriever, id_field, save, progress).run(opened, scorer))
        destinations.write(reports.of_scores(scores, Detail(per_query, by_tag)), stdout)


def score(
    results: Annotated[
        list[str],
        Argument(
            metavar="RESULTS...",
            help="A TREC run, CSV, TSV, JSON, JSON Lines or Parquet; - for standard input.",
        ),
    ],
    suite: opt.SuiteOption = None,
    labels: opt.LabelsOption = None,
    queries: opt.QueriesOption = None,
    k: opt.K = None,
    metrics: opt.Metrics = None,
    min_grade: opt.MinGrade = None,
    no_relevant: opt.NoRelevantOption = opt.NoRelevant.skip,
    corpus_size: opt.CorpusSize = None,
    id_field: opt.IdField = None,
    per_query: opt.PerQuery = False,
    by_tag: opt.ByTag = False,
    format: opt.FormatOption = opt.Format.table,
    outputs: opt.Outputs = None,
) -> None:
    """Score saved results. Several files are parts of one run."""
    destinations = Destinations(format, outputs or [])
    options = Options(k, metrics or (), min_grade, no_relevant.value, corpus_size)
    scores = _scorer(results, suite, labels, queries, options, destinations).score(
        read_run(results, id_field)
    )
    destinations.write(reports.of_scores(scores, Detail(per_query, by_tag)), sys.stdout)


def compare(
    runs: Annotated[list[str], Argument(metavar="BASELINE CANDIDATE...", help="Result files, as for score.")],
    suite: opt.SuiteOption = None,
    labels: opt.LabelsOption = None,
    queries: opt.QueriesOption = None,
    ks: Annotated[
        list[int] | None,
        Option("--k", "-k", metavar="N", help="Chunks in the prompt: once, or once for each run."),
    ] = None,
    fall: Annotated[
        float, Option(metavar="X", help="Say how many queries would detect a fall of this size.")
    ] = 0.02,
    metrics: opt.Metrics = None,
    min_grade: opt.MinGrade = None,
    no_relevant: opt.NoRelevantOption = opt.NoRelevant.skip,
    corpus_size: opt.CorpusSize = None,
    id_field: opt.IdField = None,
    per_query: opt.PerQuery = False,
    by_tag: opt.ByTag = False,
    format: opt.FormatOption = opt.Format.table,
    outputs: opt.Outputs = None,
) -> None:
    """Compare runs with the first, query by query."""
    from harness.jobs.comparing import compare_runs

    destinations = Destinations(format, outputs or [])
    options = Options(ks[0] if ks else None, metrics or (), min_grade, no_relevant.value, corpus_size)
    scorer = _scorer(runs, suite, labels, queries, options, destinations)
    comparisons = compare_runs([(name, name) for name in runs], scorer, ks or [], id_field, fall)
    destinations.write(reports.of_comparisons(comparisons, Detail(per_query, by_tag)), sys.stdout)


def _scorer(
    results: list[str],
    suite: Path | None,
    labels: str | None,
    queries: str | None,
    options: Options,
    destinations: Destinations,
) -> Scorer:
    if bool(suite) == bool(labels) or (suite and queries):
        problem = (
            "a suite names its own labels and queries" if suite else "there are no labels to score against"
        )
        raise InputError(
            problem, hint="Pass either --suite SUITE, or --labels FILE and perhaps --queries FILE."
        )
    inputs = [name for name in (*results, labels, queries) if name]
    if inputs.count(STDIN) > 1:
        raise InputError("standard input can be read only once", hint="Give all inputs but one as files.")
    if not suite:
        destinations.check(map(Path, inputs))
        return for_labels(labels, queries, options)
    from harness.suite.suite import Suite

    opened = Suite.read(suite)
    destinations.check([*map(Path, inputs), *opened.inputs])
    return for_suite(opened, options)


def freeze(suite: opt.SuitePath) -> None:
    """Lock a suite's queries, labels, rubric and k."""
    from harness.suite import lock
    from harness.suite.suite import Suite

    opened = Suite.read(suite)
    changes = lock.freeze(opened)
    content = (
        f"{count(opened.labels.queries.height, 'query')} and {count(opened.labels.rows.height, 'label')}"
    )
    if changes == []:
        tell(f"{opened.name} is already frozen, with {content}.")
    else:
        tell(f"Froze {content} in {opened.lock_path}. Commit it with the suite.")
    if changes:
        tell(f"Changed since the last freeze:\n{lock.list_changes(changes)}")
