"""Scores a run with pytrec_eval, and saves its rankings as JSON Lines: peer_accept.py RUN LABELS OUTPUT"""

import json
import sys
from pathlib import Path

from peer_score import evaluate, read

run_path, labels, output = map(Path, sys.argv[1:])
run = read(run_path)
evaluate(run, read(labels, int), ["P_10", "recall_10", "recip_rank", "ndcg_cut_10"])
with output.open("w") as file:
    for query, scores in sorted(run.items()):
        ranked = sorted(scores, key=scores.get, reverse=True)[:100]
        file.write(json.dumps({"query_id": query, "results": ranked}) + "\n")
print([len(run)])
