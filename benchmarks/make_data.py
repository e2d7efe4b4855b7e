"""Writes seeded runs and their qrels: python make_data.py FOLDER QUERIES DEPTH"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

CORPUS = 8_841_823  # MS MARCO's passages


def write(folder: Path, queries: int, depth: int) -> None:
    random = np.random.default_rng(queries)
    query_ids = random.choice(1_200_000, queries, replace=False)
    # Steps that sum to less than the corpus keep a query's documents distinct.
    steps = random.integers(1, CORPUS // (depth + 1), (queries, depth)).cumsum(axis=1)
    docs = random.permuted((random.integers(0, CORPUS, (queries, 1)) + steps) % CORPUS, axis=1)
    scores = -np.sort(-random.gamma(9, 1.5, (queries, depth)), axis=1)
    run = pl.DataFrame(
        {
            "query": np.repeat(query_ids, depth),
            "unused": "Q0",
            "doc": docs.ravel(),
            "rank": np.tile(np.arange(1, depth + 1), queries),
            "score": scores.ravel(),
            "tag": "bm25",
        }
    )

    # About 1.5 labels a query. Four in five are retrieved, mostly near the top.
    owners = np.sort(np.concatenate([np.arange(queries), random.choice(queries, queries // 2)]))
    ranks = np.minimum(random.geometric(max(3 / depth, 0.02), len(owners)), depth) - 1
    retrieved = random.random(len(owners)) < 0.8
    relevant = np.where(retrieved, docs[owners, ranks], CORPUS + random.integers(0, CORPUS, len(owners)))
    qrels = pl.DataFrame({"query": query_ids[owners], "unused": 0, "doc": relevant, "grade": 1})

    # A second system: noise moves each result by a few ranks.
    noisy = pl.col("score") + pl.Series(random.normal(0, 1, run.height))
    other = run.with_columns(score=noisy).sort(pl.col("query").rle_id(), -pl.col("score"))

    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in (
        ("sorted.run", run),
        ("shuffled.run", run.sample(fraction=1, shuffle=True, seed=1)),
        ("other.run", other.with_columns(run["rank"])),
        ("qrels", qrels.unique(maintain_order=True)),
    ):
        rows.write_csv(folder / name, separator=" ", include_header=False, float_precision=6)


if __name__ == "__main__":
    write(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
