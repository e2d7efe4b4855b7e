"""A real LangChain retriever under the OpenInference instrumentor, exported through the SDK."""

from pathlib import Path

import pytest
from conftest import ROOT
from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from langchain_core.vectorstores import InMemoryVectorStore
from openinference.instrumentation.langchain import LangChainInstrumentor
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import harness
from harness.suite.suite import Suite

SUITE = ROOT / "suites/handbook.yaml"


class Words(Embeddings):
    def embed_query(self, text):
        vector = [0.0] * 256
        for word in set(text.lower().split()):
            vector[int.from_bytes(word.encode()) % 251] += len(word)
        return vector

    def embed_documents(self, texts):
        return list(map(self.embed_query, texts))


@pytest.fixture(scope="module")
def store():
    store = InMemoryVectorStore(Words())
    store.add_documents([Document(row["text"], id=row["id"]) for row in Suite.read(SUITE).corpus.to_dicts()])
    return store


@pytest.fixture
def spans(write, monkeypatch):
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    LangChainInstrumentor().instrument(tracer_provider=provider)
    yield exporter
    LangChainInstrumentor().uninstrument()


def test_traces_score_as_the_replay_that_made_them(store, spans):
    replayed = harness.run_suite(
        SUITE, lambda query, k: store.as_retriever(search_kwargs={"k": k}).invoke(query)
    )
    Path("request.pb").write_bytes(encode_spans(spans.get_finished_spans()).SerializeToString())
    with Path("console.json").open("w") as file:
        ConsoleSpanExporter(out=file).export(spans.get_finished_spans())

    assert 0.05 < replayed["ndcg@k"] < 0.95
    for given in (spans, spans.get_finished_spans(), "request.pb", "console.json"):
        traced = harness.evaluate(given, suite=SUITE)
        for key, summary in replayed.metrics.items():
            ours = traced.metrics[key]
            assert (ours.mean, ours.ceiling, ours.micro, *ours.interval) == pytest.approx(
                (summary.mean, summary.ceiling, summary.micro, *summary.interval)
            )
        assert traced.per_query["got"].tolist() == replayed.per_query["got"].tolist()
        assert traced.queries == replayed.queries | {"unscorable": 0, "unseen": 0}


def test_a_list_beyond_the_default_attribute_limit(spans):
    wide = InMemoryVectorStore(Words())
    wide.add_documents([Document(f"page {n}", id=f"d{n}", metadata={"n": n}) for n in range(60)])
    returned = [document.id for document in wide.as_retriever(search_kwargs={"k": 60}).invoke("page")]
    assert spans.get_finished_spans()[0].dropped_attributes > 0
    (request,) = harness.read_traces(spans).to_dict()["requests"]
    # Which attributes go depends on the SDK's version.
    assert request["ids"] in (None, returned[: len(request["ids"] or ())])
    assert request["cause"] == "attribute-limit" or harness.read_traces(spans).warnings[0].code == "lost-tail"
