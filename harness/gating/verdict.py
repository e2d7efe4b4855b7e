"""What the gate decided, and why."""

from dataclasses import dataclass, field

from harness.comparison import Comparison
from harness.errors import InputError, Notice
from harness.gating.rules import Outcome, Status, worst

_EXIT_CODES = {"pass": 0, "fail": 1, "invalid": 2, "inconclusive": 3}


@dataclass(frozen=True)
class Acceptance:
    """A new baseline that came with the change."""

    reason: str
    # The candidate against the baseline that it replaces, or why there is no such comparison.
    against_old: Comparison | str


@dataclass(frozen=True)
class Verdict:
    suite: str
    accept_command: str = ""
    # What stopped the gate before any rule was checked.
    problem: InputError | None = None
    outcomes: list[Outcome] = field(default_factory=list)
    comparison: Comparison | None = None
    # Which of retriever, corpus and labels changed since the baseline.
    changed: list[str] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    acceptance: Acceptance | None = None
    base_ref: str | None = None
    # Whether the base ref has a newer baseline than the change.
    is_behind: bool = False
    inconclusive_blocks: bool = True

    @property
    def status(self) -> Status:
        return "invalid" if self.problem else worst(outcome.status for outcome in self.outcomes)

    @property
    def broken(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.status != "pass"]

    def blocks(self, status: Status) -> bool:
        return status != "pass" and (status != "inconclusive" or self.inconclusive_blocks)

    @property
    def exit_code(self) -> int:
        return _EXIT_CODES[self.status] if self.blocks(self.status) else 0
