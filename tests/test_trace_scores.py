"""Scores, comparisons and the gate from traces, and what they keep private."""

import csv
import json
from pathlib import Path

import pandas as pd
import pytest
from project import make_project
from spans import chain, export, reranker, retriever, span

import harness

LABELS = (
    "query_id,query,doc_id\nq1,How do refunds work?,a\nq2,C# client,b\nq3,C++ client,c\nq4,never asked,d\n"
)
TRAFFIC = [
    retriever("How do refunds work?", "ax"),
    retriever("  HOW do \N{FULLWIDTH LATIN SMALL LETTER R}efunds\twork ", "xy"),
    retriever("how do refunds work!", None, error="IndexDown: secret was asked"),
    retriever("c# client", "xb"),
    retriever("C++ client", None),
    retriever("secret question", "ab", name="search: Secret que"),
    retriever("Secret question?", "ab"),
    retriever("=secret()", "ab"),
    retriever(None, "ab"),
]


@pytest.fixture
def scored(write, score):
    def scored(records, *options, k=2):
        return score(write("e.jsonl", records), write("l.csv", LABELS), *(["--k", k] if k else []), *options)

    return scored


def test_requests_are_averaged_and_all_accounted_for(scored):
    outcome = scored(export(*TRAFFIC))
    assert outcome.means["recall@2"] == pytest.approx((1 / 3 + 1) / 2)
    assert outcome.means["mrr@2"] == pytest.approx((1 / 3 + 1 / 2) / 2)
    counts, traffic = outcome.report["queries"], outcome.report["traffic"]
    assert {key: size for key, size in counts.items() if size} == {
        "total": 7,
        "ok": 2,
        "unlabelled": 2,
        "unscorable": 2,
        "unseen": 1,
    }
    assert {key: size for key, size in traffic["requests"].items() if size} == {
        "total": 9,
        "ok": 3,
        "error": 1,
        "unlabelled": 3,
        "unscorable": 2,
    }
    assert traffic["coverage"] == pytest.approx(5 / 9)


def test_weight_by_traffic(scored):
    recall = scored(export(*TRAFFIC), "--weight", "traffic").report["metrics"]["recall@2"]
    assert (recall["mean"], recall["micro"]) == pytest.approx((2 / 4, 2 / 4))


def test_a_query_id_wins_over_the_text(scored):
    outcome = scored(
        export(
            chain(retriever("rewritten", "b"), query_id="q2"),
            retriever(None, "c", metadata='{"query_id": "q3"}'),
            retriever("How do refunds work?", "a", query_id="an id of the application's own"),
        )
    )
    assert (outcome.report["queries"]["ok"], outcome.means["recall@2"]) == (3, 1)
    assert "'q2'" in outcome.warnings["query-text-differs"]


def test_an_agents_other_lookups_do_not_inherit_the_id(scored):
    outcome = scored(
        export(chain(retriever("C# client", "b"), retriever("weather", "x", (3, 4)), query_id="q2"))
    )
    assert (outcome.means["recall@2"], outcome.report["queries"]["unlabelled"]) == (1, 1)


def test_a_text_that_two_queries_share_is_not_guessed(write, score):
    write("l.csv", "query_id,query,doc_id\n1,Bank,a\n2,bank,b\n")
    report = score(
        write("e.jsonl", export(retriever("bank", "b"), retriever("BANK", "a"))), "l.csv", "-k", 1
    ).report
    assert [each["cause"] for each in report["traffic"]["unscorable"]] == ["ambiguous-query"]
    assert report["queries"]["ok"] == 1


def test_k_from_each_request(scored):
    def asking(query, ids, k):
        return retriever(json.dumps({"query": query, "top_k": k}), ids)

    records = export(asking("C# client", "b", 1), asking("C# client", "xb", 4), asking("C++ client", "c", 2))
    report = scored(records, k=None).report
    precision = report["metrics"]["precision@k"]
    assert (report["k"], precision["mean"]) == (None, pytest.approx(((1 + 1 / 4) / 2 + 1 / 2) / 2))
    assert precision["micro"] == pytest.approx(2 / (2.5 + 2))
    scored(records + export(retriever("C# client", "b")), k=None).refused(
        "1 of the lists record no top_k", "--k"
    )


