"""The suite file and its lock."""

import json
from pathlib import Path

import pytest

import harness

SUITE = "name: s\nk: 2\nlabels: ../labels/l.csv\nqueries: ../labels/q.csv\nrubric: It states the answer.\n"
LABELS = "query_id,doc_id,grade,group\nq1,a,1,g\nq1,b,2,g\nq2,c,1,\n"
QUERIES = 'query_id,query,tags,unanswerable\nq1,"two\nlines",x;y,\nq2,second,,\nq3,third,,true\n'
FILES = {"suites/s.yaml": SUITE, "labels/l.csv": LABELS, "labels/q.csv": QUERIES}


@pytest.fixture
def use(write, cli):
    for name, content in FILES.items():
        write(name, content)
    write("r.json", '{"q1": ["a"], "q2": ["x", "c"]}')
    return lambda *options: cli("score", "r.json", "--suite", "suites/s.yaml", "--format", "json", *options)


@pytest.fixture
def frozen(use, cli):
    assert cli("freeze", "suites/s.yaml").code == 0
    return use


def test_a_suite_gives_k_and_options_override_it(use):
    report = use().report
    assert (report["k"], report["k_source"], report["suite"]) == (
        2,
        "the suite",
        {"name": "s", "frozen": False},
    )
    assert report["metrics"]["mrr@2"]["mean"] == 0.75
    assert use("--k", 1).report["k_source"] == "--k"
    assert use("--min-grade", 2).means["recall@2"] == 0


def test_the_lock_ignores_how_content_is_written(frozen, write, cli):
    lock = Path("suites/s.lock").read_bytes()
    write("labels/q.csv", "\ufeff" + QUERIES.replace("x;y", "y; x").replace("\n", "\r\n"))
    rows = [("q2", "c", None, None), ("q1", "b", 2.0, "g"), ("q1", "a", 1, "g"), ("q1", "a", 1, "g")]
    write(
        "labels/l.jsonl",
        [dict(zip(("query_id", "doc_id", "grade", "group"), row, strict=True)) for row in rows],
    )
    suite = SUITE.replace("l.csv", "l.jsonl").replace("It states", "|\n  It\n  states")
    write("suites/s.yaml", f"# A note\n{suite}min_grade: 1\nretriever: {{type: bm25}}\n")
    assert frozen().report["suite"]["frozen"]
    assert "already frozen" in cli("freeze", "suites/s.yaml").err
    assert Path("suites/s.lock").read_bytes() == lock
    write("suites/s.lock", lock.replace(b"\n", b"\r\n"))
    assert frozen().report["suite"]["frozen"]


@pytest.mark.parametrize(
    ("file", "old", "new", "told"),
    [
        ("labels/l.csv", "q2,c,1", "q2,c,2", "query 'q2': label 'c': grade was 1, is now 2"),
        ("labels/l.csv", "q1,a,1,g\n", "", "query 'q1': label 'a' was removed"),
        ("labels/l.csv", "q2,c,1,\n", "q2,c,1,\nq2,d,0,\n", "query 'q2': label 'd' was added"),
        ("labels/l.csv", "a,1,g", "a,1,", "label 'a': group was 'g', is now not set"),
        ("labels/q.csv", "second", "Second", "query 'q2': text was 'second', is now 'Second'"),
        ("labels/q.csv", "x;y", "x", "query 'q1': tags"),
        ("labels/q.csv", "second,,", "second,,yes", "query 'q2': unanswerable"),
        ("labels/q.csv", "q3,", "q4,", "query 'q3' was removed\n  query 'q4' was added"),
        ("suites/s.yaml", "k: 2", "k: 3", "k was 2, is now 3"),
        ("suites/s.yaml", "k: 2", "k: 2\nmin_grade: 2", "min_grade was 1, is now 2"),
        ("suites/s.yaml", "states", "hints at", "rubric"),
    ],
)
def test_a_changed_suite_is_refused_until_frozen_again(file, old, new, told, frozen, write, cli, process):
    write(file, FILES[file].replace(old, new))
    frozen().refused(told, "harness freeze suites/s.yaml")
    assert told in cli("freeze", "suites/s.yaml").err
    assert frozen().report["suite"]["frozen"]


def test_run_refuses_a_changed_suite_before_it_loads_the_retriever(frozen, write, process):
    write("labels/l.csv", LABELS + "q2,d,1,\n")
    process("run", "suites/s.yaml", "--retriever", "absent:search").refused("label 'd' was added")


