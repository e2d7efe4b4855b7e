"""Exports as files: their layouts, containers and damage."""

import gzip
import json
import random
import sys
from pathlib import Path

import polars as pl
import pytest
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st
from spans import batch, chain, export, flatten, retriever, span

import harness
from harness.traces.values import parse

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

RECORDS = export(
    chain(retriever("secret one", "ab")), chain(retriever("secret twö", "ba")), retriever("secret 3", "c")
)
LINES = [json.dumps(record, ensure_ascii=False).encode() + b"\n" for record in RECORDS]
WHOLE, RIGHT = b"".join(LINES), [["a", "b"], ["b", "a"], ["c"]]


def framed(messages):
    return b"".join(len(each).to_bytes(4) + each for each in messages)


def ids(outcome):
    return [each["ids"] for each in outcome.report["requests"]]


@pytest.fixture
def traces(cli):
    return lambda *given: cli("traces", *given, "--format", "json")


LAYOUTS = {
    "gzip": gzip.compress(WHOLE),
    "zstd": zstd.compress(WHOLE),
    "zstd frames": b"".join(map(zstd.compress, LINES)),
    "framed": framed(LINES),
    "framed zstd": framed(map(zstd.compress, LINES)),
    "windows": b"\xef\xbb\xbf" + WHOLE.replace(b"\n", b"\r\n\r\n"),
    "joined with marks": b"".join(b"\xef\xbb\xbf" + line for line in LINES),
    "no line breaks": WHOLE.replace(b"\n", b""),
    "array": json.dumps(RECORDS, indent=1),
    "indented": "".join(json.dumps(record, indent=2) for record in RECORDS),
    "with logs": b'{"resourceLogs": []}\n' + WHOLE + b'{"resourceMetrics": []}\n',
    "snake case": WHOLE.replace(b"resourceSpans", b"resource_spans").replace(b"traceId", b"trace_id"),
    "nan and half an emoji": WHOLE.replace(
        b'"attributes": [', rb'"attributes": [{"key": "x\ud83d", "value": {"doubleValue": NaN}}, '
    ),
}


@pytest.mark.parametrize("content", LAYOUTS.values(), ids=LAYOUTS)
def test_layouts(write, traces, content):
    assert ids(traces(write("export", content))) == RIGHT


def test_folders_patterns_and_standard_input(write, traces, process):
    write("d[1]/a/1.jsonl", LINES[0]), write("d[1]/b/2.jsonl.gz", gzip.compress(b"".join(LINES[1:])))
    write("d[1]/README.md", "notes"), write("d[1]/rotated.jsonl", ""), write("d[1]/.hidden", "x")
    assert ids(traces("d[1]")) == ids(traces("d*/**/*.jsonl*")) == RIGHT
    assert traces("d[1]").warnings["skipped-files"].startswith("Skipped 1 file")
    assert ids(process("traces", "-", "--format", "json", stdin=WHOLE)) == RIGHT


def test_an_output_never_replaces_a_file_that_a_pattern_names(write, cli):
    write("a.json", WHOLE)
    cli("traces", "*.json", "-o", "a.json").refused("also an input")


@pytest.mark.parametrize("layout", ["lines", "indented", "framed"])
def test_a_last_record_cut_anywhere_is_counted(write, layout):
    last = {
        "lines": LINES[1].strip(),
        "indented": json.dumps(RECORDS[1], indent=1).encode(),
        "framed": framed(LINES[1:2]),
    }
    first = {
        "lines": LINES[0],
        "indented": json.dumps(RECORDS[0], indent=1).encode() + b"\n",
        "framed": framed(LINES[:1]),
    }
    inside_a_letter = last["lines"].index("ö".encode()) + 1
    for size in [*range(1, len(last[layout]), 67), inside_a_letter, len(last[layout]) - 1]:
        report = harness.read_traces(write("e", first[layout] + last[layout][:size])).to_dict()
        assert (report["cut_off_lines"], report["counts"]["total"]) == (1, 1)
        assert report["warnings"][0]["code"] == "cut-off-line"


