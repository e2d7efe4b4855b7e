import csv
import io
import json
import random
from pathlib import Path

import pytest
from conftest import ROOT, SHARED, needs_shared
from project import LABELS, QUERIES, answers, make_project

from harness.jobs.checking import check
from harness.jobs.gating import gate
from harness.jobs.replaying import Candidate

REFUNDS = (
    "Refunds are paid within fourteen days of the return. Shipping costs are never refunded. "
    "Gift cards cannot be exchanged for cash."
)
CORPUS = [
    {"doc_id": "refund-policy", "text": REFUNDS},
    {"doc_id": "guides/setup.md", "text": "Plug in the charger before you first switch the device on."},
    {"doc_id": "zh", "text": "退款会在收到退货之后的十四天内原路退回。运费不予退还。"},
    {"doc_id": "7", "text": "Seven."},
    {"doc_id": "blank", "text": " "},
]


@pytest.fixture
def found(write):
    """The findings for these labels, by code."""

    def found(labels, settings="", corpus=None):
        name = write("l.csv" if isinstance(labels, str) else "l.jsonl", labels)
        settings += f"\ncorpus: {write('c.jsonl', corpus)}" if corpus else ""
        findings = {}
        for each in check(write("s.yaml", f"k: 2\nrubric: It answers.\nlabels: {name}\n{settings}")).findings:
            findings.setdefault(each.code, []).append(each)
        return findings

    return found


def faults(findings):
    return {code for code, each in findings.items() if each[0].severity != "note"}


def tagged(size, relevant=1):
    """60 queries, of which `size` have the tag `billing`."""
    return [
        {"query_id": f"q{n}", "doc_id": f"d{n}-{m}", "tags": "billing" if n < size else "rest"}
        for n in range(60)
        for m in range(relevant)
    ]


def test_the_example_and_a_new_project_have_no_faults(cli, process):
    assert cli("init", "demo").code == 0
    report = process("check", "demo/suites/handbook.yaml", "--strict", "--format", "json").report
    assert [each["code"] for each in report["findings"]] == ["model-labels", "no-lock", "no-baseline"]
    assert (report["passed"], report["queries"], report["model_labels"]) == (True, 90, report["labels"])
    shipped = cli("check", ROOT / "suites/handbook.yaml", "--strict")
    assert shipped.code == 0
    assert "No faults in 90 queries" in shipped.out


def test_placeholders_are_found_without_a_corpus(found):
    (finding,) = found("query_id,doc_id,grade\na,nano,1\nb,N/A,1\nc,-,1\nd,none,0\n")["placeholder-labels"]
    assert (finding.place, finding.query_ids, finding.related) == ("l.csv:3", ["b", "c"], ["l.csv:4"])


def test_every_conflict_is_listed_with_its_lines_and_hides_no_other_fault(found):
    findings = found(
        "query_id,query,doc_id,grade,unanswerable\n"
        "a,first,7,1,\nb,second,7,2,\na,first,7,0,\nb,second,7,2,\nb,second,7,1,\n"
        "c,third,7,1,yes\nd,fourth,gone,1,\nd,other,7,1,\ne,fifth,7,0,yes\n",
        corpus=CORPUS,
    )
    assert [(each.place, each.related) for each in findings["conflicting-labels"]] == [
        ("l.csv:2", ["l.csv:4"]),
        ("l.csv:3", ["l.csv:5", "l.csv:6"]),
    ]
    assert findings["conflicting-labels"][0].message == "query 'a' grades '7' as 1, but line 4 says 0"
    for code, place in (
        ("unanswerable-with-labels", "l.csv:7"),
        ("document-not-in-corpus", "l.csv:8"),
        ("conflicting-query-text", "l.csv:8"),
    ):
        assert [(each.place, each.severity) for each in findings[code]] == [(place, "error")]


def test_conflicts_in_qrels_and_labels_in_a_mapping(write):
    write("l.qrels", "q 0 a 1\nq 0 b 1\nq 0 a 0\n"), write("l.json", '{"q": ["a"], "r": []}')
    first = check(write("s.yaml", "k: 1\nlabels: l.qrels")).findings[0]
    assert (first.code, first.place, first.related) == ("conflicting-labels", "l.qrels:1", ["l.qrels:3"])
    findings = check(write("s.yaml", "k: 1\nlabels: l.json")).findings
    assert [each.query_ids for each in findings if each.code == "no-relevant-label"] == [["r"]]


