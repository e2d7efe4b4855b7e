"""Quote labels, which no peer has, beside a plain substring search."""

from timing import Case, generated, harness, means, script

DATA = generated("quotes", "make_quotes.py", 20_000)
RUN, LABELS = DATA / "run.jsonl", DATA / "labels.csv"
CASES = [
    Case(
        "Quote labels, 20,000 x 10 chunks of text",
        "command",
        harness("score", RUN, "--labels", LABELS, "-m", "recall@10", figures=means),
        {"substring loop": script("peer_quotes.py", RUN, LABELS)},
    )
]