DAMAGED = {
    "cut in the middle": (LINES[0] + LINES[1][:-40] + b"\n" + LINES[2], "e:2"),
    "cut where the next line fits": (LINES[0] + b'{"resourceSpans": [\n' + LINES[2], "e:2"),
    "cut and written over": (LINES[0] + LINES[1][:90] + LINES[2], "e:2"),
    "first line": (LINES[0][:-30] + b"\n" + LINES[1], "e:1"),
    "a printed line": (WHOLE + b"secret printed\n", "e:4"),
    "another record": (LINES[0] + b'{"secret": 1}\n' + LINES[1], "e:2"),
    "a wrong type": (LINES[0] + b'{"resourceSpans": "secret"}\n', "e:2"),
    "no span id": (LINES[0] + LINES[1].replace(b'"spanId"', b'"other"'), "e:2"),
    "a time": (LINES[0] + LINES[1].replace(b'UnixNano": "', b'UnixNano": "999'), "e:2"),
    "not UTF-8": (LINES[0] + LINES[1].replace("ö".encode(), b"\xf6"), "e:2"),
    "one document, cut": (json.dumps(RECORDS)[:-50].encode(), "e:1"),
    "a frame": (framed([LINES[0], b"\n\xffsecret", LINES[1]]), "e, message 2"),
    "a lost start": (WHOLE[150:], "e:1"),
    "a banner": (b"secret service started\n" + WHOLE, "e:1"),
    "UTF-16": (WHOLE.decode().encode("utf-16"), "UTF-8"),
    "gzip": (gzip.compress(WHOLE)[:-9], "gzip"),
    "zstd": (zstd.compress(WHOLE)[:-9], "zstd"),
}


@pytest.mark.parametrize(("content", "place"), DAMAGED.values(), ids=DAMAGED)
def test_other_damage_is_an_error_that_quotes_nothing(write, score, content, place):
    write("d/good.jsonl", WHOLE), write("d/e", content), write("l.csv", "query,doc_id\nsecret one,a\n")
    for path in ("d/e", "d"):
        outcome = score(path, "l.csv", "-k", 1)
        outcome.refused(place)
        assert "secret" not in outcome.err


def test_a_python_cell_is_never_run(write, traces):
    header = (
        "context.span_id,context.trace_id,span_kind,attributes.input.value,attributes.retrieval.documents\n"
    )
    good = "01,0a,RETRIEVER,q,\"[{'document.id': 'a', 'document.score': nan}]\"\n"
    assert ids(traces(write("e.csv", header + good))) == [["a"]]
    assert ids(traces(write("e.csv", (header + "  \n" + good).replace("\n", "\r")))) == [["a"]]
    traces(write("e.csv", header + good + "02,0b,RETRIEVER,q,\"[open('ran', 'w')]\"\n")).refused("e.csv:3")
    assert not Path("ran").exists()
    assert traces(write("e.csv", header + good + good[:40])).report["cut_off_lines"] == 1
    traces(write("e.csv", header + good + good[:12] + "\n" + good)).refused("e.csv:3")


DOCUMENTS = [{"id": "a", "page_content": "text"}, {"id": "b", "page_content": "text"}]
OBSERVATION = {"id": "o", "type": "RETRIEVER", "name": "find", "input": "q", "level": "DEFAULT"}
RUN = {
    "id": "r",
    "trace_id": "t",
    "run_type": "retriever",
    "start_time": "2027-01-01T00:00:00",
    "status": "success",
}
SERVERS = {
    "Langfuse blob": OBSERVATION
    | {"trace_id": "t", "parent_observation_id": "", "start_time": "2027-01-01 00:00:00.000000"}
    | {"input": '"q"', "output": json.dumps(DOCUMENTS)},
    "Langfuse UI": OBSERVATION | {"traceId": "t", "startTime": "2027-01-01T00:00:00Z", "output": DOCUMENTS},
    "LangSmith": RUN | {"inputs": {"query": "q"}, "outputs": {"documents": DOCUMENTS}},
    "LangSmith as text": RUN | {"inputs": '{"query": "q"}', "outputs": json.dumps({"output": DOCUMENTS})},
}


