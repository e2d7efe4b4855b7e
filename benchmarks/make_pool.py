"""Two runs that half overlap, a few labels a query, and the passages: make_pool.py FOLDER QUERIES."""

import json
import random
import sys
from pathlib import Path
from string import ascii_lowercase

DEPTH, LABELS = 20, 3


def main(folder: Path, queries: int) -> None:
    chance = random.Random(0)
    words = ["".join(chance.choices(ascii_lowercase, k=chance.randint(2, 9))) for _ in range(20_000)]
    words += [f"{word}," for word in words[:1000]] + [f'"{word}"' for word in words[:50]]
    files: dict[str, list[str]] = {name: [] for name in ("corpus.jsonl", "labels.csv", "a.run", "b.run")}
    for doc in range(queries * 10):
        text = " ".join(chance.choices(words, k=chance.randint(20, 80)))
        files["corpus.jsonl"].append(json.dumps({"doc_id": f"d{doc}", "text": text}))
    files["labels.csv"].append("query_id,query,doc_id,grade")
    for query in range(queries):
        text, near = (
            " ".join(chance.choices(words[:20_000], k=7)),
            chance.sample(range(queries * 10), 2 * DEPTH),
        )
        files["labels.csv"] += [f"q{query},{text},d{doc},{chance.randint(0, 2)}" for doc in near[:LABELS]]
        for name in ("a.run", "b.run"):
            for rank, doc in enumerate(chance.sample(near, DEPTH), 1):
                files[name].append(f"q{query} Q0 d{doc} {rank} {30 - rank - chance.random():.4f} {name}")
    folder.mkdir(parents=True, exist_ok=True)
    for name, lines in files.items():
        (folder / name).write_text("".join(f"{line}\n" for line in lines))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
