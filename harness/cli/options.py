"""The options that several commands share."""

import inspect
from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import Any

from click import Choice, Context, Option, argument, option
from click import Path as PathType

from harness.cli.against import Against
from harness.cli.reporting import Reporting
from harness.cli.streams import tell
from harness.jobs.options import Options, Replaying
from harness.traces.reading import Reading, Selection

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


class _MetricOption(Option):
    def get_help_record(self, ctx: Context) -> tuple[str, str] | None:
        """The metrics need Polars, which a command imports only once it has begun to read."""
        from harness.scoring.metrics import METRICS

        record = super().get_help_record(ctx)
        return record and (record[0], record[1].format(", ".join(METRICS)))


suite = argument("suite", type=PATH)
k = option("--k", "-k", type=int, metavar="N", help="Chunks that the pipeline puts in its prompt.")
id_field = option("--id-field", metavar="PATH", help="Where a result's id is, such as metadata.chunk_id.")
scheduler = option("--scheduler", metavar="ADDRESS", help="Read traces on this Dask cluster.")
retriever = option(
    "--retriever",
    metavar="MODULE:NAME",
    help="In place of the suite's: a function search(query, k), a framework's object, a URL, bm25 or dense.",
)
results = option(
    "--results",
    multiple=True,
    metavar="FILE",
    help="Use saved results or traces instead of replaying. Repeatable.",
)
labels_or_suite = _bundle(
    "against",
    Against,
    option("--suite", type=PATH, metavar="SUITE", help="Take labels and k from this suite."),
    option("--labels", metavar="FILE", help="TREC qrels, a BEIR folder, a table or JSON."),
    option("--queries", metavar="FILE", help="Text and tags for the labels' queries."),
)
# It also takes in `k` and `weight`, where those are declared above it.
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
        "Default: precision, recall, mrr and ndcg at k. Choose from {}.",
        cls=_MetricOption,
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


def replaying(*, keeps: bool = True) -> Decorator:
    """`keeps` adds the options that write the answers."""

    def make(
        concurrency: int | None,
        timeout: float | None,
        rate: float | None,
        retries: int | None,
        resume: bool,
        save: Path | None = None,
        spans: str | None = None,
    ) -> Replaying:
        return Replaying(
            save, spans, concurrency, timeout, rate, retries, resume, keeps_journal=True, tell=tell
        )

    return _bundle(
        "how",
        make,
        *[
            option(
                "--save", type=PATH, metavar="FILE", help="Keep the results as JSON Lines, to score again."
            ),
            option(
                "--spans",
                metavar="FILE|URL",
                help="Emit OpenTelemetry spans to a file or an OTLP/HTTP endpoint.",
            ),
        ]
        * keeps,
        option("--resume", is_flag=True, help="Go on with a replay that was stopped."),
        option(
            "--concurrency",
            type=int,
            metavar="N",
            help="Queries at once. Default: 1, or 8 for HTTP.",
        ),
        option("--timeout", type=float, metavar="SECONDS", help="For one call. Default: 60."),
        option("--rate", type=float, metavar="N", help="Most calls a second."),
        option("--retries", type=int, metavar="N", help="Further tries after a 429 or a 5xx. Default: 3."),
    )


weight = option(
    "--weight",
    type=Choice(["query", "traffic"]),
    default="query",
    help="In traces, count each query once (the default), or each request.",
)
annotations = _together(
    option("--annotation", metavar="NAME", help="With annotations of several names, the one to score by."),
    option(
        "--relevance-field",
        metavar="PATH",
        help="Score traces by this field of each document, with no labels.",
    ),
)


def by(help: str) -> Decorator:
    names = "hour, day, week, month, service, stage, span or an attribute"
    return option("--by", multiple=True, metavar="NAME", help=help.format(names))


def reading(*more: Decorator) -> Decorator:
    def make(
        id_field: str | None,
        since: str | None,
        until: str | None,
        service: Sequence[str],
        where: Sequence[str],
        scheduler: str | None,
        by: Sequence[str] = (),
        annotation: str | None = None,
        relevance_field: str | None = None,
    ) -> Reading:
        selection, groups = Selection.of(since, until, service, where), tuple(dict.fromkeys(by))
        return Reading(
            id_field,
            selection,
            groups,
            annotation=annotation,
            relevance_field=relevance_field,
            scheduler=scheduler or None,
        )

    return _bundle(
        "reading",
        make,
        id_field,
        option("--since", metavar="TIME", help="Traces from then on: 2027-01-31, yesterday or 24h. In UTC."),
        option("--until", metavar="TIME", help="Traces before then. A date includes its whole day."),
        option("--service", multiple=True, metavar="NAME", help="Traces of this service. Repeatable."),
        option(
            "--where",
            multiple=True,
            metavar="NAME=VALUE",
            help="Traces with this attribute, or with != without it. Repeatable.",
        ),
        scheduler,
        *more,
    )


def reporting(*more_formats: str, details: bool = True) -> Decorator:
    formats = ("table", "json", "csv", "markdown", *more_formats)

    def make(format: str, files: Sequence[Path], per_query: bool = False, by_tag: bool = False) -> Reporting:
        return Reporting(formats, format, files, per_query, by_tag)

    return _bundle(
        "reporting",
        make,
        *[
            option("--per-query", is_flag=True, help="List every query; in a comparison, every changed one."),
            option("--by-tag", is_flag=True, help="Add a row for each tag to the table."),
        ]
        * details,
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
