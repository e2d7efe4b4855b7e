"""`harness run`, with real retriever modules in real processes."""

import asyncio
import json
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import harness
from harness.retrievers.chunking import chunk_spans

SUITE = "k: 2\nlabels: l.csv\n"


@pytest.fixture(autouse=True)
def suite(write):
    write("l.csv", "query_id,query,doc_id\nq1,apple pie,a\nq2,berry jam,b\n")
    write("s.yaml", SUITE)


@pytest.fixture
def run(write, process):
    def run(code, *options):
        write("app/search.py", code)
        return process("run", "s.yaml", "--retriever", "app.search:search", "--format", "json", *options)

    return run


@dataclass
class Hit:
    id: str
    doc_id: str


async def coroutine(query, k):
    return ["x", query[0]]


async def async_generator(query, k):
    yield "x"
    yield query[0]


REUSED = []


def reuses_its_list(query, k):
    REUSED[:] = ["x", query[0]]
    return REUSED


@pytest.mark.parametrize(
    "search",
    [
        lambda query, n: ["x", query[0]][:n],
        lambda query, filters=None, *, top_k: ["x", query[0]][:top_k],
        lambda query, k: (each for each in ["x", query[0]]),
        lambda query, k: {query[0]: 0.1, "x": 0.9},
        lambda query, k: [("x", 0.1), (query[0], 0.9)],
        lambda query, k: [Hit("x#1", "x"), Hit("c7", query[0])],
        lambda query, k: [{"id": "x", "score": 0}, {"id": "c7", "doc_id": query[0], "score": 1}],
        lambda query, filters=None, limit=1: ["x", query[0]][:limit],
        lambda query, k: pd.DataFrame({"id": ["x", query[0]], "score": [0, 1]}),
        lambda query, k: [Path("x"), Path(query[0])],
        async_generator,
        coroutine,
        reuses_its_list,
    ],
)
def test_retrievers_of_every_style(search):
    assert harness.run_suite("s.yaml", search)["mrr@k"] == 0.5


def test_the_suite_can_name_a_file_and_an_id_field(write, process):
    write("src/find.py", "def search(query, k): return [{'id': 'u', 'meta': {'key': query[0]}}]")
    write("s.yaml", SUITE + "retriever: {type: python, target: 'src/find.py:search'}")
    process("run", "s.yaml").refused("--id-field meta.key")
    write("s.yaml", SUITE + "retriever: {type: python, target: 'src/find.py:search', id_field: meta.key}")
    assert process("run", "s.yaml", "--format", "json").means["recall@2"] == 1


def test_an_async_retriever_works_inside_a_running_loop():
    async def notebook():
        return harness.run_suite("s.yaml", coroutine)

    assert asyncio.run(notebook())["mrr@k"] == 0.5


@pytest.mark.parametrize("path", ["new/find.py", "my-find.py", "random.py", "package/find.py"])
def test_a_file_target_is_that_very_file(path, write, process):
    write("find.py", "def search(query, k): return []")
    write("package/__init__.py", "")
    write(path, "from . import *\n" * path.startswith("package") + "def search(query, k): return [query[0]]")
    assert process("run", "s.yaml", "--retriever", f"{path}:search", "--format", "json").means["mrr@2"] == 1


def test_outputs_stay_put_when_a_retriever_changes_folder(run):
    run(
        "import os\nos.chdir('app')\ndef search(query, k): return [query[0]]",
        "-o",
        "o.json",
        "--save",
        "r.jsonl",
    )
    assert Path("o.json").exists()
    assert Path("r.jsonl").exists()


def test_r_precision_needs_a_list_as_long_as_r(write):
    write("l.csv", "query,doc_ids\napple,a;b;c\n")
    with pytest.raises(harness.InputError, match="depth: 3"):
        harness.run_suite("s.yaml", coroutine, metrics="r_precision")


def test_bm25_keeps_combining_marks_and_names_absent_documents(write):
    write(
        "c.jsonl",
        [{"doc_id": "a", "text": "दान"}, {"doc_id": "b", "text": "दिन cafe\u0301"}, {"doc_id": "c"}],
    )
    write("l.csv", "query,doc_id\nदिन,b\ncafé,b\nother,c\n")
    write("s.yaml", SUITE + "corpus: c.jsonl\nretriever: bm25")
    result = harness.run_suite("s.yaml")
    assert list(result.per_query["got"]) == [["b"], ["b"], []]
    assert result.warnings[0].message.endswith("1 relevant document: 'c'")


def test_what_a_retriever_prints_stays_out_of_the_report(run):
    outcome = run(
        "import atexit, os\nprint('loading')\natexit.register(print, 'bye')\n"
        "def search(query, k):\n    print(query)\n    os.write(1, b'native')\n    return [query[0]]"
    )
    assert outcome.means["recall@2"] == 1
    assert all(word in outcome.err for word in ("loading", "berry jam", "native", "bye"))


@pytest.mark.parametrize(
    ("failure", "told"),
    [
        ("raise TimeoutError('slow')", "TimeoutError: slow (search.py:3)"),
        ("raise SystemExit(0)", "SystemExit"),
        ("return", "None"),
        ("raise __import__('asyncio').CancelledError", "CancelledError"),
        ("raise ValueError('\\ud83d')", "ValueError"),
    ],
)
def test_a_failed_query_scores_zero_and_is_reported(failure, told, run):
    outcome = run(f"def search(query, k):\n    if 'apple' in query: return ['a']\n    {failure}")
    assert (outcome.means["recall@2"], outcome.report["queries"]["error"]) == (0.5, 1)
    assert told in outcome.warnings["query-errors"]


