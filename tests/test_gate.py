"""`accept` and `gate` on a suite of 40 queries, each with one relevant document."""

import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import cmarkgfm
import pytest
from conftest import ROOT, SHARED, needs_shared
from project import LABELS, SUITE, answers, make_project

import harness


@pytest.fixture
def project(write, cli):
    make_project(write, cli)

    def rules(text):
        write("suites/s.yaml", f"{SUITE}gate: {text}\n")

    return rules


def gate(results, **options):
    return harness.gate("suites/s.yaml", results=results, **options)


def statuses(result):
    return {rule["rule"]: rule["status"] for rule in result.to_dict()["rules"] if rule["status"] != "pass"}


def codes(result):
    return {warning.code for warning in result.warnings}


@pytest.mark.parametrize(
    ("lost", "verdict", "code"),
    [(0, "pass", 0), (1, "inconclusive", 3), (5, "inconclusive", 3), (6, "fail", 1)],
)
def test_verdicts_and_exit_codes(lost, verdict, code, project, write, process):
    """Six losses have p = 1 / 64, and three metrics share the 0.05."""
    outcome = process("gate", "suites/s.yaml", "--results", write("r.jsonl", answers(lost)), "-o", "out.json")
    report = json.loads(Path("out.json").read_text())
    assert (outcome.code, report["verdict"], outcome.out.split(":")[0]) == (code, verdict, verdict.upper())
    assert len(report["lost"]) == lost
    assert ("harness accept suites/s.yaml" in outcome.out) == bool(lost)


def test_a_fall_of_exactly_max_drop_passes(project):
    project("{metrics: {recall@k: {max_drop: 0.075}, precision@k: null, ndcg@2: {max_drop: null}}}")
    assert gate(answers(3)).verdict == "pass"
    assert gate(answers(4)).verdict == "inconclusive"
    assert gate(answers(5)).verdict == "fail"  # Alone in its family, 1 / 32 is enough.


def test_inconclusive_can_be_let_through_but_fail_cannot(project):
    project("{on_inconclusive: pass}")
    assert (gate(answers(2)).verdict, gate(answers(2)).exit_code, bool(gate(answers(2)))) == (
        "inconclusive",
        0,
        True,
    )
    assert not gate(answers(9))


def test_other_limits_leave_the_default_max_drop_in_force(project):
    project("{metrics: {recall@k: {min: 0.1}, mrr@k: {min: 0.1}}}")
    assert set(statuses(gate(answers(9)))) == {
        f"{name}@2 max_drop 0.02" for name in ("precision", "recall", "ndcg")
    }


@pytest.mark.parametrize(
    ("rules", "broken"),
    [
        ("{metrics: {recall@k: {min: 0.98}}}", {"recall@2 min 0.98": "fail"}),
        ("{metrics: {recall@k: {min: 0.975}}}", {}),
        ("{metrics: {precision@k: {min: 0.6}}}", {"precision@2 min 0.6": "invalid"}),
        ("{metrics: {mrr@k: {min: 80}}}", {"mrr@2 min 80": "invalid"}),
        ("{metrics: {context_chars@k: {max: 19}}}", {"context_chars@2 max 19": "fail"}),
        ("{metrics: {latency_p95_ms: {max: 37}}}", {"latency_p95_ms max 37": "fail"}),
        ("{metrics: {latency_p95_ms: {max: 38}}}", {}),
        ("{max_lost: 0}", {"max_lost 0": "fail"}),
        ("{max_lost: 1}", {}),
        ("{must_pass: [critical]}", {"must_pass critical": "fail"}),
        ("{must_pass: rest}", {}),
        ("{must_pass: [critcal]}", {"must_pass critcal": "invalid"}),
        ("{tags: {critical: {recall@k: {min: 0.95}}}}", {"recall@2 [critical] min 0.95": "fail"}),
        (
            "{tags: {critical: {recall@k: {max_drop: 0.05}}}}",
            {"recall@2 [critical] max_drop 0.05": "inconclusive"},
        ),
        ("{tags: {rest: {recall@k: {max_drop: 0}}}}", {}),
        ("{tags: {gone: {recall@k: {max_drop: 0}}}}", {"recall@2 [gone] max_drop 0": "invalid"}),
    ],
)
def test_each_rule_when_one_critical_query_is_lost(rules, broken, project):
    project(rules)
    result = gate(answers(1))
    by_default = {f"{name}@2 max_drop 0.02": "inconclusive" for name in ("recall", "ndcg")}
    assert statuses(result) == by_default | broken
    assert result.verdict == next(iter(broken.values()), "inconclusive")


