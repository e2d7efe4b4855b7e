"""What the HTML report shows, before the template lays it out. Any text here may be a user's, except SVG."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from harness.errors import Notice
from harness.report.page import Grid, Page
from harness.stats import TOLERANCE

Tone = Literal["good", "bad", "doubtful", "plain"]


@dataclass(frozen=True)
class Headline:
    tone: Tone
    # A word or two, like "Fail".
    label: str
    title: str
    details: Sequence[str] = ()


@dataclass(frozen=True)
class Card:
    metric: str
    value: str
    # Beside the value, and under it.
    aside: str
    note: str
    tone: Tone = "plain"


@dataclass(frozen=True)
class Chart:
    title: str
    # What to take from it; a screen reader says this for the picture.
    caption: str
    svg: str
    # Each key's CSS class, and its meaning.
    legend: dict[str, str]
    numbers: Grid


@dataclass(frozen=True)
class Gap:
    """Precision, what the retriever could add to it, and what no retriever could."""

    metric: str
    reached: float
    ceiling: float
    finding: str
    explanation: str


@dataclass(frozen=True)
class Pointer:
    """A query that is worth a look. `row` is its place in the table."""

    row: int
    query_id: str
    text: str
    score: str
    is_lost: bool = False


@dataclass(frozen=True)
class Slices:
    """The first column has tags. `bars` show the second: each row's start and end, in a width of 1."""

    grid: Grid
    bars: Sequence[tuple[float, float, Tone]]
    left_out: int


@dataclass(frozen=True)
class Part:
    """One run, or one candidate beside its baseline."""

    title: str
    cards: Sequence[Card]
    pointers_title: str
    pointers: Sequence[Pointer]
    gap: Gap | None
    causes_title: str
    causes: dict[str, int]
    causes_note: str
    charts: Sequence[Chart]
    slices: Slices | None
    # For the script, as JSON that is safe inside a page; and what it lacks, in words.
    queries: str
    queries_note: str
    details: Page
    # Whether the causes are only those of the queries that fell.
    causes_are_of_falls: bool = False
    headline: Headline | None = None


@dataclass(frozen=True)
class View:
    # What was scored against what.
    subject: str
    headline: Headline
    parts: Sequence[Part] = ()
    notices: Sequence[Notice] = ()
    # Right under the headline, and at the end.
    opening: Page = field(default_factory=list)
    closing: Page = field(default_factory=list)


def figure(value: float | None, digits: int = 3, sign: str = "") -> str:
    if value is None:
        return "\N{EN DASH}"
    sign = sign if abs(value) > TOLERANCE else ""
    while sign and not round(value, digits) and digits < 8:  # A change is not to look like none.
        digits += 1
    text = f"{value:{sign},.0f}" if abs(value) >= 100 else f"{value:{sign}z.{digits}f}"
    return text.replace("-", "\N{MINUS SIGN}")
