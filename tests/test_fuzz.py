"""Any input gives a result or an InputError. FUZZ_ROUNDS=1000 looks further, and FUZZ_SEED elsewhere."""

import io
import json
import os
import shutil
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from random import Random

import polars as pl
import pytest
from conftest import ROOT, SHARED, needs_shared
from mutation import changed, damaged, reworded

import harness
from harness import InputError
from harness.formats.workbooks import as_workbook
from harness.suite import lock
from harness.suite.suite import Suite

ROUNDS, SEED = int(os.environ.get("FUZZ_ROUNDS", 4)), int(os.environ.get("FUZZ_SEED", 0))
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
EXPORTS = ROOT / "tests/exports"

HITS = [
    {"id": "a#1", "doc_id": "a", "text": "The ferry leaves at nine.", "start": 0, "end": 25, "score": 0.9},
    {"id": "b#1", "doc_id": "b", "text": "Bicycles ride free.", "metadata": {"page": 2}, "score": 0.4},
]
ANSWERS = [
    {"schema": 1, "query_id": "q1", "query": "when", "top_k": 2, "latency_ms": 3.5, "results": HITS},
    {
        "query_id": "q2",
        "query": "bike",
        "results": [["b", 0.5], ["c", 0.1]],
    },
    {"query_id": "q3", "error": "timed out"},
]
RANKED = [
    {
        "query_id": query,
        "doc_id": doc,
        "rank": rank,
        "score": 1 / rank,
        "text": "Bicycles ride free.",
        "top_k": 2,
    }
    for query in ("q1", "q2")
    for rank, doc in enumerate("ab", 1)
]
GRADED = [
    {
        "query_id": "q1",
        "query": "when",
        "doc_id": "a",
        "grade": 2,
        "tags": "x;y",
        "group": "g",
        "source": "ann",
    },
    {
        "query_id": "q1",
        "query": "when",
        "doc_id": "c",
        "grade": 0,
        "tags": "x",
        "group": None,
        "source": None,
    },
    {
        "query_id": "q2",
        "query": "bike",
        "doc_id": "b",
        "grade": 1,
        "tags": None,
        "group": None,
        "source": "model:m",
    },
]
QUOTED = [
    {"query_id": "q1", "query": "when", "doc_id": "a", "quote": "ferry leaves", "start": 4, "end": 16},
    {"query_id": "q2", "query": "bike", "doc_id": "b", "quote": "Bicycles ride", "start": None, "end": None},
]
LISTED = [
    {"query_id": "q1", "query": "when", "relevant": ["a", "c"], "tags": ["x"], "unanswerable": False},
    {"query_id": "q2", "query": "bike", "relevant": {"b": 2}, "tags": [], "unanswerable": False},
]
GOLDEN = [
    {
        "question": "when",
        "reference_contexts": ["The ferry leaves at nine."],
        "source_file": "a",
        "answer": "9",
    },
    {"question": "bike", "reference_contexts": ["Bicycles ride free."], "source_file": "b", "answer": "yes"},
]
ASKED = {"question": "when", "id": "1", "answers": [{"text": "nine", "answer_start": 20}]}
SQUAD = {"data": [{"title": "a", "paragraphs": [{"context": HITS[0]["text"], "qas": [ASKED]}]}]}
LLAMAINDEX = {"queries": {"q1": "when"}, "corpus": {"a": HITS[0]["text"]}, "relevant_docs": {"q1": ["a"]}}
CORPUS = [{"doc_id": hit["doc_id"], "title": "Ferry", "text": hit["text"]} for hit in HITS]
SHEET = [{"query_id": "q1", "query": "when", "doc_id": doc, "text": "t", "grade": 1} for doc in "de"]
SUITE = """\
k: 2
depth: 3
labels: labels.csv
corpus: corpus.jsonl
metrics: [recall@1,2, ndcg@k]
rubric: |
  Answers the question.
retriever: {type: bm25, chunk_size: 20, k1: 1.2}
gate:
  baseline: baseline.jsonl
  metrics:
    recall@k: &rule {max_drop: 0.1, min: 0.2}
  tags: {x: {mrr: {<<: *rule, max: 1}}}
  must_pass: x
traces:
  retriever: {span: "s*", documents: app.docs}
"""


def spelled(rows, suffix):
    if suffix in ("json", "jsonl"):
        return "\n".join(map(json.dumps, rows if suffix == "jsonl" else [rows])).encode()
    flat = [
        {key: repr(each) if isinstance(each, list | dict) else each for key, each in row.items()}
        for row in rows
    ]
    table, file = pl.DataFrame(flat), io.BytesIO()
    if suffix == "xlsx":
        return as_workbook(table)
    if suffix == "parquet":
        table.write_parquet(file)
    else:
        table.write_csv(file, separator="," if suffix == "csv" else "\t")
    return file.getvalue()