@pytest.mark.parametrize(
    ("one", "other", "same_label", "code"),
    [
        ("How do I reset my password?", "how do i  reset my password", True, "duplicate-queries"),
        ("如何重置密码\uff1f", "如何重置密码?", False, "duplicates-disagree"),
        ("How do I reset my password?", "How can I reset my password, please", False, "near"),
        ("How do I reset my password?", "how to reset password", False, "near"),
        ("How do I reset my password?", "How do I reset my pasword?", False, "near"),
        ("cancel my subscription", "cancel my subscirption", False, "near"),
        ("What's the refund policy?", "What are the refund policy", False, "near"),
        ("How do I reset my password?", "How do I reset my account password?", True, "near"),
        ("refund policy annual plans", "annual plan refund policy", True, "near"),
        ("请问怎么重置我的密码", "如何重置密码", False, "near"),
        ("球栉水母拥有的小触手叫什么", "球栉水母的小触手叫什么", True, "near"),
        ("What is C++?", "What is C#?", True, None),
        ("upgrade to version 1.5", "upgrade to version 15", True, None),
        (
            "what does error 404 mean on the login page",
            "what does error 500 mean on the login page",
            True,
            None,
        ),
        ("which plans include phone support", "which plans don't include phone support", True, None),
        ("price of the basic plan per month", "price of the premium plan per month", True, None),
        ("flights from Oslo to Rome", "flights from Rome to Oslo", False, None),
        ("capital of Gambia", "capital of Zambia", False, None),
        ("北京今天的天气怎么样", "上海今天的天气怎么样", True, None),
        ("???", "!!!", True, None),
    ],
)
def test_duplicates(found, one, other, same_label, code):
    findings = found(
        [
            {"query_id": "a", "query": one, "doc_id": "x"},
            {"query_id": "b", "query": "something else", "doc_id": "x"},
            {"query_id": "c", "query": other, "doc_id": "x" if same_label else "y"},
        ]
    )
    duplicates = [each for name in findings if "duplicate" in name for each in findings[name]]
    expected = [
        ("near-duplicate-queries" if code == "near" else code, ["a", "c"], "l.jsonl:1", ["l.jsonl:3"])
    ]
    assert [(each.code, each.query_ids, each.place, each.related) for each in duplicates] == expected * bool(
        code
    )
    assert all(("labels differ" in each.message) != same_label for each in duplicates)


def test_duplicates_whose_labels_contradict_each_other_are_errors(found):
    findings = found(
        "query_id,query,doc_id,grade,unanswerable\na,Why?,x,1,\nb,why,x,0,\nc,how,x,1,\nd,How,,,yes\n"
    )
    first, second = findings["duplicates-disagree"]
    assert "'x' has grade 0 at l.csv:3 and 1 at l.csv:2" in first.message
    assert (second.severity, second.query_ids) == ("error", ["c", "d"])


def test_planted_duplicates_are_found_among_many_from_one_template(found):
    draw = random.Random(0)
    names = ["".join(draw.choices("bcdfghklmnprtvz", k=9)) for _ in range(3000)]
    rows = [{"query_id": name, "query": f"what does the {name} plan cost", "doc_id": "x"} for name in names]
    for name, typo in zip(names[:20], names[20:40], strict=True):
        rows.append({"query_id": f"{name}+", "query": f"what does the {name} plan cost now", "doc_id": "x"})
        rows.append({"query_id": f"{typo}+", "query": f"what does the {typo[:-1]} plan cost", "doc_id": "y"})
    pairs = [each.query_ids for each in found(rows)["near-duplicate-queries"]]
    assert pairs == [[name, f"{name}+"] for name in names[:40]]


def test_missing_documents_come_with_the_nearest_id(found):
    ids = ["refund-polcy", "SETUP", "007", "8", "unlike-any", "zh", "blank"]
    rows = [{"query_id": f"q{n}", "doc_id": each, "grade": 1} for n, each in enumerate(ids)]
    findings = found([*rows, {"query_id": "q0", "doc_id": "old", "grade": 0}], corpus=CORPUS)
    assert [(each.place, each.severity, each.nearest) for each in findings["document-not-in-corpus"]] == [
        ("l.jsonl:1", "error", "refund-policy"),
        ("l.jsonl:2", "error", "guides/setup.md"),
        ("l.jsonl:3", "error", "7"),
        ("l.jsonl:4", "error", None),
        ("l.jsonl:5", "error", None),
        ("l.jsonl:8", "warning", None),
    ]
    assert [each.place for each in findings["empty-document"]] == ["l.jsonl:7"]


