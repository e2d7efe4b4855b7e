"""Whose rules, queries and baseline decide: the working tree's, or a base ref's."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.errors import InputError, Notice
from harness.formats.source import Source
from harness.gating.edits import describe_edits, with_added_labels
from harness.gating.rules import Rule, list_rules
from harness.labels import Labels
from harness.suite import lock
from harness.suite.baseline import Baseline, read_baseline
from harness.suite.git import GitFailed, Ref
from harness.suite.schema import SuiteFile
from harness.suite.suite import Suite
from harness.suite.yaml_file import read_yaml


@dataclass(frozen=True)
class Terms:
    # The suite file whose rules and min_grade apply.
    file: SuiteFile
    labels: Labels
    baseline: Baseline
    notices: list[Notice] = field(default_factory=list)
    # If the change carries a new acceptance: the base ref's baseline, which it replaces.
    replaced: Baseline | None = None
    # If the base ref decides: the change's own terms, which will once it is merged.
    own: "Terms | None" = None

    @property
    def rules(self) -> list[Rule]:
        return list_rules(self.file.gate, self.baseline.header.k)

    @property
    def is_behind(self) -> bool:
        return self.own is not None and self.own.baseline.header.revision < self.baseline.header.revision


def settle_terms(suite: Suite, base_ref: str | None) -> Terms:
    if not lock.verify(suite):
        raise InputError(
            "the suite is not frozen", place=str(suite.path), hint=f"Run: {suite.command('freeze')}"
        )
    if not suite.baseline_path.exists():
        raise InputError(
            "there is no baseline",
            place=str(suite.baseline_path),
            hint=f"Make one and commit it: {suite.accept_command}",
        )
    own = Terms(suite.file, suite.labels, read_baseline(Source(suite.baseline_path), suite.accept_command))
    return (
        own if base_ref is None else _under_ref(suite, own, Ref.find(base_ref, suite.path.absolute().parent))
    )


def _under_ref(suite: Suite, own: Terms, ref: Ref) -> Terms:
    try:
        base = _read_suite(ref, _former_path(ref, suite, own.baseline))
        baseline = _read_baseline(ref, base)
        old_queries = lock.read_entries(_read(ref, base.lock_path, "lock"), base)[1]
        old_rules = list_rules(base.file.gate, baseline.header.k)
    except GitFailed:
        raise
    except InputError as fault:  # Otherwise no change could ever add the suite, or repair it.
        problem = f"{fault.place} cannot be read ({fault.message})" if fault.place else fault.message
        notice = Notice("base-ref-lacks-suite", f"{problem}, so this change's own rules and baseline decide.")
        return replace(own, notices=[notice])

    queries = suite.entries[1]
    edits = list(describe_edits(base.file, old_rules, old_queries, suite.file, own.rules, queries))
    if (
        own.baseline.checksum != baseline.checksum
        and own.baseline.header.revision >= baseline.header.revision
    ):
        return replace(
            own,
            replaced=baseline,
            notices=[Notice("suite-changed", f"This change {edit}.") for edit in edits],
        )
    labels = (
        own.labels if old_queries == queries else with_added_labels(old_queries, queries, own.labels.name)
    )
    terms = Terms(base.file, replace(labels, min_coverage=base.file.min_coverage), baseline, own=own)
    messages = [f"This change {edit}, which counts once it is merged or accepted." for edit in edits]
    if terms.is_behind:
        messages = [
            f"This baseline is older than the one on {ref.name}, which decides. Merge {ref.name} first."
        ]
    return replace(terms, notices=[Notice("base-ref-decides", message) for message in messages])


def _former_path(ref: Ref, suite: Suite, baseline: Baseline) -> Path:
    """A suite that was moved is known by its baseline, so that moving it sheds no rule."""
    if ref.read(suite.path) is None:
        for path in ref.files():
            if path.suffix in {".yaml", ".yml"} and not path.exists() and ref.read(path.with_suffix(".lock")):
                with suppress(InputError):
                    if _read_baseline(ref, _read_suite(ref, path)).checksum == baseline.checksum:
                        return path
    return suite.path


def _read_suite(ref: Ref, path: Path) -> Suite:
    return Suite(path, read_yaml(_read(ref, path, "suite"), SuiteFile))


def _read_baseline(ref: Ref, base: Suite) -> Baseline:
    return read_baseline(_read(ref, base.baseline_path, "baseline"), base.accept_command)


def _read(ref: Ref, path: Path, what: str) -> Source:
    if source := ref.read(path):
        return source
    raise InputError(f"{ref.name} has no {what} at {path}")
