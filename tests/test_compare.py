import json
from itertools import product

import numpy as np
import pytest
from conftest import SHARED, needs_shared
from scipy import stats

import harness
from harness.significance import EXACT_UP_TO, PERMUTATIONS, Sensitivity, holm, paired_t, sign_flip

DL19 = SHARED / "data/dl19"


def at_rank(ranks):
    return {f"q{number}": ["x"] * (rank - 1) + ["a"] for number, rank in enumerate(ranks)}


@needs_shared
@pytest.mark.parametrize(
    ("baseline", "candidate", "change", "p"),
    [
        ("bm25base_p", "bm25tuned_p", -0.0085, pytest.approx(0.2523, abs=5e-5)),
        ("bm25base_p", "bm25base_rm3_p", 0.0122, pytest.approx(0.4850, abs=5e-5)),
        ("bm25base_p", "UNH_bm25", -0.0564, pytest.approx(0.0564, abs=5e-5)),
        ("bm25base_p", "idst_bert_p1", 0.2586, pytest.approx(9.6e-9, abs=5e-11)),
        ("p_bert", "idst_bert_p1", 0.0265, pytest.approx(0.0866, abs=5e-5)),
    ],
)
def test_paired_t_on_dl19(baseline, candidate, change, p, cli):
    runs = [DL19 / f"runs/{name}.run.gz" for name in (baseline, candidate)]
    outcome = cli("compare", *runs, "--labels", DL19 / "qrels.trec", "-m", "ndcg@10", "--format", "json")
    [found] = outcome.report["comparisons"]
    assert (found["metric"], found["change"], found["p"]) == ("ndcg@10", pytest.approx(change, abs=5e-5), p)


@pytest.mark.parametrize("seed", range(8))
def test_tests_agree_with_scipy(seed):
    random = np.random.default_rng(seed)
    differences = random.choice([-1, -1 / 3, -0.1, 0, 0.1, 0.25, 1 / 3], random.integers(4, 14))

    def flipped(alternative):
        return stats.permutation_test(
            (differences,), np.sum, permutation_type="samples", alternative=alternative, n_resamples=np.inf
        ).pvalue

    signs = np.array(list(product([-1, 1], repeat=len(differences))))
    either_way = (abs(signs @ differences) >= abs(differences.sum()) - 1e-12).mean()
    assert sign_flip(differences) == pytest.approx((flipped("less"), either_way))
    assert paired_t(differences) == pytest.approx(stats.ttest_1samp(differences, 0).pvalue)


@pytest.mark.parametrize(("losses", "wins"), [(17, 8), (60, 43), (530, 470)])
def test_sampled_sign_flips_match_the_binomial_and_repeat(losses, wins):
    differences = np.array([-0.1] * losses + [0.1] * wins + [0] * 50)
    exact = stats.binomtest(wins, wins + losses, alternative="less").pvalue
    assert losses + wins > EXACT_UP_TO
    for found, expected in zip(sign_flip(differences), (exact, 2 * exact), strict=True):
        assert found == pytest.approx(expected, abs=4 * (expected * (1 - expected) / PERMUTATIONS) ** 0.5)
    assert sign_flip(differences) == sign_flip(differences[::-1])


def test_holm():
    assert holm([0.04, 0.01, None, 0.03]) == pytest.approx([0.09, 0.04, None, 0.09])


def test_the_smallest_detectable_fall_is_caught_four_times_in_five():
    random = np.random.default_rng(0)
    noise = random.normal(0, 0.2, (300, 100))
    sensitivity = Sensitivity(np.ones(100), noise[0] / noise[0].std(ddof=1) * 0.2, tests=1)
    caught = [sign_flip(each - sensitivity.smallest_fall)[0] <= 0.05 for each in noise]
    assert np.mean(caught) == pytest.approx(0.8, abs=0.07)
    assert sensitivity.queries_needed(sensitivity.smallest_fall / 2) == pytest.approx(400, abs=1)


def test_several_candidates_share_one_correction():
    before = at_rank([1] * 8)
    runs = {"old": before, "worse": at_rank([2, 2, 3, 2, 4, 2, 1, 1]), "same": before}
    result = harness.compare(runs, dict.fromkeys(before, "a"), metrics="mrr")
    worse, same = result.changes["worse"]["mrr"], result.changes["same"]["mrr"]
    assert (worse.wins, worse.losses, worse.ties) == (0, 6, 2)
    assert (worse.p_sign_flip, worse.p_sign_flip_holm, worse.p_holm) == (2 / 64, 4 / 64, 2 * worse.p)
    expected = stats.ttest_rel(
        [1 / 2, 1 / 2, 1 / 3, 1 / 2, 1 / 4, 1 / 2, 1, 1], [1] * 8
    ).confidence_interval()
    assert worse.interval == pytest.approx(tuple(expected))
    assert (same.change, same.p, same.interval, same.smallest_fall) == (0, 1, None, 6 / 8)


def test_moved_queries_slices_and_missing_queries():
    queries = [{"query_id": "q0", "tags": "t"}, {"query_id": "q1", "tags": "t"}]
    after = at_rank([2, 1, 1])
    del after["q2"]
    report = harness.compare(
        [at_rank([1, 1, 2]), after], dict.fromkeys(["q0", "q1", "q2"], "a"), 2, queries=queries
    ).to_dict()
    assert [
        (row["query_id"], row["lost"], row["expected"], row["was"], row["now"]) for row in report["moved"]
    ] == [
        ("q2", True, ["a"], ["x", "a"], []),
        ("q0", False, ["a"], ["a"], ["x", "a"]),
    ]
    assert {row["metric"]: row["change"] for row in report["slices"]}["mrr@2"] == -0.25
    assert "missing-queries" in {warning["code"] for warning in report["warnings"]}


@pytest.mark.parametrize(
    "options", [("--labels", "l.json", "--k", 1, "--k", 4), ("--labels", "l.json"), ("--suite", "s.yaml")]
)
def test_runs_at_different_k_are_each_scored_at_their_own(options, write, cli):
    write("l.json", '{"q": ["a", "b"]}'), write("s.yaml", "k: 1\nlabels: l.json")
    for name, k in (("a.jsonl", 1), ("b.jsonl", 4)):
        write(
            name,
            [{"query_id": "q", "results": ["a", "x", "b", "y"]} | ({} if "--k" in options else {"top_k": k})],
        )
    outcome = cli("compare", "a.jsonl", "b.jsonl", *options, "--format", "json")
    first = outcome.report["comparisons"][0]
    assert (first["metric"], first["baseline"], first["candidate"]) == ("precision@k", 1, 0.5)
    assert "a.jsonl at 1, b.jsonl at 4" in outcome.warnings["different-k"]


def test_every_format(write, cli):
    write("a.json", json.dumps(at_rank([1, 1, 2]))), write("b.json", json.dumps(at_rank([3, 1, 1])))
    write("l.json", '{"q0": "a", "q1": "a", "q2": "a"}')
    command = ("compare", "a.json", "b.json", "--labels", "l.json", "--k", 2)
    assert "LOST  q0" in cli(*command).out
    assert "LOST  q0" in cli(*command, "--format", "markdown").out
    assert "b.json,mrr@2,,3," in cli(*command, "--format", "csv").out
    assert "b.json,q0," in cli(*command, "--format", "csv", "--per-query").out
    cli(*command, "--k", 1, "--k", 3).refused("2 runs and 3 values of k")
    cli("compare", "a.json", "--labels", "l.json").refused("only one run")
