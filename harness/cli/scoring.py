"""The commands that make suites, and score and compare runs."""

import shlex
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from click import argument, command, option

from harness import starter
from harness.cli import options as opt
from harness.cli.reporting import Reporting
from harness.cli.streams import progress_line, reserve_stdout, tell
from harness.errors import InputError
from harness.formats.results import read_run
from harness.formats.source import STDIN
from harness.jobs.scoring import Options, Scorer, for_labels, for_suite
from harness.phrases import count
from harness.report import reports


@command()
@argument("folder", metavar="[DIR]", type=opt.PATH, default=".")
def init(folder: Path) -> None:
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


@command()
@opt.suite
@opt.retriever
@opt.save
@opt.id_field
@opt.k
@opt.scoring
@opt.reporting()
def run(
    suite: Path,
    retriever: str | None,
    save: Path | None,
    id_field: str | None,
    options: Options,
    reporting: Reporting,
) -> None:
    """Replay a suite against a retriever, and score it."""
    from harness.jobs.replaying import Candidate
    from harness.suite.suite import Suite

    opened = Suite.read(suite)
    reporting.check(opened.inputs, save)
    scorer = for_suite(opened, options)
    with reserve_stdout() as stdout, progress_line() as progress:
        scores = scorer.score(Candidate((), retriever, id_field, save, progress).run(opened, scorer))
        reporting.write(reports.of_scores(scores, reporting.detail), stdout)


@command()
@argument("results", nargs=-1, required=True)
@opt.labels_or_suite
@opt.id_field
@opt.k
@opt.scoring
@opt.reporting()
def score(
    results: Sequence[str], id_field: str | None, options: Options, reporting: Reporting, **against: Any
) -> None:
    """Score saved results.

    RESULTS is a TREC run, CSV, TSV, JSON, JSON Lines or Parquet, or - for standard input. Several files
    are parts of one run.
    """
    scores = _scorer(results, options, reporting, **against).score(read_run(results, id_field))
    reporting.write(reports.of_scores(scores, reporting.detail), sys.stdout)


@command()
@argument("runs", nargs=-1, required=True, metavar="BASELINE CANDIDATE...")
@opt.labels_or_suite
@opt.id_field
@option(
    "--k",
    "-k",
    "ks",
    type=int,
    multiple=True,
    metavar="N",
    help="Chunks in the prompt: once, or once for each run.",
)
@option(
    "--fall",
    default=0.02,
    metavar="X",
    help="Say how many queries would detect a fall of this size. Default: 0.02.",
)
@opt.scoring
@opt.reporting()
def compare(
    runs: Sequence[str],
    id_field: str | None,
    ks: Sequence[int],
    fall: float,
    options: Options,
    reporting: Reporting,
    **against: Any,
) -> None:
    """Compare runs with the first, query by query."""
    from harness.jobs.comparing import compare_runs

    scorer = _scorer(runs, replace(options, k=ks[0] if ks else None), reporting, **against)
    comparisons = compare_runs([(name, name) for name in runs], scorer, ks, id_field, fall)
    reporting.write(reports.of_comparisons(comparisons, reporting.detail), sys.stdout)


def _scorer(
    results: Sequence[str],
    options: Options,
    reporting: Reporting,
    suite: Path | None,
    labels: str | None,
    queries: str | None,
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
        reporting.check(map(Path, inputs))
        return for_labels(labels, queries, options)
    from harness.suite.suite import Suite

    opened = Suite.read(suite)
    reporting.check([*map(Path, inputs), *opened.inputs])
    return for_suite(opened, options)


@command()
@opt.suite
def freeze(suite: Path) -> None:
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
