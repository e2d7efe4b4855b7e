"""Values that a tracing tool wrote as text: JSON, or a Python literal. Neither is ever run."""

import ast
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from json.encoder import encode_basestring
from threading import Lock
from typing import Any
from warnings import catch_warnings

import msgspec

REDACTED = "__REDACTED__"


class Unreadable(ValueError):
    """Its message quotes nothing, so it can be shown."""


_decode = msgspec.json.Decoder().decode
# A cluster's worker may have threads, which share the warning filters.
_WARNINGS_LOCK = Lock()
_STARTS_AS_PYTHON = re.compile(r"[\[{]+'")
# A string that is never closed runs to the end, or the search would start again at each quote in it.
_STRING = re.compile(r"""('[^'\\]*+(?:\\.[^'\\]*+)*+'?|"[^"\\]*+(?:\\.[^"\\]*+)*+"?)""")
_UNKNOWN_ESCAPE = re.compile(r"""\\[^'"nrtxuU]""")
_IN_JSON = {"None": "null", "True": "true", "False": "false", "nan": "null", "}\n {": "}, {"}


class _MissingAsNone(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Constant(None) if node.id in {"nan", "inf"} else node


def parse(text: str) -> Any:
    """Raises `Unreadable` if the text is neither."""
    try:
        return _decode(text)
    except (ValueError, RecursionError):
        pass
    if _STARTS_AS_PYTHON.match(text):
        with suppress(ValueError, RecursionError):
            return _decode(_respelt(text))
    with suppress(ValueError, RecursionError):
        return mended(json.loads(text))
    with (
        suppress(ValueError, TypeError, SyntaxError, MemoryError, RecursionError),
        _WARNINGS_LOCK,
        catch_warnings(action="error"),
    ):
        # NumPy prints an array of dicts with no commas.
        tree = ast.parse(text.replace("}\n {", "}, {"), mode="eval")
        return ast.literal_eval(_MissingAsNone().visit(tree) if "nan" in text or "inf" in text else tree)
    raise Unreadable("a value is neither JSON nor a Python literal")


def _respelt(literal: str) -> str:
    """Most of what Python prints is JSON in another spelling, and that is far quicker to read."""
    pieces = _STRING.split(literal)
    between = "'".join(pieces[::2])
    for word, spelling in _IN_JSON.items():
        between = between.replace(word, spelling)
    pieces[::2] = between.split("'")  # A stray quote makes this a ValueError.
    pieces[1::2] = [
        _with_escapes(each) if "\\" in each else '"' + each[1:-1].replace('"', '\\"') + '"'
        for each in pieces[1::2]
    ]
    return "".join(pieces)


def _with_escapes(string: str) -> str:
    if _UNKNOWN_ESCAPE.search(string.replace("\\\\", "")):
        raise ValueError
    return encode_basestring(string[1:-1].encode("latin-1", "backslashreplace").decode("unicode_escape"))


def mended(value: Any) -> Any:
    """What `json` read, without the NaN and the half emoji that other JSON readers refuse."""
    text = json.dumps(value, ensure_ascii=False).encode(errors="replace")
    return json.loads(text, parse_constant=lambda _: None)


def unpacked(value: Any) -> Any:
    """Text that spells a list or an object becomes one; anything else stays as it is."""
    if type(value) is str and value.startswith(("{", "[")):
        try:
            return parse(value)
        except ValueError:
            pass
    return value


def follow(value: Any, path: str) -> Any:
    """The value at a dotted path. A key may have dots itself, and an object on the way may be text."""
    while type(value) is dict or type(value := unpacked(value)) is dict:
        if path in value:
            return value[path]
        step, _, path = path.partition(".")
        value = value.get(step)
    return None


def flattened(
    values: Mapping[Any, Any], prefix: str = "", into: dict[str, Any] | None = None
) -> dict[str, Any]:
    """Nested objects as dotted keys, without the values that are missing."""
    flat = {} if into is None else into
    for key, value in values.items():
        if type(value) is dict:
            flattened(value, f"{prefix}{key}.", flat)
        elif value is not None:
            flat[f"{prefix}{key}"] = value
    return flat


def as_text(value: Any) -> str | None:
    """A single value as an id or a tag. Tables turn integers with gaps into floats, so 7.0 is `7`."""
    if type(value) is str:
        return None if value == REDACTED else value.strip() or None
    if type(value) is float:
        return str(int(value)) if value.is_integer() and abs(value) < 2**53 else str(value)
    return str(value).lower() if isinstance(value, int) else None


def all_texts(values: list[Any]) -> list[str] | None:
    """`as_text` for each, if each is plain text."""
    try:
        texts = list(map(str.strip, values))
    except TypeError:
        return None
    return texts if all(texts) and REDACTED not in texts else None
