"""The commands and their options."""

import shlex
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from harness import jobs, starter
from harness.cli.reporting import Format, Reports
from harness.cli.streams import progress_line, reserve_stdout, tell
from harness.errors import InputError
from harness.formats.source import STDIN
from harness.phrases import count
from harness.scoring.metrics import METRICS

app = typer.Typer(
    help="Score RAG retrieval against frozen, labelled query suites. Start with `harness init demo`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


class NoRelevant(StrEnum):
    skip = "skip"
    zero = "zero"


SuitePath = Annotated[Path, Argument(metavar="SUITE", help="The suite's YAML file.")]
K = Annotated[
    int | None, Option("--k", "-k", metavar="N", help="Chunks that the pipeline puts in its prompt.")
]
Metrics = Annotated[
    list[str] | None,
    Option(
        "--metric",
        "-m",
        metavar="METRIC",
        help="Repeatable: precision@k, recall@1,5,10, or mrr for the whole list. "
        f"Default: precision, recall, mrr and ndcg at k. Choose from {', '.join(METRICS)}.",
    ),
]
MinGrade = Annotated[float | None, Option(metavar="N", help="Lowest grade that is relevant. Default: 1.")]
NoRelevantOption = Annotated[
    NoRelevant, Option(help="Queries with nothing relevant: skip them, or count them as trec_eval -c does.")
]
CorpusSize = Annotated[int | None, Option(metavar="N", help="Documents in the corpus, for lift.")]
IdField = Annotated[
    str | None, Option(metavar="PATH", help="Where a result's id is, such as metadata.chunk_id.")
]
PerQuery = Annotated[bool, Option("--per-query", help="Add a row for each query.")]
ByTag = Annotated[bool, Option("--by-tag", help="Add a row for each tag to the table.")]
FormatOption = Annotated[Format, Option(help="What to print.")]
Outputs = Annotated[
    list[Path] | None,
    Option("--output", "-o", metavar="FILE", help="Also write a .json, .csv or .txt report. Repeatable."),
]


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"retrieval-harness {version('retrieval-harness')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command()
def init(folder: Annotated[Path, Argument(metavar="[DIR]", help="Where to put it.")] = Path()) -> None:
    """Write a working example to edit."""
    suite = shlex.quote(str(starter.copy_example(folder)))
    tell(
        f"Wrote an example suite, with model-written documents and model-made labels. Next:\n"
        f"  harness run {suite}\n"
        f"  harness run {suite} --retriever your.module:search\n"
        f"  harness freeze {suite}"
    )


@app.command()
def run(
    suite: SuitePath,
    retriever: Annotated[
        str | None,
        Option(metavar="MODULE:NAME", help="A function search(query, k), in place of the suite's retriever."),
    ] = None,
    save: Annotated[
        Path | None, Option(metavar="FILE", help="Keep the results as JSON Lines, to score again.")
    ] = None,
    k: K = None,
    metrics: Metrics = None,
    min_grade: MinGrade = None,
    no_relevant: NoRelevantOption = NoRelevant.skip,
    corpus_size: CorpusSize = None,
    id_field: IdField = None,
    per_query: PerQuery = False,
    by_tag: ByTag = False,
    format: FormatOption = Format.table,
    outputs: Outputs = None,
) -> None:
    """Replay a suite against a retriever, and score it."""
    from harness.suite.suite import Suite

    opened, reports = Suite.read(suite), Reports(format, outputs or [], per_query, by_tag)
    reports.check(opened.inputs, save)
    options = jobs.Options(k, metrics or (), min_grade, no_relevant.value, corpus_size, id_field)
    with reserve_stdout() as stdout, progress_line() as progress:
        reports.write(jobs.run_suite(opened, retriever, options, save, progress), stdout)


@app.command()
def score(
    results: Annotated[
        list[str],
        Argument(
            metavar="RESULTS...",
            help="A TREC run, CSV, TSV, JSON, JSON Lines or Parquet; - for standard input.",
        ),
    ],
    suite: Annotated[
        Path | None, Option("--suite", metavar="SUITE", help="Take labels and k from this suite.")
    ] = None,
    labels: Annotated[
        str | None, Option(metavar="FILE", help="TREC qrels, a BEIR folder, a table or JSON.")
    ] = None,
    queries: Annotated[
        str | None, Option(metavar="FILE", help="Text and tags for the labels' queries.")
    ] = None,
    k: K = None,
    metrics: Metrics = None,
    min_grade: MinGrade = None,
    no_relevant: NoRelevantOption = NoRelevant.skip,
    corpus_size: CorpusSize = None,
    id_field: IdField = None,
    per_query: PerQuery = False,
    by_tag: ByTag = False,
    format: FormatOption = Format.table,
    outputs: Outputs = None,
) -> None:
    """Score saved results. Several files are parts of one run."""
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
    reports = Reports(format, outputs or [], per_query, by_tag)
    options = jobs.Options(k, metrics or (), min_grade, no_relevant.value, corpus_size, id_field)
    if suite:
        from harness.suite.suite import Suite

        opened = Suite.read(suite)
        reports.check([*map(Path, inputs), *opened.inputs])
        scores = jobs.score_with_suite(results, opened, options)
    else:
        reports.check(map(Path, inputs))
        scores = jobs.score_with_labels(results, labels, queries, options)
    reports.write(scores, sys.stdout)


@app.command()
def freeze(suite: SuitePath) -> None:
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
