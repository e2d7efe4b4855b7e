"""The conventions that keep a span's whole output in one attribute, or in its events."""

import re
from typing import Any

from harness.traces.conventions.base import Convention, Shortcut, passing
from harness.traces.documents import Picker
from harness.traces.queries import as_count
from harness.traces.spans import Span
from harness.traces.steps import Role, Step, role_by_name
from harness.traces.values import parse

_OPERATION = "gen_ai.operation.name"
_DEFAULT_EVENT_LIMIT = 128


def _unquoted(value: Any) -> Any:
    if type(value) is str and value.startswith('"'):
        try:
            return parse(value)
        except ValueError:
            return value
    return None if value == "null" else value


class _JsonEncoded(Convention):
    """Even plain text may be stored as JSON, with quotes around it."""

    def value(self, span: Span, key: str) -> Any:
        return _unquoted(span.get(key))

    def as_asked(self, given: Any) -> str | None:
        return super().as_asked(_unquoted(given))


class GenAI(Convention):
    name = "OpenTelemetry GenAI"
    marker, input, output = _OPERATION, "gen_ai.retrieval.query.text", "gen_ai.retrieval.documents"
    top_k = ("gen_ai.request.top_k", "gen_ai.retrieval.top_k")
    kinds = {  # noqa: RUF012
        "retrieval": "retriever",
        "embeddings": "embedding",
        "execute_tool": "tool",
        **dict.fromkeys(("chat", "text_completion", "generate_content"), "llm"),
    }
    record_input = record_output = "Set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY."

    def read(self, span: Span, role: Role, picker: Picker) -> Step:
        step = super().read(span, role, picker)
        # Where the export names no instrumentor, only LlamaIndex's records top_k.
        if "llama" in span.scope or (not span.scope and step.top_k):
            step.caveat = "no-reranking"
        return step


class MLflow(_JsonEncoded):
    name = "MLflow"
    marker, input, output = "mlflow.spanType", "mlflow.spanInputs", "mlflow.spanOutputs"
    kinds = {"chat_model": "llm"}  # noqa: RUF012
    record_input = "Call span.set_inputs with the query."
    record_output = "Call span.set_outputs with the list of documents."


class Langfuse(_JsonEncoded):
    name = "Langfuse"
    marker, input, output = (f"langfuse.observation.{part}" for part in ("type", "input", "output"))
    kinds = {"generation": "llm"}  # noqa: RUF012
    record_input = "Leave capture_input on, and include inputs in the export."
    record_output = "Return a list of documents, leave capture_output on, and include outputs in the export."

    def kind(self, span: Span) -> str:
        kind = super().kind(span)
        # Before observations had types, LangChain's retrievers were plain spans.
        return "retriever" if kind == "span" and span.name.endswith("Retriever") else kind


class LangSmith(Convention):
    name = "LangSmith"
    marker, input, output = "langsmith.span.kind", "gen_ai.prompt", "gen_ai.completion"
    record_input = "Unset LANGSMITH_HIDE_INPUTS."
    record_output = "Unset LANGSMITH_HIDE_OUTPUTS, and export runs that have ended."


class OpenLLMetry(_JsonEncoded):
    name = "OpenLLMetry"
    marker, input, output = "traceloop.entity.name", "traceloop.entity.input", "traceloop.entity.output"
    top_k, marker_decides = ("rerank.top_n",), False
    record_input = record_output = "Set TRACELOOP_TRACE_CONTENT=true."

    def kind(self, span: Span) -> str:
        """LlamaIndex's spans have no kind, so their names and arguments have to tell."""
        if kind := {"vector_db_retrieve": "retriever", "rerank": "reranker"}.get(span.get(_OPERATION)):
            return kind
        if span.name.endswith(("Retriever.task", "Retriever.workflow")):
            return "retriever"
        if (
            str(span.get(self.input)).startswith('{"str_or_query_bundle"')
            and str(span.get(self.output))[:1] == "["
        ):
            return "retriever"
        return str(span.get("traceloop.span.kind"))


class VectorStore(Convention):
    """OpenLLMetry's spans for database clients. Each result is an event, and the query is only a vector."""

    name = "OpenLLMetry vector store"
    marker = "db.system"
    top_k = ("db.vector.query.top_k", "db.chroma.query.n_results", "pinecone.query.top_k")
    record_input = "Trace the function that takes the query text, with @workflow or @task."
    record_output = "This client's spans hold no results. Trace the retriever that calls it."
    _SEARCH = re.compile(r"(chroma|qdrant|pinecone|milvus|lancedb|marqo)\.(query|search|query_points)")

    def kind(self, span: Span) -> str:
        return "store" if self._SEARCH.fullmatch(span.name) else "database"

    def shortcut(self, first: Span, picker: Picker) -> Shortcut | None:
        kind = self.kind(first)
        return None if kind == "store" or role_by_name(first.name) else passing(kind)

    def step(self, span: Span, kind: str, picker: Picker) -> Step | None:
        if kind != "store":
            return None
        step, events = self.read_input(span, "store", picker), span.list_events()
        step.batch = (
            as_count(span.get("db.chroma.query.embeddings_count"))
            or as_count(span.get("db.chroma.query.query_texts_count"))
            or 1
        )
        step.caveat = "no-reranking"
        documents = [
            {
                key.removeprefix(f"{name}.").replace("document", "content"): value
                for key, value in fields.items()
            }
            for name, fields in events
            if name in {"db.query.result", "db.search.result"}
        ]
        is_full = len(events) == _DEFAULT_EVENT_LIMIT and len(documents) != step.batch * (step.top_k or 0)
        if span.dropped_events or is_full:
            step.loss = "event-limit"
        elif documents and len(documents) % step.batch == 0:
            step.ranking = picker.rank(documents)
        return step
