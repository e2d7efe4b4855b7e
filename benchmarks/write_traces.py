"""The spans of make_traces.py, as each tool would export them."""

import gzip
import json
from base64 import b64encode
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

RESOURCE = {"service.name": "support", "service.version": "1.4.0"}
compact = partial(json.dumps, separators=(",", ":"))


@dataclass
class Span:
    trace_id: str
    span_id: str
    parent_id: str
    name: str
    kind: str | None
    start: int
    end: int
    asked: str | None = None
    answer: str | None = None
    documents: list[dict] | None = None
    # What a reranker took in.
    given: list[dict] | None = None
    attributes: dict = field(default_factory=dict)

    @property
    def openinference(self) -> dict:
        found = {"reranker.query" if self.given else "input.value": self.asked, "output.value": self.answer}
        final = "reranker.output_documents" if self.given else "retrieval.documents"
        for prefix, documents in {"reranker.input_documents": self.given, final: self.documents}.items():
            for place, document in enumerate(documents or ()):
                for key, value in (document | {"metadata": json.dumps(document["metadata"])}).items():
                    found[f"{prefix}.{place}.document.{key}"] = value
        found |= self.attributes | {"openinference.span.kind": self.kind}
        return {key: value for key, value in found.items() if value is not None}

    @property
    def input(self) -> dict:
        return {"query": self.asked} if self.asked else self.attributes

    @property
    def output(self) -> list[dict] | str | None:
        listed = [
            {"id": each["id"], "page_content": each["content"], "metadata": each["metadata"]}
            for each in self.documents or ()
        ]
        return listed or self.answer

    def times(self, start: str = "start_time", end: str = "end_time") -> dict[str, str]:
        named = {start: self.start, end: self.end}
        return {name: datetime.fromtimestamp(each / 1e9, UTC).isoformat() for name, each in named.items()}


def pairs(attributes: dict) -> list[dict]:
    kinds = {str: "stringValue", float: "doubleValue", int: "intValue"}
    return [
        {"key": key, "value": {kinds[type(value)]: str(value) if type(value) is int else value}}
        for key, value in attributes.items()
    ]


def otlp(spans: list[Span], spell: Callable[[str], str] = str) -> dict:
    written = [
        {
            "traceId": spell(span.trace_id),
            "spanId": spell(span.span_id),
            **({"parentSpanId": spell(span.parent_id)} if span.parent_id else {}),
            "flags": 256,
            "name": span.name,
            "kind": 1,
            "startTimeUnixNano": str(span.start),
            "endTimeUnixNano": str(span.end),
            "attributes": pairs(span.openinference),
            "status": {"code": 1},
        }
        for span in spans
    ]
    scope = {"scope": {"name": "openinference.instrumentation.langchain"}, "spans": written}
    return {"resourceSpans": [{"resource": {"attributes": pairs(RESOURCE)}, "scopeSpans": [scope]}]}


def framed(spans: list[Span]) -> bytes:
    from google.protobuf.json_format import ParseDict
    from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

    batch = otlp(spans, lambda given: b64encode(bytes.fromhex(given)).decode())
    message = ParseDict(batch, TracesData()).SerializeToString()
    return len(message).to_bytes(4) + message


def console(span: Span) -> dict:
    return {
        "name": span.name,
        "context": {"trace_id": f"0x{span.trace_id}", "span_id": f"0x{span.span_id}", "trace_state": "[]"},
        "kind": "SpanKind.INTERNAL",
        "parent_id": f"0x{span.parent_id}" if span.parent_id else None,
        **span.times(),
        "status": {"status_code": "OK"},
        "attributes": span.openinference,
        "events": [],
        "links": [],
        "resource": {"attributes": RESOURCE, "schema_url": ""},
    }


def jaeger(spans: list[Span]) -> dict:
    written = [
        {
            "traceID": span.trace_id,
            "spanID": span.span_id,
            "operationName": span.name,
            "references": [{"refType": "CHILD_OF", "spanID": span.parent_id}] * bool(span.parent_id),
            "startTime": span.start // 1000,
            "duration": (span.end - span.start) // 1000,
            "tags": [
                {"key": key, "type": "string", "value": each} for key, each in span.openinference.items()
            ],
            "processID": "p1",
        }
        for span in spans
    ]
    return {"traceID": spans[0].trace_id, "spans": written, "processes": {"p1": {"serviceName": "support"}}}


