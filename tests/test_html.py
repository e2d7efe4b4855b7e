"""What the HTML report says, for every kind of input. tests/test_html_page.py drives it in a browser."""

import json
import re
from html import unescape
from pathlib import Path

import pytest
from conftest import ROOT
from hypothesis import given, settings
from hypothesis import strategies as st
from project import answers, commit, make_project, make_repository
from spans import chain, export, retriever

import harness
from harness.report.html import run_views, table
from harness.scoring.curves import curves

SUITE = ROOT / "suites/handbook.yaml"


def data(html):
    tables = [json.loads(each) for each in re.findall('<script type="application/json">(.*?)</script>', html)]
    return [
        each | {"rows": [dict(zip(each["fields"], row, strict=False)) for row in each["rows"]]}
        for each in tables
    ]


def words(html):
    html = re.sub(r"(?s)<(script|style|svg)\b.*?</\1>", "", html)
    return " ".join(unescape(re.sub("<[^>]+>", " ", html)).split())


def hits(size, total=40):
    return {f"q{n}": ["a" if n < size else "x"] for n in range(total)}


@pytest.mark.parametrize(
    ("before", "after", "headline"),
    [
        (30, 10, "✕ Worse ndcg@1 fell from 0.750 to 0.250"),
        (10, 30, "✓ Better ndcg@1 rose from 0.250 to 0.750"),
        (30, 29, "! No clear change ndcg@1 fell from 0.750 to 0.725: could be chance"),
        (30, 30, "No change Every query scores as it did"),
    ],
)
def test_a_comparison_says_which_way_it_went(before, after, headline):
    runs = {"old": hits(before), "new": hits(after)}
    assert headline in words(harness.compare(runs, labels=hits(40), k=1).to_html())


@pytest.mark.parametrize(
    ("found", "k", "finding"),
    [
        (40, 4, "The ceiling: no retriever could do better."),
        (32, 4, "Mostly the ceiling."),
        (20, 4, "Both."),
        (1, 4, "Mostly the retriever."),
        (4, 1, "The retriever: there is no ceiling below 1."),
    ],
)
def test_it_says_whether_the_retriever_or_the_ceiling_is_at_fault(found, k, finding):
    assert f"Retriever or ceiling? {finding}" in words(harness.evaluate(hits(found), hits(40), k=k).to_html())


LISTS = st.lists(st.sampled_from("abcdefg"), max_size=8)
GRADES = st.dictionaries(st.sampled_from("abcdh"), st.integers(0, 2), min_size=1)


@settings(max_examples=25)
@given(st.lists(st.tuples(LISTS, GRADES), max_size=4), st.sampled_from(["skip", "zero"]))
def test_the_curves_are_the_scores_at_each_k(queries, no_relevant):
    results, labels = (
        {"hit": ["a"]} | {str(n): each[side] for n, each in enumerate(queries)} for side in (0, 1)
    )
    labels["hit"] = {"a": 1}
    scores = harness.evaluate(
        results, labels, k=3, metrics=["P@1,3,6", "recall@1,3,6"], no_relevant=no_relevant
    )
    drawn = curves(scores._scores, [1, 3, 6])
    for name in ("precision", "recall"):
        assert drawn[name] == pytest.approx([scores[f"{name}@{k}"] for k in (1, 3, 6)])
    assert drawn["precision_ceiling"] == pytest.approx(
        [scores.metrics[f"precision@{k}"].ceiling for k in (1, 3, 6)]
    )


@pytest.mark.parametrize("weight", ["query", "traffic"])
def test_the_curves_of_traces_weigh_requests_as_the_scores_do(write, weight):
    trees = [
        chain(retriever(query, ids)) for query, ids in [("p", "ax"), ("p", "xa"), ("p", "xy"), ("q", "bc")]
    ]
    path, labels = write("t.jsonl", export(*trees)), {"p": ["a"], "q": ["b", "c"], "unseen": ["d"]}
    scores = harness.evaluate(path, labels, k=2, metrics=["P@1,2"], weight=weight)
    assert curves(scores._scores, [1, 2])["precision"] == pytest.approx([scores["P@1"], scores["P@2"]])


