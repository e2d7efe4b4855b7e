"""Which list reached the caller."""

import json
import random

import pytest
from spans import batch, chain, export, flatten, listed, reranker, retriever, span

import harness


def requests(records, **options):
    return harness.read_traces(records, **options).to_dict()["requests"]


def lists(records):
    return [
        (each["query"], each["cause"] or each["error"] or "".join(each["ids"])) for each in requests(records)
    ]


def documents(ids):
    return json.dumps([{"id": each, "text": "..."} for each in ids])


def passing(name, ids, at=(5, 6), query=None, kind="CHAIN", **more):
    given = {"input.value": json.dumps({"query": query})} if query else {}
    return span(name, kind, at, **given, output__value=documents(ids), **more)


def tool(*children, at):
    return chain(*children, kind="TOOL", at=at, name="lookup")


def embedding(text, at):
    return span("embed", "EMBEDDING", at, **{"embedding.embeddings.0.embedding.text": text})


TWO = retriever("q", "ab", (1, 2), name="bm25"), retriever("q", "cb", (3, 4), name="dense")
OVERFLOWED = span("search", "RETRIEVER", (1, 2), dropped=9, **{"retrieval.documents.3.document.id": "d"})
FLOWS = {
    "nested through another span": (
        retriever("q", "ba", (0, 9), chain(retriever("sub", "abc"))),
        [("q", "ba")],
    ),
    "hybrid with a joiner": (chain(*TWO, passing("reciprocal_rank_fusion", "bac")), [("q", "bac")]),
    "joiner then reranker": (chain(*TWO, passing("rrf", "bac"), reranker("q", "bac", "c")), [("q", "c")]),
    "hybrid into a reranker": (chain(*TWO, reranker("q", "abc", "ca")), [("q", "ca")]),
    "hybrid with an untraced merge": (chain(*TWO), [("q", "unmerged")]),
    "one half of a hybrid is empty": (
        chain(retriever("q", ""), TWO[1], passing("merge_results", "cb")),
        [("q", "cb")],
    ),
    "rewritten queries into a reranker": (
        chain(retriever("one", "ab"), retriever("two", "bc", (3, 4)), reranker("q", "", "ca")),
        [("q", "ca")],
    ),
    "two rerankers": (
        chain(retriever("q", "abc"), reranker("q", "abc", "cb", (3, 4)), reranker("q", "cb", "b")),
        [("q", "b")],
    ),
    "a filter that leaves nothing": (
        chain(retriever("q", "a"), passing("X._postprocess_nodes", "")),
        [("q", "")],
    ),
    "a merge of something else": (
        chain(retriever("q", "ab"), passing("merge_answers", ["yes"], query="q"), passing("dedupe_tags", "")),
        [("q", "ab")],
    ),
    "an agent's two queries": (
        chain(retriever("one", "ab"), retriever("two", "bc", (3, 4))),
        [("one", "ab"), ("two", "bc")],
    ),
    "an agent reranks only its second": (
        chain(retriever("one", "ab"), retriever("two", "bac", (3, 4)), reranker("two", "bac", "ab")),
        [("one", "ab"), ("two", "ab")],
    ),
    "an agent reranks each": (
        chain(
            *(retriever("one", "ab"), reranker(None, "", "b", (3, 4))),
            *(retriever("two", "bc", (5, 6)), reranker(None, "", "cb")),
        ),
        [("one", "b"), ("two", "cb")],
    ),
    "an agent asks two tools the same": (
        chain(tool(TWO[0], at=(1, 2)), tool(TWO[1], at=(3, 4))),
        [("q", "ab"), ("q", "cb")],
    ),
    "an agent asks again after a model's turn": (
        chain(TWO[0], span("model", "LLM", (2, 3)), TWO[1]),
        [("q", "ab"), ("q", "cb")],
    ),
    "a retry": (
        chain(retriever("q", None, error="TimeoutError: q"), retriever("q", "a", (3, 4))),
        [("q", "a")],
    ),
    "a fallback after nothing": (chain(retriever("q", ""), TWO[1]), [("q", "cb")]),
    "a failure after a success": (
        chain(retriever("q", "a"), retriever("q", None, (3, 4), error="TimeoutError: q")),
        [("q", "a"), ("q", "TimeoutError")],
    ),
    "an unnamed filter": (chain(retriever("q", "abc"), passing("keep_recent", "ca")), [("q", "ca")]),
    "a function that cuts the list": (
        chain(retriever("q", "abc"), name="context", input__value="asked", output__value=documents("ab")),
        [("q", "ab")],
    ),
    "a union of rewritten queries": (
        chain(
            retriever("one", "ab"), retriever("two", "bc", (3, 4)), passing("union", "abc"), input__value="q"
        ),
        [("q", "abc")],
    ),
    "a node that returns the whole state": (
        chain(
            retriever("q", "abc"),
            span(
                "rerank",
                "CHAIN",
                (3, 4),
                input__value=f'{{"documents": {documents("abc")}}}',
                output__value=f'{{"documents": {documents("abc")}, "best": {documents("c")}}}',
            ),
        ),
        [("q", "c")],
    ),
    "what an answer cites": (
        chain(
            retriever("q", "abc"),
            span("model", "LLM", (3, 4)),
            passing("pick", "b"),
            output__value=documents("b"),
        ),
        [("q", "abc")],
    ),
    "a reranker that picks from a lost tail": (
        chain(retriever("q", "ab", dropped=9), passing("rerank", "z")),
        [("q", "z")],
    ),
    "a batch at once": (
        chain(
            *(
                chain(retriever(query, ids, (1, 4)), passing("rerank", ids[1]))
                for query, *ids in ("qab", "xbc", "qab")
            )
        ),
        [("q", "b"), ("x", "c"), ("q", "b")],
    ),
    "a tenant before the query": (retriever('{"args": ["acme", "a question"]}', "a"), [("a question", "a")]),
    "a failed reranker": (chain(retriever("q", "a"), reranker("q", "a", "", error="no")), [("q", "failed")]),
    "a failure after retrieval": (chain(retriever("q", "a"), error="RateLimitError"), [("q", "a")]),
    "nothing to rerank": (chain(retriever("q", ""), reranker("q", "", "")), [("q", "")]),
    "a masked reranker": (
        chain(retriever("q", "a"), reranker("q", "", "", output__value="__REDACTED__")),
        [("q", "no-results")],
    ),
    "no output is not an empty one": (retriever("q", None), [("q", "no-results")]),
    "a second instrumentor beside it": (
        chain(
            retriever("q", "ab", (1, 5)), span("retrieval", None, (2, 4), gen_ai__operation__name="retrieval")
        ),
        [("q", "ab")],
    ),
    "a second instrumentor around it": (
        span("retrieval", None, (0, 4), retriever("q", "ab"), gen_ai__operation__name="retrieval"),
        [("q", "ab")],
    ),
    "queries on embedding spans": (
        chain(
            embedding("one", (0, 1)),
            retriever(None, "a"),
            embedding("two", (3, 4)),
            retriever(None, "b", (5, 6)),
        ),
        [("one", "a"), ("two", "b")],
    ),
    "two embeddings that cannot be told apart": (
        chain(embedding("one", (0, 1)), embedding("two", (0, 1)), retriever(None, "a", (2, 3))),
        [(None, "no-query")],
    ),
    "the query on the root": (chain(retriever(None, "a"), input__value='{"question": "q"}'), [("q", "a")]),
    "one root query for two requests": (
        chain(retriever(None, "a"), retriever(None, "b", (3, 4)), input__value="q"),
        [(None, "no-query"), (None, "no-query")],
    ),
    "a tail with no head": (chain(OVERFLOWED, input__value="q"), [("q", "attribute-limit")]),
    "a gap": (
        retriever("q", "a", **{"retrieval.documents.2.document.id": "c"}),
        [("q", "attribute-limit")],
    ),
    "a query that looks like JSON": (retriever("[urgent] 42", "a"), [("[urgent] 42", "a")]),
}


