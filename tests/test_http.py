"""HTTP retrievers, against a real server on loopback."""

import json
import re
import time
from collections import Counter
from email.utils import formatdate
from pathlib import Path
from threading import Barrier

import pytest
from conftest import ROOT
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from server import serving

import harness

ODD = 'berry "jam" & {k} ${HOME} #1/ü?'


@pytest.fixture
def run(write):
    def run(retriever, queries=("apple pie", ODD), **options):
        write(
            "l.jsonl",
            [{"query_id": f"q{n}", "query": text, "doc_id": text[0]} for n, text in enumerate(queries)],
        )
        write("s.yaml", f"k: 2\nlabels: l.jsonl\nretriever: {retriever}\n")
        return harness.run_suite("s.yaml", **options)

    return run


def found(request):
    return {"results": ["x", request.body["query"][0]]}


def errors(scores):
    return {
        each["query_id"]: each["error"]
        for each in scores.to_dict(per_query=True)["per_query"]
        if each["error"]
    }


def test_a_bare_url(run):
    with serving(found) as (url, requests):
        assert run(url)["mrr@k"] == 0.5
    assert sorted((each.body for each in requests), key=str) == [
        {"query": "apple pie", "k": 2},
        {"query": ODD, "k": 2},
    ]


def test_a_query_stays_text_wherever_it_goes(run):
    with serving(lambda _: {"data": {"top": [{"key": {"id": "b"}}]}}) as (url, requests):
        settings = (
            f'url: "{url}/s/{{query}}?v=1", params: {{q: {{query}}}}, body: {{a: ["say {{query}}", {{k}}]}}'
        )
        assert run(f"{{{settings}, hits: data.top, id_field: key.id}}", [ODD])["mrr@k"] == 1
    escaped = "berry%20%22jam%22%20%26%20%7Bk%7D%20%24%7BHOME%7D%20%231%2F%C3%BC%3F"
    assert requests[0].path == f"/s/{escaped}?v=1&q={escaped.replace('%20', '+')}"
    assert requests[0].body == {"a": [f"say {ODD}", 2]}


def recipe(name, url):
    """The retriever under that heading in the docs."""
    page = (ROOT / "docs/retrievers.md").read_text().partition(f"### {name}")[2]
    return re.sub(r"https?://[^/\s]+", url, re.search(r"```yaml\nretriever:(.*?)```", page, re.DOTALL)[1])


def test_the_elasticsearch_recipe(run, monkeypatch):
    def answer(request):
        query = request.body["query"]["match"]["text"]
        hits = [{"_id": "c1", "_score": 1.5, "_source": {"text": "four", "doc_id": query[0]}}]
        shards = {"total": 2, "failed": int(query == ODD)}
        return {
            "took": 3,
            "timed_out": False,
            "_shards": shards,
            "hits": {"total": {"value": 1}, "hits": hits},
        }

    monkeypatch.setenv("ES_API_KEY", "an-elastic-key")
    with serving(answer) as (url, requests):
        scores = run(recipe("Elasticsearch", url), metrics=["recall@k", "context_chars@k"], retries=0)
    assert scores.means == {"recall@2": 0.5, "context_chars@2": 2}
    assert "partial" in errors(scores)["q1"]
    assert (requests[0].headers["authorization"], requests[0].body["size"]) == ("ApiKey an-elastic-key", 2)


def test_faults_cost_only_their_own_query(run):
    tries = Counter()

    def answer(request):
        tries[query := request.body["query"]] += 1
        if query == "slow":
            time.sleep(1)
        faults = {
            "malformed": b'{"results": [',
            "down": (500, {}, b"oops"),
            "forbidden": (403, {}, b""),
            "odd": {"results": [], "error": "down"},
        }
        return (503, {}, b"") if query == "flaky" and tries[query] == 1 else faults.get(query, found(request))

    queries = ["apple", "flaky", "slow", "malformed", "down", "forbidden", "odd"]
    with serving(answer) as (url, _):
        scores = run(url, queries, timeout=0.3, retries=1, concurrency=1)
    assert tries == dict.fromkeys(queries, 1) | {"flaky": 2, "down": 2}
    assert scores["recall@k"] == pytest.approx(2 / 7)
    told = errors(scores)
    assert (told["q2"], told["q4"]) == (
        "timed out after 0.3 s",
        "HTTP 500 Internal Server Error: oops (2 tries)",
    )
    assert ("not JSON" in told["q3"], "403" in told["q5"], "error: down" in told["q6"]) == (True, True, True)


