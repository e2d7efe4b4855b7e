"""The likely cause of each miss."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from project import answers, make_project
from spans import chain, export, reranker, retriever

import harness

FILLER = [f"x{n}" for n in range(40)]


def chunks(*ids):
    return [{"id": each, "doc_id": each[0]} for each in ids]


def cause_of(results, relevant, **options):
    """Another query has a hit, so that the ids are known to match."""
    report = harness.evaluate({"q": results, "hit": ["h"]}, {"q": relevant, "hit": ["h"]}, **options)
    [row] = [each for each in report.to_dict(per_query=True)["per_query"] if each["query_id"] == "q"]
    assert report.causes == ({row["cause"]: 1} if row["cause"] else {})
    return row["cause"], row["found_at"]


@pytest.mark.parametrize(
    ("results", "relevant", "cause", "rank"),
    [
        (list("xyza"), ["a"], "just_below_k", 4),
        ([*FILLER[:12], "a"], ["a"], "just_below_k", 13),
        ([*FILLER[:13], "a"], ["a"], "far_below_k", 14),
        (list("xyz"), ["a"], "never_retrieved", None),
        (list("ayz"), ["a", "b"], "never_retrieved", None),
        (list("xyzwbva"), ["a", "b", "c"], "just_below_k", 5),
        ([], ["a"], "empty", None),
        (list("xxxxxxxa"), ["a"], "repeats", 8),
        (list("xxyzwa"), ["a"], "just_below_k", 6),
        (list("aab"), ["a", "c"], "repeats", None),
        # The list shows what would move up, and that is not it.
        (list("xxyzw"), ["a"], "never_retrieved", None),
        (chunks("x1", "x2", "y1", "a7"), ["a"], "repeats", 4),
        (["a#1", "x#1", "y#1"], ["a#2"], "wrong_chunk", None),
        (["a", "x", "y"], ["a_chunk_2"], "wrong_chunk", None),
        (chunks("a-1", "x-1", "y-1"), ["a-2"], "wrong_chunk", None),
        (chunks("a#1", "a#3", "a#4"), ["a#2"], "wrong_chunk", None),
        (["a#1", *FILLER, "a#2"], ["a#2"], "wrong_chunk", 42),
        (["x#1", "y#1", "z#1", "a#1"], ["a#2"], "never_retrieved", None),
        (["a", "x", "y", "b"], ["a", "b", "c", "d"], "just_below_k", 4),
        # Two of the three slots that earn nothing could only be filled from far below.
        ([*"xyza", *FILLER, *"bc"], list("abcdefg"), "far_below_k", 45),
        (["arxiv:1", "arxiv:3", "arxiv:4"], ["arxiv:2"], "never_retrieved", None),
        # Numbered documents are no chunks of one another.
        (["doc-1", "doc-3", "doc-4"], ["doc-2"], "never_retrieved", None),
        # A second chunk that is evidence wastes no slot.
        (chunks("a#1", "a#2", "x#1"), ["a#1", "a#2", "b#1"], "never_retrieved", None),
        # Neither the order nor the ceiling is a miss.
        (list("xya"), ["a"], None, None),
        (list("abcd"), list("abcde"), None, None),
    ],
)
def test_each_cause(results, relevant, cause, rank):
    assert cause_of(results, relevant, k=3) == (cause, rank)


def test_without_k_a_miss_is_told_at_the_lead_metrics_cutoff():
    assert cause_of(list("xya"), ["a"], metrics=["ndcg@2"]) == ("just_below_k", 3)
    assert cause_of(list("xya"), ["a"], metrics=["mrr"]) == (None, None)
    assert cause_of(list("xxz"), ["a"], metrics=["mrr"]) == ("never_retrieved", None)


def test_a_grade_below_min_grade_is_not_missed():
    assert cause_of(list("axyb"), {"a": 1, "b": 0}, k=3) == (None, None)


def causes(outcome):
    return {row["query_id"]: (row["cause"], row["found_at"]) for row in outcome.report["per_query"]}


def test_statuses_groups_and_each_lists_own_k(write, score):
    labels = "query_id,doc_id,group\ne,a,\nm,a,\ng,a,1\ng,b,1\nh,a,1\nh,b,1\nk,a,\n"
    results = [
        {"query_id": "e", "error": "timeout"},
        {"query_id": "g", "top_k": 2, "results": list("xb")},
        {"query_id": "h", "top_k": 2, "results": list("xyzba")},
        {"query_id": "k", "top_k": 30, "results": [*FILLER[:25], *FILLER[:10], "a"]},
    ]
    assert causes(score(write("r.jsonl", results), write("l.csv", labels), "--per-query")) == {
        "e": ("error", None),
        "m": ("missing", None),
        "g": (None, None),
        "h": ("just_below_k", 4),
        "k": ("repeats", 36),
    }


def test_the_corpus_tells_what_is_gone_and_which_document_a_chunk_is_of(write, cli):
    corpus = "chunk_id,doc_id,text\nu1,a,one\nu2,a,two\nu3,b,three\n"
    write("c.csv", corpus), write("l.csv", "query_id,doc_id\ngone,u9\nnear,u2\nfar,u3\nhit,u1\n")
    listed = [
        {"query_id": q, "results": [{"id": "u1", "doc_id": "a"}]} for q in ("gone", "near", "far", "hit")
    ]
    write("s.yaml", "k: 1\nlabels: l.csv\ncorpus: c.csv\n")
    command = ("score", write("r.jsonl", listed), "--suite", "s.yaml", "--per-query", "--format", "json")
    assert {q: cause for q, (cause, _) in causes(cli(*command)).items()} == {
        "gone": "not_in_corpus",
        "near": "wrong_chunk",
        "far": "never_retrieved",
        "hit": None,
    }
    # A corpus that goes by other ids says nothing.
    write("c.csv", "doc_id,text\nother,one\n")
    assert causes(cli(*command))["gone"] == ("never_retrieved", None)


def test_quotes(write, cli):
    write(
        "c.csv", "doc_id,text\na,The battery lasts a week. Returns take ten days.\nb,Nothing of use here.\n"
    )
    labels = "query_id,doc_id,quote\nedited,a,lasts a fortnight\nnear,a,Returns take ten days\n"
    write("l.csv", labels + "hit,a,The battery lasts\nfar,b,Nothing of use\n")
    first = {"id": "a#1", "doc_id": "a", "text": "The battery lasts a week."}
    listed = [{"query_id": q, "results": [first]} for q in ("edited", "near", "hit", "far")]
    write("s.yaml", "k: 1\nlabels: l.csv\ncorpus: c.csv\n")
    found = causes(
        cli("score", write("r.jsonl", listed), "--suite", "s.yaml", "--per-query", "--format", "json")
    )
    assert [found[q][0] for q in ("edited", "near", "hit", "far")] == [
        "not_in_corpus",
        "wrong_chunk",
        None,
        "never_retrieved",
    ]


def test_depth_shows_where_the_evidence_ranks(write):
    write("l.csv", "query_id,query,doc_id\nlow,low,a\nmoves,moves,a\nhit,hit,x\n")
    write("s.yaml", "k: 2\ndepth: 6\nlabels: l.csv\n")

    def search(query, k):
        return list("axyzvw" if query == "moves" and k > 2 else "xyzvaw")[:k]

    scores = harness.run_suite("s.yaml", retriever=search)
    assert scores.causes == {"just_below_k": 2}
    assert "found just below k, at rank 5" in repr(scores)
    assert "found only when more results are asked for, at rank 1" in repr(scores)


def test_a_reranker_that_drops_the_evidence(write, score):
    def request(query, found, kept):
        return chain(retriever(query, found), reranker(query, found, kept))

    trees = [request("fine", "axy", "ax"), request("dropped", "xyzb", "xy"), request("unfound", "xyz", "xy")]
    # The worst of a query's requests is the one that is explained.
    trees += [request("mixed", "dxy", "dx"), request("mixed", "dxy", "xy")]
    labels = write("l.csv", "query,doc_id\nunseen,z\nunfound,c\nmixed,d\nfine,a\ndropped,b\n")
    outcome = score(write("t.jsonl", export(*trees)), labels, "--k", "2", "--per-query")
    assert {q: cause for q, (cause, _) in causes(outcome).items()} == {
        "fine": None,
        "dropped": "reranker",
        "unfound": "never_retrieved",
        "mixed": "reranker",
        "unseen": None,
    }
    assert list(outcome.report["causes"].items()) == [("reranker", 2), ("never_retrieved", 1)]


def test_the_gate_counts_the_causes_of_what_fell(write, cli, process):
    make_project(write, cli)
    results = answers(lost=12)
    results[0]["results"] += [{"id": "d00", "text": "ten chars."}]
    command = ("gate", "suites/s.yaml", "--results", write("new.jsonl", results))
    outcome = process(*command)
    assert outcome.code == 1, outcome.err
    out = outcome.out
    assert "cause     found just below k, at rank 3" in out
    assert "queries fell: 11 never retrieved; 1 found just below k." in " ".join(out.split())


@given(
    st.lists(st.sampled_from("abcdefg"), max_size=12),
    st.sets(st.sampled_from("abcdh"), min_size=1),
    st.integers(1, 5),
)
def test_a_query_has_a_cause_just_when_its_precision_is_below_its_ceiling(results, relevant, k):
    cause, rank = cause_of(results, sorted(relevant), k=k)
    assert (cause is None) == (len(relevant & set(results[:k])) == min(len(relevant), k))
    if rank:
        assert rank > k and results[rank - 1] in relevant
        assert (cause == "repeats") == (len(set(results[:rank])) <= k)


def test_a_fall_is_explained_by_what_the_baseline_had():
    before = {"gone": list("axyb"), "order": list("axy"), "swap": list("acb")}
    after = {"gone": list("zxyb"), "order": list("xay"), "swap": list("bca")}
    labels = {"gone": ["a", "b"], "order": ["a", "b"], "swap": {"a": 3, "b": 1, "c": 1}}
    report = harness.compare({"old": before, "new": after}, labels=labels, k=2).to_dict()
    assert {row["query_id"]: row["cause"] for row in report["moved"]} == {
        "gone": "never_retrieved",
        "order": None,
        "swap": "just_below_k",
    }
    assert [(each["cause"], each["queries"]) for each in report["causes"]] == [
        ("just_below_k", 1),
        ("never_retrieved", 1),
    ]


def test_in_traces_a_query_has_the_cause_of_most_of_its_misses(write, score):
    def requests(query, lists, failures):
        failed = [chain(retriever(query, None, error="timeout")) for _ in range(failures)]
        return [*(chain(retriever(query, ids)) for ids in lists), *failed]

    trees = [*requests("outage", ["ax", "ax", "xy"], 3), *requests("poor", ["ax", "xy", "xy"], 1)]
    outcome = score(
        write("t.jsonl", export(*trees)),
        write("l.csv", "query,doc_id\noutage,a\npoor,a\n"),
        "--k",
        2,
        "--per-query",
    )
    assert [
        (row["status"], row["cause"], row["missed"], row["got"]) for row in outcome.report["per_query"]
    ] == [
        ("ok", "error", 4, []),
        ("ok", "never_retrieved", 3, ["x", "y"]),
    ]