@pytest.mark.parametrize(
    "damage", ["", '<<<<<<< HEAD\n{"schema": 1}\n', '{"schema": 1}\n', '{"schema": 1}\n[]\n']
)
def test_a_damaged_lock_is_refused_and_can_be_rewritten(damage, frozen, write, cli):
    write("suites/s.lock", damage)
    frozen().refused("s.lock", "damaged")
    assert cli("freeze", "suites/s.yaml").code == 0
    assert frozen().report["suite"]["frozen"]


def test_freeze_leaves_another_tools_lock_alone(use, write, cli):
    write("suites/s.lock", "version = 1\n")
    cli("freeze", "suites/s.yaml").refused("not a suite's lock")
    assert Path("suites/s.lock").read_text() == "version = 1\n"


def test_a_change_deep_in_a_long_text_is_shown(use, write, cli):
    write("suites/s.yaml", SUITE.replace("It states", "word " * 40 + "before " + "word " * 40))
    cli("freeze", "suites/s.yaml")
    write("suites/s.yaml", SUITE.replace("It states", "word " * 40 + "after " + "word " * 40))
    use().refused("word before word", "word after word")


def test_values_are_read_as_people_mean_them(use, write, cli):
    suite = (
        SUITE.replace("k: 2", "k: 010")
        .replace("name: s", "name: no")
        .replace("It states the answer.", '"\\ud83d\\ude00"')
    )
    write("suites/s.yaml", suite + "metrics: [recall@1,k, mrr]\nretriever: bm25\nmin_grade: 5e-1\n")
    assert cli("freeze", "suites/s.yaml").code == 0
    report = use().report
    assert (report["suite"]["name"], report["min_grade"]) == ("no", 0.5)
    assert list(report["metrics"]) == ["recall@1", "recall@10", "mrr"]


def test_a_newer_lock_is_neither_read_nor_replaced(frozen, write, cli):
    write("suites/s.lock", [{"schema": 2}])
    frozen().refused("Upgrade")
    cli("freeze", "suites/s.yaml").refused("Upgrade")
    assert json.loads(Path("suites/s.lock").read_text()) == {"schema": 2}


@pytest.mark.parametrize(
    ("text", "phrases"),
    [
        (SUITE.replace("labels:", "lables:"), ["s.yaml:3", "'lables'", "Did you mean labels?"]),
        (SUITE + "k: 3\n", ["s.yaml:6", "already set on line 2"]),
        (SUITE.replace("k: 2", "k: 0"), ["s.yaml:2", "k is 0"]),
        (SUITE.replace("k: 2", "k: yes"), ["s.yaml:2", "k is 'yes'"]),
        (SUITE + "retriever:\n  type: bm25\n  chunksize: 5\n", ["s.yaml:8", "Did you mean chunk_size?"]),
        (SUITE + "retriever: {type: bm52}\n", ["s.yaml:6", "bm52", "'bm25'"]),
        (SUITE + "retriever: {type: python}\n", ["s.yaml:6", "lacks target"]),
        (SUITE + "retriever: {type: bm25, chunk_size: 5, chunk_overlap: 5}\n", ["s.yaml:6", "overlap"]),
        (SUITE + "metrics: [recal@k]\n", ["s.yaml:6", "Did you mean recall?"]),
        (SUITE + "corpus: a: b\n", ["s.yaml:6", "corpus: a: b"]),
        ("k: 1\na: &a [*a]\n", ["s.yaml:2", "inside what it names"]),
        ("k: !!python/object/apply:os.getcwd []\n", ["s.yaml:1"]),
        (SUITE.replace("l.csv", "k.csv"), ["labels is '../labels/k.csv'", "Did you mean"]),
        (SUITE + "chunk_size: 5\n", ["s.yaml:6", "belongs under retriever"]),
        ("k: 2\n", ["lacks labels"]),
        ("", ["empty"]),
    ],
)
def test_faults_in_the_suite_file(text, phrases, use, write):
    write("suites/s.yaml", text)
    use().refused(*phrases)


def test_a_key_that_starts_with_x_holds_anchors(write):
    (
        write("l.csv", "query_id,query,doc_id\nq,text,a\n"),
        write("s.yaml", "x-size: &size 3\nk: *size\nlabels: l.csv\n"),
    )
    assert harness.run_suite("s.yaml", retriever=lambda query, k: ["a"]).k == 3
