"""Writes seeded results with text, and labels that quote them: make_quotes.py FOLDER QUERIES"""

import json
import random
import sys
from pathlib import Path

rng = random.Random(0)
WORDS = ["".join(rng.choices("etaoinshrdlu", k=rng.randint(2, 9))) for _ in range(5000)]
CHUNKS = [" ".join(rng.choices(WORDS, k=80)).capitalize() + "." for _ in range(50_000)]

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
with (folder / "run.jsonl").open("w") as run, (folder / "labels.csv").open("w") as labels:
    labels.write("query_id,quote\n")
    for number in range(int(sys.argv[2])):
        picks = rng.sample(range(len(CHUNKS)), 13)
        results = [{"id": f"c{pick}", "text": CHUNKS[pick]} for pick in picks[:10]]
        run.write(json.dumps({"query_id": f"q{number}", "results": results}) + "\n")
        for pick in rng.sample(picks, rng.randint(1, 2)):
            start = rng.randrange(60)
            labels.write(f"q{number},{' '.join(CHUNKS[pick].split()[start : start + 15])}\n")
