"""Comparing, accepting and gating, beside scripts on pytrec_eval."""

import json
import sys
from functools import partial
from pathlib import Path

from cases.runs import PEER, SMALL_DEEP, SMALL_WIDE, size
from timing import HARNESS, Case, Job, generated, harness, script

SUITE = generated("suite", "make_suite.py", SMALL_WIDE, "qrels")
BEFORE, AFTER, LABELS = (SMALL_WIDE / name for name in ("other.run", "sorted.run", "qrels"))
GATED = "P_10,recall_10,recip_rank,ndcg_cut_10"
PAIRED = {f"{PEER} and SciPy": script("peer_compare.py", BEFORE, AFTER, LABELS, GATED)}


def changes(report: dict) -> list[float]:
    return [each["change"] for each in report["comparisons"]]


def compared(name: str, data: Path, labels: str) -> Case:
    files = [data / each for each in ("other.run", "sorted.run", labels)]
    measures = "P_10,recall_10,map_cut_10,ndcg_cut_10"
    return Case(
        f"{name}, {size(data)}",
        "command",
        harness(
            "compare",
            *files[:2],
            "--labels",
            files[2],
            "-m",
            measures,
            "--no-relevant",
            "zero",
            figures=changes,
        ),
        {f"{PEER} and SciPy": script("peer_compare.py", *files, measures)},
    )


ACCEPT = Job(
    [HARNESS, "accept", SUITE / "new.yaml", "--results", AFTER, "--reason", "A start"],
    figures=lambda _: [(SUITE / "new.jsonl").read_bytes().count(b"\n") - 1],
    reset=partial((SUITE / "new.jsonl").unlink, missing_ok=True),
)
PYTEST = Job(
    [sys.executable, "-m", "pytest", "-qs", "--disable-plugin-autoload", SUITE / "test_gate.py"],
    figures=lambda text: json.loads(text.split("\nchanges ")[1].partition("\n")[0]),
)
CASES = [
    compared("compare", SMALL_DEEP, "qrels"),
    *(compared("compare, labels with negatives", data, "dense.qrels") for data in (SMALL_DEEP, SMALL_WIDE)),
    Case(
        f"accept, {size(SMALL_WIDE)}",
        "command",
        ACCEPT,
        {PEER: script("peer_accept.py", AFTER, LABELS, SUITE / "peer.jsonl")},
    ),
    Case(
        f"gate, {size(SMALL_WIDE)}",
        "command",
        harness("gate", SUITE / "gated.yaml", "--results", AFTER, figures=changes),
        PAIRED,
    ),
    Case(f"gate, {size(SMALL_WIDE)}", "pytest", PYTEST, PAIRED),
]
