"""Judges: anything that grades a passage for a query."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from harness.retrievers import Failure, Retriever

# A query and a passage.
Pair = tuple[str, str]


@dataclass(frozen=True)
class Task:
    """What a judge is asked to do."""

    rubric: str | None
    grades: Sequence[float]
    min_grade: float

    @property
    def scale(self) -> str:
        return ", ".join(f"{grade:g}" for grade in self.grades)

    def grade_for(self, *, is_relevant: bool) -> float:
        """A plain yes earns the lowest grade that is relevant, and no more."""
        return min(grade for grade in self.grades if grade >= self.min_grade or not is_relevant)

    def checked(self, grade: float) -> float:
        if grade not in self.grades:
            raise Failure(f"the grade is off the scale: {grade:g} is none of {self.scale} (see --grades)")
        return float(grade)


@dataclass(frozen=True)
class Judge:
    # It is called as a retriever is, to have the same time limits and retries. It takes a list of pairs.
    service: Retriever
    # The grades in its reply, one for each pair. It raises Failure if there are none.
    read: Callable[[Any], list[float]]
    # All that its grades depend on besides the pair, or None if that cannot be told.
    identity: object
    headers: dict[str, str] = field(default_factory=dict)
    # What the user should know about its grades for these pairs.
    remarks: Callable[[Sequence[Pair]], list[str]] = lambda _: []