def samples(name, rows, suffixes):
    return {f"{name}.{suffix}": spelled(rows, suffix) for suffix in suffixes.split()}


QRELS = b"q1 0 a 2\nq1 0 c 0\nq2 0 b 1\n"
RESULTS = {
    "run.txt": b"q1 Q0 a 1 0.9 t\nq1 Q0 b 2 0.4 t\nq2 Q0 b 1 3 t\n",
    **samples("answers", ANSWERS, "jsonl json csv"),
    **samples("texts", [ANSWERS[0] | {"deeper_results": HITS}], "jsonl"),
    **samples("ranked", RANKED, "csv tsv jsonl parquet xlsx"),
    **samples("keyed", {"q1": {"a": 0.9, "b": 0.1}, "q2": ["b", "c"]}, "json"),
    **samples("columns", {"query_id": ["q1", "q2"], "doc_id": ["a", "b"], "rank": [1, 1]}, "json"),
}
LABELS = {
    "labels.qrels": QRELS,
    **samples("graded", GRADED, "csv tsv jsonl json xlsx parquet"),
    **samples("quoted", QUOTED, "csv jsonl"),
    **samples("listed", LISTED, "csv jsonl"),
    **samples("keyed", {"q1": {"a": 2, "c": 0}, "q2": ["b"]}, "json"),
}
TEST_SETS = {
    **samples("golden", GOLDEN, "csv jsonl json xlsx"),
    **samples("graded", GRADED, "csv parquet"),
    **samples("listed", LISTED, "csv jsonl"),
    **samples("squad", SQUAD, "json"),
    **samples("llamaindex", LLAMAINDEX, "json"),
}


def shown(outcome):
    return repr(outcome), outcome.to_dict(per_query=True)


def survives(case, read, make):
    """`make` gives an input for a seed."""
    for number in range(SEED, SEED + ROUNDS):
        given = make(Random(f"{case} {number}"))
        try:
            with suppress(InputError):
                read(given)
        except BaseException as fault:
            fault.add_note(f"FUZZ_SEED={number}")
            raise


def file_survives(name, sample, read):
    """The sample itself has to be read, or the damage would reach nothing."""
    Path(name).write_bytes(sample)
    read(name)

    def make(random):
        Path(name).write_bytes(damaged(name, sample, random))
        return name

    survives(name, read, make)


@pytest.mark.parametrize("name", RESULTS)
def test_results(write, name):
    labels = QUOTED if "texts" in name else LISTED
    file_survives(name, RESULTS[name], lambda path: shown(harness.evaluate(path, labels, 2)))


@pytest.mark.parametrize("name", LABELS)
def test_labels(write, name):
    answers = [{"query_id": "q1", "results": HITS}]
    file_survives(name, LABELS[name], lambda path: shown(harness.evaluate(answers, path, 2)))


@pytest.mark.parametrize("name", [name for name in LABELS if "parquet" not in name])
def test_merging_into_labels(write, name):
    write("sheet.csv", "query_id,doc_id,text,grade\nq1,c,Dogs ride free.,1\nq1,d,Cats do not.,1\n")
    file_survives(name, LABELS[name], lambda path: harness.merge("sheet.csv", labels=path, overwrite=True))


@pytest.mark.parametrize("name", ["sheet.csv", "sheet.jsonl", "sheet.xlsx"])
def test_sheets(write, name):
    def merge(path):
        harness.merge(path, labels=write("labels.csv", LABELS["graded.csv"]))

    file_survives(name, spelled(SHEET, name.partition(".")[2]), merge)


def imported(path):
    shutil.rmtree("new", ignore_errors=True)
    return str(harness.import_labels(path, "new"))


@pytest.mark.parametrize("name", TEST_SETS)
def test_importing(write, name):
    file_survives(name, TEST_SETS[name], imported)


@needs_shared
@pytest.mark.heavy
@pytest.mark.parametrize(
    "name",
    [
        "deepeval-goldens.csv",
        "deepeval-goldens.json",
        "hand-kept-pages.csv",
        "mlflow-static-eval.csv",
        "ragas-testset.csv",
    ],
)
def test_importing_real_test_sets(write, name):
    sample = (SHARED / "data/golden-sets" / name).read_bytes()
    survives(name, imported, lambda random: write(name, damaged(name, sample, random)))


