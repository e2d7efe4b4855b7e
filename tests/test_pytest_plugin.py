import subprocess
import sys

import pytest
from project import SUITE, make_project, retriever


@pytest.fixture
def run_pytest(write, cli):
    make_project(write, cli)
    write("pytest.ini", "[pytest]\n")

    def run(*arguments):
        command = [sys.executable, "-P", "-m", "pytest", "-v", "-p", "no:cacheprovider", *arguments]
        return subprocess.run(command, capture_output=True, text=True).stdout

    return run


PLUGIN = ("-p", "harness.pytest_plugin")


def test_it_does_not_load_itself(run_pytest):
    assert "collected 0 items" in run_pytest()


def test_a_test_for_each_rule_and_one_replay(run_pytest, write):
    write("suites/s.yaml", SUITE + "gate: {max_lost: 0, on_inconclusive: pass}")
    write(
        "app.py",
        retriever(1) + "print('loaded')\nask = search\ndef search(q, k): print('asked'); return ask(q, k)",
    )
    out = run_pytest(*PLUGIN, "-s")
    assert "1 failed, 2 passed, 2 xfailed" in out
    assert "FAILED suites/s.yaml::max_lost 0" in out
    assert "LOST  q00  text 0" in out
    assert out.count("asked\n") == 40


def test_testpaths_hide_no_suite_and_warnings_are_shown(run_pytest, write):
    write("pytest.ini", "[pytest]\ntestpaths = tests\n"), write("tests/test_own.py", "def test_own(): pass")
    write("suites/s.yaml", SUITE + "gate: {metrics: {recall@k: {max_drop: 1}}}")
    out = run_pytest(*PLUGIN)
    assert "5 passed" in out
    assert "cannot fire" in out


def test_a_suite_that_cannot_be_gated_fails(run_pytest, write):
    write("reports/baselines/s.jsonl", "")
    out = run_pytest(*PLUGIN)
    assert "1 failed" in out
    assert "harness accept" in out


def test_the_fixture_takes_any_retriever(run_pytest, write):
    write("conftest.py", "pytest_plugins = ['harness.pytest_plugin']")
    write(
        "test_mine.py",
        f"{retriever(10)}\n"
        "def test_scores(retrieval): assert retrieval.evaluate('suites/s.yaml', search)['recall@k'] == 0.75\n"
        "def test_gate(retrieval): retrieval.gate('suites/s.yaml', search)\n",
    )
    out = run_pytest("test_mine.py")
    assert "1 failed, 1 passed" in out
    assert "LOST  q00" in out
