"""The same job done with pytrec_eval and its own readers: python peer_score.py RUN QRELS MEASURE..."""

import json
import sys
from pathlib import Path

import pytrec_eval

run_path, qrels_path, *measures = sys.argv[1:]
with Path(qrels_path).open() as qrels_file, Path(run_path).open() as run_file:
    qrels, run = pytrec_eval.parse_qrel(qrels_file), pytrec_eval.parse_run(run_file)
scores = pytrec_eval.RelevanceEvaluator(qrels, measures).evaluate(run).values()
print(json.dumps([sum(query[measure] for query in scores) / len(qrels) for measure in measures]))