def test_another_corpus_altogether_is_one_finding(found):
    [finding] = found(tagged(0), corpus=CORPUS)["document-not-in-corpus"]
    assert "none of the 60 labelled ids" in finding.message


def test_chunk_ids_are_held_against_the_built_in_chunker(found):
    labels = "query_id,query,doc_id\na,one,refund-policy#3\nb,two,refund-policy#4\n"
    findings = found(labels, "retriever: {type: bm25, chunk_size: 55}", CORPUS)
    assert [(each.place, each.nearest) for each in findings["chunk-not-in-corpus"]] == [
        ("l.csv:3", "refund-policy#3")
    ]
    assert "1 chunk ('refund-policy#3')" in findings["chunk-labels"][0].message
    assert len(found(labels, "retriever: bm25", CORPUS)["chunk-not-in-corpus"]) == 2
    own = found(labels, "retriever: absent:search", CORPUS)  # It is not even imported.
    assert faults(own) == {"chunk-labels", "slice-too-small"}


def test_quotes_that_changed_moved_or_shifted(found):
    shipping = "Shipping costs are never refunded."
    quotes = [
        {"doc_id": "refund-policy", "quote": "shipping  COSTS are never refunded"},
        {"quote": "Plug in the charger"},
        {"doc_id": "refund-policy", "quote": "Refunds are paid within thirty days of the return."},
        {"quote": "退款会在收到退货之后的三十天内原路退回。"},
        {"doc_id": "zh", "quote": shipping},
        {"doc_id": "zh", "quote": "Nothing like it anywhere"},
        {"doc_id": "returns", "quote": shipping},
        {"doc_id": "refund-policy", "quote": shipping, "start": 0, "end": 34},
        {"doc_id": "refund-policy", "quote": shipping, "start": 53, "end": 87},
        {"doc_id": "7", "start": 2, "end": 60},
        {"doc_id": "7", "start": 2, "end": 6},
    ]
    findings = found([{"query_id": f"q{n}"} | each for n, each in enumerate(quotes)], corpus=CORPUS)
    assert {code: [(each.place, each.nearest) for each in findings[code]] for code in faults(findings)} == {
        "quote-not-in-corpus": [
            ("l.jsonl:3", "Refunds are paid within fourteen days of the return."),
            ("l.jsonl:4", "退款会在收到退货之后的十四天内原路退回。"),
            ("l.jsonl:5", "refund-policy"),
            ("l.jsonl:6", None),
        ],
        "document-not-in-corpus": [("l.jsonl:7", "refund-policy")],
        "stale-offsets": [("l.jsonl:8", "[53:87]")],
        "offsets-beyond-document": [("l.jsonl:10", None)],
    }


@pytest.mark.parametrize("overlap", [0, 4, 20])
@pytest.mark.parametrize("parent", [{"doc_id": "r"}, {}])
def test_a_quote_may_straddle_the_rows_of_a_chunked_corpus(found, overlap, parent):
    chunks = [
        {"id": "r1", "text": REFUNDS[:40]} | parent,
        {"id": "r2", "text": REFUNDS[40 - overlap :]} | parent,
    ]
    labels = [{"query_id": "a", "quote": REFUNDS[10:80]} | parent, {"query_id": "b", "quote": "Not in there"}]
    assert [each.query_ids for each in found(labels, corpus=chunks)["quote-not-in-corpus"]] == [["b"]]


@pytest.mark.parametrize(
    ("metric", "relevant", "ceiling"),
    [
        ("precision@k", 1, 0.5),
        ("recall@k", 4, 0.5),
        ("recall@1", 4, 0.25),
        ("map@k", 4, 0.5),
        ("f1@k", 1, 2 / 3),
        ("ndcg@k", 4, 1),
        ("complete@k", 4, 0),
        ("lift@k", 1, 50),
    ],
)
def test_a_floor_may_reach_its_ceiling_but_not_pass_it(found, metric, relevant, ceiling):
    def with_floor(floor):
        return found(
            tagged(0, relevant), f"corpus_size: 100\ngate: {{metrics: {{{metric}: {{min: {floor}}}}}}}"
        )

    assert not faults(with_floor(ceiling))
    assert f"scores {ceiling:.4f}" in with_floor(ceiling + 0.01)["floor-above-ceiling"][0].message


