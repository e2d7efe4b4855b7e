"""Times one call on what a notebook already holds: in_memory.py harness|pytrec_eval KIND RUN QRELS

KIND is paths, dicts, pandas or Polars. Imports and building the input are not timed.
"""

import sys
import time
from pathlib import Path

import peer_score
import polars as pl

import harness


def load(path: Path, kind: str, value: str) -> object:
    if kind == "paths":
        return path
    schema = dict.fromkeys(["query_id", "unused", "doc_id"], pl.String)
    schema |= {"grade": pl.Int64} if value == "grade" else {"rank": pl.Int64, "score": pl.Float64}
    rows = pl.read_csv(path, has_header=False, separator=" ", schema=schema, extra_columns="ignore")
    rows = rows.select("query_id", "doc_id", value)
    return rows if kind == "Polars" else rows.to_pandas() if kind == "pandas" else dict(as_dicts(rows))


def as_dicts(given: object, number: type = float) -> peer_score.Nested:
    if isinstance(given, Path):
        return peer_score.read(given, number)
    if isinstance(given, dict):
        return given
    return peer_score.nested(zip(*(given[name].to_list() for name in given.columns), strict=True))


def main(side: str, kind: str, run_path: str, qrels_path: str) -> None:
    run, qrels = load(Path(run_path), kind, "score"), load(Path(qrels_path), kind, "grade")
    evaluate = harness.evaluate
    started = time.perf_counter()
    if side == "harness":
        figures = [each.mean for each in evaluate(run, qrels, metrics=peer_score.MEASURES).metrics.values()]
    else:
        figures = peer_score.means(peer_score.evaluate(as_dicts(run), as_dicts(qrels, int)))
    print(time.perf_counter() - started, figures, sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