def test_beyond_k_the_curves_take_the_deeper_call(write):
    (
        write("l.csv", "query_id,query,doc_id\nq,text,a\nq,text,b\n"),
        write("s.yaml", "k: 1\ndepth: 3\nlabels: l.csv\n"),
    )
    scores = harness.run_suite("s.yaml", retriever=lambda query, k: ["a"] if k == 1 else list("xab"))
    assert curves(scores._scores, [1, 2, 3])["recall"] == [0.5, 0.5, 1]


@pytest.mark.parametrize(
    "metrics",
    [["mrr"], ["judged@2"], ["context_chars@2"], ["map", "lift@1", "repeats@2"], ["precision"], ["P@500"]],
)
def test_any_metrics_make_a_report(metrics):
    runs = {
        name: {"q": [{"id": each, "text": each * 9} for each in ids]}
        for name, ids in (("a", "ax"), ("b", "xa"))
    }
    options = {"labels": {"q": ["a"]}, "metrics": metrics, "corpus_size": 9}
    scores = harness.evaluate(runs["b"], **options)
    for html in (scores.to_html(), harness.compare(runs, **options).to_html()):
        [shown] = data(html)
        assert shown["metrics"] == list(scores.means)
        assert shown["rows"][0]["now"] == pytest.approx(list(scores.means.values()), abs=1e-4)
        assert shown["texts"][:2] == ["x" * 9, "a" * 9]


def test_past_its_limits_it_keeps_what_matters_most_and_says_so(monkeypatch):
    monkeypatch.setattr(table, "MOST_ROWS", 30)
    before, after = hits(100, 100), hits(100, 100) | {"q77": ["x"], "q55": ["x", "a"]}
    compared = harness.compare({"a": before, "b": after}, labels=before, k=2)
    html = compared.to_html()
    assert [row["id"] for row in data(html)[0]["rows"][:3]] == ["q77", "q55", "q0"]
    assert "This table has the 30 that matter most of 100 queries" in words(html)

    long_ids = {q: [*ids, "<" * 150 + q] for q, ids in before.items()}
    monkeypatch.setattr(run_views, "MOST_BYTES", 12_000)
    html = harness.evaluate(long_ids, before, k=2).to_html()
    [shown] = data(html)
    assert len(re.search('application/json">(.*?)</script>', html)[1]) < 13_000
    assert 0 < len(shown["lists"]) < len(shown["rows"]) == 30
    assert f"only the first {len(shown['lists'])} open to their results" in words(html)


def test_results_that_change_after_scoring_do_not_change_the_report(write):
    path = write("r.jsonl", [{"query_id": "q", "results": [{"id": "a", "text": "first"}]}])
    scores = harness.evaluate(path, {"q": ["a"]}, k=1)
    assert data(scores.to_html())[0]["texts"][0] == "first"
    write(path, [{"query_id": "q", "results": [{"id": "b", "text": "second"}]}])
    assert set(data(scores.to_html())[0]["ids"]) == {"a"}
    Path(path).unlink()
    assert set(data(scores.to_html())[0]["ids"]) == {"a"}


def test_a_replay_shows_passages_but_saves_none(write):
    write("l.csv", "query_id,query,doc_id\nq,text,a\n"), write("s.yaml", "k: 1\nlabels: l.csv\n")
    scores = harness.run_suite(
        "s.yaml", retriever=lambda query, k: [{"id": "a", "text": "words"}], save="r.jsonl"
    )
    assert data(scores.to_html())[0]["texts"][0] == "words"
    assert "words" not in Path("r.jsonl").read_text()