@pytest.mark.parametrize(("tree", "right"), FLOWS.values(), ids=FLOWS)
def test_flow(tree, right):
    assert lists(export(tree)) == right


def test_ranks_are_numbers():
    ids = [f"d{place}" for place in range(12)]
    tree = span(
        "s", "RETRIEVER", **dict(sorted(listed("retrieval.documents", ids).items())), input__value="q"
    )
    assert requests(export(tree))[0]["ids"] == ids


def test_a_list_that_lost_its_tail_is_scored_only_within_its_head():
    records = export(chain(retriever(None, "ab", dropped=3), input__value="q"), retriever("q", "xyb"))
    within, beyond = (harness.evaluate(records, {"q": ["b"]}, k=k) for k in (2, 3))
    assert (within["recall@k"], within.traffic["requests"]["unscorable"]) == (0.5, 0)
    assert (beyond["recall@k"], beyond.traffic["requests"]["unscorable"]) == (1, 1)
    assert "lost-tail" in [each.code for each in within.warnings]


def test_the_earlier_list_is_the_one_before_the_first_reranker():
    (request,) = requests(export(FLOWS["two rerankers"][0]))
    assert (request["stage"], request["earlier_ids"], request["latency_ms"]) == (
        "reranker",
        ["a", "b", "c"],
        8,
    )


