"""Finds the attributes that a user names, wherever each tool puts them."""

import re
from collections.abc import Iterable

from harness.traces.reading import Reading
from harness.traces.spans import Attributes, Span
from harness.traces.values import as_text, follow

# No attribute that a user asks for can have this name.
QUERY_ID = ""
_QUERY_ID_NAMES = (
    "query_id",
    "query.id",
    "retrieval.query_id",
    "retrieval.query.id",
    "harness.query_id",
    "app.query_id",
)
PREFIXES = (
    "metadata.",
    "langfuse.observation.metadata.",
    "langfuse.trace.metadata.",
    "langsmith.metadata.",
    "traceloop.association.properties.",
    "langfuse.",
)


Tags = dict[str, str] | None


class TagFinder:
    def __init__(self, reading: Reading) -> None:
        names = dict.fromkeys([reading.query_id] if reading.query_id else _QUERY_ID_NAMES, QUERY_ID)
        self._names = [*names.items(), *((name, name) for name in reading.attributes)]
        self._names = [(name.removeprefix("metadata."), tag) for name, tag in self._names]
        self._spellings = [(prefix + name, tag) for prefix in ("", *PREFIXES) for name, tag in self._names]
        self._keys = frozenset(["metadata", *(key for key, _ in self._spellings)])
        self._mentioned = re.compile(
            "|".join(re.escape(name.partition(".")[0]) for name, _ in self._names)
        ).search

    def may_be_in(self, keys: Iterable[str]) -> bool:
        return not self._keys.isdisjoint(keys)

    def of_resource(self, resource: Attributes) -> Tags:
        values = ((tag, as_text(resource[key])) for key, tag in reversed(self._spellings) if key in resource)
        return {tag: value for tag, value in values if value} or None

    def of_span(self, span: Span, inherited: Tags) -> Tags:
        found: list[tuple[str, object]] = []
        has_metadata = "metadata" in span.attributes
        if has_metadata and self._mentioned(str(metadata := span.get("metadata"))):
            found += [(tag, follow(metadata, name)) for name, tag in reversed(self._names)]
        if len(span.attributes.keys() & self._keys) > has_metadata:
            found += [
                (tag, span.get(key)) for key, tag in reversed(self._spellings) if key in span.attributes
            ]
        if not found:
            return inherited
        # MLflow and Langfuse store text as JSON, in quotes.
        return (inherited or {}) | {tag: text.strip('"') for tag, value in found if (text := as_text(value))}


# These hold a call's content or describe the tracing itself.
_NOT_TAGS = re.compile(
    r"\.\d+\b|(?i:input|output|prompt|completion|document|query|messages?|mime)|^(telemetry|otel|embedding|internal)\."
    r"|^(metadata|error|span\.kind)$|^(openinference\.span|mlflow\.(span|trace|artifact)|traceloop\.(entity|span))"
)


def plain_names(keys: set[str]) -> list[str]:
    """The attributes that are worth selecting or grouping by, as a user would name them."""
    prefix = re.compile("|".join(f"^{re.escape(each)}" for each in PREFIXES[:-1]))
    return sorted({prefix.sub("", key) for key in keys if not _NOT_TAGS.search(key)})
