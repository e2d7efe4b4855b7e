"""The commands that gate pull requests."""

import os
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from click import argument, command, option

from harness.cli import options as opt
from harness.cli.reporting import Reporting
from harness.cli.streams import progress_line, reserve_stdout, tell
from harness.errors import InputError
from harness.formats.source import Source
from harness.jobs.options import Replaying
from harness.jobs.reading import files_of
from harness.phrases import count
from harness.redaction import redact
from harness.traces.reading import Reading


@command()
@opt.suite
@option(
    "--reason", required=True, metavar="TEXT", help="Why these rankings are right. Reviewers will read it."
)
@opt.results
@opt.retriever
@opt.reading()
@opt.replaying(keeps=False)
def accept(
    suite: Path, reason: str, results: Sequence[str], retriever: str | None, reading: Reading, how: Replaying
) -> None:
    """Make today's rankings the baseline."""
    from harness.jobs import gating
    from harness.jobs.replaying import Candidate
    from harness.suite.suite import Suite

    opened = Suite.read(suite)
    with progress_line() as progress:
        accepted = gating.accept(
            opened, Candidate(results, retriever, reading, replace(how, progress=progress)), reason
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


@command()
@opt.suite
@opt.results
@opt.retriever
@option(
    "--base-ref",
    metavar="REF",
    help="Let this git ref's rules, queries and baseline decide, unless one is newly accepted.",
)
@opt.replaying()
@opt.reading()
@opt.reporting("html", "junit")
def gate(
    suite: Path,
    results: Sequence[str],
    retriever: str | None,
    base_ref: str | None,
    how: Replaying,
    reading: Reading,
    reporting: Reporting,
) -> None:
    """Check a retriever against the baseline.

    Exits 0 for pass, 1 for fail, 2 for invalid and 3 for inconclusive.
    """
    from harness.gating.verdict import Verdict
    from harness.jobs import gating
    from harness.jobs.replaying import Candidate
    from harness.report import reports
    from harness.suite.suite import Suite

    inputs = [suite, *files_of(results)]
    with suppress(InputError):  # The gate itself reports a suite that cannot be read.
        inputs += Suite.read(suite).inputs
    reporting.check(inputs, *how.files)
    with reserve_stdout() as stdout, progress_line() as progress:
        try:
            candidate = Candidate(results, retriever, reading, replace(how, progress=progress))
            verdict = gating.gate(suite, candidate, base_ref or None)
        except KeyboardInterrupt:
            raise
        except BaseException as crash:  # It gets a report too, so that no earlier verdict is left standing.
            traceback.print_exc()
            verdict = Verdict(
                suite.stem,
                problem=InputError(f"it crashed: {redact(repr(crash))}", hint="The log has the traceback."),
            )
        report = reports.of_verdict(verdict, reporting.detail)
        reporting.write(report, stdout)
        if verdict.problem and not (reporting.format == "table" and stdout.isatty()):
            tell(f"error: {verdict.problem}")
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        _append(Path(summary), report.render("markdown"))
    sys.exit(verdict.exit_code)


def _append(summary: Path, markdown: str) -> None:
    try:
        with summary.open("a", encoding="utf-8", errors="replace") as file:
            file.write(f"{markdown}\n")
    except OSError as error:
        tell(f"warning: cannot write the job summary: {error.strerror}")


@command()
@argument("report", type=opt.PATH)
@option("--key", default="", metavar="TEXT", help="Each key has one comment, such as one for each suite.")
def comment(report: Path, key: str) -> None:
    """In GitHub Actions, post a Markdown report on the pull request."""
    from harness.github import post_comment

    source = Source(report)
    tell(post_comment(source.decode(source.read()), key, os.environ))
