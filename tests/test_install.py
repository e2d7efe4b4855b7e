"""The package as users get it, outside the checkout. Run with `uv run pytest -m install`."""

import json
import subprocess

import pytest
from conftest import ROOT

import harness

pytestmark = pytest.mark.install


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_init_and_run_from_an_install(source, tmp_path):
    def call(*command):
        return subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE).stdout

    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        call("uv", "build", "--out-dir", "dist", ROOT)
        package = next(tmp_path.glob("dist/*.whl"))
    call("uv", "venv", "env")
    call("uv", "pip", "install", "--python", "env", package)
    call("env/bin/harness", "init", "demo")
    run = ("env/bin/harness", "run", "demo/suites/handbook.yaml")
    report = json.loads(call(*run, "--format", "json", "-o", "report.html"))
    assert "Retriever or ceiling?" in (tmp_path / "report.html").read_text(encoding="utf-8")
    means = {key: summary["mean"] for key, summary in report["metrics"].items()}
    assert means == pytest.approx(harness.run_suite(ROOT / "suites/handbook.yaml").means)
