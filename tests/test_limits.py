"""What lies past a limit is refused, and what lies within one is read. Sizes in bytes are scaled down."""

import gzip
import io
import json
import re
import tracemalloc
from functools import reduce

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from conftest import ROOT
from spans import batch, chain, export, flatten, retriever

import harness
from harness import InputError, limits
from harness.suite.suite import Suite

MB = limits.MB
RUN = LABELS = {"q": ["a"]}


@pytest.fixture
def small(monkeypatch):
    monkeypatch.setattr(limits, "LINE_BYTES", MB)
    monkeypatch.setattr(limits, "RECORD_BYTES", 20 * MB)
    monkeypatch.setattr("harness.traces.workers.WORTH_SHARING", 1 << 40)  # They would have the true limits.


def refused(pattern, results=RUN, labels=LABELS, k=1, **options):
    with pytest.raises(InputError, match=pattern) as caught:
        harness.evaluate(results, labels, k, **options)
    assert caught.value.hint


def recall(results=RUN, labels=LABELS):
    return harness.evaluate(results, labels, metrics="recall")["recall"]


def bomb(start, unit=b"a", megabytes=200):
    return gzip.compress(start) + gzip.compress(unit * (MB // len(unit))) * megabytes


def nested(depth, wrap=lambda inner: [inner], leaf="a"):
    return reduce(lambda inner, _: wrap(inner), range(depth), leaf)


def test_the_manual_states_each_limit():
    page = (ROOT / "docs/limits.md").read_text().partition("## Sizes")[2]
    rows = {
        "LINE_BYTES": "One line of TREC",
        "RECORD_BYTES": "One line of JSON",
        "EXPANSION": "A zipped file that is read whole",
        "PARQUET_EXPANSION": "A Parquet file",
        "SHEET_CELLS": "Cells in a sheet",
        "COLUMNS": "Columns",
        "RECORD_KEYS": "Distinct keys",
        "NESTING": "Levels of nesting",
        "SPAN_DEPTH": "Spans above",
        "YAML_BYTES": "A suite file",
        "YAML_VALUES": "Keys and values in a suite",
        "K": "k, `depth`",
        "MEASURES": "Metrics",
    }
    assert rows.keys() == {name for name in vars(limits) if name.isupper()} - {"MB"}
    for name, start in rows.items():
        value = getattr(limits, name)
        stated = f"{value // MB:,} MB" if name.endswith("BYTES") else f"{value:,}"
        assert re.search(rf"(?m)^\| {start}[^|]*\|[^|]* {stated} ", page), name


ANSWER = b'{"query_id": "q", "results": ["a"]}\n'
BOMBS = {
    "TREC": (b"q Q0 a 1 1 t\n", b"a", "b.gz:2: this line is larger than 1 MB"),
    "CSV": (b"query_id,doc_id,rank\nq,", b"a", "b.gz:2: this line is larger than 1 MB"),
    "open quote": (b'query_id,doc_id,rank\nq,"', b"a" * 99 + b"\n", "b.gz: .* unpack to more than"),
    "JSON": (b'{"q": ["', b"a", "b.gz:1: this line is larger than 20 MB"),
    "indented JSON": (b'{\n"q": [\n', b" " * 99 + b"\n", "b.gz: .* unpack to more than"),
    "JSON Lines": (ANSWER * 3 + b'{"query_id": "', b"a", "b.gz:4: this line is larger than 20 MB"),
    "OTLP": (b'{"resourceSpans": []}\n{"x": "', b"a", "b.gz:2: this line is larger than 20 MB"),
    "indented OTLP": (
        b'{\n "resourceSpans": []\n}\n{\n',
        b" " * 99 + b"\n",
        "b.gz:3: this record is larger than 20 MB",
    ),
}


@pytest.mark.parametrize(("start", "unit", "message"), BOMBS.values(), ids=BOMBS)
def test_a_bomb_is_refused_without_being_held(write, small, start, unit, message):
    write("b.gz", bomb(start, unit))
    assert recall() == 1
    tracemalloc.start()
    try:
        refused(message, "b.gz")
        assert tracemalloc.get_traced_memory()[1] < 60 * MB
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    "content",
    [
        lambda text: {"q": [{"id": "a", "text": text}]},
        lambda text: [{"query_id": name, "results": [{"id": "a", "text": text}]} for name in "pq"],
        lambda text: export(*[retriever("q", "a", note=text)] * 2),
    ],
)
def test_json_may_have_longer_lines_than_a_table(write, small, pack, content):
    value = content("x" * 11 * MB)
    lines = "\n".join(map(json.dumps, value if isinstance(value, list) else [value]))
    assert recall(write("e", pack(lines.encode())), [{"query_id": "q", "query": "q", "doc_id": "a"}]) == 1


def workbook(fill):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["query_id", "doc_id", "note"]), sheet.write_row(1, 0, ["q", "a"])
        fill(sheet, book.add_format({"bold": True}))
    return file.getvalue()


def test_workbooks(write, small):
    far = workbook(lambda sheet, _: sheet.write("XFD1048576", "x"))
    refused("column XFD and row 1,048,576", labels=write("l.xlsx", far))
    only_styled = workbook(lambda sheet, bold: sheet.write_blank("XFD1048576", None, bold))
    assert recall(labels=write("l.xlsx", only_styled)) == 1
    shared = workbook(lambda sheet, _: sheet.write_column(1, 2, ["x" * 30_000] * 1000))
    refused("unpack to more than 20 MB", labels=write("l.xlsx", shared))
    zipped = workbook(lambda sheet, _: sheet.write_column(1, 2, [f"{n}{'x' * 30_000}" for n in range(700)]))
    refused("unpack to more than 20 MB", labels=write("l.xlsx", zipped))


