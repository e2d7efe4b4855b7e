"""The commands that gate pull requests."""

import os
import traceback
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from harness.cli import options as opt
from harness.cli.reporting import Destinations
from harness.cli.streams import progress_line, reserve_stdout, tell
from harness.errors import InputError
from harness.formats.source import Source
from harness.phrases import count
from harness.report import reports
from harness.report.reports import Detail

GateFormat = StrEnum("GateFormat", [*opt.Format.__members__, "junit"])  # type: ignore[misc]
Results = Annotated[
    list[str] | None,
    Option("--results", metavar="FILE", help="Use saved results instead of replaying. Repeatable."),
]


def accept(
    suite: opt.SuitePath,
    reason: Annotated[
        str, Option(metavar="TEXT", help="Why these rankings are right. Reviewers will read it.")
    ],
    results: Results = None,
    retriever: opt.RetrieverOption = None,
    id_field: opt.IdField = None,
) -> None:
    """Make today's rankings the baseline."""
    from harness.jobs import gating
    from harness.jobs.replaying import Candidate
    from harness.suite.suite import Suite

    opened = Suite.read(suite)
    with progress_line() as progress:
        accepted = gating.accept(
            opened, Candidate(results or (), retriever, id_field, None, progress), reason
        )
    lines = [f"{key} {summary.mean:.4f}" for key, summary in list(accepted.scores.metrics.items())[:4]]
    if not isinstance(old := accepted.against_old, str):
        lines = [f"{each.metric} {each.baseline:.4f} -> {each.candidate:.4f}" for each in old.changes]
        lines.append(f"{count(len(old.pair.lost), 'query')} lost")
    if accepted.is_new:
        tell("\n  ".join(["Accepted:", *lines]) + f"\nCommit {accepted.path} with your change.")
    else:
        tell(
            "The baseline already has these rankings and this reason. To accept them anew, give a new reason."
        )
    for outcome in accepted.broken:
        tell(f"warning: the gate will not pass even this run: {outcome.rule.name}: {outcome.message}")
    if not opened.lock_path.exists():
        tell(f"warning: the gate also needs a frozen suite: {opened.command('freeze')}")


def gate(
    suite: opt.SuitePath,
    results: Results = None,
    retriever: opt.RetrieverOption = None,
    base_ref: Annotated[
        str | None,
        Option(
            metavar="REF",
            help="Let this git ref's rules, queries and baseline decide, unless a new one was accepted.",
        ),
    ] = None,
    save: opt.Save = None,
    id_field: opt.IdField = None,
    per_query: opt.PerQuery = False,
    by_tag: opt.ByTag = False,
    format: Annotated[GateFormat, Option(help="What to print.")] = GateFormat("table"),  # noqa: B008
    outputs: opt.Outputs = None,
) -> None:
    """Check a retriever against the baseline.

    Exits 0 for pass, 1 for fail, 2 for invalid and 3 for inconclusive.
    """
    from harness.gating.verdict import Verdict
    from harness.jobs import gating
    from harness.jobs.replaying import Candidate
    from harness.suite.suite import Suite

    destinations, inputs = Destinations(format, outputs or []), [suite, *map(Path, results or ())]
    with suppress(InputError):  # The gate itself reports a suite that cannot be read.
        inputs += Suite.read(suite).inputs
    destinations.check(inputs, save)
    with reserve_stdout() as stdout, progress_line() as progress:
        try:
            candidate = Candidate(results or (), retriever, id_field, save, progress)
            verdict = gating.gate(suite, candidate, base_ref or None)
        except KeyboardInterrupt:
            raise
        except BaseException as crash:  # It gets a report too, so that no earlier verdict is left standing.
            traceback.print_exc()
            verdict = Verdict(
                suite.stem, problem=InputError(f"it crashed: {crash!r}", hint="The log has the traceback.")
            )
        report = reports.of_verdict(verdict, Detail(per_query, by_tag))
        destinations.write(report, stdout)
        if verdict.problem and not (format == "table" and stdout.isatty()):
            tell(f"error: {verdict.problem}")
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        _append(Path(summary), report.render("markdown"))
    raise Exit(verdict.exit_code)


def _append(summary: Path, markdown: str) -> None:
    try:
        with summary.open("a", encoding="utf-8", errors="replace") as file:
            file.write(f"{markdown}\n")
    except OSError as error:
        tell(f"warning: cannot write the job summary: {error.strerror}")


def comment(
    report: Annotated[Path, Argument(metavar="REPORT", help="A Markdown report.")],
    key: Annotated[
        str, Option(metavar="TEXT", help="Each key has one comment, such as one for each suite.")
    ] = "",
) -> None:
    """In GitHub Actions, post a report on the pull request."""
    from harness.github import post_comment

    source = Source(report)
    tell(post_comment(source.decode(source.read()), key, os.environ))
