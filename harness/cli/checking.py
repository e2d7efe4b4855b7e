"""The command that looks for faults in a suite."""

import sys
from pathlib import Path

from click import command, option

from harness.cli import options as opt
from harness.cli.reporting import Reporting


@command()
@opt.suite
@option("--strict", is_flag=True, help="Fail on warnings too.")
@option("--all", "shows_all", is_flag=True, help="List every finding. JSON and CSV always do.")
@opt.reporting(details=False)
def check(suite: Path, strict: bool, shows_all: bool, reporting: Reporting) -> None:
    """Find faults in a suite and its labels.

    It looks for duplicate queries, conflicting labels, labels that the corpus no longer has, and gate rules
    that cannot work. It never calls the retriever. Exits 2 if it finds an error, and otherwise 0.
    """
    from harness.jobs import checking
    from harness.report.check_page import of_check
    from harness.suite.suite import Suite

    reporting.check(Suite.read(suite).inputs)
    checked = checking.check(suite, strict=strict)
    reporting.write(of_check(checked, shows_all=shows_all), sys.stdout)
    sys.exit(0 if checked.passed else 2)
