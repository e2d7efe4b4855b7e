"""Two runs with pytrec_eval and SciPy's paired t test: peer_compare.py RUN RUN LABELS MEASURES

Unlike the harness, it makes no permutation test. ranx does, and takes several times as long.
"""

import json
import sys
from pathlib import Path

import numpy as np
from peer_score import evaluate, read
from scipy.stats import ttest_rel

first, second, labels = map(Path, sys.argv[1:4])
measures = sys.argv[4].split(",")
qrels, changes = read(labels, int), []
before, after = (evaluate(read(path), qrels, measures) for path in (first, second))
for measure in measures:
    was, now = (np.array([side[query][measure] for query in qrels]) for side in (before, after))
    ttest_rel(was, now)
    changes.append(float((now - was).mean()))
print(json.dumps(changes))