@pytest.mark.parametrize(
    ("rows", "column"),
    [(3_000_000, pl.lit(1)), (1, pl.lit("x" * 30 * MB)), (1000, pl.lit("x" * 100_000).cast(pl.Categorical))],
    ids=["rows", "text", "dictionary"],
)
def test_parquet_bombs(write, small, rows, column):
    table = pl.select(query_id=pl.repeat(1, rows)).with_columns(doc_id=column, rank=1)
    table.write_parquet("b.parquet", row_group_size=rows, statistics=False)
    refused("b.parquet: .* unpack to more than", "b.parquet")


def test_nested_parquet(write):
    column = pa.nulls(1, nested(limits.NESTING, pa.list_, pa.int8()))
    pq.write_table(pa.table({"query_id": ["q"], "x": column}), "n.parquet", store_schema=False)
    refused("nested more than 100 deep", "n.parquet")


def test_columns(write):
    def table(width):
        return write("l.csv", f"query_id,doc_id,{','.join(f'c{n}' for n in range(width - 2))}\nq,a\n")

    assert recall(labels=table(300)) == 1
    refused("l.csv:1: .* columns", labels=table(limits.COLUMNS + 1))
    refused("1,000 distinct keys", labels=[{"query_id": "q", "doc_id": "a", f"c{n}": 1} for n in range(999)])


@pytest.mark.parametrize("blank", ["", " "])
def test_a_long_cell(write, blank):
    assert recall(labels=write("l.csv", f'query_id,doc_id,note\nq,a,{blank}"{"x, " * 100_000}"\n')) == 1


def looping():
    value = []
    value.append(value)
    return value


@pytest.mark.parametrize("value", [nested(50), nested(700), nested(20_000), looping()], ids=range(4))
def test_nested_objects(value):
    for results in ({"q": ["a", value]}, {"q": {"a": 0.5, "b": value}}, [{"query_id": value, "results": []}]):
        refused("results", results)
    refused("labels", labels={"q": ["a", value]})
    refused("labels", labels={"q": {"a": value}})
    assert recall({"q": [{"id": "a", "metadata": value}]}) == 1


@pytest.mark.parametrize("depth", [150, 900, 100_000])
def test_nested_text(write, depth):
    lists = "[" * depth + "]" * depth
    refused("r.json", write("r.json", f'{{"q": ["a", {lists}]}}'))
    refused("r.json", write("r.json", '{"data": ' * depth + "1" + "}" * depth))
    refused("l.csv:3", labels=write("l.csv", f"query_id,doc_ids\nq,a\np,{lists}\n"))
    spans = write(
        "e", export(retriever("q", "a", metadata=lists), retriever("p", None, **{"output.value": lists}))
    )
    assert harness.read_traces(spans).requests["status"].tolist() == ["ok", "unscorable"]


def stacked(depth, top=""):
    """Retrievers, each within the one before."""
    spans = [flatten(retriever("q", "a"), trace="a" * 32)[0] for _ in range(depth)]
    for span, parent in zip(
        spans, [spans[-1]["spanId"] * bool(top), *(each["spanId"] for each in spans)], strict=False
    ):
        span["parentSpanId"] = parent
    return [batch(spans)]


def test_deep_and_looping_traces(write):
    assert len(harness.read_traces(write("e", stacked(300))).requests) == 1
    assert set(harness.read_traces(write("e", stacked(300, "loops"))).requests["status"]) == {"ok"}
    refused("nested more than 1,000 spans deep", write("e", stacked(1002)))


def test_a_huge_index_is_a_gap(write):
    far = retriever("q", "a", **{"retrieval.documents.999999999.document.id": "z"})
    assert harness.read_traces(write("e", export(chain(far)))).requests["status"].tolist() == ["unscorable"]


def test_k_and_cutoffs():
    assert harness.evaluate(RUN, LABELS, limits.K)["precision@k"] == 1 / limits.K
    refused("largest k is 1,000,000", k=limits.K + 1)
    refused("largest k is 1,000,000", k=10**5000)
    refused("from 1 to 1,000,000", metrics="recall@1000001")
    refused("1,001 metrics", metrics=f"recall@{','.join(map(str, range(1, 1002)))}")


def test_yaml_aliases_and_merges(write):
    rules = "gate: {metrics: {recall@k: &rule {min: 0.5, max: 0.9}, mrr: *rule, map: {<<: *rule, min: 0.1}}}"
    write("l.csv", "query_id,doc_id\nq,a\n")
    metrics = Suite.read(write("s.yaml", f"labels: l.csv\n{rules}")).file.gate.metrics
    assert [(each.min, each.max) for each in metrics.values()] == [(0.5, 0.9), (0.5, 0.9), (0.1, 0.9)]


LAUGHS = "a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
SUITES = {
    "aliases": (LAUGHS, "s.yaml:6: .* more than 100,000 values"),
    "merges": (LAUGHS.replace("[", "{<<: [").replace("]", "]}"), "s.yaml:6: .* more than 100,000 values"),
    "long aliases": (f"a: &a {'x' * 600_000}\nb: [*a, *a]", "s.yaml:2: .* 1 MB"),
    "nesting": ("k: " + "[" * 101 + "]" * 101, "s.yaml:1: it is nested more than 100 deep"),
    "nested aliases": (
        "a0: &a0 1\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200)),
        "nested",
    ),
    "size": ("#" * MB + "\n", "larger than 1 MB"),
    "tag": ("k: 1\ndepth: !!bool maybe", "s.yaml:2: this is no bool"),
}


@pytest.mark.parametrize(("text", "message"), SUITES.values(), ids=SUITES)
def test_suites(write, text, message):
    refused(message, labels=None, suite=write("s.yaml", text))
