"""The cross-encoder judge against NIST's labels: judge_agreement.py DL19_FOLDER [SHEET]

The folder holds TREC 2019 Deep Learning's qrels.trec, topics.tsv and judged-passages.tsv.gz.
It needs the judge extra. Given SHEET, the model's labels are kept there.
"""

import csv
import gzip
import subprocess
import sys
import tempfile
from pathlib import Path

# In this track, grade 1 is on the topic but not relevant.
LEVEL = "2"


def by_id(data: bytes) -> dict[str, str]:
    return dict(line.split("\t", 1) for line in data.decode().split("\n") if line)


def write_pool(data: Path, sheet: Path) -> None:
    queries = by_id((data / "topics.tsv").read_bytes())
    passages = by_id(gzip.decompress((data / "judged-passages.tsv.gz").read_bytes()))
    with sheet.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["query_id", "query", "doc_id", "text", "grade"])
        for query_id, _, doc_id, _ in map(str.split, (data / "qrels.trec").read_text().splitlines()):
            writer.writerow([query_id, queries[query_id], doc_id, passages[doc_id], ""])


def labels(*arguments: object) -> None:
    command = [sys.executable, "-m", "harness", "labels", *map(str, arguments), "--min-grade", LEVEL]
    subprocess.run(command, check=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        data, sheet = Path(sys.argv[1]), Path(sys.argv[2] if sys.argv[2:] else f"{scratch}/dl19.csv")
        write_pool(data, sheet)
        labels("judge", sheet, "--judge", "cross-encoder")
        runs = [f"--run={run}" for run in sorted(data.glob("runs/*"))]
        labels("agree", data / "qrels.trec", sheet, *runs)
