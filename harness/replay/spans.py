"""A replay as OpenTelemetry retrieval spans, under the GenAI conventions."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import msgspec

from harness.errors import Notice
from harness.formats.output import write_whole
from harness.redaction import redact
from harness.replay.session import Replay

_SPANS_A_BATCH = 512
_CLIENT, _FAILED = 3, 2


def export(replay: Replay, suite: str, target: str, *, is_endpoint: bool) -> Iterator[Notice]:
    """To an OTLP/HTTP endpoint, or else to a file of OTLP JSON Lines."""
    texts = dict(replay.labels.queries.select("query_id", "query").iter_rows())
    spans = [_span(answer, texts[answer["query_id"]]) for answer in replay.answers]
    about = {
        "service.name": os.environ.get("OTEL_SERVICE_NAME") or "retrieval-harness",
        "harness.suite": suite,
        "harness.retriever": replay.retriever.name,
    }
    batches = [
        {
            "resourceSpans": [
                {
                    "resource": {"attributes": _pairs(about)},
                    "scopeSpans": [
                        {
                            "scope": {"name": "retrieval-harness"},
                            "spans": spans[start : start + _SPANS_A_BATCH],
                        }
                    ],
                }
            ]
        }
        for start in range(0, len(spans), _SPANS_A_BATCH)
    ]
    if not is_endpoint:
        write_whole(Path(target), msgspec.json.Encoder().encode_lines(batches))
    elif problem := _post(batches, target):
        yield Notice("spans-not-sent", f"The spans were not all sent: {redact(problem)}")


def _pairs(attributes: Mapping[str, str | int]) -> list[dict[str, Any]]:
    return [
        {"key": key, "value": {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}}
        for key, value in attributes.items()
    ]


def _span(answer: Mapping[str, Any], query: str) -> dict[str, Any]:
    results = answer["results"]
    if isinstance(results, dict):  # Scores by id, which rank as trec_eval has them.
        results = sorted(results, key=lambda each: (results[each], each.encode()), reverse=True)
    attributes = {
        "gen_ai.operation.name": "retrieval",
        "gen_ai.retrieval.query.text": query,
        "gen_ai.retrieval.top_k": answer["top_k"],
        "query_id": answer["query_id"],
    }
    if "error" not in answer:
        documents = [{"id": each} if isinstance(each, str) else each for each in results]
        attributes["gen_ai.retrieval.documents"] = msgspec.json.encode(documents).decode()
    return {
        "traceId": answer["trace_id"],
        "spanId": answer["span_id"],
        "name": "retrieval",
        "kind": _CLIENT,
        "startTimeUnixNano": str(answer["start"]),
        "endTimeUnixNano": str(answer["start"] + round(answer.get("latency_ms", 0) * 1e6)),
        "attributes": _pairs(attributes),
        "status": {"code": _FAILED, "message": answer["error"]} if "error" in answer else {},
    }


def _post(batches: list[dict[str, Any]], endpoint: str) -> str | None:
    """As protobuf, which every receiver takes. Returns what went wrong."""
    from base64 import b64encode

    import httpx
    from google.protobuf.json_format import ParseDict
    from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

    given = os.environ.get("OTEL_EXPORTER_OTLP_TRACES_HEADERS") or os.environ.get(
        "OTEL_EXPORTER_OTLP_HEADERS", ""
    )
    headers = {
        name.strip(): unquote(value).strip()
        for name, _, value in (each.partition("=") for each in given.split(","))
        if value
    }
    try:
        url = httpx.URL(endpoint)
        with httpx.Client(headers=headers | {"content-type": "application/x-protobuf"}, timeout=30) as client:
            for batch in batches:
                for span in batch["resourceSpans"][0]["scopeSpans"][0]["spans"]:
                    span |= {
                        key: b64encode(bytes.fromhex(span[key])).decode() for key in ("traceId", "spanId")
                    }
                content = ParseDict(batch, TracesData()).SerializeToString()
                response = client.post(
                    url.copy_with(path="/v1/traces") if url.path == "/" else url, content=content
                )
                if not response.is_success:
                    return f"HTTP {response.status_code} {response.reason_phrase}"
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        return type(error).__name__
    return None
