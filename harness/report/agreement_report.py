"""Two sources of labels side by side, in each format."""

import re
from dataclasses import asdict
from math import comb
from pathlib import Path

import polars as pl

from harness.errors import InputError
from harness.formats.sheets import spreadsheet_safe
from harness.formats.source import Source
from harness.labelling.agreement import SIDES, Agreement, Ranking
from harness.labelling.kappa import Kappa
from harness.phrases import count
from harness.report import json_report
from harness.report.page import Grid, Heading, Lines, Page, Prose, name_query, number, warnings
from harness.report.reports import Report

_WIDEST_TABLE = 12
# How the list of disagreements, the JSON report and the page begin.
_OWN_START = re.compile(
    rb"query_id,query,doc_id,first,second,first_source,second_source\r?\n"
    rb'|\{\s*"schema": ?\d+,\s*"kappa"'
    rb"|\W*Agreement\W+on [\d,]+ pair"
)


def check_replaceable(path: Path) -> None:
    """Labels have the same suffixes as reports."""
    if path.is_file() and (start := Source(path).head) and not _OWN_START.match(start):
        raise InputError(
            "this file exists, and is no earlier report of labels agree",
            place=str(path),
            hint="Name a new file.",
        )


def of_agreement(agreement: Agreement) -> Report:
    def csv() -> str:
        rows = agreement.disagreements.with_columns(pl.col(SIDES).cast(pl.String).str.strip_suffix(".0"))
        return spreadsheet_safe(rows).write_csv()

    return Report(
        lambda most: _page(agreement, most), {"json": lambda: _json(agreement), "csv": csv}, agreement.notices
    )


def _json(agreement: Agreement) -> str:
    grades, counts = agreement.confusion
    report = {
        "schema": json_report.SCHEMA,
        **asdict(agreement.graded),
        "binary": asdict(agreement.binary),
        "pairs": agreement.pairs.height,
        "queries": agreement.queries,
        **{
            name: {
                "name": side.labels.name,
                "labels": side.pairs.height,
                "unpaired": side.pairs.height - agreement.pairs.height,
                "unjudged": side.unjudged,
                "min_grade": side.min_grade,
            }
            for name, side in zip(SIDES, agreement.sides, strict=True)
        },
        "confusion": {"grades": grades, "counts": counts},
        "rankings": [
            {
                "metric": each.metric,
                "tau": each.tau,
                "runs": [
                    dict(zip(("name", *SIDES), run, strict=True))
                    for run in zip(each.runs, each.first, each.second, strict=True)
                ],
                "swaps": each.swaps,
            }
            for each in agreement.rankings
        ],
        "warnings": list(map(asdict, agreement.notices)),
    }
    return json_report.with_lists(report, {"disagreements": agreement.disagreements})


def _page(agreement: Agreement, most: int) -> Page:
    shared = agreement.pairs.height
    levels = " and ".join(dict.fromkeys(f"{side.min_grade:g}" for side in agreement.sides))
    sides = [
        f"{name}: {side.labels.name}, {count(side.pairs.height, 'label')}"
        + f", {side.pairs.height - shared:,} of them only here" * (side.pairs.height > shared)
        + f", {count(side.unjudged, 'row')} unjudged" * bool(side.unjudged)
        for name, side in zip(SIDES, agreement.sides, strict=True)
    ]
    return [
        Heading("Agreement", f"on {count(shared, 'pair')} of {count(agreement.queries, 'query')}"),
        Lines(sides, clipped=False),
        Grid(
            [
                ["", "kappa", "95% interval", "same"],
                _kappa_row("grades as given", agreement.graded),
                _kappa_row(f"binary, from grade {levels}", agreement.binary),
            ]
        ),
        *warnings(agreement.notices),
        *_confusion(agreement),
        *(block for ranking in agreement.rankings for block in _ranking(ranking, most)),
        *_disagreements(agreement, most),
    ]


def _kappa_row(name: str, kappa: Kappa) -> list[str]:
    interval = " - ".join(map(number, kappa.interval or ()))
    return [name, number(kappa.kappa) or "undefined", interval, f"{kappa.same:.1%}"]


def _confusion(agreement: Agreement) -> Page:
    grades, counts = agreement.confusion
    if len(grades) > _WIDEST_TABLE:
        return [Prose(f"The confusion table has {len(grades)} grades. The JSON report holds it.")]
    names = [f"{grade:g}" for grade in grades]
    rows = [[name, *(f"{each:,}" for each in row)] for name, row in zip(names, counts, strict=True)]
    return [Heading("Confusion table"), Grid([["first / second", *names], *rows])]


def _ranking(ranking: Ranking, most: int) -> Page:
    runs = sorted(zip(ranking.runs, ranking.first, ranking.second, strict=True), key=lambda run: -run[1])
    swaps, all_pairs = ranking.swaps, count(comb(len(runs), 2), "pair")
    verdict = (
        "Kendall's tau is undefined: one side scores all the runs the same."
        if ranking.tau is None
        else f"Kendall's tau {number(ranking.tau)}: they swap {len(swaps):,} of {all_pairs} of runs."
    )
    return [
        Heading("Runs by", ranking.metric),
        Grid([["run", *SIDES], *([name, number(ours), number(theirs)] for name, ours, theirs in runs)]),
        Prose(verdict),
        Lines([f"  first prefers {ours}, second {theirs}" for ours, theirs in swaps[:most]], clipped=False),
    ]


def _disagreements(agreement: Agreement, most: int) -> Page:
    rows = agreement.disagreements
    if rows.is_empty():
        return []
    lines = [
        f"{row['first']:g} against {row['second']:g}: {row['doc_id']} for {name_query(row)}"
        for row in rows.head(most).iter_rows(named=True)
    ]
    more = [Prose("To list them all, add -o disagreements.csv.")] * (rows.height > most)
    return [Heading("Disagreements", f"{len(lines)} of {rows.height:,}"), Lines(lines), *more]
