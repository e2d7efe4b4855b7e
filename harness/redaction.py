"""Keeps credentials out of error text, which ends up in saved runs, reports and public comments."""

import os
import re
from collections.abc import Iterable

_SECRET_NAME = r"(?:key|token|secret|passw(?:or)?d|credentials?|signature)"
_SHORTEST_SECRET = 8
_PATTERNS = (
    r"(://)[^\s/@]+(?=@)",  # a URL's user and password
    r"(://[^\s?]{0,2000}\?)[^\s'\"]+",  # a URL's query
    r"(\b(?:Bearer|Basic|ApiKey) )[\w.~+/=-]{8,}",
    rf"({_SECRET_NAME}['\"]?\s?[=:]\s?['\"]?)[^\s'\",;]{{8,}}",
)


def is_named_like_a_secret(name: str) -> bool:
    return bool(re.search(_SECRET_NAME, name, re.IGNORECASE))


def redact(text: str, secrets: Iterable[str] = ()) -> str:
    """Hides the usual shapes of a credential, these secrets, and any variable that is named like one."""
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, "***")
    for name, value in os.environ.items():
        if len(value) >= _SHORTEST_SECRET and value in text and is_named_like_a_secret(name):
            text = text.replace(value, "***")
    for pattern in _PATTERNS:
        text = re.sub(pattern, r"\1***", text, flags=re.IGNORECASE)
    return text
