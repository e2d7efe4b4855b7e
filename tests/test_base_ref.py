"""Pull requests in a real git repository."""

import json
import shutil
from pathlib import Path

import pytest
from project import LABELS, QUERIES, SUITE, answers, commit, git, make_repository, retriever

import harness

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="needs git")
GATE = ("gate", "suites/s.yaml", "--base-ref", "main")


@pytest.fixture(autouse=True)
def repository(write, cli):
    make_repository(write, cli)


def gate(lost, base_ref="main"):
    return harness.gate("suites/s.yaml", results=answers(lost), base_ref=base_ref)


def test_fail_accept_pass(write, process):
    assert process(*GATE).code == 0
    write("app.py", retriever(10))
    commit()
    failed = process(*GATE)
    assert failed.code == 1
    assert "LOST  q00" in failed.out

    assert process("accept", "suites/s.yaml", "--reason", "Ten pages were retired").code == 0
    commit()
    passed = process(*GATE, "-o", "out.json")
    assert passed.code == 0
    assert (
        passed.out.index("Ten pages were retired")
        < passed.out.index("old baseline")
        < passed.out.index("-0.2500")
    )
    assert json.loads(Path("out.json").read_text())["accepted"]["comparisons"][1]["change"] == -0.25


def test_loosening_the_rule_instead_still_fails(write, process):
    write("app.py", retriever(10))
    write(
        "suites/s.yaml", SUITE + "gate: {metrics: {precision@k: null, recall@k: {max_drop: 1}, ndcg@k: null}}"
    )
    commit()
    assert process(*GATE[:2]).code == 0
    outcome = process(*GATE)
    assert outcome.code == 1
    assert "drops 3 rules" in outcome.out


def without_first_ten(text):
    return "".join(line for line in text.splitlines(keepends=True) if not line.startswith("q0"))


@pytest.mark.parametrize(
    "files",
    [
        {"labels/l.csv": without_first_ten(LABELS), "labels/q.csv": without_first_ten(QUERIES)},
        {"labels/l.csv": without_first_ten(LABELS)},
        {"labels/q.csv": QUERIES.replace("tags", "tags,unanswerable").replace("critical", "critical,yes")},
    ],
)
def test_taking_the_lost_queries_out_of_the_suite_still_fails(files, write, cli):
    for name, content in files.items():
        write(name, content)
    cli("freeze", "suites/s.yaml")
    assert gate(10, None).verdict == "pass"
    assert gate(10).verdict == "fail"
    assert gate(0).verdict == "pass"


def test_deleted_queries_are_still_replayed(write, cli, process):
    write("labels/l.csv", without_first_ten(LABELS)), write("labels/q.csv", without_first_ten(QUERIES))
    cli("freeze", "suites/s.yaml")
    assert process(*GATE).code == 0
    write("app.py", retriever(10))
    assert process(*GATE).code == 1


def test_removing_a_tag_or_allowing_inconclusive_does_not_help(write, cli):
    git("checkout", "main")
    write("suites/s.yaml", SUITE + "gate: {must_pass: [critical]}")
    commit()
    git("checkout", "-B", "change")
    write("labels/q.csv", QUERIES.replace("text 0,critical", "text 0,rest"))
    write("suites/s.yaml", SUITE + "gate: {must_pass: [critical], on_inconclusive: pass}")
    cli("freeze", "suites/s.yaml")
    assert gate(1, None)
    assert gate(1).verdict == "fail"


def test_added_labels_count_at_once(write, cli):
    write("labels/l.csv", LABELS + "".join(f"q0{n},y\n" for n in range(10)))
    cli("freeze", "suites/s.yaml")
    assert gate(10).verdict == "pass"


def test_a_new_query_needs_a_new_baseline(write, cli):
    write("labels/l.csv", LABELS + "q99,d00\n")
    cli("freeze", "suites/s.yaml")
    assert "lacks 1 query" in repr(gate(0))


def test_a_branch_that_is_behind_carries_no_new_acceptance(write):
    git("checkout", "main")
    for lost, reason in ((10, "worse"), (0, "better again")):
        git("branch", "-f", "change")
        harness.accept("suites/s.yaml", results=answers(lost), reason=reason)
        commit()
    git("checkout", "change")
    assert gate(10, None).verdict == "pass"
    assert gate(10).verdict == "fail"
    assert "merge main" in repr(gate(10))


def test_moving_the_suite_sheds_no_rule(write):
    Path("eval").mkdir()
    git("mv", "suites", "labels", "reports", "eval")
    write("eval/suites/s.yaml", SUITE + "gate: {metrics: {precision@k: null, recall@k: null, ndcg@k: null}}")
    assert harness.gate("eval/suites/s.yaml", results=answers(10), base_ref="main").verdict == "fail"


def test_a_label_can_be_given_alternatives_but_not_merged_with_another(write, cli):
    git("checkout", "main")
    write("labels/l.csv", LABELS + "q00,missed\n")
    cli("freeze", "suites/s.yaml")
    commit()
    write(
        "labels/l.csv",
        LABELS.replace("doc_id", "doc_id,group").replace("d00", "d00,g").replace("d01", "d01,g")
        + "q00,missed,g\nq01,other,g\n",
    )
    cli("freeze", "suites/s.yaml")
    assert gate(0).to_dict()["comparisons"][1]["candidate"] == 39.5 / 40


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("suites/s.yaml", SUITE + "gate: {max_lots: 1}"),
        ("suites/s.yaml", SUITE + "gate: {must_pass: [critcal]}"),
        ("reports/baselines/s.jsonl", "damaged"),
    ],
)
def test_a_fault_on_the_base_does_not_block_its_repair(path, content, write):
    git("checkout", "main")
    write(path, content)
    commit()
    git("checkout", "change")
    assert gate(0).verdict == "pass"
    assert gate(10).verdict == "fail"


def test_a_rule_that_will_fail_after_the_merge_is_pointed_out(write):
    write("suites/s.yaml", SUITE + "gate: {must_pass: [critcal]}")
    assert (gate(0).verdict, gate(0).warnings[0].code) == ("pass", "breaks-after-merge")


def test_a_ref_without_the_suite_is_said_so():
    git("checkout", "--orphan", "empty")
    git("rm", "-rf", ".")
    commit()
    git("checkout", "change")
    result = gate(0, "empty")
    assert result.verdict == "pass"
    assert "empty has no suite" in repr(result)
    assert gate(10, "empty").verdict == "fail"


@pytest.mark.parametrize("ref", ["mian", "--help"])
def test_an_unknown_ref_is_invalid(ref):
    assert gate(0, ref).verdict == "invalid"