def test_rules_on_tags(found):
    rules = "gate: {must_pass: [biling], tags: {billing: {precision@k: {min: 0.6}}, nope: {mrr: {min: 0}}}}"
    findings = found(tagged(10), rules)
    assert [each.hint.split(" Correct")[0] for each in findings["unknown-tag"]] == [
        "The tags are 'billing', 'rest'.",
        "Did you mean billing?",
    ]
    assert "precision@2 [billing] min 0.6" in findings["floor-above-ceiling"][0].message
    assert "'billing'" in found(tagged(3))["small-slices"][0].message
    deep = found(tagged(3), "retriever: a:b\ngate: {metrics: {recall@9: {min: 0.1}, lift@k: {min: 1}}}")
    assert faults(deep) == {"cutoff-above-depth", "invalid-rule", "no-query-text"}


@pytest.mark.parametrize(("size", "verdict"), [(6, "inconclusive"), (7, "fail")])
def test_a_slice_is_too_small_just_when_the_gate_could_not_fail_it(found, cli, write, size, verdict):
    loose = ", ".join(f"{name}@k: {{max_drop: 0.5}}" for name in ("precision", "recall", "ndcg"))
    findings = found(
        tagged(size), f"gate: {{metrics: {{{loose}}}, tags: {{billing: {{mrr@k: {{max_drop: 0.2}}}}}}}}"
    )
    assert ("slice-too-small" in findings) == (verdict == "inconclusive")
    for name, lost in (("old.json", 0), ("new.json", size)):
        write(name, json.dumps({f"q{n}": ["x" if n < lost else f"d{n}-0"] for n in range(60)}))
    cli("freeze", "s.yaml"), cli("accept", "s.yaml", "--results", "old.json", "--reason", "first")
    assert gate("s.yaml", Candidate(["new.json"]), None).status == verdict


def test_lock_baseline_rubric_and_exit_codes(write, cli):
    def codes(*options):
        done = cli("check", "suites/s.yaml", "--format", "json", *options)
        findings = json.loads(done.out)["findings"]
        return done.code, [each["code"] for each in findings if each["severity"] != "note"]

    make_project(write, cli)
    write("app.py", "raise SystemExit(9)")
    assert codes() == (0, ["no-rubric"])
    assert codes("--strict") == (2, ["no-rubric"])
    write("labels/l.csv", LABELS + "new,d00\n"), write("labels/q.csv", QUERIES + "new,more,rest\n")
    assert codes() == (2, ["stale-lock", "unusable-baseline", "no-rubric"])
    assert "  query 'new' was added" in cli("check", "suites/s.yaml").out
    Path("suites/s.lock").unlink()
    results = write("r.jsonl", [*answers(), {"query_id": "new", "results": ["d00"]}])
    assert cli("accept", "suites/s.yaml", "--results", results, "--reason", "more").code == 0
    assert codes() == (0, ["no-lock", "no-rubric"])
    write("labels/l.csv", "query_id,doc_id,grade\na,b,high\n")
    assert codes() == (2, ["unreadable-labels", "no-rubric"])
    cli("check", "absent.yaml").refused("absent.yaml")
    cli("check", "suites/s.yaml", "-o", "labels/l.csv").refused("l.csv")


def test_model_labels_are_counted(found):
    findings = found("query_id,doc_id,source\na,x,model:judge\na,y,gpt-4o\nb,x,human\nc,x,\n")
    assert findings["model-labels"][0].message == "2 of 4 labels came from a model: 'model:judge', 'gpt-4o'"


def test_reports_shorten_only_for_people_and_keep_text_as_text(found, cli):
    rows = [{"query_id": f"\x1b[2J```@q{n}", "doc_id": "x", "grade": m} for n in range(30) for m in (0, 1)]
    found(rows)
    table = cli("check", "s.yaml", "-o", "r.md", "-o", "r.json", "-o", "r.csv")
    assert (table.code, table.out.count(" grades "), "\x1b" in table.out) == (2, 25, False)
    assert "And 5 more" in table.out
    assert cli("check", "s.yaml", "--all").out.count(" grades ") == 30
    assert "#### error: conflicting-labels (30)\n\n````text\n" in Path("r.md").read_text()
    findings = json.loads(Path("r.json").read_text())["findings"]
    assert len(findings) == len(list(csv.DictReader(io.StringIO(Path("r.csv").read_text())))) > 30
    assert all(each["place"] and each["hint"] for each in findings)


@needs_shared
@pytest.mark.parametrize(
    ("name", "expected"),
    [("clapnq", []), ("acord", ["near-duplicate-queries"]), ("cranfield", ["empty-document"])],
)
def test_public_sets_raise_few_alarms(write, name, expected):
    findings = check(write("s.yaml", f"k: 10\nrubric: x\nlabels: {SHARED / 'data' / name}")).findings
    assert [each.code for each in findings if each.severity != "note"] == expected
