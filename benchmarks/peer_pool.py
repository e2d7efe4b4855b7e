"""The core of `labels pool` with the standard library: peer_pool.py LABELS CORPUS K SHEET RUN...

It lists each unjudged top result once, with its text, those that fewer runs return and higher ranks first.
It checks nothing, and does not guard the text against a spreadsheet.
"""

import csv
import json
import sys
from collections import defaultdict
from pathlib import Path

labels, corpus, k, sheet, *runs = sys.argv[1:]
with Path(labels).open(newline="") as file:
    judged = {(row["query_id"], row["doc_id"]): row["query"] for row in csv.DictReader(file)}
queries = {query: text for (query, _), text in judged.items()}
with Path(corpus).open() as file:
    texts = {each["doc_id"]: each["text"] for each in map(json.loads, file)}

ranks = defaultdict(list)
for run in runs:
    lists = defaultdict(list)
    with Path(run).open() as file:
        for query, _, doc, _, score, _ in map(str.split, file):
            lists[query].append((float(score), doc))
    for query, results in lists.items():
        for rank, (_, doc) in enumerate(sorted(results, reverse=True)[: int(k)]):
            if (query, doc) not in judged:
                ranks[query, doc].append(rank)

with Path(sheet).open("w", newline="") as file:
    rows = csv.writer(file)
    rows.writerow(["query_id", "query", "doc_id", "text", "grade", "source"])
    for query, doc in sorted(ranks, key=lambda pair: (len(ranks[pair]), min(ranks[pair]))):
        rows.writerow([query, queries[query], doc, texts[doc], "", ""])
