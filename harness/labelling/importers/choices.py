"""What a test set leaves open, and its user settles."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Choices:
    columns: Mapping[str, str] = field(default_factory=dict)
    sheet: str | None = None
    split: str | None = None
    queries: object = None
    keep_ids: bool = False
    # What each word in the column of grades means: a number, or `skip`.
    grades: Mapping[str, str | float] = field(default_factory=dict)
    fill_down: bool = False
    keep_scores: bool = False
