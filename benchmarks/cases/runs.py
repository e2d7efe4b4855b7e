"""Scoring runs. The peer is pytrec_eval, behind a plain loop for the formats that it cannot read."""

import json
from dataclasses import replace
from pathlib import Path

from timing import Case, generated, harness, means, script

MEASURES = "P_10,recall_10,recip_rank,ndcg_cut_10,map"
PEER = "pytrec_eval"


def folder(queries: int, depth: int, *files: str) -> Path:
    return generated(f"{queries}x{depth}", "make_data.py", queries, depth, "sorted.run", "qrels", *files)


def trec(queries: int, depth: int) -> Path:
    """It holds sorted.run, qrels, and a second system's other.run."""
    return folder(queries, depth, "other.run")


DEEP, WIDE = (folder(*size, "run.csv", "run.parquet") for size in ((6_980, 1_000), (500_000, 10)))
DEEP_TENFOLD, WIDE_TENFOLD = folder(69_800, 1_000, "run.csv", "run.parquet"), folder(5_000_000, 10)
SMALL_DEEP = folder(
    *(2_000, 1_000, "other.run", "sorted.run.gz", "shuffled.run", "ties.run", "urls.run", "urls.qrels"),
    *("run.json", "rows.jsonl", "ids.jsonl", "dense.qrels", "dense.csv"),
)
SMALL_WIDE = folder(200_000, 10, "other.run", "shuffled.run", "objects.jsonl", "ids.jsonl", "dense.qrels")


def size(data: Path) -> str:
    return " x ".join(f"{int(number):,}" for number in data.name.split("x"))


def scored(name: str, run: Path, labels: str = "qrels", *options: str, alone: bool = False) -> Case:
    files = run, run.with_name(labels)
    peer = script("peer_score.py", *files, *options, figures=lambda text: json.loads(text.partition("\n")[0]))
    return Case(
        f"{name}, {size(run.parent)}",
        "command",
        harness("score", files[0], "--labels", files[1], "-m", MEASURES, *options, figures=means),
        {} if alone else {PEER: peer},
    )


def beside(library: str, data: Path) -> Case:
    """These are slower than pytrec_eval, so they have a row each and no more."""
    peer = script("peer_libraries.py", library, data / "sorted.run", data / "qrels")
    return replace(scored("TREC", data / "sorted.run"), peers={library: peer})


def called(kind: str, data: Path) -> Case:
    ours, theirs = (
        script("in_memory.py", side, kind, data / "sorted.run", data / "qrels", times_itself=True)
        for side in ("harness", PEER)
    )
    return Case(f"evaluate, {size(data)}", f"Python, {kind}", ours, {PEER: theirs})


CASES = [
    scored("TREC", DEEP / "sorted.run"),
    scored("TREC", WIDE / "sorted.run"),
    scored("TREC", trec(200, 100) / "sorted.run"),
    *(beside(library, DEEP) for library in ("ir_measures", "ranx")),
    *(called(kind, data) for kind in ("dicts", "pandas", "Polars") for data in (DEEP, WIDE)),
    called("paths", SMALL_DEEP),
    scored("CSV", DEEP / "run.csv"),
    scored("Parquet", DEEP / "run.parquet"),
    scored("One JSON mapping", SMALL_DEEP / "run.json"),
    scored("JSON Lines, a result a line", SMALL_DEEP / "rows.jsonl"),
    scored("JSON Lines, lists of ids", SMALL_DEEP / "ids.jsonl"),
    scored("JSON Lines, lists of objects", SMALL_WIDE / "objects.jsonl"),
    scored("TREC, gzip", SMALL_DEEP / "sorted.run.gz"),
    scored("TREC, URLs as ids", SMALL_DEEP / "urls.run", "urls.qrels"),
    scored("TREC, shuffled lines", SMALL_DEEP / "shuffled.run"),
    scored("TREC, nearly all scores tied", SMALL_DEEP / "ties.run"),
    scored("Graded CSV labels on a fifth of the results", SMALL_DEEP / "sorted.run", "dense.csv"),
    scored("Per-query JSON", SMALL_WIDE / "sorted.run", "qrels", "--per-query"),
    scored("Tenfold TREC", DEEP_TENFOLD / "sorted.run", alone=True),
    scored("Tenfold TREC", WIDE_TENFOLD / "sorted.run", alone=True),
    scored("Tenfold CSV", DEEP_TENFOLD / "run.csv", alone=True),
    scored("Tenfold Parquet", DEEP_TENFOLD / "run.parquet", alone=True),
]
