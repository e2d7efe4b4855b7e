"""The example suite, and the docs that show it."""

import json
from pathlib import Path

import pytest
from conftest import ROOT

import harness

SUITE = ROOT / "suites/handbook.yaml"


def test_the_readme_shows_todays_report_and_it_fits_a_screen(process):
    out = process("run", SUITE, env={"COLUMNS": "80"}).out
    assert f"```text\n{out}```" in (ROOT / "README.md").read_text()
    assert len(out.splitlines()) < 24
    assert max(map(len, out.splitlines())) <= 80


def test_the_sample_report_is_current(monkeypatch):
    monkeypatch.chdir(ROOT)
    report, sample = (
        harness.run_suite("suites/handbook.yaml").to_dict(),
        json.loads(Path("reports/sample.json").read_text()),
    )
    assert report.keys() == sample.keys()
    assert report["suite"]["frozen"]
    for key, summary in sample["metrics"].items():
        assert report["metrics"][key]["mean"] == pytest.approx(summary["mean"])


def test_init_writes_a_suite_that_runs_and_overwrites_nothing(cli, write):
    assert cli("init", "demo").code == 0
    assert sorted(path.name for path in Path("demo").iterdir()) == ["labels", "reports", "suites"]
    assert harness.run_suite("demo/suites/handbook.yaml").means == harness.run_suite(SUITE).means
    write("demo/labels/handbook/labels.csv", "mine")
    cli("init", "demo").refused("labels.csv", "overwrites nothing")
    assert Path("demo/labels/handbook/labels.csv").read_text() == "mine"


@pytest.mark.parametrize("name", ["report.css", "table.js"])
def test_the_sample_page_is_current(name):
    asset = (ROOT / "harness/report/html/templates" / name).read_text(encoding="utf-8")
    assert asset in (ROOT / "reports/sample.html").read_text(encoding="utf-8"), "See docs/contributing.md."
