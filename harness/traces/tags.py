"""Finds the attributes that a user names, wherever each tool puts them."""

import re

from harness.traces.reading import Reading
from harness.traces.spans import Span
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


class TagFinder:
    def __init__(self, reading: Reading) -> None:
        names = dict.fromkeys([reading.query_id] if reading.query_id else _QUERY_ID_NAMES, QUERY_ID)
        self._names = [*names.items(), *((name, name) for name in reading.attributes)]
        self._names = [(name.removeprefix("metadata."), tag) for name, tag in self._names]
        self._spellings = [(prefix + name, tag) for prefix in ("", *PREFIXES) for name, tag in self._names]
        self._keys = frozenset(["metadata", *(key for key, _ in self._spellings)])
        self._resource: object = None
        self._of_resource: dict[str, str] = {}

    def find(self, span: Span) -> dict[str, str] | None:
        if span.resource is not self._resource:
            self._resource = span.resource
            values = ((tag, as_text(span.resource.get(key))) for key, tag in self._spellings)
            self._of_resource = {tag: value for tag, value in values if value}
        if self._keys.isdisjoint(span.attributes):
            return self._of_resource or None
        tags = dict(self._of_resource)
        if "metadata" in span.attributes:
            metadata = span.get("metadata")
            for name, tag in self._names:
                if name in str(metadata) and (value := as_text(follow(metadata, name))):
                    tags[tag] = value
        if len(self._keys.intersection(span.attributes)) > ("metadata" in span.attributes):
            for key, tag in reversed(self._spellings):
                if key in span.attributes and (value := as_text(span.get(key))):
                    tags[tag] = value.strip('"')  # MLflow and Langfuse store JSON.
        return tags or None


# These hold a call's content or describe the tracing itself.
_NOT_TAGS = re.compile(
    r"\.\d+\b|(?i:input|output|prompt|completion|document|query|messages?|mime)|^(telemetry|otel|embedding|internal)\."
    r"|^(metadata|error|span\.kind)$|^(openinference\.span|mlflow\.(span|trace|artifact)|traceloop\.(entity|span))"
)


def plain_names(keys: set[str]) -> list[str]:
    """The attributes that are worth selecting or grouping by, as a user would name them."""
    prefix = re.compile("|".join(f"^{re.escape(each)}" for each in PREFIXES[:-1]))
    return sorted({prefix.sub("", key) for key in keys if not _NOT_TAGS.search(key)})
