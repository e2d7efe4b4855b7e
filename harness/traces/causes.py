"""Why a request cannot be scored, what a reader should know about one that can, and the remedies."""

from harness.traces.conventions import CONVENTIONS
from harness.traces.conventions.mapped import Mapped

# The remedy is None where it depends on the convention.
CAUSES = {
    "attribute-limit": (
        "the SDK's limit on attributes dropped the query or part of the list",
        "Set OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT=10000.",
    ),
    "event-limit": (
        "the SDK's limit on events dropped the top ranks",
        "Set OTEL_SPAN_EVENT_COUNT_LIMIT=10000.",
    ),
    "length-limit": (
        "the list was cut off in mid-text",
        "Raise or unset OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT and OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT.",
    ),
    "no-results": ("the results were not recorded", None),
    "no-query": ("the query was not recorded", None),
    "no-ids": (
        "the documents have no id",
        "Give each an id, or name the field that holds it with --id-field.",
    ),
    "no-id-field": ("the documents lack the id field", "`harness traces` lists the fields that they have."),
    "unmerged": (
        "several retrievers answered one query, and no span holds the merged list",
        "Put one retriever span around them, with the list that the caller gets.",
    ),
    "incomplete-trace": (
        "the span that holds the final list is not in the export",
        "Export whole traces, and give all the files.",
    ),
}

# Each follows a number of requests.
CAVEATS = {
    "no-reranking": "from an instrumentor that omits reranking: any reranker's list is not scored.",
    "document-rows": "from Phoenix's retrieved documents, which omit reranking, and empty and failed "
    "requests. Export get_spans_dataframe() instead.",
    "unrecorded-reranker": "scored before reranking, since the reranker's span holds no list of documents.",
    "missing-parent": "whose parent span is not in the export, so a later stage may be missing too.",
    "inferred-stage": "scored after a span that changed the retrieved list, though not marked as a stage:",
    "lost-tail": "may have lost the end of the list to the SDK's limit on attributes. "
    "Set OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT=10000.",
    "borrowed-query": "with no query of their own, matched by the input of the span around them.",
}


def explain(cause: str, convention: str) -> tuple[str, str]:
    """What happened, and what to set."""
    what, remedy = CAUSES[cause]
    tool = next((each for each in CONVENTIONS if each.name == convention), Mapped)
    return what, remedy or (tool.record_input if cause == "no-query" else tool.record_output)
