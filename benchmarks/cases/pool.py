"""A sheet of unjudged results, beside a plain script that writes the same rows."""

import csv
from zlib import crc32

from timing import HARNESS, Case, Job, generated, script

FOLDER = generated("pool", "make_pool.py", 10_000)
LABELS, CORPUS, SHEET = FOLDER / "labels.csv", FOLDER / "corpus.jsonl", FOLDER / "sheet.csv"
RUNS = [FOLDER / "a.run", FOLDER / "b.run"]


def rows_written(_: str) -> list[float]:
    """How many there are, and a checksum that ignores their order and the guards of their text."""
    with SHEET.open(newline="", encoding="utf-8-sig") as file:
        rows = total = 0
        for row in csv.reader(file):
            rows, total = rows + 1, total ^ crc32(" ".join(cell.lstrip("'") for cell in row).encode())
    return [rows, total]


def remove_sheet() -> None:
    SHEET.unlink(missing_ok=True)


POOL = [HARNESS, "labels", "pool", *RUNS, "--labels", LABELS, "--corpus", CORPUS, "--k", 20, "-o", SHEET]
PLAIN = script("peer_pool.py", LABELS, CORPUS, 20, SHEET, *RUNS, figures=rows_written, reset=remove_sheet)
CASES = [
    Case(
        "Pool, 2 runs of 10,000 x 20, with text",
        "command",
        Job(POOL, rows_written, reset=remove_sheet),
        {"csv and json script": PLAIN},
    )
]
