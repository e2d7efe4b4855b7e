"""Finds the attributes that a user names, wherever each tool puts them."""

import re
from collections.abc import Callable, Container

from harness.traces.reading import Reading
from harness.traces.spans import Attributes, Span
from harness.traces.values import as_text, follow, unpacked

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
        self._keys = {key for key, _ in self._spellings}
        starts = "|".join(re.escape(name.partition(".")[0]) for name, _ in self._names)
        self._mentioned = re.compile(f"""["'](?:{starts})["'.]""").search

    def of_resource(self, resource: Attributes) -> Tags:
        if self._keys.isdisjoint(resource):
            return None
        found = [(tag, resource[key]) for key, tag in reversed(self._spellings) if key in resource]
        return _as_tags(found, None)

    def for_keys(self, keys: Container[str]) -> Callable[[Span, Tags], Tags] | None:
        """For spans with these keys: what adds their tags to the resource's, if they can have any."""
        named = [(key, tag) for key, tag in reversed(self._spellings) if key in keys]

        def of_span(span: Span, inherited: Tags) -> Tags:
            found = [(tag, span.get(key)) for key, tag in named] if named else []
            if (metadata := span.get("metadata")) and self._mentioned(str(metadata)):
                metadata = unpacked(metadata)
                found[:0] = [(tag, follow(metadata, name)) for name, tag in reversed(self._names)]
            return _as_tags(found, inherited) if found else inherited

        return of_span if named or "metadata" in keys else None


def _as_tags(found: list[tuple[str, object]], inherited: Tags) -> Tags:
    # MLflow and Langfuse store text as JSON, in quotes.
    return (inherited or {}) | {
        tag: text.strip('"') for tag, value in found if (text := as_text(value))
    } or None


# These hold a call's content or describe the tracing itself.
_NOT_TAGS = re.compile(
    r"\.\d+\b|(?i:input|output|prompt|completion|document|query|messages?|mime)|^(telemetry|otel|embedding|internal)\."
    r"|^(metadata|error|span\.kind)$|^(openinference\.span|mlflow\.(span|trace|artifact)|traceloop\.(entity|span))"
)


def plain_names(keys: set[str]) -> list[str]:
    """The attributes that are worth selecting or grouping by, as a user would name them."""
    prefix = re.compile("|".join(f"^{re.escape(each)}" for each in PREFIXES[:-1]))
    return sorted({prefix.sub("", key) for key in keys if not _NOT_TAGS.search(key)})
