"""Environment variables in a retriever's settings, and the values there that no message may show."""

import json
import os
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, quote_plus

from harness.errors import InputError
from harness.redaction import is_named_like_a_secret

VARIABLE = r"\$\{(\w+)\}"
_PLAIN_HEADERS = {"accept", "content-type", "user-agent"}
_SHORTEST = 6


def variable(name: str) -> str:
    if not (value := os.environ.get(name, "").strip()):
        raise InputError(
            f"the environment variable {name} is not set", hint="The suite's retriever needs it."
        )
    return value


def expanded(given: Any) -> Any:
    if isinstance(given, dict):
        return {key: expanded(value) for key, value in given.items()}
    if isinstance(given, list):
        return list(map(expanded, given))
    return re.sub(VARIABLE, lambda found: variable(found[1]), given) if isinstance(given, str) else given


def secrets_in(settings: dict[str, Any]) -> set[str]:
    """Each also as JSON and a URL would spell it, since servers echo requests."""
    found = {each for each in _secrets(settings, is_secret=False) if len(each) >= _SHORTEST}
    return {
        form
        for each in found
        for form in (each, json.dumps(each)[1:-1], quote(each, safe=""), quote_plus(each))
    }


def _secrets(given: Any, *, is_secret: bool) -> Iterator[str]:
    if isinstance(given, dict):
        for key, value in given.items():
            is_named_so = key == "headers" or is_named_like_a_secret(str(key))
            if str(key).lower() not in _PLAIN_HEADERS:
                yield from _secrets(value, is_secret=is_secret or is_named_so)
    elif isinstance(given, list):  # In a command, a secret follows its name.
        for before, each in zip(["", *given], given, strict=False):
            is_named_so = is_named_like_a_secret(f"{before} {str(each).rpartition('=')[0]}")
            yield from _secrets(each, is_secret=is_secret or (isinstance(each, str) and is_named_so))
    elif isinstance(given, str):
        yield from (os.environ.get(name, "").strip() for name in re.findall(VARIABLE, given))
        if is_secret:
            yield from (part for part in re.split(r"^(?:Bearer|Basic|ApiKey) |; |\w+=(?=[^=])", given))
