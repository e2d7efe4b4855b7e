"""Finds the query and the number of results asked for in whatever a span recorded as its input."""

import re
from typing import Any

from harness.traces.values import REDACTED, parse, unpacked

_QUERY_KEYS = (
    *("query", "query_str", "query_bundle", "str_or_query_bundle", "question", "query_text", "query_texts"),
    *("search_query", "user_query", "queries", "q", "input", "inputs", "text"),
)
_LIKE_A_QUERY = re.compile(r"(?i)(quer(y|ies)|question|text|prompt|input|search|terms?|message)$")
_TOP_K_KEYS = ("top_k", "topK", "top_n", "topN", "k", "similarity_top_k", "n_results", "limit")
_STILL_WHOLE = re.compile(r'"(?:query|query_str|question)": ?("(?:[^"\\]|\\.)*")')
_STARTS_AS_JSON = re.compile(r'\{\s*"|\[\s*["{\[]')
_COUNT = re.compile(r"([1-9][0-9]{0,8})(\.0)?")
_NO_QUERY = {"filters", "filter", "metadata", "meta", "config"}
_DEEPEST = 6


def find_queries(given: Any, depth: int = 0) -> list[str]:
    """One query; several for a batch or where the input is ambiguous; none where it is not recorded."""
    if type(given) is str and given[:1].isalnum():
        return [given.strip()]
    given = unpacked(given)
    if type(given) is str:
        if _STARTS_AS_JSON.match(given):  # A length limit cut it.
            return [parse(found) for found in _STILL_WHOLE.findall(given)[:1]]
        is_object = given.startswith("<") and given.endswith(">")
        return [] if given == REDACTED or is_object or not given.strip() else [given.strip()]
    if type(given) is list:
        return given if all(type(each) is str for each in given) else []
    if type(given) is not dict or depth > _DEEPEST:
        return []
    for key in filter(given.__contains__, _QUERY_KEYS):
        if found := find_queries(given[key], depth + 1):
            return found
    if "kwargs" in given or "args" in given:
        args = given["args"] if type(given.get("args")) is list else []
        # Beside the query there may be a tenant or an index, whose name is one word and short.
        options = list(filter(None, (find_queries(each, depth + 1) for each in args)))
        worded = next((each for each in options if " " in each[0]), None)
        return (
            find_queries(given.get("kwargs"), depth + 1)
            or worded
            or max(options, key=lambda each: len(each[0]), default=[])
        )
    # The caller's own name for it, or an input for each part of a pipeline.
    likely = [
        value
        for key, value in given.items()
        if key == "data"
        or (depth and type(value) is dict and key not in _NO_QUERY)
        or _LIKE_A_QUERY.search(str(key))
    ]
    return list(dict.fromkeys(query for value in likely for query in find_queries(value, depth + 1)))


def find_query(given: Any) -> str | None:
    queries = find_queries(given)
    return queries[0] if len(queries) == 1 else None


def find_top_k(given: Any) -> int | None:
    if type(given) is not dict:
        return None
    for key in filter(given.__contains__, _TOP_K_KEYS):
        if top_k := as_count(given[key]):
            return top_k
    return find_top_k(given.get("kwargs"))


def as_count(value: Any) -> int | None:
    """Tables write 3 as 3.0, and CSV as text."""
    if type(value) in (int, float, str) and (whole := _COUNT.fullmatch(str(value))):
        return int(whole[1])
    return None
