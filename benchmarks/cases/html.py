"""The HTML report, beside a plain script that makes a simpler page."""

from cases.runs import MEASURES, size, trec
from timing import HERE, Case, harness, means, script

DATA, PAGE = trec(10_000, 100), HERE / "data/report.html"
RUN, LABELS = DATA / "sorted.run", DATA / "qrels"
CASES = [
    Case(
        f"HTML report, {size(DATA)}",
        "command",
        harness("score", RUN, "--labels", LABELS, "-m", MEASURES, "-o", PAGE, figures=means),
        {"pytrec_eval, pandas, Matplotlib": script("peer_html.py", RUN, LABELS, PAGE)},
    )
]
