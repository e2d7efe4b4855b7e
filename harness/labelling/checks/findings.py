"""What a check finds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from harness.errors import InputError

# An error makes scores wrong or stops a command; a warning may be meant; a note is no fault.
Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")


@dataclass(frozen=True)
class Finding:
    """Programs can rely on `code`; `message` and `hint`, the next step, are for people."""

    code: str
    severity: Severity
    place: str
    message: str
    hint: str
    query_ids: Sequence[str] = ()
    # The other places that it concerns.
    related: Sequence[str] = ()
    # What the corpus has that is most like a missing id or quote.
    nearest: str | None = None

    @classmethod
    def of(cls, code: str, severity: Severity, error: InputError, place: object) -> "Finding":
        return cls(code, severity, error.place or str(place), error.message, error.hint)


@dataclass(frozen=True)
class Checked:
    suite: str
    # The most severe first.
    findings: Sequence[Finding]
    # These are None if the labels cannot be read.
    queries: int | None = None
    labels: int | None = None
    model_labels: int | None = None
    # Whether a warning fails the check too.
    strict: bool = False

    @property
    def counts(self) -> dict[Severity, int]:
        return {name: sum(each.severity == name for each in self.findings) for name in SEVERITIES}

    @property
    def passed(self) -> bool:
        return not (self.counts["error"] or (self.strict and self.counts["warning"]))
