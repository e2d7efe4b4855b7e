"""Single cells: Python values on their way into a column, and lists that are spelled out as text."""

import ast
import json
import re
from collections.abc import Iterable, Mapping, Set
from contextlib import suppress
from itertools import chain
from numbers import Integral, Real
from typing import Any
from warnings import catch_warnings

import polars as pl

from harness import limits

# What Polars raises for a value that is not of a column's type.
REFUSED = (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError)
_DEEPEST = 4
_PLAIN = {str, int, bool, type(None)}
# A string that is never closed runs to the end, or the search would start again at each quote in it.
_QUOTED = r"""'(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?"""
_NUMPY_NUMBERS = re.compile(r"\[\s*(?:-?\d+(?:\s+|(?=\])))*+\]")
_NUMPY_FLOATS = re.compile(r"\[\s*-?\d+\.[-+\d.e]*\s[-+\d.e\s]*\]")
_NUMPY_ARRAY = re.compile(r"(?s)array\((\[.*\])(?:,\s*dtype=[^()]{1,80})?\)")
# NumPy prints no commas, and Python would join such strings into one. It also names its scalars' types.
_NUMPY_ITEM = re.compile(rf"""(?s)np\.\w+(?=\()|({_QUOTED}|\}})(\s+(?=['"{{]))?""")
_BARE_LIST = re.compile(r"""[\[{(][^\[\]{}()'"]*[\]})]""")
_HALF_A_CHARACTER = re.compile(r"\\(?:u|U0000)[dD][89a-fA-F]")
# How a list of text starts, whether or not it is whole.
LIST_START = r"""^(?:array\()?\[\s*(?:['"{]|np\.)"""


def is_missing(value: object) -> bool:
    """None, NaN, or pandas' NA or NaT."""
    if isinstance(value, float):
        return value != value
    return value is None or type(value).__name__ in {"NAType", "NaTType"}


def column_of(name: str, values: list[Any]) -> pl.Series:
    """Python values as a column. What has no column type is spelled as text, so that nothing is coerced."""
    try:
        return _column_of(encodable(name), values)
    except UnicodeEncodeError:
        return _column_of(encodable(name), [_sound(value, _DEEPEST + 1) for value in values])


def encodable(text: str) -> str:
    """Text that was cut inside an emoji holds half a character, which UTF-8 cannot."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def _sound(value: Any, levels: int) -> Any:
    """With its text encodable, and with containers below so many levels emptied."""
    if isinstance(value, str):
        return encodable(value)
    if type(value) in (list, tuple, set):
        return type(value)(_sound(each, levels - 1) for each in value if levels)
    if type(value) is dict:
        return {_sound(key, levels - 1): _sound(each, levels - 1) for key, each in value.items() if levels}
    return value


def _column_of(name: str, values: list[Any]) -> pl.Series:
    if (texts := as_texts(values)) is not None:
        return texts.alias(name)
    types = set(map(type, values))
    if types == {float}:
        return pl.Series(name, values, pl.Float64).fill_nan(None)
    if not types <= _PLAIN:
        values = [None if is_missing(value) else _native(value) for value in values]
        types = set(map(type, values))
    types.discard(type(None))
    if types <= {str}:
        return pl.Series(name, values, pl.String)
    if types == {bool}:
        return pl.Series(name, values, pl.Boolean)
    if float in types and types <= {int, float}:
        with suppress(OverflowError):
            return pl.Series(name, [each and float(each) for each in values], pl.Float64, strict=False)
    if types == {int}:
        with suppress(*REFUSED):
            return pl.Series(name, values, pl.Int64)
    if types == {list} and set(map(type, chain.from_iterable(filter(None, values)))) <= {str}:
        return pl.Series(name, values, pl.List(pl.String))
    return pl.Series(name, list(map(_spell, values)), pl.String)


def as_texts(values: list[Any], *, are_keys: bool = False) -> pl.Series | None:
    """The values as a column, if each is text."""
    if values and type(values[0]) is str:
        with suppress(*REFUSED):
            if not are_keys:  # Polars would follow a list among them to any depth, and crash.
                "".join(values)
            return pl.Series(values, dtype=pl.String)
    return None


def _native(value: Any) -> Any:
    """NumPy's scalars and arrays as Python's."""
    return value.tolist() if type(value).__module__ == "numpy" else value


def _spell(value: object) -> str | None:
    if isinstance(value, Set):
        return repr({_plain(each) for each in value}) if value else "[]"
    if isinstance(value, Mapping | list | tuple):
        return json.dumps(_plain(value))
    return None if value is None else str(value)


def _plain(value: Any, depth: int = 0) -> Any:
    value = _native(value)
    if type(value) in _PLAIN or depth > _DEEPEST:
        return value if type(value) in _PLAIN else None
    if isinstance(value, Real):
        return int(value) if isinstance(value, Integral) else float(value)
    fields = value._asdict() if hasattr(value, "_asdict") else getattr(value, "__dict__", None)
    if isinstance(value, Mapping) or (fields and depth and type(value).__module__ != "uuid"):
        return {str(key): _plain(inner, depth + 1) for key, inner in (fields or value).items()}
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return [_plain(inner, depth + 1) for inner in value]
    return None if is_missing(value) else str(value)


def parse_container(text: str) -> Any:
    """A list, set or mapping as JSON, Python, NumPy or PostgreSQL spells it. None if it is none of these."""
    value = _parse_container(text)
    is_plain = not _HALF_A_CHARACTER.search(text) and text.count("[") + text.count("{") <= limits.NESTING
    return value if is_plain else _sound(value, limits.NESTING)


def _parse_container(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    if array := _NUMPY_ARRAY.fullmatch(text):
        text = array[1]
    if _NUMPY_NUMBERS.fullmatch(text):
        return text[1:-1].split()
    if _BARE_LIST.fullmatch(text):
        is_whole = "..." not in re.split(r"[\s,]", text[1:-1]) and not _NUMPY_FLOATS.fullmatch(text)
        return [item for item in map(str.strip, text[1:-1].split(",")) if item] if is_whole else None
    with (
        suppress(ValueError, TypeError, SyntaxError, MemoryError, RecursionError),
        catch_warnings(action="error"),
    ):
        value = ast.literal_eval(_NUMPY_ITEM.sub(lambda item: (item[1] or "") + "," * bool(item[2]), text))
        # A list that was shortened for display has lost items.
        return None if isinstance(value, list | tuple | set) and ... in value else value
    return None
