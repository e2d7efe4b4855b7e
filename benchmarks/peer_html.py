"""A plain script's report: peer_html.py RUN LABELS OUTPUT

pytrec_eval scores, Matplotlib draws three charts, and pandas writes a table of up to 10,000 of the worst
queries with their first ten results. It has no causes, search or sorting.
"""

import io
import json
import sys
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from peer_score import MEASURES, evaluate, means, read

run, qrels = read(Path(sys.argv[1])), read(Path(sys.argv[2]), int)
curves = [f"{name}_{k}" for name in ("P", "recall") for k in range(1, 21)]
scores = evaluate(run, qrels, [*MEASURES, *curves])
table = pd.DataFrame.from_dict(scores, orient="index")
charts = io.StringIO()
relevant = [sum(grade > 0 for grade in grades.values()) for grades in qrels.values()]
for draw in (
    lambda axes: axes.barh(MEASURES, table[MEASURES].mean(), xerr=table[MEASURES].sem() * 1.96),
    lambda axes: axes.plot(table[curves].mean().to_numpy().reshape(2, -1).T),
    lambda axes: axes.hist(relevant),
):
    draw((figure := Figure()).subplots())
    figure.savefig(charts, format="svg")
worst = table[MEASURES].nsmallest(10_000, "ndcg_cut_10")
worst["results"] = [
    ", ".join(sorted(run[query], key=run[query].get, reverse=True)[:10]) for query in worst.index
]
Path(sys.argv[3]).write_text(charts.getvalue() + worst.to_html())
print(json.dumps(means(scores)))
