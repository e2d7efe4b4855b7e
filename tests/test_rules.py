"""The rules of docs/metrics.md, on cases small enough to work out by hand."""

import pytest

import harness
from harness import InputError, evaluate


def codes(result):
    return {warning.code for warning in result.warnings}


def test_k_is_never_guessed():
    with pytest.raises(InputError, match=r"(?s)1 to 3 results.*--k"):
        evaluate({"q1": ["a"], "q2": ["a", "b", "c"]}, {"q1": "a", "q2": "b"})


@pytest.mark.parametrize("k", [0, -1, 2.5, "4", True, 10**12])
def test_k_is_a_whole_number_from_one(k):
    with pytest.raises(InputError, match="k is"):
        evaluate({"q": ["a"]}, {"q": "a"}, k)


def test_k_can_be_recorded_with_the_results_and_vary():
    results = [
        {"query_id": "q1", "results": ["a"], "top_k": 2},
        {"query_id": "q2", "results": ["a"], "top_k": 4},
    ]
    labels = {"q1": "a", "q2": "a"}
    varied = evaluate(results, labels)
    assert varied.k is None
    assert varied.means["precision@k"] == varied.metrics["precision@k"].ceiling == (1 / 2 + 1 / 4) / 2
    assert varied.metrics["precision@k"].micro == pytest.approx(2 / 6)
    assert evaluate(results[:1], labels).means["precision@2"] == 0.25
    assert "k-differs" in codes(evaluate(results, labels, k=2))


@pytest.mark.parametrize(
    ("spelling", "keys"),
    [
        ("P@10", ["precision@10"]),
        ("P.5,10", ["precision@5", "precision@10"]),
        ("nDCG@10, RR,AP", ["ndcg@10", "mrr", "map"]),
        ("ndcg_cut.10,ndcg_cut_10", ["ndcg@10"]),
        ("recall@1,K,3", ["recall@1", "recall@3"]),
        ("f1,f1@2,Rprec,Success@1", ["f1", "f1@2", "r_precision", "hit_rate@1"]),
    ],
)
def test_spellings(spelling, keys):
    assert list(evaluate({"q": ["a"]}, {"q": "a"}, 3, metrics=spelling).means) == keys


@pytest.mark.parametrize(
    ("spelling", "advice"),
    [
        ("precison@k", "mean precision"),
        ("P@0", "from 1"),
        ("P@", "cutoff"),
        ("P(rel=2)@10", "min-grade"),
        ("lift", "corpus"),
    ],
)
def test_bad_metrics(spelling, advice):
    with pytest.raises(InputError, match=advice):
        evaluate({"q": ["a"]}, {"q": "a"}, 3, metrics=spelling)


def test_ties_go_to_the_greater_id_and_report_their_range():
    result = evaluate({"q": {"10": 1.0, "9": 1.0, "Z": 1.0, "0": 0.5}}, {"q": "9"}, metrics="mrr,recall@3")
    assert result.means == {"mrr": 0.5, "recall@3": 1}
    assert result.metrics["mrr"].tie_range == pytest.approx((1 / 3, 1))
    assert result.metrics["recall@3"].tie_range is None
    assert "tied-scores" in codes(result)


def test_scores_keep_64_bits():
    assert evaluate({"q": {"a": 1 + 1e-12, "b": 1.0}}, {"q": "a"}, 1)["mrr@1"] == 1


def test_nan_is_an_error_only_where_it_decides():
    assert evaluate({"q": {"a": float("nan")}}, {"q": "a"}, 1)["mrr@1"] == 1
    with pytest.raises(InputError, match="NaN"):
        evaluate({"q": {"a": float("nan"), "b": 1.0}}, {"q": "a"}, 1)


def test_a_trec_rank_column_is_ignored_with_a_warning(write):
    result = evaluate(write("run", "q Q0 a 1 0.1 t\nq Q0 b 2 0.9 t\n"), {"q": "a"}, 2)
    assert result["mrr@2"] == 0.5
    assert "rank-against-score" in codes(result)


def test_ids_are_text():
    labels = {"q": ["7", "1e3"]}
    assert evaluate({"q": ["007", "1000", "7.0", 7]}, labels, 4)["mrr@4"] == 0.25


def test_every_status():
    results = [
        {"query_id": "ok", "results": ["a"]},
        {"query_id": "empty", "results": []},
        {"query_id": "error", "results": ["a"], "error": "timeout"},
        {"query_id": "none", "results": ["a"]},
        {"query_id": "stray", "results": ["a"]},
    ]
    labels = [{"query_id": query, "doc_id": "a"} for query in ("ok", "empty", "error", "missing")]
    labels += [{"query_id": "none", "doc_id": "a", "grade": 0}, {"query_id": "marked", "unanswerable": True}]
    result = evaluate(results, labels, 1)
    assert result.queries == {
        "total": 7,
        "ok": 1,
        "empty": 1,
        "missing": 1,
        "error": 1,
        "no_relevant": 2,
        "unlabelled": 1,
    }
    assert set(result.means.values()) == {1 / 4}
    assert {"query-errors", "missing-queries"} <= codes(result)
    rows = {row["query_id"]: row["metrics"] for row in result.to_dict(per_query=True)["per_query"]}
    assert (
        rows["none"] == rows["marked"] == {"precision@1": 0, "recall@1": None, "mrr@1": None, "ndcg@1": None}
    )
    assert set(rows["stray"].values()) == {None}
    assert set(evaluate(results, labels, 1, no_relevant="zero").means.values()) == {1 / 6}