def test_failed_queries_are_never_dropped(project):
    results = [{"query_id": "q00", "error": "timeout"}, *answers()[1:]]
    assert statuses(gate(results))["max_errors 0"] == gate(results).verdict == "invalid"
    project("{max_errors: 1}")
    assert gate(results).verdict == "inconclusive"
    assert gate(answers()[20:]).verdict == "fail"


def test_a_rise_passes_and_asks_for_a_new_baseline(project):
    harness.accept("suites/s.yaml", results=answers(39), reason="bad start")
    result = gate(answers())
    assert result.verdict == "pass"
    assert {"stale-baseline", "rule-cannot-fire"} <= codes(result)


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new, 1))


BASELINE = "reports/baselines/s.jsonl"


@pytest.mark.parametrize(
    ("spoil", "refreeze", "told"),
    [
        (lambda: Path(BASELINE).unlink(), False, "no baseline"),
        (lambda: Path(BASELINE).write_text(""), False, "not a baseline"),
        (lambda: edit(BASELINE, '"id": "d00"', '"id": "x"'), False, "edited"),
        (lambda: edit(BASELINE, "\n", "\n<<<<<<< HEAD\n"), False, "damaged"),
        (lambda: edit(BASELINE, '"schema": 1', '"schema": 2'), False, "format 2"),
        (lambda: Path("suites/s.lock").unlink(), False, "not frozen"),
        (lambda: edit("labels/l.csv", "d00", "d01"), False, "changed since it was frozen"),
        (lambda: edit("suites/s.yaml", "k: 2", "k: 3"), True, "accepted at 2"),
        (lambda: edit("labels/l.csv", "q00,", "new,d00\nq00,"), True, "lacks 1 query"),
        (lambda: edit("labels/q.csv", "text 0,", "other,"), True, "another wording"),
        (lambda: edit("suites/s.yaml", "k: 2", "k: 2\ngate: {max_lots: 1}"), False, "max_lots"),
        (
            lambda: edit("suites/s.yaml", "k: 2", "k: 2\ngate: {metrics: {recall@9: {min: 0}}}"),
            False,
            "longer lists",
        ),
    ],
)
def test_what_makes_the_gate_invalid(spoil, refreeze, told, project, cli):
    spoil()
    if refreeze:
        assert cli("freeze", "suites/s.yaml").code == 0
    report = gate(answers()).to_dict()
    assert (report["verdict"], report["blocks"]) == ("invalid", True)
    assert told in report["problem"]["message"]


def test_results_at_another_k_or_without_latency_are_invalid(project):
    assert "top_k 5" in repr(gate([each | {"top_k": 5} for each in answers()]))
    project("{metrics: {latency_p95_ms: {max: 100}}}")
    assert gate([each | {"latency_ms": None} for each in answers()]).verdict == "invalid"


def test_a_crash_is_invalid_and_still_writes_reports(project, write, process):
    write("app.py", "class Stop(BaseException): pass\ndef search(query, k): raise Stop")
    outcome = process("gate", "suites/s.yaml", "-o", "out.md", env={"GITHUB_STEP_SUMMARY": "summary.md"})
    assert outcome.code == 2
    assert Path("out.md").read_text().startswith("### INVALID")
    assert Path("summary.md").read_text().startswith("### INVALID")


def test_added_labels_rescore_both_sides_with_no_new_baseline(project, write, cli):
    write("labels/l.csv", LABELS + "q00,x\n")
    cli("freeze", "suites/s.yaml")
    report = gate(answers()).to_dict()
    assert (report["verdict"], report["changed"]) == ("pass", ["labels"])
    assert report["comparisons"][0]["baseline"] == report["comparisons"][0]["candidate"] == 41 / 80