@pytest.mark.parametrize("record", SERVERS.values(), ids=SERVERS)
def test_server_exports(write, traces, record):
    pl.DataFrame([record]).write_parquet("e.parquet")
    files = [
        "e.parquet",
        write("e.jsonl", [record]),
        write("page.json", json.dumps({"data": [record], "meta": {}})),
    ]
    if all(isinstance(value, str) for value in record.values()):
        pl.DataFrame([record]).write_csv("e.csv")
        files.append("e.csv")
    for file in files:
        (request,) = traces(file).report["requests"]
        assert (request["query"], request["ids"], request["time"][:19]) == (
            "q",
            ["a", "b"],
            "2027-01-01T00:00:00",
        )


def test_any_container_holds_any_convention(write, traces):
    attributes = {
        "mlflow.spanType": '"RETRIEVER"',
        "mlflow.spanInputs": '"q"',
        "mlflow.spanOutputs": json.dumps(DOCUMENTS),
    }
    assert ids(traces(write("otlp.jsonl", export(span("s", **attributes))))) == [["a", "b"]]
    genai = {
        "operation": {"name": "retrieval"},
        "retrieval": {"query": {"text": "q"}, "documents": DOCUMENTS},
    }
    row = {
        "context.span_id": "01",
        "context.trace_id": "0a",
        "span_kind": "UNKNOWN",
        "attributes.gen_ai": genai,
    }
    assert ids(traces(write("phoenix.jsonl", [row]))) == [["a", "b"]]


@pytest.mark.parametrize(
    "hits",
    [
        {"app.hits": ["a", "b"]},
        {"app.hits": "a, b"},
        {"app.hits": json.dumps(DOCUMENTS)},
        {"app": json.dumps({"hits": ["a", "b"]})},
        {"app.hits.0.id": "a", "app.hits.1.id": "b"},
    ],
)
def test_a_mapping_of_own_attributes(write, cli, hits):
    search = span("search faq", None, (1, 2), app__text="q", **hits)
    write("e.jsonl", export(chain(search, span("order", None, (3, 4), app__top=["b"], app__k=1), kind=None)))
    write("labels.csv", "query,doc_id\nq,b\n")
    cli("traces", "e.jsonl").refused("is a retrieval", "'search faq'", "under traces in the suite")
    mapping = (
        "{retriever: {span: 'search *', query: app.text, documents: app.hits},"
        " reranker: {span: order, documents: app.top, top_k: app.k}}"
    )
    report = cli(
        "score",
        "e.jsonl",
        "--suite",
        write("s.yaml", f"labels: labels.csv\ntraces: {mapping}"),
        "--format",
        "json",
    ).report
    stages = report["traffic"]["reranking"]
    assert (report["k"], stages["before"]["precision@1"], stages["after"]["precision@1"]) == (1, 0, 1)


def test_results_that_carry_trace_ids_are_not_traces(write, score, cli):
    write("r.jsonl", [{"query_id": "q", "results": ["a"], "trace_id": "t", "span_id": "s"}] * 1)
    assert "traffic" not in score("r.jsonl", write("l.csv", "query_id,doc_id\nq,a\n"), "-k", 1).report
    cli("traces", "r.jsonl").refused("not a trace export")
    score("r.jsonl", "l.csv", "-k", 1, "--since", "7d").refused("not traces")
    score("r.jsonl", "l.csv", "-k", 1, ROOT / "tests/exports/mlflow-langchain-trace.json").refused("apart")


@pytest.fixture
def large(write):
    """Over the size from which workers read it, with each trace's spans in two lines."""
    spans = [
        each
        for n in range(360)
        for each in flatten(chain(retriever(f"q{n % 7}", "ab"[:: 1 if n % 3 else -1]), note="x" * 100_000), n)
    ]
    write("l.csv", "query,doc_id\n" + "".join(f"q{n},a\n" for n in range(7)))
    return [batch(spans[:1]), *(batch(spans[n : n + 2]) for n in range(1, len(spans), 2))]


