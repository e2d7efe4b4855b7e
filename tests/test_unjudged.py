"""`compare` and `gate` say when unjudged results could decide."""

import json

import pytest
from spans import export, retriever

import harness

CODE = "unjudged-could-decide"
QUERIES = range(20)


def run(lists):
    """A labelled id comes last, or the run would be refused as one of another corpus."""
    return "".join(json.dumps({"query_id": f"q{n}", "results": [*lists(n), "a"]}) + "\n" for n in QUERIES)


def labels(*grades):
    return "query_id,doc_id,grade\n" + "".join(
        f"q{n},{doc},{grade}\n" for n in QUERIES for doc, grade in grades
    )


def doubts(report):
    return [each["message"] for each in report["warnings"] if each["code"] == CODE]


@pytest.fixture
def both(write, cli):
    def ask(grades, old, new, gate=""):
        write("l.csv", labels(*grades))
        write("s.yaml", f"k: 2\nlabels: l.csv\n{gate}")
        write("old.jsonl", run(old))
        write("new.jsonl", run(new))
        cli("freeze", "s.yaml")
        harness.accept("s.yaml", results="old.jsonl", reason="first")
        compared = cli("compare", "old.jsonl", "new.jsonl", "--suite", "s.yaml", "--format", "json")
        return compared.report, harness.gate("s.yaml", results="new.jsonl").to_dict()

    return ask


def test_a_fall_that_rests_on_unjudged_results(both):
    compared, gated = both([("a", 1), ("b", 0)], lambda n: ["a", "b"], lambda n: ["x", "y"])
    assert gated["verdict"] == "fail"
    assert "if the 40 unjudged results that the candidate ranks higher were relevant" in doubts(gated)[0]
    assert "it would be pass" in doubts(gated)[0]
    assert "precision@2 changed by -0.5000" in doubts(compared)[0]
    assert "it would be +0.5000" in doubts(compared)[0]


def test_a_pass_that_rests_on_unjudged_results(both):
    compared, gated = both([("a", 1), ("b", 0)], lambda n: ["a", "x"], lambda n: ["a", "b"])
    assert gated["verdict"] == "pass"
    assert "the baseline ranks higher were relevant, it would be fail" in doubts(gated)[0]
    assert "it would be -0.5000" in doubts(compared)[0]


def test_a_floor_that_shared_unjudged_results_could_meet(both):
    gate = "gate: {metrics: {precision@k: {min: 0.9}}}"
    compared, gated = both([("a", 1), ("c", 1), ("b", 0)], lambda n: ["a", "x"], lambda n: ["a", "x"], gate)
    assert "that the candidate returns were relevant, it would be pass" in doubts(gated)[0]
    assert not doubts(compared)


@pytest.mark.parametrize(
    ("grades", "new"),
    [
        ([("a", 1)], lambda n: ["x", "y"]),
        ([("a", 1), ("b", 0), ("c", 0)], lambda n: ["c", "b"]),
        ([("a", 1), ("b", 0), ("c", 0)], lambda n: ["c", "b", "x"]),
        ([("a", 1), ("b", 0), ("c", 0)], lambda n: ["c", "x" if n == 0 else "b"]),
    ],
    ids=["no negatives", "all judged", "unjudged below k", "too few to matter"],
)
def test_a_fall_that_stands(both, grades, new):
    compared, gated = both(grades, lambda n: ["a", "b"], new)
    assert gated["verdict"] == "fail"
    assert doubts(compared) == doubts(gated) == []


def test_two_chunks_of_an_unjudged_document_are_one_doubt(both):
    def chunks(*docs):
        return lambda n: [{"id": f"{doc}#{at}", "doc_id": doc} for at, doc in enumerate(docs)]

    _, gated = both([("a", 1), ("b", 0)], chunks("a", "b"), chunks("x", "x"))
    assert "the 20 unjudged results" in doubts(gated)[0]


def test_it_looks_as_deep_as_the_metric(write, cli):
    known = [f"n{n}" for n in range(29)]
    write("l.csv", labels(("a", 1), *((doc, 0) for doc in known)))
    write("old.jsonl", run(lambda n: [*known, "a"]))
    write("new.jsonl", run(lambda n: [*known[1:], "x", "y"]))
    result = cli("compare", "old.jsonl", "new.jsonl", "--labels", "l.csv", "-m", "P@30", "--format", "json")
    assert "the 40 unjudged results" in doubts(result.report)[0]


def test_every_request_of_a_query_is_looked_at(write, cli):
    write("l.csv", labels(("a", 1), ("b", 0)).replace("query_id", "query"))
    write("old.jsonl", export(*(retriever(f"q{n}", "ab") for n in QUERIES)))
    write("new.jsonl", export(*(retriever(f"q{n}", ids) for n in QUERIES for ids in ("ab", "xy", "zb"))))
    result = cli("compare", "old.jsonl", "new.jsonl", "--labels", "l.csv", "--k", 2, "--format", "json")
    assert "the 60 unjudged results" in doubts(result.report)[0]
    assert "it would be +0.1667" in doubts(result.report)[0]