def test_a_corrected_label_needs_no_new_baseline(project, cli):
    edit("labels/l.csv", "q00,d00", "q00,x")
    cli("freeze", "suites/s.yaml")
    assert gate(answers()).verdict == "pass"


def test_labels_rewritten_for_new_chunks_need_a_new_baseline(project, write, cli):
    write("labels/l.csv", LABELS.replace(",d0", ",new0"))
    cli("freeze", "suites/s.yaml")
    result = gate(json.loads(json.dumps(answers()).replace('"d0', '"new0')))
    assert result.verdict == "invalid"
    assert "rewritten" in repr(result)
    assert "harness accept" in repr(result)


def test_rewritten_labels_are_caught_when_the_old_ids_still_come_back(project, write, cli):
    write("labels/l.csv", LABELS.replace(",d1", ",new1"))
    cli("freeze", "suites/s.yaml")
    assert "rewritten" in repr(gate(json.loads(json.dumps(answers()).replace('"d10', '"new10'))))


def test_accepting_again_changes_nothing_and_a_change_is_shown(project, write, cli):
    before = Path(BASELINE).read_bytes()
    accept = ("accept", "suites/s.yaml", "--results", "r.jsonl", "--reason", "first")
    write("r.jsonl", answers())
    assert "already has" in cli(*accept).err
    assert Path(BASELINE).read_bytes() == before
    write("r.jsonl", answers(10))
    assert "recall@2 1.0000 -> 0.7500" in cli(*accept).err


def test_the_gate_says_what_changed(project, write):
    assert gate(answers()).to_dict()["changed"] == []
    write("labels/corpus.jsonl", [{"doc_id": "d00", "text": "new"}])
    write("suites/s.yaml", SUITE.replace("app:search", "app:other") + "corpus: ../labels/corpus.jsonl\n")
    assert gate(answers()).to_dict()["changed"] == ["retriever", "corpus"]


def test_a_baseline_is_a_sorted_line_a_query_and_changes_only_with_the_rankings(project, write, cli):
    before = Path(BASELINE).read_text()
    header, *lines = map(json.loads, before.splitlines())
    assert (header["schema"], header["k"], header["reason"]) == (1, 2, "first")
    assert {"suite", "corpus", "retriever"} <= header["digests"].keys()
    assert [line["query_id"] for line in lines] == [f"q{number:02}" for number in range(40)]
    harness.accept("suites/s.yaml", results=answers(1)[::-1], reason="first")
    assert len(set(Path(BASELINE).read_text().splitlines()) - set(before.splitlines())) == 2
    write(BASELINE, before.replace("\n", "\r\n"))
    assert gate(answers()).verdict == "pass"
    assert cli("score", BASELINE, "--labels", "labels/l.csv", "--format", "json").means["precision@2"] == 0.5


def test_a_baseline_keeps_the_deeper_call(project, write):
    def search(query, k):
        return ["x"] * (k - 1) + [f"d{int(query.split()[1]):02}"]

    write("suites/s.yaml", SUITE + "depth: 5\ngate: {metrics: {mrr@5: {max_drop: 0}}}")
    harness.accept("suites/s.yaml", search, reason="deep")
    report = harness.gate("suites/s.yaml", search).to_dict()
    baseline = {each["metric"]: each["baseline"] for each in report["comparisons"]}
    assert (report["verdict"], baseline["mrr@2"], baseline["mrr@5"]) == ("pass", 0.5, pytest.approx(0.2))


def test_accept_refuses_errors_gaps_and_blank_reasons(project, write, cli):
    before = Path(BASELINE).read_bytes()
    accept = ("accept", "suites/s.yaml", "--results", "r.jsonl", "--reason")
    write("r.jsonl", [{"query_id": "q00", "error": "timeout"}, *answers()[1:]])
    cli(*accept, "why").refused("timeout")
    write("r.jsonl", answers()[1:])
    cli(*accept, "why").refused("'q00'")
    write("r.jsonl", answers())
    cli(*accept, " ").refused("blank")
    assert Path(BASELINE).read_bytes() == before
    project(f"{{baseline: ../{write('notes.txt', 'mine')}}}")
    cli(*accept, "why").refused("not a baseline")