def test_nothing_to_score(scored, score, write):
    scored(export(retriever("secret", "a"))).refused("none of its 1 request asks", "--unlabelled")
    scored(export(retriever("C# client", None), retriever("C++ client", ""))).refused("nothing to score")
    write("e.jsonl", export(retriever("text", "a")))
    score("e.jsonl", write("qrels", "q1 0 a 1\n"), "-k", 1).refused("--queries")


def test_reranking_is_scored_beside_the_final_list(scored):
    trees = [chain(retriever("C# client", "xyb"), reranker("C# client", "xyb", ids)) for ids in ("bx", "yb")]
    traffic = scored(export(*trees, retriever("C++ client", "c"))).report["traffic"]
    stages = traffic["reranking"]
    assert (stages["requests"], stages["before"]["mrr@2"], stages["after"]["mrr@2"]) == (2, 0, 0.75)
    assert traffic["stages"] == {"reranker": 2, "retriever": 1}


def test_one_retriever_with_foreign_ids_is_warned_of(write, score):
    write("l.csv", "query,doc_id\n" + "".join(f"q{n},a\n" for n in range(10)))
    trees = [
        retriever(f"q{n}", ids, name=name) for n in range(10) for name, ids in (("faq", "a"), ("web", "w"))
    ]
    assert "'web'" in score(write("e.jsonl", export(*trees)), "l.csv", "-k", 1).warnings["ids-unmatched"]
    assert score("e.jsonl", "l.csv", "-k", 1, "--where", "span!=web").means["recall@1"] == 1


DAYS = [
    *export(
        chain(retriever("C# client", "b", (0, 10)), release="1.9"),
        retriever("C++ client", "c", (0, 30), release="1.9"),
    ),
    *export(retriever("C# client", "x", metadata='{"release": "1.10"}'), day=1, service="app", region="eu"),
]


@pytest.mark.parametrize(
    ("options", "requests"),
    [
        (["--since", "2027-01-02"], 1),
        (["--until", "2027-01-01"], 2),
        (["--until", "2027-01-01T01:00:01+01:00"], 1),
        (["--service", "app"], 1),
        (["--where", "release=1.9"], 2),
        (["--where", "release=1.9", "--where", "release=1.10"], 3),
        (["--where", "region!=eu"], 2),
        (["--where", "metadata.release=1.10", "--where", "region=eu"], 1),
    ],
)
def test_selection(scored, options, requests):
    assert scored(DAYS, *options).report["traffic"]["requests"]["total"] == requests


def test_a_selection_that_finds_nothing(scored):
    scored(DAYS, "--where", "release=2").refused("'1.10', '1.9'")
    assert "'ap'" in scored(DAYS, "--service", "shop", "--service", "ap").warnings["unknown-value"]
    scored(DAYS, "--by", "relase").refused("no request has 'relase'")
    scored(DAYS, "--since", "2030-01-01").refused("2027-01-01 00:00 to 2027-01-02")
    scored(DAYS, "--since", "last week").refused("no time")


def test_groups(scored, cli, write):
    groups = scored(DAYS, "--by", "release").report["traffic"]["groups"]
    assert [(each["value"], each["queries"], each["metrics"]["recall@2"]) for each in groups["day"]] == [
        ("2027-01-01", 2, 1),
        ("2027-01-02", 1, 0),
    ]
    assert {each["value"]: each["latency_ms"]["p50"] for each in groups["release"]} == {"1.9": 20, "1.10": 1}
    parts = write("a.jsonl", DAYS[:1]), write("b.jsonl", DAYS[1:])
    report = cli(
        "compare", *parts, "--by", "release", "--labels", "l.csv", "-k", 2, "--format", "json"
    ).report
    assert [run["name"] for run in report["runs"]] == ["release=1.9", "release=1.10"]
    assert [(each["queries"], each["baseline"], each["candidate"]) for each in report["comparisons"]][1] == (
        1,
        1,
        0,
    )


def test_the_python_api_selects_and_groups(write):
    traces = harness.read_traces(write("e.jsonl", DAYS), where={"release": "1.9"}, by="service")
    scores = harness.evaluate(traces, write("l.csv", LABELS), k=2)
    assert (scores["recall@k"], scores.traffic["groups"]["service"][0]["requests"]) == (1, 2)
    assert traces.requests["query"].tolist() == ["C# client", "C++ client"]


