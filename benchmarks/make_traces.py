"""Writes a seeded export with its labels: make_traces.py FOLDER MEGABYTES SPANS_A_LINE [TRAFFIC [FILE]]

Every request asks a labelled query. The SDK's batch processor writes up to 512 spans a line. TRAFFIC is:

plain     a chain, a retrieval of 8 documents with text, and an LLM call
reranked  30 short documents, of which a reranker keeps 8
sparse    as plain, among so many small HTTP and database spans that 1 span in 100 is a retrieval

FILE is a name in `write_traces.WRITERS`, which decides the container. MEGABYTES counts before compression.
"""

import random
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from write_traces import WRITERS, Span

DOCUMENTS, QUERIES = 8, 2000
rng = random.Random(0)
WORDS = ["".join(rng.choices("etaoinshrdlu", k=rng.randint(2, 9))) for _ in range(5000)]


def text(words: int) -> str:
    return " ".join(rng.choices(WORDS, k=words))


def trace(start: int, steps: list[tuple]) -> list[Span]:
    """Each step is a name, a kind, its milliseconds and more fields. The last is the root."""
    trace_id, ids = rng.randbytes(16).hex(), [rng.randbytes(8).hex() for _ in steps]
    return [
        Span(
            trace_id, own, ids[-1] * (own != ids[-1]), name, kind, *(start + ms * 10**6 for ms in at), **more
        )
        for own, (name, kind, at, more) in zip(ids, steps, strict=True)
    ]


def request(query: str, ids: list[str], passages: list[str]) -> list[tuple]:
    documents = [
        {
            "id": doc_id,
            "content": rng.choice(passages),
            "score": round(1 - (place + rng.random()) / (len(ids) + 2), 4),
            "metadata": {"chunk_id": doc_id, "source": doc_id.partition("#")[0]},
        }
        for place, doc_id in enumerate(ids)
    ]
    answer, took = rng.choice(passages), rng.randint(20, 200)
    steps = [("VectorStoreRetriever", "RETRIEVER", (1, took), {"asked": query, "documents": documents})]
    if len(ids) > DOCUMENTS:
        lists = {"given": documents, "documents": rng.sample(documents, DOCUMENTS)}
        steps.append(("CrossEncoderReranker", "RERANKER", (took, took + 30), {"asked": query, **lists}))
    llm = {
        "llm.model_name": "a-model",
        "llm.input_messages.0.message.role": "user",
        "llm.input_messages.0.message.content": "\n".join([query, *rng.choices(passages, k=4)]),
        "llm.output_messages.0.message.role": "assistant",
        "llm.output_messages.0.message.content": answer,
        "llm.token_count.total": rng.randint(500, 900),
    }
    return [
        *steps,
        ("ChatModel", "LLM", (took + 31, 900), {"attributes": llm}),
        ("answer_question", "CHAIN", (0, 901), {"asked": query, "answer": answer}),
    ]


def page_view(size: int) -> list[tuple]:
    http = {"http.request.method": "GET", "url.path": f"/orders/{rng.randrange(10**6)}", "server.port": 443}
    sql = {"db.system": "postgresql", "db.statement": f"SELECT * FROM orders WHERE {text(4)}"}
    calls = [("SELECT orders", None, (n, n + 1), {"attributes": sql}) for n in range(size - 1)]
    return [*calls, ("GET /orders/{id}", None, (0, size), {"attributes": http})]


def spans(traffic: str, queries: list[str], pools: list[list[str]]) -> Iterator[Span]:
    words, found = ((8, 16), 30) if traffic == "reranked" else ((50, 90), DOCUMENTS)
    passages, start = [text(rng.randint(*words)) for _ in range(2000)], 1_798_761_600 * 10**9
    while True:
        asked, start = rng.randrange(QUERIES), start + rng.randrange(10**10)
        yield from trace(start, request(queries[asked], rng.sample(pools[asked], found), passages))
        for size in [4] * 24 + [1] if traffic == "sparse" else []:
            yield from trace(start, page_view(size))


def main(folder: Path, megabytes: int, spans_a_line: int, traffic: str = "plain", name: str = "traces.jsonl"):
    folder.mkdir(parents=True, exist_ok=True)
    queries, parts = [text(8) for _ in range(QUERIES)], 40 if traffic == "reranked" else 20
    pools = [[f"doc{rng.randrange(10**6)}#{part}" for part in range(parts)] for _ in queries]
    endless = spans(traffic, queries, pools)
    WRITERS[name](folder / name, iter(lambda: list(islice(endless, spans_a_line)), []), megabytes * 10**6)
    (folder / "queries.tsv").write_text("".join(f"q{n}\t{query}\n" for n, query in enumerate(queries)))
    (folder / "qrels").write_text(
        "".join(f"q{n} 0 {doc_id} 1\n" for n, pool in enumerate(pools) for doc_id in pool[:3])
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]), *sys.argv[4:])
