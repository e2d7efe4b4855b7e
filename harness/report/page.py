"""A report for people, before it is laid out for a terminal, as Markdown or as HTML.

Any text here may be a user's, except a heading's `title` and a grid's header.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from harness.errors import Notice
from harness.phrases import printable
from harness.scoring.causes import CAUSES, describe


@dataclass(frozen=True)
class Heading:
    title: str
    detail: str = ""
    # Whether a terminal leaves a blank line above it.
    spaced: bool = True


@dataclass(frozen=True)
class Prose:
    """Wrapped to the width."""

    text: str
    is_warning: bool = False


@dataclass(frozen=True)
class Lines:
    """Each stays on one line: clipped to the width, or else left to overflow."""

    lines: Sequence[str]
    clipped: bool = True


@dataclass(frozen=True)
class Grid:
    rows: Sequence[Sequence[str]]
    # In HTML, the columns after these are set flush right.
    text_columns: int = 1

    @property
    def columns(self) -> list[list[str]]:
        """The first row is the header. Columns with no values are left out."""
        return [list(map(printable, column)) for column in zip(*self.rows, strict=True) if any(column[1:])]


Block = Heading | Prose | Lines | Grid
Page = list[Block]


def number(value: float | None, sign: str = "") -> str:
    if value is None:
        return ""
    return f"{value:{sign},.0f}" if abs(value) >= 100 else f"{value:{sign}z.4f}"


def name_query(row: Mapping[str, Any]) -> str:
    return (
        f"{row['query_id']}  {row['query']}"
        if row["query"] not in (None, row["query_id"])
        else str(row["query_id"])
    )


def list_ids(ids: Sequence[str], why_none: str = "empty") -> str:
    """More than any screen is wide."""
    return ", ".join(ids[:50]) or f"nothing ({why_none})"


def cause_line(row: Mapping[str, Any]) -> list[str]:
    """No line for a query that missed nothing, or whose status says it all."""
    if row["cause"] is None or row["cause"] == row["status"]:
        return []
    return [f"  cause     {describe(row['cause'], row['found_at'], row['k'])}"]


def list_causes(counts: Mapping[str, int]) -> str:
    return "; ".join(f"{size:,} {CAUSES[code].words}" for code, size in counts.items()) + "."


def warnings(notices: Sequence[Notice]) -> Page:
    return [Prose(f"! {notice.message}", is_warning=True) for notice in notices]
