"""However an export is cut into files, byte ranges and parts, the answer is that of one file."""

import gzip
import json
import random
import tracemalloc
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import polars as pl
import pytest
from conftest import ROOT
from spans import batch, chain, flatten, retriever, rounded, span
from test_trace_flow import FLOWS

import harness
from harness.traces.exports import sort_inputs
from harness.traces.merge import merged
from harness.traces.reading import Reading
from harness.traces.scan import scan
from harness.traces.shares import divide

IDLE = chain(span("lookup", "TOOL", (1, 2)), span("model", "LLM", (3, 4)))
TREES = [*(tree for tree, _ in FLOWS.values()), IDLE, IDLE, IDLE]
SPANS = [each for n, tree in enumerate(TREES) for each in flatten(tree, 1000 * n)]
LAYOUTS = [
    lambda records: b"".join(each + b"\n" for each in records),
    lambda records: b"\xef\xbb\xbf" + b"\r\n".join(records),
    lambda records: "\n".join(json.dumps(json.loads(each), indent=1) for each in records).encode(),
    lambda records: b"".join(len(each).to_bytes(4) + each for each in records),
    lambda records: gzip.compress(b"\n".join(records)),
    lambda records: b"[" + b",\n".join(records) + b"]",
]


def cut(items, rng, pieces):
    borders = sorted(rng.sample(range(1, len(items)), min(pieces, len(items)) - 1))
    return [items[start:end] for start, end in pairwise([0, *borders, len(items)])]


@pytest.fixture
def share_out(monkeypatch):
    """As workers would, but in this process, and at any size."""

    def share_out(shares, buckets):
        def start_scan(files, reading):
            parts = (
                part
                for share in divide(files, shares, may_reread=True)
                for part in scan(share, reading, buckets)
            )
            return merged(parts, reading)

        monkeypatch.setattr("harness.traces.read.start_scan", start_scan)

    return share_out


def answer(given):
    listing = harness.read_traces(given).to_dict()
    labels = [{"query": each["query"], "doc_id": "a"} for each in listing["requests"] if each["query"]]
    scores = harness.evaluate(given, labels, k=2, weight="traffic").to_dict()
    return listing["requests"], listing["spans"], rounded(scores["metrics"]), scores["traffic"]["requests"]


@pytest.fixture(scope="module")
def whole():
    return answer([batch(SPANS)])


@pytest.mark.parametrize("seed", range(20))
def test_any_cuts_and_repeats_give_the_answer_of_one_file(write, monkeypatch, share_out, whole, seed):
    rng = random.Random(seed)
    spans = SPANS + rng.choices(SPANS, k=rng.choice([0, 10, len(SPANS)]))
    if seed % 3:
        rng.shuffle(spans)
    for number, some in enumerate(cut(spans, rng, rng.randint(1, 6))):
        records = [json.dumps(batch(each)).encode() for each in cut(some, rng, rng.randint(1, 40))]
        write(f"all/{number}", rng.choice(LAYOUTS)(records))
    monkeypatch.setattr("harness.traces.scan.PART_BYTES", rng.choice([1, 5000, 10**9]))
    monkeypatch.setattr("harness.traces.merge._KEPT_IN_MEMORY", rng.choice([1, 10**9]))
    share_out(rng.randint(1, 60), rng.randint(1, 9))
    assert answer("all") == whole


@pytest.mark.parametrize("layout", LAYOUTS[:5])
def test_two_ranges_that_meet_at_any_byte_have_each_record_once(write, monkeypatch, layout):
    monkeypatch.setattr("harness.traces.pieces._STEP", 61)
    records = [json.dumps(batch(flatten(retriever("q", "a")))).encode() for _ in range(2)]
    (file,) = sort_inputs([write("e", layout(records))]).exports
    for border in range(1, file.weight):
        halves = replace(file, end=border), replace(file, start=border)
        assert sum(part.size for half in halves for part in scan([half], Reading(), 1)) == 2


def test_of_two_copies_the_fuller_counts_whichever_is_first(write):
    (full,) = flatten(retriever("q", "abc"))
    short = full | {"attributes": [each for each in full["attributes"] if ".2." not in each["key"]]}
    for copies in ([full, short], [short, full]):
        (request,) = harness.read_traces([batch([each]) for each in copies]).to_dict()["requests"]
        assert request["ids"] == ["a", "b", "c"]


def test_a_parquet_file_is_divided_by_rows(write, share_out):
    table = ROOT / "tests/exports/phoenix-haystack-dataframe.csv"
    pl.read_csv(table).write_parquet("e.parquet", row_group_size=4)
    expected = harness.read_traces(table).to_dict()["requests"]
    share_out(7, 2)
    assert harness.read_traces("e.parquet").to_dict()["requests"] == expected


@pytest.mark.parametrize("suffix", ["jsonl", "parquet"])
def test_a_list_with_a_row_for_each_document_is_not_cut(write, share_out, suffix):
    about = {"context.trace_id": "0a", "context.span_id": "01", "input": "q", "document": "text"}
    rows = [about | {"document_position": place, "document_id": each} for place, each in enumerate("abcd")]
    write("e.jsonl", rows), pl.DataFrame(rows).write_parquet("e.parquet")
    share_out(4, 1)
    assert [each["ids"] for each in harness.read_traces(f"e.{suffix}").to_dict()["requests"]] == [
        list("abcd")
    ]


def test_memory_does_not_follow_the_spans_that_retrieve_nothing(write, monkeypatch):
    monkeypatch.setattr("harness.traces.scan.PART_BYTES", 1)
    monkeypatch.setattr("harness.traces.merge._BYTES_A_BUCKET", 300_000)
    monkeypatch.setattr("harness.traces.merge._KEPT_IN_MEMORY", 1)

    def peak(idle):
        trees = [retriever("q", "a"), *[chain(input__value="x" * 500)] * idle]
        file = Path(write("e.jsonl", [batch(flatten(tree)) for tree in trees]))
        tracemalloc.start()
        try:
            assert harness.evaluate(file, [{"query": "q", "doc_id": "a"}], k=1)["precision@1"] == 1
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)  # It imports.
    assert peak(8000) < 1.5 * peak(1000)


def test_a_full_temporary_folder_is_explained(write, cli, monkeypatch):
    monkeypatch.setattr("harness.traces.merge._KEPT_IN_MEMORY", 1)
    monkeypatch.setattr("tempfile.tempdir", "absent")
    cli("traces", write("e.jsonl", [batch(SPANS)])).refused("temporary file", "TMPDIR")
