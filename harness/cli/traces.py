"""The command that describes trace exports."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from click import IntRange, argument, command, option

from harness.cli import options as opt
from harness.cli.against import Against
from harness.cli.reporting import Reporting
from harness.cli.streams import tell
from harness.formats.output import check_new_table
from harness.jobs.reading import Results
from harness.phrases import count
from harness.traces.reading import SAMPLE, Reading


@command()
@argument("exports", nargs=-1, required=True, metavar="EXPORT...")
@opt.labels_or_suite
@opt.reading()
@option(
    "--unlabelled",
    type=opt.PATH,
    metavar="FILE",
    help="Write the most frequent unlabelled queries, with their text, as CSV, xlsx or JSON Lines.",
)
@option("--top", type=IntRange(1), default=100, metavar="N", help="How many such queries. Default: 100.")
@opt.reporting(details=False)
def traces(
    exports: Sequence[str],
    against: Against,
    reading: Reading,
    unlabelled: Path | None,
    top: int,
    reporting: Reporting,
) -> None:
    """Say what trace exports hold, and what cannot be scored. It needs no labels.

    EXPORT is a file, a folder or a pattern, also at an s3:// or gs:// URL. JSON and CSV output
    list every request, with its text.
    """
    if unlabelled:
        check_new_table(unlabelled)
    against.check(exports, needs_labels=False)
    results = Results(exports, replace(reading, survey=SAMPLE))
    annotated = not results.inputs.exports
    results.begin(annotated=annotated)
    reporting.check(against.files(exports), unlabelled)

    from harness.formats.sheets import write_table
    from harness.inventory import Inventory
    from harness.report import reports

    inventory = Inventory(
        results.read_traces(against.opened_suite, annotated=annotated), against.read_labels()
    )
    if unlabelled:
        rows = inventory.unlabelled(top)
        write_table(unlabelled, rows)
        tell(f"Wrote {count(rows.height, 'query')} to {unlabelled}. Give each its relevant doc_id.")
    reporting.write(reports.of_inventory(inventory), sys.stdout)
