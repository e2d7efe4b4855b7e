import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from harness.cli import main

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs the reference data in ../shared")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def report(self):
        assert self.code == 0, self.err
        return json.loads(self.out)

    @property
    def means(self):
        return {key: value["mean"] for key, value in self.report["metrics"].items()}

    @property
    def warnings(self):
        return {warning["code"]: warning["message"] for warning in self.report["warnings"]}

    def refused(self, *phrases):
        assert self.code == 2, self.out
        assert self.out == ""
        assert "Traceback" not in self.err, self.err
        assert "\nhint: " in self.err, self.err
        for phrase in phrases:
            assert phrase in self.err, self.err


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Moves into an empty folder, and writes text, bytes or JSON Lines there."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)

    def write(name, content):
        if isinstance(content, list):
            content = "".join(f"{json.dumps(record)}\n" for record in content)
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return write


@pytest.fixture
def cli(write, capsys, monkeypatch):
    """The command line in this process. `run` takes over standard output, so use `process`."""

    def cli(*arguments):
        monkeypatch.setattr(sys, "argv", ["harness", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Outcome(stop.value.code, *capsys.readouterr())

    return cli


@pytest.fixture
def score(cli):
    def score(results, labels, *options):
        return cli("score", results, "--labels", labels, "--format", "json", *options)

    return score


@pytest.fixture
def process(write):
    """The command line as a real process."""

    def process(*arguments, stdin=b"", env=None, **options):
        done = subprocess.run(
            [sys.executable, "-P", "-m", "harness", *map(str, arguments)],
            input=stdin,
            capture_output=True,
            env=os.environ | (env or {}),
            **options,
        )
        return Outcome(done.returncode, done.stdout.decode(), done.stderr.decode())

    return process
