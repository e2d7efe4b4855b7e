"""How often the gate gives each verdict when the true change is known: uv run benchmarks/simulate_gate.py

Simulated rankings go through the real scorer and the real default rules. It exits 1 if `fail` is more
common than 5% with no true change, or if a fall beyond max_drop ever passes.
"""

import argparse
import sys
from collections import Counter
from dataclasses import replace
from itertools import product
from math import sqrt

import numpy as np
import polars as pl

from harness.comparison import DEFAULT_FALL, Pair, with_companions
from harness.formats.results import read_run
from harness.gating.rules import check_rules, list_rules, worst
from harness.jobs.scoring import Options, for_labels
from harness.significance import ALPHA
from harness.suite.schema import GateSettings

K = 4
MEAN_RECALL = 0.7
# The share of queries that a change retrieves afresh.
CHANGES = {"sparse": 0.1, "dense": 1.0}
TRUE_FALLS_IN_RECALL = (0, 0.01, 0.05)
GUARDED = [f"{name}@{K}" for name in ("precision", "recall", "ndcg")]


def rankings(random, relevant, chance):
    """Documents 0 to R - 1 are relevant. Each is found with the query's chance, at a random rank."""
    docs = np.arange(K)
    found = (docs < relevant[:, None]) & (random.random((len(relevant), K)) < chance[:, None])
    return random.permuted(np.where(found, docs, docs + K), axis=1)


def score_both(queries, share, fall, seed):
    random = np.random.default_rng(seed)
    relevant = random.choice([1, 2, 3, 4], queries, p=[0.55, 0.25, 0.12, 0.08])
    chance = random.beta(2 * MEAN_RECALL, 2 * (1 - MEAN_RECALL), queries)
    before = rankings(random, relevant, chance)
    afresh = rankings(random, relevant, chance * (1 - fall / (share * MEAN_RECALL)))
    after = np.where(random.random((queries, 1)) < share, afresh, before)

    ids = np.arange(queries)
    labels = pl.DataFrame({"query_id": ids, "R": relevant}).select("query_id", doc_id=pl.int_ranges("R"))
    scorer = for_labels(labels.explode("doc_id"), None, Options(K))
    runs = [pl.DataFrame({"query_id": ids.repeat(K), "doc_id": side.ravel()}) for side in (before, after)]
    asked = scorer.settings.measures
    return [scorer.score(read_run([run]), measures=with_companions(asked)) for run in runs], asked


def simulate(size, share, fall, trials, seed):
    """All trials are scored as one long run, and each is gated on its own slice of it."""
    sides, asked = score_both(size * trials, share, fall, seed)
    rules, verdicts, missed = list_rules(GateSettings(), K), Counter(), 0
    for start in range(0, size * trials, size):
        before, after = (replace(side, rows=side.rows.slice(start, size)) for side in sides)
        verdict = worst(outcome.status for outcome in check_rules(rules, Pair(before, after, asked)))
        verdicts[verdict] += 1
        observed = max(before.rows[key].mean() - after.rows[key].mean() for key in GUARDED)
        missed += verdict == "pass" and observed > DEFAULT_FALL + 1e-9
    return verdicts, missed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--sizes", type=int, nargs="+", default=[50, 200, 1000])
    options = parser.parse_args()
    allowed = ALPHA + 2 * sqrt(ALPHA * (1 - ALPHA) / options.trials)
    print("| True fall in recall | Change | Queries | pass | inconclusive | fail | Falls that passed |")
    print("|--:|---|--:|--:|--:|--:|--:|")
    sound = True
    for seed, (fall, change, size) in enumerate(product(TRUE_FALLS_IN_RECALL, CHANGES, options.sizes)):
        verdicts, missed = simulate(size, CHANGES[change], fall, options.trials, seed)
        rates = " | ".join(
            f"{verdicts[name] / options.trials:.1%}" for name in ("pass", "inconclusive", "fail")
        )
        print(f"| {fall} | {change} | {size:,} | {rates} | {missed} |", flush=True)
        sound &= not missed and not verdicts["invalid"]
        sound &= fall > 0 or verdicts["fail"] / options.trials <= allowed
    sys.exit(0 if sound else 1)


if __name__ == "__main__":
    main()