def test_an_export_of_only_the_retrievers():
    spans = flatten(chain(FLOWS["nested through another span"][0]))
    records = [batch([each for each in spans if each["name"] == "search"])]
    assert lists(records) == [("q", "ba")]
    assert [each.code for each in harness.read_traces(records).warnings] == ["missing-parent"]


def test_an_inner_list_is_not_final_when_its_parent_is_yet_to_come():
    tree = retriever("q", "b", (0, 9), retriever("q", "ab", name="inner"), name="outer")
    assert lists([batch(flatten(tree)), batch(flatten(tree, 1000)[:1])]) == [
        ("q", "b"),
        ("q", "incomplete-trace"),
    ]


@pytest.mark.parametrize("output", [{}, {"output.value": "[0.9, 0.1]"}, {"output.value": '["some text"]'}])
def test_a_reranker_that_records_no_documents_is_warned_of(output):
    traces = harness.read_traces(
        export(chain(retriever("q", "ab"), span("rerank", "CHAIN", (3, 4), **output)))
    )
    assert [each.code for each in traces.warnings] == ["unrecorded-reranker"]


def test_a_reranker_in_a_trace_of_its_own():
    assert lists(export(retriever("q", "ab"), retriever("q", "ab"), reranker("q", "ab", "b"))) == [
        ("q", "ab"),
        ("q", "b"),
    ]


def test_parents_that_loop():
    inner, outer = flatten(retriever("q", "a", (0, 9), retriever("q", "a")))
    outer["parentSpanId"] = inner["spanId"]
    assert set(lists([batch([inner, outer])])) == {("q", "a")}


@pytest.mark.parametrize("seed", range(3))
def test_spans_scattered_over_files_and_exported_twice(write, monkeypatch, seed):
    monkeypatch.setattr("harness.traces.scan.PART_BYTES", 3000)
    spans = [each for n, (tree, _) in enumerate(FLOWS.values()) for each in flatten(tree, 1000 * n)]
    rng = random.Random(seed)
    scattered = spans + rng.sample(spans, len(spans) // 2)
    rng.shuffle(scattered)
    for part in range(4):
        write(f"all/{part}.jsonl", [batch([each]) for each in scattered[part::4]])
    report = harness.read_traces("all").to_dict()
    assert report["requests"] == requests([batch(spans)])
    assert report["spans"] == len(spans)
