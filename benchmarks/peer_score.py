"""The same job done with pytrec_eval: peer_score.py RUN LABELS [--per-query]

It has readers for TREC files. Other formats get the plain loop that a user would write.
"""

import csv
import gzip
import json
import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import pytrec_eval

MEASURES = ["P_10", "recall_10", "recip_rank", "ndcg_cut_10", "map"]
Nested = dict[str, dict[str, float]]


def nested(rows: Iterable[tuple[str, str, float]]) -> Nested:
    found: Nested = defaultdict(dict)
    for query, doc, value in rows:
        found[query][doc] = value
    return found


def read(path: Path, number: type = float) -> Nested:
    if path.suffix == ".parquet":
        import polars as pl

        return nested(zip(*(column.to_list() for column in pl.read_parquet(path)), strict=True))
    with gzip.open(path, "rt") if path.suffix == ".gz" else path.open() as file:
        if path.suffix == ".csv":
            next(rows := csv.reader(file))
            return nested((query, doc, number(value)) for query, doc, value in rows)
        if path.suffix == ".json":
            return json.load(file)
        if path.name == "rows.jsonl":
            return nested((row["query_id"], row["doc_id"], row["score"]) for row in map(json.loads, file))
        if path.suffix == ".jsonl":
            return {line["query_id"]: by_position(line["results"]) for line in map(json.loads, file)}
        return pytrec_eval.parse_run(file) if number is float else pytrec_eval.parse_qrel(file)


def by_position(results: list) -> dict[str, float]:
    if isinstance(results[0], dict):
        return {each["id"]: -place for place, each in enumerate(results)}
    return dict(zip(results, range(0, -len(results), -1), strict=True))


def evaluate(run: Nested, qrels: Nested, measures: list[str] = MEASURES) -> Nested:
    return pytrec_eval.RelevanceEvaluator(qrels, measures).evaluate(run)


def means(scores: Nested, measures: list[str] = MEASURES) -> list[float]:
    return [sum(query[measure] for query in scores.values()) / len(scores) for measure in measures]


if __name__ == "__main__":
    scores = evaluate(read(Path(sys.argv[1])), read(Path(sys.argv[2]), int))
    print(json.dumps(means(scores)))
    if "--per-query" in sys.argv:
        print(json.dumps(scores))