@pytest.mark.parametrize("wait", [lambda: "1", lambda: formatdate(time.time() + 2, usegmt=True)])
def test_retry_after_holds_back_every_call(run, wait):
    with serving(lambda each: found(each) if len(requests) > 1 else (429, {"Retry-After": wait()}, b"")) as (
        url,
        requests,
    ):
        assert run(url, concurrency=1)["recall@k"] == 1
    assert requests[1].time - requests[0].time >= 1


def test_an_endless_retry_after_is_not_waited_for(run):
    with (
        serving(lambda _: (429, {"Retry-After": "86400"}, b"")) as (url, _),
        pytest.raises(harness.InputError, match="429"),
    ):
        run(url)


def test_concurrency_is_reached_and_not_exceeded(run):
    barrier, active = Barrier(4, timeout=10), []

    def answer(request):
        active.append(len(requests) - len(active) // 4 * 4)
        barrier.wait()
        return found(request)

    with serving(answer) as (url, requests):
        assert run(url, [f"a{n}" for n in range(12)], concurrency=4, retries=0)["recall@k"] == 1
    assert max(active) <= 4


def test_the_rate_limit_is_shared(run):
    started = time.monotonic()
    with serving(found) as (url, requests):
        run(url, [f"a{n}" for n in range(6)], rate=20)
    assert all(each.time - started >= n / 20 for n, each in enumerate(requests))
    assert len(requests) == 6


def test_it_stops_early_when_everything_fails(run):
    with (
        serving(lambda _: (401, {}, b"")) as (url, requests),
        pytest.raises(harness.InputError, match="first 10"),
    ):
        run(url, [f"a{n}" for n in range(500)], concurrency=1)
    assert len(requests) == 10


def test_secrets_reach_nothing(run, monkeypatch):
    def answer(request):
        return (
            (400, {}, f"{request.path} {request.headers}".encode())
            if "berry" in request.body["query"]
            else found(request)
        )

    monkeypatch.setenv("PLAIN", "from/environment+=")
    with serving(answer) as (url, requests):
        address = url.replace("//", "//user:in-the-address@")
        params = "params: {t: '${PLAIN}'}"
        settings = f"{{url: '{address}', headers: {{X-One: '${{PLAIN}}', Cookie: s=written-out}}, {params}}}"
        scores = run(settings, save="r.jsonl", spans="spans.jsonl")
    assert requests[0].headers["x-one"] == "from/environment+="
    for text in (
        json.dumps(scores.to_dict(per_query=True)),
        Path("r.jsonl").read_text(),
        Path("spans.jsonl").read_text(),
    ):
        assert "***" in text
        assert not re.search("environment|written-out|in-the-address|dXNlcjpp", text)


@pytest.mark.parametrize(
    ("settings", "phrase"),
    [
        ("headers: {A: '${NOT_SET}'}", "NOT_SET is not set"),
        ("body: {q: fixed}", "does not hold the query"),
        ("body: {v: '{vector}'}", "embed"),
        ("hits: absent", "no list at absent"),
        ("text_field: absent, hits: objects", "no result has absent"),
    ],
)
def test_wiring_faults(run, settings, phrase):
    with (
        serving(lambda _: {"objects": [{"id": "a"}]}) as (url, _),
        pytest.raises(harness.InputError, match=phrase),
    ):
        run(f"{{url: '{url}', {settings}}}")


def test_spans_go_to_an_endpoint_and_their_context_to_the_retriever(run, write):
    with serving(found) as (url, asked), serving(lambda _: b"") as (collector, sent):
        scores = run(url, spans=collector)
    spans = ExportTraceServiceRequest.FromString(sent[0].content).resource_spans[0].scope_spans[0].spans
    assert sent[0].path == "/v1/traces"
    assert {each.headers["traceparent"] for each in asked} == {
        f"00-{s.trace_id.hex()}-{s.span_id.hex()}-01" for s in spans
    }
    assert harness.evaluate(write("sent.pb", sent[0].content), suite="s.yaml").means == scores.means
    with serving(found) as (url, _), serving(lambda _: (401, {}, b"")) as (collector, _):
        assert "spans-not-sent" in [each.code for each in run(url, spans=collector).warnings]
