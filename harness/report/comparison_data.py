"""Comparisons and the gate's verdict, for programs: JSON, CSV and JUnit XML."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any
from xml.etree import ElementTree

import polars as pl

from harness.comparison import Change, Comparison, review
from harness.formats.sheets import spreadsheet_safe
from harness.gating.verdict import Verdict
from harness.phrases import printable
from harness.report import comparison_page
from harness.report.json_report import SCHEMA
from harness.report.terminal import Screen
from harness.report.traffic_data import totals

MOST_QUERIES = 20


def of_comparisons(comparisons: Sequence[Comparison], *, per_query: bool) -> dict[str, Any]:
    pairs = [comparison.pair for comparison in comparisons]
    runs = [*(pair.baseline for pair in pairs[:1]), *(pair.candidate for pair in pairs)]
    report: dict[str, Any] = {
        "schema": SCHEMA,
        "k": pairs[0].k if pairs and all(pair.k for pair in pairs) else None,
        "runs": [
            {"name": run.name, "k": run.settings.k, "queries": run.counts, "causes": run.count_causes()}
            | ({"traffic": totals(run.traffic)} if run.traffic else {})
            for run in runs
        ],
        "fall": comparisons[0].fall if comparisons else None,
        **{key: [] for key in ("comparisons", "slices", "judged", "lost", "causes", "moved")},
        "warnings": list(map(asdict, review(pairs))) if pairs else [],
    }
    for comparison, pair in zip(comparisons, pairs, strict=True):
        run = {"run": pair.candidate.name}
        report["comparisons"] += [run | _fields(change) for change in comparison.changes]
        report["slices"] += [run | _fields(change) for change in comparison.slices]
        report["judged"].append(run | _fields(pair.judged))
        report["lost"] += [
            run | {"query_id": each} for each in pair.candidate.counted["query_id"].gather(pair.lost)
        ]
        report["causes"] += [run | {"cause": code, "queries": size} for code, size in pair.causes.items()]
        moved = pair.describe(pair.moved if per_query else pair.moved.head(MOST_QUERIES))
        report["moved"] += [run | row for row in moved.iter_rows(named=True)]
    return report


def _fields(change: Change) -> dict[str, Any]:
    return {key: value for key, value in vars(change).items() if key != "p_fall"}


def of_verdict(verdict: Verdict, *, per_query: bool) -> dict[str, Any]:
    problem, acceptance = verdict.problem, verdict.acceptance
    old = acceptance.against_old if acceptance else ""
    return {
        "schema": SCHEMA,
        "verdict": verdict.status,
        "blocks": verdict.blocks(verdict.status),
        "suite": verdict.suite,
        "base_ref": verdict.base_ref,
        "problem": problem and {"message": problem.message, "place": problem.place, "hint": problem.hint},
        "accepted": acceptance
        and {
            "reason": acceptance.reason,
            "comparisons": [] if isinstance(old, str) else list(map(_fields, old.changes)),
        },
        "rules": [
            {"rule": each.rule.name}
            | {key: getattr(each.rule, key) for key in ("kind", "metric", "tag", "limit")}
            | {key: getattr(each, key) for key in ("status", "value", "p", "message")}
            for each in verdict.outcomes
        ],
        "changed": verdict.changed,
        "accept_command": verdict.accept_command,
        **of_comparisons([verdict.comparison] if verdict.comparison else [], per_query=per_query),
        "warnings": list(map(asdict, verdict.notices)),
    }


def as_json(report: dict[str, Any]) -> str:
    return json.dumps(report, indent=2, allow_nan=False) + "\n"


def as_csv(rows: list[dict[str, Any]]) -> str:
    """Only a list of changed queries can be empty."""
    for row in rows:
        if "interval" in row:
            row["interval_low"], row["interval_high"] = row.pop("interval") or (None, None)
    return (
        spreadsheet_safe(pl.DataFrame(rows, infer_schema_length=None)).write_csv()
        if rows
        else "run,query_id\n"
    )


def as_junit(verdict: Verdict) -> str:
    """A test case for each rule, after one for whether the gate could judge at all."""
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name=printable(verdict.suite))

    def case(name: str) -> ElementTree.Element:
        return ElementTree.SubElement(
            suite, "testcase", classname=printable(f"retrieval.{verdict.suite}"), name=printable(name)
        )

    valid, screen = case("valid"), Screen(120)
    if verdict.problem:
        error = ElementTree.SubElement(
            valid, "error", type="invalid", message=printable(verdict.problem.message)
        )
        error.text = screen.render(comparison_page.of_verdict(verdict, 0, by_tag=False))
    for outcome in verdict.outcomes:
        checked = case(outcome.rule.name)
        if outcome.status != "pass":
            kind = (
                "error"
                if outcome.status == "invalid"
                else "failure"
                if verdict.blocks(outcome.status)
                else "skipped"
            )
            result = ElementTree.SubElement(
                checked, kind, type=outcome.status, message=printable(outcome.message)
            )
            result.text = screen.render(comparison_page.of_outcome(verdict, outcome, MOST_QUERIES))
    for total, path in {
        "tests": "testcase",
        "failures": "*/failure",
        "errors": "*/error",
        "skipped": "*/skipped",
    }.items():
        suite.set(total, str(len(suite.findall(path))))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'