@pytest.mark.parametrize("name", ["s.yaml", "s.lock", "baseline.jsonl", "corpus.jsonl", "labels.csv"])
def test_a_suites_files(write, name):
    write("s.yaml", SUITE), write("labels.csv", LABELS["graded.csv"]), write("corpus.jsonl", CORPUS)
    results = [{"query_id": query, "results": HITS} for query in ("q1", "q2")]
    lock.freeze(Suite.read("s.yaml"))
    harness.accept("s.yaml", results=results, reason="first")

    def use(_):
        shown(harness.gate("s.yaml", results=results))
        if name != "baseline.jsonl":
            shown(harness.check("s.yaml"))

    file_survives(name, Path(name).read_bytes(), use)


def traces_survive(export):
    labels, queries = (export.with_name(name) for name in ("labels.qrels", "queries.tsv"))
    spans = [export.with_name("phoenix-haystack-dataframe.csv")] * ("annotations" in export.name)

    def read(path):
        traces = harness.read_traces(path, *spans, by="stage" if "retrieved-documents" in path else "day")
        repr(traces)
        with suppress(InputError):  # Some samples have no ids.
            shown(harness.evaluate(traces, None if spans else labels, 3, queries=None if spans else queries))

    file_survives(export.name, export.read_bytes(), read)


def exports_in(folder):
    return sorted(path.name for path in folder.glob("*-*"))


@pytest.mark.parametrize("name", exports_in(EXPORTS))
def test_traces(write, name):
    traces_survive(EXPORTS / name)


@needs_shared
@pytest.mark.heavy
@pytest.mark.parametrize("name", exports_in(SHARED / "traces"))
def test_every_tools_traces(write, name):
    traces_survive(SHARED / "traces" / name)


@pytest.mark.parametrize("results", [ANSWERS, RANKED, {"q1": {"a": 0.9, "b": 0.1}, "q2": HITS}])
def test_results_in_memory(results):
    survives(
        "results", lambda given: shown(harness.evaluate(given, LISTED, 2)), lambda r: changed(results, r)
    )


@pytest.mark.parametrize("labels", [GRADED, QUOTED, LISTED, {"q1": {"a": 2, "c": 0}, "q2": ["b"]}])
def test_labels_in_memory(labels):
    answers = {"q1": HITS}
    survives("labels", lambda given: shown(harness.evaluate(answers, given, 2)), lambda r: changed(labels, r))


@pytest.mark.parametrize("spelling", ["precision@1,3,k", "nDCG@10,map", "P_5", "recall.100"])
def test_metric_spellings(spelling):
    def score(text):
        shown(harness.evaluate({"q1": ["a"]}, {"q1": ["a"]}, 2, metrics=text))

    survives(spelling, score, lambda random: reworded(spelling, random))


@pytest.mark.parametrize(
    ("option", "text"),
    [
        ("where", "service.name!=shop"),
        ("since", "2027-01-31T09:00+01:00"),
        ("until", "7d"),
        ("by", "session.id"),
        ("id_field", "metadata.chunk_id"),
    ],
)
def test_selections(option, text):
    export = EXPORTS / "openinference-langchain-default-ids-otlp.jsonl"
    survives(
        text, lambda given: repr(harness.read_traces(export, **{option: given})), lambda r: reworded(text, r)
    )


PLAIN = {"query_id": "q", "doc_id": "a", "rank": 1, "grade": 1}


@pytest.mark.parametrize("name", ["*", "^a$", "^.*$"])
@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_a_columns_name_is_no_pattern(write, name, suffix):
    table = write(f"t.{suffix}", spelled([PLAIN | {name: "'=x"}], suffix))
    assert harness.evaluate(table, table, 1)["recall@k"] == 1


def test_half_a_character_is_still_an_id(write):
    labels = write("l.csv", "query_id,doc_ids,tags\nq,['\\ud800'],['\\ud800']\n")
    assert harness.evaluate([PLAIN | {"doc_id": "\ud800"}], labels, 1)["recall@k"] == 1


def test_an_endless_latency_is_unknown():
    answers = [{"query_id": "q", "results": ["a"], "latency_ms": float("inf")}]
    assert "latency_ms" not in harness.evaluate(answers, [PLAIN], 1).to_dict(per_query=True)["per_query"][0]


@pytest.mark.parametrize(
    ("results", "labels", "message"),
    [
        ({"q": {"a": 10**400}}, [PLAIN], "not a number"),
        ([PLAIN], {"q": {"a": 1e308}}, "grade"),
        (pl.DataFrame([PLAIN | {"rank": timedelta(1)}]), [PLAIN], "rank holds durations"),
        (pl.DataFrame([PLAIN | {"m": {"a": 1}, "m.a": 2}]), [PLAIN], "two columns are named 'm.a'"),
        ([PLAIN | {"metadata": {"a": 1}, "metadata.a": 2}], [PLAIN], "two columns are named 'metadata.a'"),
    ],
)
def test_odd_values_are_refused(results, labels, message):
    with pytest.raises(InputError, match=message):
        harness.evaluate(results, labels, 1)