def test_junit(project, write, process):
    project("{max_lost: 0, must_pass: [gone], on_inconclusive: pass}")
    out = process("gate", "suites/s.yaml", "--results", write("r.jsonl", answers(1)), "--format", "junit").out
    suite = ElementTree.fromstring(out).find("testsuite")
    assert [suite.get(name) for name in ("tests", "failures", "errors", "skipped")] == ["7", "1", "1", "2"]
    assert "LOST  q00  text 0" in suite.find("*/failure").text


HOSTILE = "@everyone #1 <b>x</b> [a](http://h) ``` ` | \\| </details>\n# big \x1b[2J ~~~"


def test_markdown_keeps_users_text_inert_and_fits_a_comment(write, cli):
    size, text = 3000, HOSTILE + "e\u0301\U0001f600" * 300
    write(
        "l.jsonl",
        [
            {"query_id": f"{n} {HOSTILE}", "query": text, "doc_id": text, "tags": f"{n % 300} @x`<i>"}
            for n in range(size)
        ],
    )
    tags = {f"{n} @x`<i>": {"recall@k": {"min": 1}} for n in range(300)}
    write("s.yaml", json.dumps({"name": HOSTILE, "k": 1, "labels": "l.jsonl", "gate": {"tags": tags}}))
    cli("freeze", "s.yaml")
    harness.accept("s.yaml", results={f"{n} {HOSTILE}": [text] for n in range(size)}, reason=HOSTILE)
    write("r.json", json.dumps({f"{n} {HOSTILE}": [HOSTILE if n else text] for n in range(size)}))
    command = [
        "gate",
        "s.yaml",
        "--results",
        "r.json",
        "--by-tag",
        "--per-query",
        "-o",
        "o.md",
        "-o",
        "o.xml",
    ]
    assert subprocess.run([sys.executable, "-m", "harness", *command], capture_output=True).returncode == 1
    ElementTree.parse("o.xml")
    markdown = Path("o.md").read_text()
    assert markdown.startswith("### FAIL")
    assert 30_000 < len(markdown.encode()) < 65_000
    page = ElementTree.fromstring(f"<body>{cmarkgfm.github_flavored_markdown_to_html(markdown)}</body>")
    ours = {"body", "h3", "h4", "p", "em", "pre", "code", "table", "thead", "tbody", "tr", "th", "td"}
    assert {element.tag for element in page.iter()} <= ours
    assert "@everyone" in "".join(page.itertext())
    for code in page.iter("code"):
        code.text = ""
    assert "@" not in "".join(page.itertext())


@needs_shared
@pytest.mark.parametrize(
    ("name", "baseline", "candidate", "verdict"),
    [
        ("dl19", "idst_bert_p1", "bm25base_p", "fail"),
        ("dl19", "bm25base_p", "idst_bert_p1", "pass"),
        ("scifact", "bm25", "tfidf-half-of-queries", "fail"),
    ],
)
def test_real_runs(name, baseline, candidate, verdict, write, cli):
    folder = SHARED / "data" / name
    write("s.yaml", f"k: 10\nlabels: {folder}/qrels.trec\nmin_grade: {2 if name == 'dl19' else 1}")
    cli("freeze", "s.yaml")
    accepted = harness.accept("s.yaml", results=folder / f"runs/{baseline}.run.gz", reason="published")
    result = harness.gate("s.yaml", results=folder / f"runs/{candidate}.run.gz")
    assert result.verdict == verdict
    for each in result.to_dict()["comparisons"]:
        assert each["baseline"] == pytest.approx(accepted[each["metric"]])


def test_the_simulation_finds_the_gate_sound():
    command = [sys.executable, ROOT / "benchmarks/simulate_gate.py", "--trials", "100", "--sizes", "50"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, len(done.stdout.splitlines())) == (0, 8), done.stdout + done.stderr
