"""Writes seeded runs and their labels: make_data.py FOLDER QUERIES DEPTH FILE...

The files that can be asked for are the keys of `WRITERS`.
"""

import gzip
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl
import pyarrow.parquet as pq

CORPUS = 8_841_823  # MS MARCO's passages
QUERY_IDS = 1_200_000
# A larger run is made in pieces, which only a file that is grouped by query can be.
PIECE_ROWS = 7_000_000
URL = pl.format("https://example.com/docs/section/page-{}", "doc_id").alias("doc_id")


def piece(number: int, queries: int, depth: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    random = np.random.default_rng(queries + number)
    query_ids = random.choice(QUERY_IDS, queries, replace=False) + number * QUERY_IDS
    # Steps that sum to less than the corpus keep a query's documents distinct.
    steps = random.integers(1, CORPUS // (depth + 1), (queries, depth)).cumsum(axis=1)
    docs = random.permuted((random.integers(0, CORPUS, (queries, 1)) + steps) % CORPUS, axis=1)
    scores = -np.sort(-random.gamma(9, 1.5, (queries, depth)), axis=1)
    run = pl.DataFrame(
        {
            "query_id": np.repeat(query_ids, depth),
            "unused": "Q0",
            "doc_id": docs.ravel(),
            "rank": np.tile(np.arange(1, depth + 1), queries),
            "score": scores.ravel().round(6),
            "tag": "bm25",
        }
    )
    # About 1.5 labels a query. Four in five are retrieved, mostly near the top.
    owners = np.sort(np.concatenate([np.arange(queries), random.choice(queries, queries // 2)]))
    ranks = np.minimum(random.geometric(max(3 / depth, 0.02), len(owners)), depth) - 1
    retrieved = random.random(len(owners)) < 0.8
    relevant = np.where(retrieved, docs[owners, ranks], CORPUS + random.integers(0, CORPUS, len(owners)))
    qrels = pl.DataFrame({"query_id": query_ids[owners], "unused": 0, "doc_id": relevant, "grade": 1})
    as_text = pl.col("query_id", "doc_id").cast(pl.String)
    return run.with_columns(as_text), qrels.unique(maintain_order=True).with_columns(as_text)


def trec(rows: pl.DataFrame, file: BinaryIO | None = None) -> str | None:
    return rows.write_csv(file, separator=" ", include_header=False, float_precision=6)


def other_system(run: pl.DataFrame) -> pl.DataFrame:
    """Noise moves each result by a few ranks."""
    noisy = pl.col("score") + pl.Series(np.random.default_rng(0).normal(0, 1, run.height))
    other = run.with_columns(score=noisy).sort(pl.col("query_id").rle_id(), -pl.col("score"))
    return other.with_columns(run["rank"])


def dense(run: pl.DataFrame) -> pl.DataFrame:
    """One result in five has a grade from 0 to 3."""
    judged = run.gather_every(5)
    grades = np.random.default_rng(0).integers(0, 4, judged.height)
    return judged.select("query_id", "unused", "doc_id", grade=grades)


def table(run: pl.DataFrame) -> pl.DataFrame:
    return run.select("query_id", "doc_id", "score")


def by_query(run: pl.DataFrame, results: pl.Expr) -> pl.DataFrame:
    return run.group_by("query_id", maintain_order=True).agg(results=results)


def nested(run: pl.DataFrame) -> bytes:
    lists = run.group_by("query_id", maintain_order=True).agg("doc_id", "score").iter_rows()
    return json.dumps({query: dict(zip(docs, scores, strict=True)) for query, docs, scores in lists}).encode()


WRITERS: dict[str, Callable[[pl.DataFrame, pl.DataFrame, BinaryIO], object]] = {
    "sorted.run": lambda run, _, file: trec(run, file),
    "sorted.run.gz": lambda run, _, file: file.write(gzip.compress(trec(run).encode(), 6)),
    "shuffled.run": lambda run, _, file: trec(run.sample(fraction=1, shuffle=True, seed=1), file),
    "other.run": lambda run, _, file: trec(other_system(run), file),
    "ties.run": lambda run, _, file: trec(run.with_columns(pl.col("score").round()), file),
    "urls.run": lambda run, _, file: trec(run.with_columns(URL), file),
    "run.csv": lambda run, _, file: table(run).write_csv(file, include_header=not file.tell()),
    "run.json": lambda run, _, file: file.write(nested(run)),
    "rows.jsonl": lambda run, _, file: table(run).write_ndjson(file),
    "ids.jsonl": lambda run, _, file: by_query(run, pl.col("doc_id")).write_ndjson(file),
    "objects.jsonl": lambda run, _, file: by_query(run, pl.struct("score", id="doc_id")).write_ndjson(file),
    "qrels": lambda _, qrels, file: trec(qrels, file),
    "urls.qrels": lambda _, qrels, file: trec(qrels.with_columns(URL), file),
    "dense.qrels": lambda run, _, file: trec(dense(run), file),
    "dense.csv": lambda run, _, file: dense(run).drop("unused").write_csv(file),
}


def write(folder: Path, queries: int, depth: int, names: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    pieces, parquet = 1 if queries * depth <= PIECE_ROWS else 10, None
    for number in range(pieces):
        run, qrels = piece(number, queries // pieces, depth)
        for name in names:
            if name == "run.parquet":
                rows = table(run).to_arrow()
                parquet = parquet or pq.ParquetWriter(folder / name, rows.schema)
                parquet.write_table(rows)
            else:
                with (folder / name).open("ab" if number else "wb") as file:
                    WRITERS[name](run, qrels, file)
    if parquet:
        parquet.close()


if __name__ == "__main__":
    write(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]), sys.argv[4:])
