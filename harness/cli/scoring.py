"""The commands that make suites, and score and compare runs."""

import gc
import shlex
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from click import IntRange, argument, command, option

from harness import starter
from harness.cli import options as opt
from harness.cli.against import Against
from harness.cli.reporting import Reporting
from harness.cli.streams import progress_line, reserve_stdout, tell
from harness.errors import InputError
from harness.jobs.options import Options, Replaying
from harness.jobs.reading import Results
from harness.phrases import count
from harness.traces.reading import Needs, Reading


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
@opt.id_field
@opt.k
@opt.scoring
@option(
    "--vary",
    multiple=True,
    metavar="NAME=A,B",
    help="Compare values of k or of a retriever's setting. Repeatable.",
)
@option(
    "--repeat",
    type=IntRange(1, 1000),
    default=1,
    metavar="N",
    help="Run N times, and show how the scores vary.",
)
@opt.replaying()
@opt.reporting("html")
def run(
    suite: Path,
    retriever: str | None,
    id_field: str | None,
    options: Options,
    vary: Sequence[str],
    repeat: int,
    how: Replaying,
    reporting: Reporting,
) -> None:
    """Replay a suite against a retriever, and score it."""
    from harness.jobs import running
    from harness.jobs.replaying import Candidate
    from harness.report import reports
    from harness.suite.suite import Suite

    if vary and (repeat > 1 or reporting.per_query or reporting.by_tag):
        raise InputError("--vary gives one table", hint="Leave out --repeat, --per-query and --by-tag.")
    opened = Suite.read(suite)
    reporting.check(opened.inputs, *how.files)
    with reserve_stdout() as stdout, progress_line() as progress:
        candidate = Candidate((), retriever, Reading(id_field), replace(how, progress=progress))
        if vary:
            report = reports.of_sweep(running.sweep(opened, candidate, options, running.parse_choices(vary)))
        else:
            scores, repeats = running.run(opened, candidate, options, repeat)
            report = reports.of_scores(scores, reporting.detail, repeats)
        reporting.write(report, stdout)


@command()
@argument("results", nargs=-1, required=True)
@opt.labels_or_suite
@opt.k
@opt.weight
@opt.scoring
@opt.reading(opt.by("Also score traces by {}. Repeatable."), opt.annotations)
@opt.reporting("html")
def score(
    results: Sequence[str], against: Against, reading: Reading, options: Options, reporting: Reporting
) -> None:
    """Score saved results or trace exports.

    RESULTS is a TREC run, CSV, TSV, JSON, JSON Lines, Parquet or a trace export, or - for standard input.
    Several files, a pattern or a folder of exports are parts of one run, also at an s3:// or gs:// URL.
    Traces that come with relevance annotations need no labels.
    """
    against.check(results, needs_labels=False)
    opened = Results(results, reading)
    annotated = opened.take_annotations(against.suite or against.labels)
    against.check(results, needs_labels=not annotated)
    opened.begin(needs=Needs.of(options.metrics), annotated=annotated)
    reporting.check(against.files(results))

    from harness.jobs.scoring import score_annotations
    from harness.report import reports

    gc.freeze()  # Else Python looks through every module's objects as it exits.
    if annotated:
        scores = score_annotations(opened, options)
    else:
        scorer = against.scorer(options)
        scores = scorer.score(opened.read(against.opened_suite, scorer.needs))
    reporting.write(reports.of_scores(scores, reporting.detail), sys.stdout)


@command()
@argument("runs", nargs=-1, required=True, metavar="BASELINE CANDIDATE...")
@opt.labels_or_suite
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
@opt.reading(opt.by("Compare the groups in one export, by {}."))
@opt.reporting("html")
def compare(
    runs: Sequence[str],
    against: Against,
    reading: Reading,
    ks: Sequence[int],
    fall: float,
    options: Options,
    reporting: Reporting,
) -> None:
    """Compare runs or trace exports with the first, query by query."""
    from harness.jobs.comparing import compare_runs
    from harness.report import reports

    against.check(runs)
    reporting.check(against.files(runs))
    scorer = against.scorer(replace(options, k=ks[0] if ks else None))
    # To be grouped, the files are parts of one export.
    given = (
        [(runs[0], Results(runs, reading))]
        if reading.by
        else [(name, Results([name], reading)) for name in runs]
    )
    comparisons = compare_runs(given, scorer, against.opened_suite, ks, fall)
    reporting.write(reports.of_comparisons(comparisons, reporting.detail), sys.stdout)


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
