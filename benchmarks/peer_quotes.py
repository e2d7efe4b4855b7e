"""A plain loop for recall with quote labels: peer_quotes.py RUN LABELS

It ignores case and spacing. Unlike the harness, it misses a quote that straddles two chunks.
"""

import csv
import json
import sys
from collections import defaultdict
from pathlib import Path


def plain(text: str) -> str:
    return " ".join(text.casefold().split())


quotes, recalls = defaultdict(list), []
with Path(sys.argv[2]).open() as labels, Path(sys.argv[1]).open() as run:
    for row in csv.DictReader(labels):
        quotes[row["query_id"]].append(plain(row["quote"]))
    for line in map(json.loads, run):
        texts, wanted = [plain(each["text"]) for each in line["results"]], quotes[line["query_id"]]
        recalls.append(sum(any(quote in text for text in texts) for quote in wanted) / len(wanted))
print([sum(recalls) / len(recalls)])