def mlflow(spans: list[Span]) -> dict:
    written = [
        {
            "span_id": span.span_id,
            "parent_span_id": span.parent_id or None,
            "name": span.name,
            "start_time_unix_nano": span.start,
            "end_time_unix_nano": span.end,
            "status": {"code": "STATUS_CODE_OK", "message": ""},
            "attributes": {
                f"mlflow.span{key}": json.dumps(value)
                for key, value in {"Type": span.kind, "Inputs": span.input, "Outputs": span.output}.items()
            },
        }
        for span in spans
    ]
    return {"info": {"trace_id": f"tr-{spans[0].trace_id}", "state": "OK"}, "data": {"spans": written}}


def langfuse(span: Span) -> dict:
    kind = "GENERATION" if span.kind == "LLM" else span.kind
    ids = {"id": span.span_id, "trace_id": span.trace_id, "parent_observation_id": span.parent_id}
    content = {"input": json.dumps(span.input), "output": json.dumps(span.output), "metadata": {}}
    return ids | {"type": kind, "name": span.name, "level": "DEFAULT"} | span.times() | content


def langsmith(span: Span) -> dict:
    ids = {"id": span.span_id, "trace_id": span.trace_id, "parent_run_id": span.parent_id or None}
    content = {"inputs": span.input, "outputs": {"documents" if span.documents else "output": span.output}}
    return ids | {"run_type": span.kind.lower(), "name": span.name} | span.times() | content


def phoenix(span: Span) -> dict:
    ids = {"context.trace_id": span.trace_id, "context.span_id": span.span_id, "parent_id": span.parent_id}
    documents = [{f"document.{key}": value for key, value in each.items()} for each in span.documents or ()]
    content = {
        "input.value": span.asked,
        "output.value": span.answer,
        "retrieval.documents": documents or None,
    }
    attributes = {f"attributes.{key}": value for key, value in (content | span.attributes).items()}
    return ids | {"name": span.name, "span_kind": span.kind, "status_code": "OK"} | span.times() | attributes


def up_to(size: int, pieces: Iterator, measure: Callable = len) -> Iterator:
    while size > 0:
        yield (piece := next(pieces))
        size -= measure(piece)


def stream(encode: Callable[[list[Span]], bytes]) -> Callable:
    def write(path: Path, batches: Iterator[list[Span]], size: int) -> None:
        with gzip.open(path, "wb", 1) if path.suffix == ".gz" else path.open("wb") as file:
            for piece in up_to(size, map(encode, batches)):
                file.write(piece)

    return write


def by_batch(record: Callable[[list[Span]], dict]) -> Callable:
    return stream(lambda spans: f"{compact(record(spans))}\n".encode())


def by_span(record: Callable[[Span], dict], dump: Callable = json.dumps) -> Callable:
    return stream(lambda spans: "".join(f"{dump(record(span))}\n" for span in spans).encode())


def write_jaeger(path: Path, batches: Iterator[list[Span]], size: int) -> None:
    path.write_text('{"data":[' + ",".join(up_to(size, map(compact, map(jaeger, batches)))) + "]}")


def write_frame(path: Path, batches: Iterator[list[Span]], size: int) -> None:
    import pandas as pd

    rows = (phoenix(span) for spans in batches for span in spans)
    frame = pd.DataFrame(up_to(size, rows, lambda row: len(str(row))))
    frame.to_csv(path, index=False) if path.suffix == ".csv" else frame.to_parquet(path, row_group_size=5000)


# Jaeger and MLflow have a record for each trace, so there a batch must be one trace.
WRITERS = {
    "traces.jsonl": by_batch(otlp),
    "traces.jsonl.gz": by_batch(otlp),
    "framed.pb": stream(framed),
    "console.json": by_span(console, partial(json.dumps, indent=4)),
    "jaeger.json": write_jaeger,
    "mlflow.jsonl": by_batch(mlflow),
    "langfuse.jsonl": by_span(langfuse),
    "langsmith.jsonl": by_span(langsmith),
    "phoenix.csv": write_frame,
    "phoenix.parquet": write_frame,
}
