"""The gate as tests. Opt in with `-p harness.pytest_plugin`.

It does not load itself, because many projects have their own package called `harness`.
"""

from collections.abc import Iterator
from contextlib import chdir
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from harness import api
from harness.errors import InputError
from harness.gating.rules import applicable
from harness.gating.terms import settle_terms
from harness.gating.verdict import Verdict
from harness.jobs import gating
from harness.jobs.replaying import Candidate
from harness.outcomes import Evaluation, GateResult
from harness.phrases import printable
from harness.report import comparison_page
from harness.report.terminal import Screen
from harness.suite.suite import Suite

_QUERIES_SHOWN = 10
_SCREEN = Screen(120)
_VERDICTS = pytest.StashKey[list[Verdict]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini(
        "harness_suites", "patterns of the suite files to collect", "args", ["suites/*.yaml", "suites/*.yml"]
    )
    parser.addoption(
        "--harness-base-ref", metavar="REF", help="let this git ref's rules and baselines decide"
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "retrieval: a rule of a retrieval suite's gate")
    config.stash[_VERDICTS] = []
    if (
        config.args_source is config.ArgsSource.TESTPATHS
    ):  # They would keep pytest from ever seeing the suites.
        patterns = config.getini("harness_suites")
        config.args += [str(path) for pattern in patterns for path in sorted(config.rootpath.glob(pattern))]


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter, config: pytest.Config) -> None:
    for verdict in config.stash[_VERDICTS]:
        for notice in verdict.notices:
            terminalreporter.write_line(printable(f"{verdict.suite}: {notice.message}"), yellow=True)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> "SuiteTests | None":
    named = file_path.suffix in {".yaml", ".yml"} and parent.session.isinitpath(file_path)
    if named or any(map(file_path.match, parent.config.getini("harness_suites"))):
        return SuiteTests.from_parent(parent, path=file_path)
    return None


class SuiteTests(pytest.File):
    """One test for each rule. The retriever is replayed once, when the first of them runs."""

    def collect(self) -> Iterator["RuleTest"]:
        try:
            terms = settle_terms(Suite.read(self.path), self._base_ref)
            rules = applicable(terms.rules, terms.baseline.is_traffic, candidate_is_traffic=False)
            names = [rule.name for rule in rules]
        except InputError:
            names = ["valid"]  # It will fail with the reason, and leave other tests to run.
        for name in names:
            test = RuleTest.from_parent(self, name=name)
            test.add_marker("retrieval")
            yield test

    @cached_property
    def verdict(self) -> Verdict:
        root = self.config.rootpath
        with chdir(root):  # The retriever is imported from the working directory.
            path = self.path.relative_to(root) if self.path.is_relative_to(root) else self.path
            verdict = gating.gate(path, Candidate(), self._base_ref)
        self.config.stash[_VERDICTS].append(verdict)
        return verdict

    @property
    def _base_ref(self) -> str | None:
        return self.config.getoption("harness_base_ref") or None


class RuleTest(pytest.Item):
    def runtest(self) -> None:
        assert isinstance(self.parent, SuiteTests)
        verdict = self.parent.verdict
        outcome = next((each for each in verdict.outcomes if each.rule.name == self.name), None)
        if outcome is None:
            pytest.fail(
                _SCREEN.render(comparison_page.of_verdict(verdict, _QUERIES_SHOWN, by_tag=False)),
                pytrace=False,
            )
        if verdict.blocks(outcome.status):
            pytest.fail(
                _SCREEN.render(comparison_page.of_outcome(verdict, outcome, _QUERIES_SHOWN)), pytrace=False
            )
        if outcome.status != "pass":
            pytest.xfail(f"{outcome.status}: {outcome.message}")

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"{self.path.stem}: {self.name}"


class Retrieval:
    """What the `retrieval` fixture gives. Suite paths start from pytest's root folder."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config

    def evaluate(self, suite: api.PathLike, retriever: object = None, **options: Any) -> Evaluation:
        """As `harness.run_suite`. It prints the report, so that a failure shows the worst queries."""
        scores = api.run_suite(self._config.rootpath / suite, retriever, **options)
        print(scores)
        return scores

    def gate(self, suite: api.PathLike, retriever: object = None, **options: Any) -> GateResult:
        """As `harness.gate`, but the test fails if the verdict blocks."""
        options.setdefault("base_ref", self._config.getoption("harness_base_ref") or None)
        result = api.gate(self._config.rootpath / suite, retriever, **options)
        if not result:
            pytest.fail(repr(result), pytrace=False)
        return result


@pytest.fixture
def retrieval(pytestconfig: pytest.Config) -> Retrieval:
    """Evaluates or gates any retriever on a suite."""
    return Retrieval(pytestconfig)