@pytest.mark.parametrize(
    ("code", "phrases"),
    [
        ("def search(query, k): return 1 / 0", ["every query failed", "ZeroDivisionError"]),
        ("def search(query, k): return {'a', 'b'}", ["'q1'", "set"]),
        ("def search(query): return []", ["search(query, k)"]),
        ("def search(query, k=60, top_k=4): return []", ["unclear which parameter is k"]),
        ("def find(query, k): return []", ["no attribute 'search'"]),
        ("import not_installed", ["not_installed", "search.py:1", "Install the harness"]),
        ("def search(:", ["SyntaxError"]),
    ],
)
def test_a_retriever_that_cannot_work(code, phrases, run):
    run(code).refused(*phrases)


@pytest.mark.parametrize(
    "message",
    [
        "401 for url 'https://search.invalid/v1?q=a&k=hunter2hunter2'",
        "cannot reach postgres://app:hunter2hunter2@db.invalid/docs",
        "sent {'Authorization': 'Bearer hunter2hunter2'}",
        "bad api_key='hunter2hunter2'",
        "from-the-environment was refused",
    ],
)
def test_credentials_in_an_error_reach_no_report(message, monkeypatch):
    def search(query, k):
        if "berry" in query:
            raise RuntimeError(message)
        return ["a"]

    monkeypatch.setenv("SEARCH_API_KEY", "from-the-environment")
    live = harness.run_suite("s.yaml", search, save="r.jsonl")
    recorded = harness.evaluate([{"query_id": "q1", "error": message}], "l.csv", 2)
    for text in (live.to_markdown(), Path("r.jsonl").read_text(), str(recorded.to_dict(per_query=True))):
        assert "***" in text
        assert "hunter2" not in text
        assert "from-the-environment" not in text


def test_cutoffs_above_k_need_depth_and_leave_the_top_k_alone(write, cli):
    def reranks(query, k):
        return ["x", query[0]] if k == 2 else ["x", "y", "z", query[0]]

    ask = {"metrics": "mrr@k,mrr@1,mrr@5,mrr"}
    with pytest.raises(harness.InputError, match="depth: 5"):
        harness.run_suite("s.yaml", reranks, **ask)
    write("s.yaml", SUITE + "depth: 5\n")
    means = harness.run_suite("s.yaml", reranks, save="out/run.jsonl.gz", **ask).means
    assert means == {"mrr@2": 0.5, "mrr@1": 0, "mrr@5": 0.25, "mrr": 0.25}
    assert harness.evaluate("out/run.jsonl.gz", "l.csv", **ask).means == means


def test_a_saved_run_scores_the_same_and_holds_no_text(run, cli):
    ask = ("-m", "ndcg@k,context_chars@k,repeats@k")
    live = run(
        "def search(query, k): return [{'id': 1, 'doc_id': 'a', 'text': 'secret'}] * k",
        "--save",
        "r.jsonl",
        *ask,
    )
    saved = cli("score", "r.jsonl", "--suite", "s.yaml", "--format", "json", *ask)
    assert live.means == saved.means == {"ndcg@2": 0.5, "context_chars@2": 12, "repeats@2": 0.5}
    assert "secret" not in Path("r.jsonl").read_text()


def test_answers_are_saved_even_if_they_cannot_be_scored(run):
    run("def search(query, k): return [query[0].upper()]", "--save", "r.jsonl").refused("letter case")
    assert [json.loads(line)["results"] for line in Path("r.jsonl").read_text().splitlines()] == [
        ["A"],
        ["B"],
    ]


def test_every_query_needs_text(write):
    write("l.csv", "query_id,query,doc_id\nq1,apple,a\nq2,,b\n")
    with pytest.raises(harness.InputError, match=r"no text.*'q2'"):
        harness.run_suite("s.yaml", coroutine)


def test_bm25_returns_only_chunks_that_share_a_word(write):
    write("docs/a", "")
    write("docs/a.md", "Bake the crust blind. Then add the APPLE slices.")
    write("docs/sub/b.txt", "果酱的做法 and nothing else")
    write("l.csv", "query,doc_id\napple?,a.md\n果酱,sub/b.txt\nunknown,a.md\n???,a.md\n")
    write("s.yaml", SUITE + "corpus: docs\nretriever: {type: bm25, chunk_size: 25}")
    assert list(harness.run_suite("s.yaml").per_query["got"]) == [["a.md#2"], ["sub/b.txt#1"], [], []]


@given(st.text("ab \n", max_size=80), st.integers(1, 20), st.integers(0, 19))
def test_chunks_fit_and_cover_every_word(text, size, overlap):
    overlap %= size
    spans = list(chunk_spans(text, size, overlap))
    assert all(0 < end - start <= size for start, end in spans)
    assert all(after[0] >= before[1] - overlap for before, after in zip(spans, spans[1:], strict=False))  # noqa: RUF007
    covered = {index for start, end in spans for index in range(start, end)}
    assert covered >= {index for index, character in enumerate(text) if not character.isspace()}