def test_quotes_are_shown_as_evidence(write):
    labels = write("l.csv", "query_id,doc_id,quote\nq,a,ten days\nq,,a full week\n")
    [shown] = data(
        harness.evaluate({"q": [{"id": "a#1", "doc_id": "a", "text": "In ten days."}]}, labels, k=2).to_html()
    )
    evidence = [(shown["texts"][passage], cause) for passage, cause, *_ in shown["lists"][0]["evidence"]]
    assert evidence == [("a full week", "never_retrieved"), ("ten days", None)]


def test_the_example_takes_its_passages_from_the_corpus_and_comes_out_the_same_twice():
    scores = harness.run_suite(SUITE)
    html = scores.to_html()
    assert all(data(html)[0]["texts"])
    assert html == scores.to_html()
    assert not re.search("https?://", html)


def test_a_sweep_shows_every_setting_and_the_best_run(process):
    html = process("run", SUITE, "--vary", "k=1,5", "--format", "html").out
    assert "Best by ndcg@k k=5" in words(html)
    assert data(html)[0]["metrics"][0] == "precision@5"


def test_an_invalid_gate_says_why(write, cli):
    make_project(write, cli)
    Path("reports/baselines/s.jsonl").unlink()
    text = words(harness.gate("suites/s.yaml").to_html())
    assert "✕ Invalid" in text and "harness accept" in text


def test_a_new_baseline_is_shown_against_the_old(write, cli):
    make_repository(write, cli)
    results = write("new.jsonl", answers(lost=12))
    assert cli("accept", "suites/s.yaml", "--results", results, "--reason", "A cheaper index").code == 0
    commit()
    html = harness.gate("suites/s.yaml", results=results, base_ref="main").to_html()
    assert "This change accepts a new baseline: A cheaper index" in words(html)
    assert sum(row["lost"] for row in data(html)[0]["rows"]) == 12


def test_to_html_writes_only_html_files(write):
    labels = write("l.csv", "query_id,doc_id\nq,a\n")
    with pytest.raises(harness.InputError, match="End the name"):
        harness.evaluate({"q": ["a"]}, labels, k=1).to_html(labels)


def test_missing_answers_are_in_the_headline():
    runs = {"old": hits(20), "new": {q: ids for q, ids in hits(20).items() if q != "q39"}}
    text = words(harness.compare(runs, labels=hits(40), k=1).to_html())
    assert "! Incomplete" in text and "In new, 1 query failed or had no answer" in text


def test_of_several_candidates_a_clear_change_leads():
    runs = {"old": hits(10), "same": hits(9), "best": hits(30)}
    assert "✓ Better 1 of 2 candidates: best" in words(harness.compare(runs, labels=hits(40), k=1).to_html())


def test_unjudged_results_count_down_to_k_and_both_kinds_of_evidence_are_listed():
    judged = [f"d{n}" for n in range(60)]
    [shown] = data(harness.evaluate({"q": [*judged[:29], "x"]}, {"q": judged}, k=30).to_html())
    assert shown["rows"][0]["unjudged"] == 1
    assert [item[1] for item in shown["lists"][0]["evidence"]] == ["never_retrieved"] * 10 + [None] * 10


@pytest.mark.parametrize(("label", "mark"), [("a", "repeat"), ("a#1", "unjudged")])
def test_a_second_chunk_is_a_repeat_only_where_labels_name_documents(label, mark):
    results = {"q": [{"id": f"a#{n}", "doc_id": "a"} for n in (1, 2)]}
    [shown] = data(harness.evaluate(results, {"q": [label]}, k=2).to_html())
    assert [shown["marks"][item[1]] for item in shown["lists"][0]["now"]] == ["relevant", mark]


def test_no_bar_of_relevant_counts_lies_on_both_sides_of_k():
    labels = {f"q{size}": [f"d{n}" for n in range(size)] for size in (9, 10, 11, 200)}
    text = words(harness.evaluate({q: ["d0"] for q in labels}, labels, k=10).to_html())
    assert "relevant queries 3 to 9 1 10 to 16 2" in text
