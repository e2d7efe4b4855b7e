"""Each framework's retrievers on the real package, Qdrant's real client, and a real dense model."""

import os
from pathlib import Path

import pytest
from conftest import ROOT
from server import serving
from test_http import recipe

import harness

os.environ |= {
    "HAYSTACK_TELEMETRY_ENABLED": "False",
    "LANGSMITH_TRACING": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}
pytestmark = [pytest.mark.heavy, pytest.mark.filterwarnings("ignore")]

WORDS = ["apple", "berry", "cherry", "damson", "elder", "fig"]
TEXTS = {word: f"All about the {word} and its uses." for word in WORDS}


def vector(text):
    return [float(word in text) + 0.01 * place for place, word in enumerate(WORDS)]


@pytest.fixture
def check(write):
    """Five results must come back, with the right one first, under labels by id and by quote."""

    def check(retriever, returned=5, **options):
        for labels in ({"doc_id": word} for word in WORDS), ({"quote": TEXTS[word]} for word in WORDS):
            write("l.jsonl", [{"query": word} | label for word, label in zip(WORDS, labels, strict=True)])
            scores = harness.run_suite(write("s.yaml", "k: 5\nlabels: l.jsonl\n"), retriever, **options)
            assert (scores["mrr@k"], set(scores.per_query["returned"])) == (1, {returned})

    return check


@pytest.fixture
def langchain_store():
    from langchain_core.documents import Document
    from langchain_core.embeddings import Embeddings
    from langchain_core.vectorstores import InMemoryVectorStore

    class Words(Embeddings):
        embed_query = staticmethod(vector)

        def embed_documents(self, texts):
            return list(map(vector, texts))

    store = InMemoryVectorStore(Words())
    store.add_documents([Document(text, metadata={"name": word}) for word, text in TEXTS.items()])
    return store


def test_langchain(check, langchain_store):
    from langchain_classic.retrievers import ContextualCompressionRetriever
    from langchain_core.documents import BaseDocumentCompressor

    class First(BaseDocumentCompressor):
        top_n: int = 1

        def compress_documents(self, documents, query, callbacks=None):
            assert len(documents) == len(WORDS)
            return documents[: self.top_n]

    retriever = langchain_store.as_retriever(search_kwargs={"k": 6})
    reranking = ContextualCompressionRetriever(base_retriever=retriever, base_compressor=First())
    for each in (
        retriever,
        reranking,
        langchain_store,
        lambda query, k: langchain_store.similarity_search_with_score(query, k),
    ):
        check(each, id_field="metadata.name")
    check(retriever.with_config(run_name="named").with_retry(), id_field="metadata.name")
    assert (retriever.search_kwargs, reranking.base_compressor.top_n) == ({"k": 6}, 1)
    with pytest.raises(harness.InputError, match=r"--id-field metadata\.name"):
        check(retriever)


def test_llamaindex(check):
    from llama_index.core import Document, VectorStoreIndex
    from llama_index.core.embeddings import BaseEmbedding
    from llama_index.core.llms import MockLLM

    class Words(BaseEmbedding):
        def _get_query_embedding(self, query):
            return vector(query)

        _get_text_embedding = _aget_query_embedding = _get_query_embedding

    documents = [Document(text=text, id_=word) for word, text in TEXTS.items()]
    index = VectorStoreIndex.from_documents(documents, embed_model=Words())
    retriever = index.as_retriever(similarity_top_k=1)
    check(retriever), check(index), check(index.as_query_engine(MockLLM(), similarity_top_k=2), returned=2)
    assert retriever.similarity_top_k == 1


def test_haystack(check):
    from haystack import Document, Pipeline, component
    from haystack.components.retrievers.in_memory import InMemoryBM25Retriever, InMemoryEmbeddingRetriever
    from haystack.document_stores.in_memory import InMemoryDocumentStore

    @component
    class Embedder:
        @component.output_types(embedding=list[float])
        def run(self, text: str):
            return {"embedding": vector(text)}

    store = InMemoryDocumentStore(embedding_similarity_function="cosine")
    store.write_documents(
        [Document(content=text, meta={"name": word}, embedding=vector(text)) for word, text in TEXTS.items()]
    )
    pipeline = Pipeline()
    pipeline.add_component("embedder", Embedder())
    pipeline.add_component("retriever", InMemoryEmbeddingRetriever(store, top_k=1))
    pipeline.connect("embedder.embedding", "retriever.query_embedding")
    check(pipeline, id_field="meta.name")
    check(InMemoryBM25Retriever(store), returned=1, id_field="meta.name")
    with pytest.raises(harness.InputError, match="takes no query text"):
        check(InMemoryEmbeddingRetriever(store))


def test_qdrant(check, write, monkeypatch):
    from qdrant_client import QdrantClient, models

    client = QdrantClient(":memory:")
    client.create_collection("docs", models.VectorParams(size=len(WORDS), distance=models.Distance.COSINE))
    points = [
        models.PointStruct(id=n, vector=vector(text), payload={"text": text, "doc_id": word})
        for n, (word, text) in enumerate(TEXTS.items())
    ]
    client.upsert("docs", points)
    check(lambda query, k: client.query_points("docs", vector(query), limit=k))

    def answer(request):
        """The client's own models check the request, and write the reply."""
        asked = models.QueryRequest.model_validate(request.body)
        reply = client.query_points(
            "docs", asked.query, limit=asked.limit, with_payload=asked.with_payload or False
        )
        return {"result": reply.model_dump(mode="json"), "status": "ok", "time": 0.001}

    write("embedding.py", "from test_frameworks import vector as embed\n")
    monkeypatch.setenv("QDRANT_API_KEY", "a-qdrant-key")
    with serving(answer) as (url, _):
        settings = recipe("Qdrant", url).replace("app.embedding", "embedding")
        write("s.yaml", f"k: 5\nlabels: l.jsonl\nretriever: {settings}")
        assert harness.run_suite("s.yaml", concurrency=1)["mrr@k"] == 1


def test_dense_finds_paraphrases_that_bm25_misses(write):
    suite = ROOT / "suites/handbook.yaml"
    dense, bm25 = harness.run_suite(suite, "dense"), harness.run_suite(suite)
    assert (
        dense.slices["paraphrase"].metrics["ndcg@4"].mean
        > bm25.slices["paraphrase"].metrics["ndcg@4"].mean + 0.2
    )
    (kept,) = Path(os.environ["XDG_CACHE_HOME"]).rglob("*.npy")
    written = kept.stat().st_mtime_ns
    assert (harness.run_suite(suite, "dense").means, kept.stat().st_mtime_ns) == (dense.means, written)
