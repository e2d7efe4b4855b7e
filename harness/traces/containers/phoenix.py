"""Phoenix: rows of its data frames, and spans from its REST API."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from harness.traces.containers import otlp
from harness.traces.containers.registry import Record, container
from harness.traces.containers.sdk import named_events
from harness.traces.spans import Span, as_hex, as_nanoseconds
from harness.traces.values import flattened, parse, unpacked

# Marks a span that was rebuilt from `get_retrieved_documents`.
DOCUMENT_ROWS = "phoenix.retrieved_documents"
KIND = "openinference.span.kind"
# Phoenix gathers these attributes into lists.
_GATHERED = {
    "retrieval.documents",
    "reranker.input_documents",
    "reranker.output_documents",
    "embedding.embeddings",
}


def _span(record: Record, trace_id: str, span_id: str, attributes: dict[str, Any]) -> Span:
    kind = record.get("span_kind")
    return Span(
        as_hex(trace_id),
        as_hex(span_id),
        as_hex(record.get("parent_id")),
        record.get("name") or "",
        as_nanoseconds(record.get("start_time")),
        as_nanoseconds(record.get("end_time")),
        {KIND: kind, **attributes} if kind else attributes,
        record.get("status_message") or "" if record.get("status_code") == "ERROR" else None,
        events=named_events(events) if type(events := unpacked(record.get("events"))) is list else (),
        hides_losses=True,
    )


@container("Phoenix REST", "context", "attributes", "span_kind")
def read_rest_span(record: Record) -> Iterator[Span]:
    yield _span(
        record, record["context"]["trace_id"], record["context"]["span_id"], record["attributes"] or {}
    )


@container("Phoenix REST", "trace_id", "span_id", "start_time_unix_nano")
def read_otlp_span(record: Record) -> Iterator[Span]:
    for span in otlp.read_batch({"resourceSpans": [{"scopeSpans": [{"spans": [record]}]}]}):
        span.hides_losses = True
        yield span


@container("Phoenix data frame", "context.trace_id", "context.span_id")
def read_row(record: Record) -> Iterator[Span]:
    attributes: dict[str, Any] = {}
    for column, name in _attribute_columns(tuple(record)):
        if (cell := record[column]) is None:
            continue
        if name in _GATHERED:
            cell = dict(enumerate(parse(cell) if type(cell) is str else cell)) or []
        elif type(cell) is str and "." not in name and cell.startswith("{"):
            cell = unpacked(cell)  # It nests the attributes that it does not know.
        if type(cell) is dict:
            flattened(cell, f"{name}.", attributes)
        else:
            attributes[name] = cell
    yield _span(record, record["context.trace_id"], record["context.span_id"], attributes)


@lru_cache(maxsize=64)
def _attribute_columns(columns: tuple[str, ...]) -> list[tuple[str, str]]:
    return [(each, each.removeprefix("attributes.")) for each in columns if each.startswith("attributes.")]


@container(
    "Phoenix retrieved documents", "context.trace_id", "context.span_id", "document_position", "document"
)
@container(
    "Phoenix retrieved documents", "context.trace_id", "context.span_id", "document_position", "reference"
)
def read_document_row(record: Record) -> Iterator[Span]:
    """One document of a span. `gather_documents` puts the span together."""
    document = {
        "id": record.get("document_id"),
        "content": record.get("document") or record.get("reference") or "",
        "metadata": unpacked(record.get("document_metadata")),
    }
    attributes = flattened(document, f"retrieval.documents.{int(record['document_position'])}.document.")
    attributes |= {KIND: "RETRIEVER", "input.value": record.get("input"), DOCUMENT_ROWS: True}
    yield _span(record, record["context.trace_id"], record["context.span_id"], attributes)


def gather_documents(spans: list[Span]) -> list[Span]:
    whole: dict[str, Span] = {}
    for span in spans:
        first = whole.setdefault(span.span_id, span)
        first.attributes = {**first.attributes, **span.attributes}
    for span in whole.values():
        span.attributes = {key: value for key, value in span.attributes.items() if value is not None}
    return list(whole.values())
