"""Writes a seeded OTLP JSON Lines export with its labels: make_traces.py FOLDER MEGABYTES SPANS_A_LINE

Each trace is a chain, a retrieval of 8 documents with text, and an LLM call, under the OpenInference
convention. Every request asks a labelled query. The SDK's batch processor writes up to 512 spans a line.
"""

import json
import random
import sys
from pathlib import Path

DOCUMENTS, QUERIES = 8, 2000
rng = random.Random(0)
WORDS = ["".join(rng.choices("etaoinshrdlu", k=rng.randint(2, 9))) for _ in range(5000)]


def text(words: int) -> str:
    return " ".join(rng.choices(WORDS, k=words))


def listed(attributes: dict[str, object]) -> list[dict[str, object]]:
    kinds = {str: "stringValue", float: "doubleValue", int: "intValue"}
    return [
        {"key": key, "value": {kinds[type(value)]: str(value) if type(value) is int else value}}
        for key, value in attributes.items()
    ]


def trace(start: int, query: str, ids: list[str], passages: list[str]) -> list[dict[str, object]]:
    trace_id, root = rng.randbytes(16).hex(), rng.randbytes(8).hex()

    def span(name: str, kind: str, milliseconds: tuple[int, int], attributes: dict[str, object]) -> dict:
        own = (
            {"spanId": root} if kind == "CHAIN" else {"spanId": rng.randbytes(8).hex(), "parentSpanId": root}
        )
        return {
            "traceId": trace_id,
            **own,
            "flags": 256,
            "name": name,
            "kind": 1,
            "startTimeUnixNano": str(start + milliseconds[0] * 10**6),
            "endTimeUnixNano": str(start + milliseconds[1] * 10**6),
            "attributes": listed(attributes | {"openinference.span.kind": kind}),
            "status": {"code": 1},
        }

    retrieval: dict[str, object] = {"input.value": query}
    for place, doc_id in enumerate(ids):
        prefix = f"retrieval.documents.{place}.document"
        retrieval |= {
            f"{prefix}.id": doc_id,
            f"{prefix}.content": rng.choice(passages),
            f"{prefix}.score": round(1 - place / 10 - rng.random() / 10, 4),
            f"{prefix}.metadata": json.dumps({"chunk_id": doc_id, "source": doc_id.partition("#")[0]}),
        }
    answer, took = rng.choice(passages), rng.randint(20, 200)
    llm = {
        "llm.model_name": "a-model",
        "llm.input_messages.0.message.role": "user",
        "llm.input_messages.0.message.content": "\n".join([query, *rng.choices(passages, k=4)]),
        "llm.output_messages.0.message.role": "assistant",
        "llm.output_messages.0.message.content": answer,
        "llm.token_count.total": rng.randint(500, 900),
    }
    return [
        span("VectorStoreRetriever", "RETRIEVER", (1, took), retrieval),
        span("ChatModel", "LLM", (took + 1, 900), llm),
        span("answer_question", "CHAIN", (0, 901), {"input.value": query, "output.value": answer}),
    ]


def main(folder: Path, megabytes: int, spans_a_line: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    passages = [text(rng.randint(50, 90)) for _ in range(2000)]
    queries = [text(8) for _ in range(QUERIES)]
    pools = [[f"doc{rng.randrange(10**6)}#{part}" for part in range(20)] for _ in queries]
    resource = {"attributes": listed({"service.name": "support", "service.version": "1.4.0"})}
    spans, start = [], 1_798_761_600 * 10**9
    with (folder / "traces.jsonl").open("w") as file:
        while file.tell() < megabytes * 10**6:
            while len(spans) < spans_a_line:
                asked, start = rng.randrange(QUERIES), start + rng.randrange(10**10)
                spans += trace(start, queries[asked], rng.sample(pools[asked], DOCUMENTS), passages)
            scope = {
                "scope": {"name": "openinference.instrumentation.langchain"},
                "spans": spans[:spans_a_line],
            }
            batch = {"resourceSpans": [{"resource": resource, "scopeSpans": [scope]}]}
            file.write(json.dumps(batch, separators=(",", ":")) + "\n")
            del spans[:spans_a_line]
    (folder / "queries.tsv").write_text("".join(f"q{n}\t{query}\n" for n, query in enumerate(queries)))
    (folder / "qrels").write_text(
        "".join(f"q{n} 0 {doc_id} 1\n" for n, pool in enumerate(pools) for doc_id in pool[:3])
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
