"""The options that several commands share."""

import inspect
from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import Any

from click import Choice, argument, option
from click import Path as PathType

from harness.cli.reporting import Reporting
from harness.jobs.scoring import Options
from harness.scoring.metrics import METRICS

Command = Callable[..., None]
Decorator = Callable[[Command], Command]

# Readers explain a missing or unreadable file better than click would.
PATH = PathType(path_type=Path, readable=False)


def _together(*decorators: Decorator) -> Decorator:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _bundle(name: str, make: Callable[..., object], *options: Decorator) -> Decorator:
    """The command gets one argument, made from the options that `make` has parameters for."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def bundled(**given: Any) -> None:
            parts = {key: given.pop(key) for key in inspect.signature(make).parameters if key in given}
            command(**given, **{name: make(**parts)})

        return _together(*options)(bundled)

    return decorate


suite = argument("suite", type=PATH)
k = option("--k", "-k", type=int, metavar="N", help="Chunks that the pipeline puts in its prompt.")
id_field = option("--id-field", metavar="PATH", help="Where a result's id is, such as metadata.chunk_id.")
save = option("--save", type=PATH, metavar="FILE", help="Keep the results as JSON Lines, to score again.")
retriever = option(
    "--retriever",
    metavar="MODULE:NAME",
    help="A function search(query, k), in place of the suite's retriever.",
)
results = option(
    "--results", multiple=True, metavar="FILE", help="Use saved results instead of replaying. Repeatable."
)
labels_or_suite = _together(
    option("--suite", type=PATH, metavar="SUITE", help="Take labels and k from this suite."),
    option("--labels", metavar="FILE", help="TREC qrels, a BEIR folder, a table or JSON."),
    option("--queries", metavar="FILE", help="Text and tags for the labels' queries."),
)
# It also takes in `k`, where that is declared above it.
scoring = _bundle(
    "options",
    Options,
    option(
        "--metric",
        "-m",
        "metrics",
        multiple=True,
        metavar="METRIC",
        help="Repeatable: precision@k, recall@1,5,10, or mrr for the whole list. "
        f"Default: precision, recall, mrr and ndcg at k. Choose from {', '.join(METRICS)}.",
    ),
    option("--min-grade", type=float, metavar="N", help="Lowest grade that is relevant. Default: 1."),
    option(
        "--no-relevant",
        type=Choice(["skip", "zero"]),
        default="skip",
        help="Queries with nothing relevant: skip them (the default), or count them as trec_eval -c does.",
    ),
    option("--corpus-size", type=int, metavar="N", help="Documents in the corpus, for lift."),
)


def reporting(*more_formats: str) -> Decorator:
    formats = ("table", "json", "csv", "markdown", *more_formats)

    def make(format: str, files: Sequence[Path], per_query: bool, by_tag: bool) -> Reporting:
        return Reporting(formats, format, files, per_query, by_tag)

    return _bundle(
        "reporting",
        make,
        option("--per-query", is_flag=True, help="List every query; in a comparison, every changed one."),
        option("--by-tag", is_flag=True, help="Add a row for each tag to the table."),
        option("--format", type=Choice(formats), default="table", help="What to print. Default: table."),
        option(
            "--output",
            "-o",
            "files",
            type=PATH,
            multiple=True,
            metavar="FILE",
            help="Also write a report, in the format of its suffix. Repeatable.",
        ),
    )
