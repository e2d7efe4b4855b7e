"""The same comparison done with ranx: python peer_compare.py RUN RUN QRELS METRIC..."""

import json
import sys

from ranx import Qrels, Run, compare

first, second, qrels, *metrics = sys.argv[1:]
runs = [Run.from_file(path, kind="trec", name=path) for path in (first, second)]
report = compare(
    Qrels.from_file(qrels, kind="trec"), runs, metrics, stat_test="fisher", n_permutations=10_000
)
print(json.dumps([report.results[second][metric] - report.results[first][metric] for metric in metrics]))