def test_unanswerable_overrules_labels():
    labels = [{"query_id": "q1", "doc_id": "a"}, {"query_id": "q2", "doc_id": "a", "unanswerable": True}]
    result = evaluate({"q1": ["a"], "q2": ["a"]}, labels, 1, no_relevant="zero")
    assert set(result.means.values()) == {0.5}
    assert "unanswerable-with-labels" in codes(result)


def test_micro_means_ceilings_and_slices():
    queries = [{"query_id": "q1", "tags": "narrow; ALL"}, {"query_id": "q2", "tags": ["all"]}]
    result = evaluate(
        {"q1": ["a", "x"], "q2": ["a", "x"]}, {"q1": "a", "q2": list("abcd")}, 2, queries=queries
    )
    recall = result.metrics["recall@2"]
    assert (recall.mean, recall.micro, recall.ceiling) == (0.625, 0.4, 0.75)
    assert result.metrics["precision@2"].ceiling == 0.75
    assert {tag: (part.queries, part.metrics["recall@2"].mean) for tag, part in result.slices.items()} == {
        "all": (2, 0.625),
        "narrow": (1, 1),
    }
    assert codes(result) == {"precision-ceiling", "recall-ceiling"}
    assert list(result.per_query["warning"]) == [
        "With 1 relevant, precision@2 cannot exceed 0.5.",
        "With 4 relevant, recall@2 cannot exceed 0.5.",
    ]


def test_context_chars_counts_characters_or_offsets():
    results = {
        "q": [{"id": "a", "text": "héé"}, {"id": "b", "start": 5, "end": 15}, {"id": "c", "text": "late"}]
    }
    assert evaluate(results, {"q": "a"}, 2, metrics="context_chars@k,context_chars").means == {
        "context_chars@2": 13,
        "context_chars": 17,
    }
    with pytest.raises(InputError, match="'a' for query 'q' has none"):
        evaluate({"q": ["a"]}, {"q": "a"}, metrics="context_chars")


def test_lift_comes_with_prevalence():
    result = evaluate({"q": ["a", "x"]}, {"q": "a"}, 200, metrics="lift@2", corpus_size=100)
    assert (result["lift@2"], result.metrics["lift@2"].prevalence) == (50, 0.01)
    assert "k-above-corpus" in codes(result)


@pytest.mark.parametrize(
    ("returned", "labelled", "cause"),
    [
        ("FAQ-3", "faq-3", "letter case"),
        ("7.0", "7", "decimal point"),
        ("7", "7.0", "decimal point"),
        ("cafe\u0301", "caf\u00e9", "Unicode form"),
        ("kb:faq-3", "faq-3", "prefix"),
        ("12", "doc12", "prefix"),
        ("faq-3#2", "faq-3", "parent's doc_id"),
        ({"id": "5f2c", "metadata": {"chunk": "faq-3"}}, "faq-3", "--id-field metadata.chunk"),
    ],
)
def test_ids_with_a_cause_to_differ_are_an_error_even_on_one_query(returned, labelled, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        evaluate({"q": [returned]}, {"q": labelled}, 1)
    assert repr(labelled) in refusal.value.message


def test_id_field():
    results = {"q": [{"id": "5f2c", "metadata": {"chunk": "a"}}]}
    assert evaluate(results, {"q": "a"}, 1, id_field="metadata.chunk")["recall@1"] == 1


@pytest.mark.parametrize(
    ("returned", "labelled", "cause"), [("a#2", "a#1", "re-chunked"), ("007", "7", "leading zeros")]
)
def test_unmatched_ids_warn_on_nine_queries_and_stop_on_ten(returned, labelled, cause):
    def ask(count):
        return evaluate(dict.fromkeys(range(count), (returned,)), dict.fromkeys(range(count), labelled), 1)

    assert "ids-unmatched" in codes(ask(9))
    with pytest.raises(InputError, match=cause):
        ask(10)


def test_a_retriever_that_finds_only_other_queries_documents_scores_zero():
    results = {number: [f"d{number + 1}"] for number in range(12)}
    assert evaluate(results, {number: f"d{number}" for number in range(12)}, 1)["recall@1"] == 0


def test_no_query_in_common_is_an_error():
    with pytest.raises(InputError, match=r"(?s)'Q1'.*'q1'.*letter case"):
        evaluate({"Q1": ["a"]}, {"q1": "a"}, 1)


def test_some_queries_that_nearly_match_are_explained():
    result = harness.evaluate({"q1": ["a"], "Q2": ["a"]}, {"q1": "a", "q2": "a"}, 1)
    assert "letter case" in result.warnings[0].message