def test_unlabelled_queries_come_out_ready_for_labelling(scored, cli, score):
    scored(export(*TRAFFIC))
    assert cli("traces", "e.jsonl", "--labels", "l.csv", "--unlabelled", "new.csv").code == 0
    rows = list(csv.DictReader(Path("new.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["query"], row["requests"], row["doc_id"]) for row in rows] == [
        ("secret question", "2", ""),
        ("'=secret()", "1", ""),
    ]
    cli("traces", "e.jsonl", "--unlabelled", "new.csv").refused("exists")
    Path("new.csv").write_text(Path("new.csv").read_text("utf-8").replace(",,", ",a,"), "utf-8")
    assert score("e.jsonl", "new.csv", "-k", 2).report["traffic"]["requests"]["ok"] == 3


def graded(query, *grades):
    return retriever(
        query,
        "abc"[: len(grades)],
        **{
            f"retrieval.documents.{place}.document.metadata": json.dumps({"good": grade})
            for place, grade in enumerate(grades)
        },
    )


def test_relevance_that_documents_carry(write, cli):
    write(
        "e.jsonl",
        export(graded("one", False, True), graded("One?", 1, 1), graded("two", "no"), retriever("3", "a")),
    )
    outcome = cli("score", "e.jsonl", "--relevance-field", "good", "-k", 2, "--format", "json")
    assert outcome.means == {"precision@2": 0.75 / 2, "mrr@2": 0.75 / 2, "hit_rate@2": 0.5}
    assert (outcome.report["queries"]["ok"], outcome.report["queries"]["unlabelled"]) == (2, 1)
    write("e.jsonl", export(graded("one", 0.3, 0.8)))
    cli("score", "e.jsonl", "--relevance-field", "good", "-k", 2).refused("--min-grade")


def test_annotations_in_a_table(write, cli):
    records = export(retriever("one", "ab"))
    span_id = records[0]["resourceSpans"][0]["scopeSpans"][0]["spans"][0]["spanId"]
    rows = [
        ("fit", "LLM", 0, "relevant"),
        ("fit", "HUMAN", 0, "unrelated"),
        ("fit", "LLM", 1, "relevant"),
        ("tone", "LLM", 0, "yes"),
    ]
    frame = pd.DataFrame(rows, columns=["name", "annotator_kind", "document_position", "label"]).assign(
        span_id=span_id
    )
    frame.to_csv("a.csv", index=False)
    cli("score", write("e.jsonl", records), "a.csv", "-k", 2).refused("--annotation", "'fit', 'tone'")
    outcome = cli("score", "e.jsonl", "a.csv", "-k", 2, "--annotation", "fit", "--format", "json")
    assert (outcome.means["mrr@2"], outcome.warnings["model-labels"]) == (
        0.5,
        "Model-labelled: 1 of 2 annotations. Agreement with people is not measured.",
    )
    assert (
        harness.evaluate(records, frame[:3].set_index(["span_id", "document_position"]), k=2)["mrr@k"] == 0.5
    )


def test_annotations_that_do_not_fit(write, cli):
    records = export(chain(retriever("one", "abc"), reranker("one", "abc", "cb")))
    ranked = records[0]["resourceSpans"][0]["scopeSpans"][0]["spans"][1]["spanId"]

    def annotated(*rows):
        lines = "".join(f"{span_id},{place},{label}\n" for span_id, place, label in rows)
        table = write("a.csv", f"span_id,document_position,label\n{lines}")
        return cli("score", write("e.jsonl", records), table, "-k", 2, "--format", "json")

    annotated((ranked, 1, "relevant"), (ranked, 2, "relevant")).refused("position 2", "from 0")
    annotated((ranked, 0, "so-so")).refused("'so-so'")
    annotated((ranked, 0, 1), (ranked, 1, 5)).refused("--min-grade")
    outcome = annotated((ranked, "0.0", "relevant"), (ranked, 1, "NOT_PARSABLE"), ("ff", 0, "relevant"))
    assert (outcome.means["precision@2"], outcome.report["traffic"]["reranking"]) == (0.5, None)
    assert {"annotations-unmatched", "partly-annotated"} <= outcome.warnings.keys()


def production(seen=40, lost=0, failed=0, unscorable=0):
    """For the gated project. Each query is asked twice."""
    trees = [retriever(f"Text {n}?", ["y" if n < lost else f"d{n:02}", "x"]) for n in range(seen)] * 2
    trees += [retriever(f"text {n}", None, error="Down: secret") for n in range(failed)]
    return export(*trees, *[retriever("secret", None)] * unscorable, retriever("secret words", "x"))


@pytest.fixture
def gate(write, cli, process):
    make_project(write, cli)

    def gate(records, rules=""):
        write("suites/s.yaml", Path("suites/s.yaml").read_text().partition("gate:")[0] + f"gate: {{{rules}}}")
        return harness.gate("suites/s.yaml", results=write("e.jsonl", records)).to_dict()

    return gate


@pytest.mark.parametrize(
    ("traffic", "rules", "broken"),
    [
        ({"seen": 20}, "", {}),
        ({"seen": 19}, "", {"min_paired": "invalid"}),
        ({"seen": 10}, "min_paired: 0.25", {}),
        ({"seen": 10}, "min_paired: 11", {"min_paired": "invalid"}),
        ({"lost": 12}, "", {"max_drop": "fail"}),
        ({"failed": 1}, "max_lost: 0, must_pass: critical", {}),
        ({"failed": 30}, "", {"max_drop": "fail"}),
        ({"unscorable": 4}, "", {}),
        ({"unscorable": 5}, "", {"max_unscorable_rise": "invalid"}),
        ({}, "metrics: {latency_p95_ms: {max: 0.5}}", {"max": "fail"}),
    ],
)
def test_the_gate_on_traces(gate, traffic, rules, broken):
    report = gate(production(**traffic), rules)
    assert {each["kind"]: each["status"] for each in report["rules"] if each["status"] != "pass"} == broken
    assert report["verdict"] == next(iter(broken.values()), "pass")
    assert report["comparisons"][0]["queries"] == traffic.get("seen", 40)


def test_a_baseline_made_of_traces(gate, write, cli):
    yesterday = production(seen=30, failed=3, unscorable=10)
    accepted = harness.accept("suites/s.yaml", results=write("old.jsonl", yesterday), reason="production")
    baseline = "reports/baselines/s.jsonl"
    assert "secret" not in Path(baseline).read_text() and "Text" not in Path(baseline).read_text()
    assert harness.evaluate(baseline, suite="suites/s.yaml")["ndcg@k"] == pytest.approx(accepted["ndcg@k"])
    same = gate(yesterday)
    assert (same["verdict"], {each["change"] for each in same["comparisons"]}) == ("pass", {0})
    assert gate(production(lost=20))["verdict"] == "fail"
    replayed = harness.gate("suites/s.yaml", results="first.jsonl").to_dict()
    assert (replayed["verdict"], replayed["comparisons"][0]["queries"]) == ("pass", 30)


def test_no_report_holds_production_text(gate, write, cli, process):
    write(
        "e.jsonl",
        production(lost=12, failed=2, unscorable=1) + export(*TRAFFIC[5:], span("secret was asked")),
    )
    files = ["-o", "r.txt", "-o", "r.md", "-o", "r.json", "-o", "r.csv", "--per-query"]
    for command in (["score", "e.jsonl", "--by", "span"], ["compare", "first.jsonl", "e.jsonl"]):
        outcome = cli(*command, "--suite", "suites/s.yaml", *files)
        assert outcome.code == 0
        assert (
            "secret" not in "".join([outcome.err, *(path.read_text() for path in Path().glob("r.*"))]).lower()
        )
    outcome = process("gate", "suites/s.yaml", "--results", "e.jsonl", *files, "-o", "r.xml")
    assert outcome.code == 1
    assert "secret" not in "".join([outcome.err, *(path.read_text() for path in Path().glob("r.*"))]).lower()
    for format in ("table", "markdown"):
        assert "secret" not in cli("traces", "e.jsonl", "--format", format).out.lower()
    assert "secret words" in cli("traces", "e.jsonl", "--format", "json").out
    cli("score", "e.jsonl", "--suite", "suites/s.yaml", "--by", "input.value").refused("text of queries")
