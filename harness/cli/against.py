"""What results are held against: a suite, or labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from harness.errors import InputError
from harness.formats.source import STDIN
from harness.jobs.options import Options
from harness.jobs.reading import files_of

if TYPE_CHECKING:
    from harness.jobs.scoring import Scorer
    from harness.labels import Labels
    from harness.suite.suite import Suite


@dataclass(frozen=True)
class Against:
    suite: Path | None
    labels: str | None
    queries: str | None

    def check(self, results: Sequence[str], *, needs_labels: bool = True) -> None:
        hint = "Pass either --suite SUITE, or --labels FILE and perhaps --queries FILE."
        if self.suite and (self.labels or self.queries):
            raise InputError("a suite names its own labels and queries", hint=hint)
        if (needs_labels or self.queries) and not (self.suite or self.labels):
            raise InputError("there are no labels to score against", hint=hint)
        if [*results, self.labels, self.queries].count(STDIN) > 1:
            raise InputError("standard input can be read only once", hint="Give all inputs but one as files.")

    @cached_property
    def opened_suite(self) -> "Suite | None":
        if not self.suite:
            return None
        from harness.suite.suite import Suite

        return Suite.read(self.suite)

    def files(self, results: Sequence[str]) -> list[Path]:
        own = (
            self.opened_suite.inputs
            if self.opened_suite
            else [Path(each) for each in (self.labels, self.queries) if each]
        )
        return [*files_of(results), *own]

    def scorer(self, options: Options) -> "Scorer":
        from harness.jobs.scoring import for_labels, for_suite

        return (
            for_suite(self.opened_suite, options)
            if self.opened_suite
            else for_labels(self.labels, self.queries, options)
        )

    def read_labels(self) -> "Labels | None":
        from harness.formats.labels import read_labels

        if self.opened_suite:
            return self.opened_suite.labels
        return read_labels(self.labels, self.queries) if self.labels else None
