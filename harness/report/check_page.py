"""The report of `harness check`. Its JSON keys are described in docs/check.md."""

import json
from itertools import groupby

import polars as pl

from harness.formats.sheets import spreadsheet_safe
from harness.labelling.checks.findings import Checked, Finding
from harness.phrases import count
from harness.report.json_report import SCHEMA
from harness.report.page import Heading, Lines, Page, Prose
from harness.report.reports import Report

# How many findings of one kind a page shows.
_SHOWN = {"error": 25, "warning": 5, "note": 5}
_COLUMNS = ("code", "severity", "place", "message", "hint", "nearest")


def of_check(checked: Checked, *, shows_all: bool = False) -> Report:
    return Report(
        lambda _: _page(checked, shows_all),
        {"json": lambda: json.dumps(as_data(checked), indent=2) + "\n", "csv": lambda: _as_csv(checked)},
        (),
    )


def as_data(checked: Checked) -> dict[str, object]:
    return {
        "schema": SCHEMA,
        "suite": checked.suite,
        "passed": checked.passed,
        "counts": checked.counts,
        "queries": checked.queries,
        "labels": checked.labels,
        "model_labels": checked.model_labels,
        "findings": list(map(vars, checked.findings)),
    }


def _as_csv(checked: Checked) -> str:
    columns = {name: [getattr(each, name) for each in checked.findings] for name in _COLUMNS}
    return spreadsheet_safe(pl.DataFrame(columns, dict.fromkeys(_COLUMNS, pl.String))).write_csv()


def _page(checked: Checked, shows_all: bool) -> Page:
    faults = [count(size, name) for name, size in checked.counts.items() if size and name != "note"]
    page: Page = [Heading(f"Check {'passed' if checked.passed else 'failed'}:", checked.suite)]
    summary = (" and ".join(faults) or "No faults") + " in {} and {}." * (checked.labels is not None)
    page.append(
        Prose(summary.format(count(checked.queries or 0, "query"), count(checked.labels or 0, "label")))
    )
    kinds: dict[tuple[str, str], list[Finding]] = {}
    for finding in checked.findings:
        kinds.setdefault((finding.severity, finding.code), []).append(finding)
    for (severity, code), findings in kinds.items():
        page.append(Heading(f"{severity}: {code}" + f" ({len(findings):,})" * (len(findings) > 1)))
        shown = findings if shows_all else findings[: _SHOWN[severity]]
        for hint, alike in groupby(shown, key=lambda each: each.hint):
            for each in alike:
                first, *rest = each.message.split("\n")
                page += [Prose(f"{each.place}: {first}"), Lines(rest, clipped=False)]
            if hint:  # Not wrapped, as it may hold a command to copy.
                page.append(Lines([f"hint: {hint}"], clipped=False))
        if more := len(findings) - len(shown):
            page.append(Prose(f"And {more:,} more, which --all lists."))
    return page