def test_workers_give_what_one_process_gives(write, large, score, process, monkeypatch):
    command = [
        "score",
        write("e.jsonl", large),
        "--labels",
        "l.csv",
        "-k",
        1,
        "--format",
        "json",
        "--weight",
        "traffic",
    ]
    forked, spawned = process(*command), score("e.jsonl", "l.csv", "-k", 1, "--weight", "traffic")
    monkeypatch.setattr("harness.traces.workers.WORTH_SHARING", 10**12)
    alone = score("e.jsonl", "l.csv", "-k", 1, "--weight", "traffic")
    assert forked.means == spawned.means == alone.means
    assert forked.means["precision@1"] == pytest.approx(2 / 3)
    assert forked.report["traffic"]["requests"]["total"] == 360
    assert "missing-parent" not in forked.warnings


def test_a_worker_places_damage(write, large, process):
    large[300] = {"resourceSpans": 1}
    process("traces", write("e.jsonl", large)).refused("e.jsonl:301")


LITERALS = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text()
    | st.lists(st.sampled_from(["'", '"', "\\", "None", "nan", "\n", "é", "u0041", "}\n {"])).map("".join),
    lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(st.text() | st.integers(), inner),
    max_leaves=6,
)


@given(LITERALS)
def test_a_python_cell_is_read_as_python_would(value):
    assert parse(repr([{"key": value}])) == [{"key": value}]


@pytest.mark.parametrize("wrap", [lambda runs: runs, lambda runs: {"runs": runs, "cursors": {}}])
def test_a_large_json_document_is_read_record_by_record(write, traces, wrap):
    runs = [SERVERS["LangSmith"] | {"trace_id": f"t{n}", "tags": ["x" * 40_000]} for n in range(40)]
    assert ids(traces(write("e.json", json.dumps(wrap(runs))))) == [["a", "b"]] * 40
    traces(write("e.json", json.dumps(wrap([*runs, {"secret": 1}])))).refused("e.json:1", "no span")


ENDLESS = {
    "JSON": gzip.compress(WHOLE + b" " * 3_000_000),
    "CSV": gzip.compress(b"context.span_id,context.trace_id\n01,0a\n02," + b"0" * 3_000_000),
    "framed": framed([gzip.compress(LINES[0] + b" " * 3_000_000)]),
    "protobuf": gzip.compress(b"\n\x02\n\0" * 1_000_000),
}


@pytest.mark.parametrize("content", ENDLESS.values(), ids=ENDLESS)
def test_a_record_that_unzips_beyond_the_limit(write, traces, monkeypatch, content):
    monkeypatch.setattr("harness.limits.LINE_BYTES", 2_000_000)
    monkeypatch.setattr("harness.limits.RECORD_BYTES", 2_000_000)
    traces(write("e", content)).refused("than 2 MB")


@pytest.mark.parametrize("start", [b'{"resourceSpans": [{"x": ', b'{"runs": '])
def test_endless_nesting(write, traces, start):
    traces(write("e", LINES[0] + start + b"[" * 100_000 + b"\n" + LINES[1])).refused("e:2")


SAMPLES = sorted(each for each in (ROOT / "tests/exports").iterdir() if "-" in each.name)


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda each: each.name)
def test_a_mangled_export_is_read_or_refused(write, cli, sample):
    rng, whole = random.Random(0), sample.read_bytes()
    for _ in range(8):
        start = rng.randrange(len(whole))
        patch = rng.choice([b"", b"null", b"[]", b"{}", b'"', b"\n", b"-1e999", rng.randbytes(3), whole[:40]])
        outcome = cli("traces", write("e", whole[:start] + patch + whole[start + rng.randrange(30) :]))
        if outcome.code:
            outcome.refused()
