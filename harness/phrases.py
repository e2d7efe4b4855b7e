"""Small pieces of English for messages and reports."""

import re
import reprlib
from collections.abc import Iterable
from itertools import islice

# Control and direction characters in users' text could move the cursor or reorder the line.
CONTROL = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufffe\uffff]"
_BRIEF = reprlib.Repr()
_BRIEF.maxstring = _BRIEF.maxother = 90
_BRIEF.maxlevel = 2

UNMEASURED = "Agreement with people is not measured."


def printable(text: str) -> str:
    return re.sub(CONTROL, " ", text)


def brief(value: object) -> str:
    """A value as a message shows it: quoted, escaped and short."""
    try:
        return _BRIEF.repr(value)
    except ValueError:  # Python spells no integer of thousands of digits.
        return "a huge number"


def count(number: int, noun: str) -> str:
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {noun[:-1]}ies" if noun.endswith("y") else f"{number:,} {noun}s"


def some(values: Iterable[object], most: int = 3) -> str:
    """The first few values, with an ellipsis if there are more."""
    shown = [brief(value) for value in islice(values, most + 1)]
    return ", ".join([*shown[:most], "..."] if len(shown) > most else shown)


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence that names the nearest choice, or nothing."""
    from difflib import get_close_matches

    nearest = get_close_matches(word[:200].lower(), list(choices), n=1)
    return f"Did you mean {nearest[0]}? " if nearest else ""
