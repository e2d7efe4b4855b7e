import csv
import json
from pathlib import Path

import polars as pl
import pytest
from spans import export, retriever

from harness.labelling.sheet import read_sheet, write_sheet

LABELS = "query_id,query,doc_id,grade\nq1,first one,a,1\nq1,first one,n,0\nq2,second one,b,1\n"


def rows_of(path):
    return read_sheet(Path(path)).rows


def pairs_of(path):
    return rows_of(path)["query_id", "doc_id"].rows()


def fill(path, grade_of):
    rows = rows_of(path)
    grades = pl.Series([grade_of(row) for row in rows.iter_rows(named=True)], dtype=pl.Float64)
    write_sheet(Path(path), rows.with_columns(grade=grades))


def run_of(**lists):
    return [{"query_id": query, "results": list(ids)} for query, ids in lists.items()]


@pytest.fixture
def pool(cli):
    def pool(*arguments, sheet="p.csv"):
        done = cli("labels", "pool", *arguments, "-o", sheet)
        assert done.code == 0, done.err
        return done.err

    return pool


def test_disputed_results_come_first_and_nothing_tells_whose_they_are(write, pool):
    write("l.csv", LABELS)
    write("old.jsonl", run_of(q1="sanz", q2="mpb")), write("new.jsonl", run_of(q1="sxyz", q2="pmb"))
    told = pool("old.jsonl", "new.jsonl", "--labels", "l.csv", "--k", 3)
    found = pairs_of("p.csv")
    assert found[:2] == [("q1", "x"), ("q1", "y")]
    assert set(found[2:4]) == {("q2", "m"), ("q2", "p")}
    assert found[4:] == [("q1", "s")]
    assert "No text for 5 results" in told
    header = next(csv.reader(Path("p.csv").read_text("utf-8-sig").splitlines()))
    assert header == ["query_id", "query", "doc_id", "text", "grade", "source"]

    pool("new.jsonl", "old.jsonl", "--labels", "l.csv", "--k", 3, sheet="swapped.csv")
    assert Path("swapped.csv").read_bytes() == Path("p.csv").read_bytes()
    told = pool("old.jsonl", "new.jsonl", "--labels", "l.csv", "--k", 3, "--limit", 2, sheet="few.csv")
    assert pairs_of("few.csv") == found[:2]
    assert "2 of 5 unjudged" in told


def test_one_run_is_not_listed_by_rank_and_brings_its_own_k(write, pool):
    ids = [f"d{n}" for n in range(30)]
    pool(
        write("r.jsonl", [{"query_id": "q1", "top_k": 20, "results": ids}]),
        "--labels",
        write("l.csv", LABELS),
    )
    found = rows_of("p.csv")["doc_id"].to_list()
    assert set(found) == set(ids[:20])
    assert found != ids[:20]


def test_a_run_that_returned_nothing_disputes_what_the_other_found(write, pool):
    write("none.jsonl", [{"query_id": "q1", "results": []}, {"query_id": "q2", "error": "timeout"}])
    assert "no sheet" in pool("none.jsonl", "--labels", write("l.csv", LABELS), "--k", 2)
    write("a.jsonl", run_of(q1="ax", q2="yb")), write("b.jsonl", run_of(q1="", q2="by"))
    pool("a.jsonl", "b.jsonl", "--labels", "l.csv", "--k", 2)
    assert pairs_of("p.csv") == [("q1", "x"), ("q2", "y")]


def test_labels_of_documents_get_a_row_for_each_document(write, pool):
    chunks = [{"id": f"{doc}#{n}", "doc_id": doc, "text": f"{doc} part {n}"} for doc in "ax" for n in (1, 2)]
    write("r.jsonl", [{"query_id": "q1", "results": chunks}])
    pool("r.jsonl", "--labels", write("l.csv", LABELS), "--k", 4)
    assert rows_of("p.csv")["doc_id", "text"].rows() == [("x", "x part 1\n\n[...]\n\nx part 2")]
    write("c.jsonl", [{"doc_id": "x", "text": "all of x"}])
    pool("r.jsonl", "--labels", "l.csv", "--k", 4, "--corpus", "c.jsonl", sheet="whole.csv")
    assert rows_of("whole.csv")["text"].to_list() == ["all of x"]


def test_text_comes_from_offsets_the_corpus_or_the_suites_chunker(write, pool):
    write(
        "c.jsonl", [{"doc_id": "d", "text": "one two three four five six"}, {"doc_id": "e", "text": "whole"}]
    )
    write("l.csv", "query_id,query,doc_id\nq1,first one,d#1\n")
    write("s.yaml", "k: 5\nlabels: l.csv\ncorpus: c.jsonl\nretriever: {type: bm25, chunk_size: 10}\n")
    results = [{"id": "d#1"}, {"id": "d#2"}, {"id": "e"}, {"id": "part", "doc_id": "d", "start": 4, "end": 7}]
    pool(write("r.jsonl", [{"query_id": "q1", "results": results}]), "--suite", "s.yaml")
    found = dict(rows_of("p.csv")["doc_id", "text"].rows())
    assert found == {"d#2": "three four", "e": "whole", "part": "two"}


def test_unjudged_is_what_the_judged_metric_says_with_quotes_too(write, pool, cli, score):
    text = "Refunds are paid within nine days. Write to the office. Bikes are blue."
    write("l.csv", "query_id,query,doc_id,quote\nq1,when,d,Refunds are paid within nine days.\n")

    def cut(*spans):
        chunks = [
            {"id": f"d#{n}", "doc_id": "d", "text": text[start:end], "start": start, "end": end}
            for n, (start, end) in enumerate(spans)
        ]
        return [{"query_id": "q1", "results": chunks}]

    write("a.jsonl", cut((0, 34), (35, 55), (56, 71))), write("b.jsonl", cut((0, 16), (17, 34), (35, 71)))
    assert score("b.jsonl", "l.csv", "-m", "judged@3").means == {"judged@3": pytest.approx(1 / 3)}
    pool("a.jsonl", "b.jsonl", "--labels", "l.csv", "--k", 3)
    assert set(rows_of("p.csv")["text"]) == {text[35:55], text[56:], text[:16], text[35:]}

    fill("p.csv", lambda row: row["text"] == text[35:55])
    assert cli("labels", "merge", "p.csv", "--labels", "l.csv").code == 0
    for run in ("a.jsonl", "b.jsonl"):
        assert score(run, "l.csv", "-m", "judged@3").means == {"judged@3": 1}
    assert "no sheet to write" in pool("a.jsonl", "b.jsonl", "--labels", "l.csv", "--k", 3, sheet="none.csv")
    assert not Path("none.csv").exists()
    assert score(write("c.jsonl", cut((0, 45), (46, 71))), "l.csv", "-m", "recall@2").means == {"recall@2": 1}


def with_content(query, ids):
    contents = {f"retrieval.documents.{n}.document.content": f"text of {each}" for n, each in enumerate(ids)}
    return retriever(query, ids, **contents)


def test_traces_are_pooled_beside_a_run(write, pool):
    write(
        "t.jsonl",
        export(with_content("First one?", "ax"), with_content("first one", "ay"), with_content("?", "z")),
    )
    pool("t.jsonl", write("r.jsonl", run_of(q1="ax")), "--labels", write("l.csv", LABELS), "--k", 2)
    assert set(rows_of("p.csv")["query", "text"].rows()) == {
        ("first one", "text of x"),
        ("first one", "text of y"),
    }


def test_a_query_that_traffic_never_asks_cannot_move_the_comparison(write, pool):
    write("t.jsonl", export(retriever("first one", "ax"))), write("r.jsonl", run_of(q1="ax", q2="yb"))
    pool("t.jsonl", "r.jsonl", "--labels", write("l.csv", LABELS), "--k", 2)
    assert pairs_of("p.csv") == [("q1", "x"), ("q2", "y")]


def test_a_sample_of_unlabelled_traffic_gives_its_precision(write, pool, cli, score):
    write(
        "t.jsonl",
        export(*(with_content(f"question {n % 20}", [f"a{n % 20}", f"b{n % 20}"]) for n in range(30))),
    )
    pool("t.jsonl", "--sample", 4, "--k", 2)
    pool("t.jsonl", "--sample", 4, "--k", 2, sheet="same.csv")
    pool("t.jsonl", "--sample", 4, "--k", 2, "--seed", 1, sheet="other.csv")
    assert len(pairs_of("p.csv")) == 8
    assert pairs_of("p.csv") == pairs_of("same.csv") != pairs_of("other.csv")

    missed = rows_of("p.csv")["query"][0]
    fill("p.csv", lambda row: row["query"] != missed and row["doc_id"].startswith("a"))
    merged = cli("labels", "merge", "p.csv", "--labels", "new.csv")
    assert "Made new.csv" in merged.err
    assert "--no-relevant zero" in merged.err
    assert score("t.jsonl", "new.csv", "-m", "precision@2", "--no-relevant", "zero").means == {
        "precision@2": 3 / 8
    }

    pool("t.jsonl", "--sample", 99, "--k", 2, "--labels", "new.csv", sheet="rest.csv")
    assert rows_of("rest.csv")["query"].n_unique() == 16
    assert not set(rows_of("rest.csv")["query"]) & set(rows_of("p.csv")["query"])


def test_what_cannot_be_pooled_is_refused(write, cli):
    write("r.jsonl", run_of(q1="ax")), write("l.csv", LABELS), write("taken.csv", "mine")

    def pool(*arguments):
        return cli("labels", "pool", "r.jsonl", *arguments)

    pool("--labels", "l.csv", "-o", "p.csv").refused("needs k")
    pool("--k", 2, "-o", "p.csv").refused("--sample")
    pool("--k", 2, "--sample", 3, "-o", "p.csv").refused("not traces")
    pool("--labels", "l.csv", "--k", 2, "-o", "taken.csv").refused("exists")
    pool("--labels", write("m.csv", "query_id,doc_id\nq9,a\n"), "--k", 2, "-o", "p.csv").refused(
        "no query id"
    )


def test_a_better_retriever_looks_worse_until_its_results_are_judged(write, cli, process, pool):
    queries = range(30)
    labels = "".join(f"q{n},text {n},old{n},1\nq{n},text {n},noise,0\n" for n in queries)
    write("l.csv", f"query_id,query,doc_id,grade\n{labels}"), write("s.yaml", "k: 2\nlabels: l.csv\n")
    write("old.jsonl", run_of(**{f"q{n}": [f"old{n}", f"junk{n}"] for n in queries}))
    write("new.jsonl", run_of(**{f"q{n}": [f"good{n}", f"fine{n}" if n else "old0"] for n in queries}))
    assert cli("freeze", "s.yaml").code == 0
    assert cli("accept", "s.yaml", "--results", "old.jsonl", "--reason", "first").code == 0
    baseline = Path("reports/baselines/s.jsonl")
    accepted = baseline.read_bytes()

    def outcome():
        compared = cli(
            "compare", baseline, "new.jsonl", "--suite", "s.yaml", "-m", "precision@k", "--format", "json"
        )
        gated = process("gate", "s.yaml", "--results", "new.jsonl", "--format", "json")
        return json.loads(compared.out)["comparisons"][0]["change"], json.loads(gated.out)["verdict"]

    assert outcome() == (pytest.approx(-29 / 60), "fail")
    pool(baseline, "new.jsonl", "--suite", "s.yaml", sheet="p.xlsx")
    fill("p.xlsx", lambda row: not row["doc_id"].startswith("junk"))
    assert "Next: harness freeze s.yaml" in cli("labels", "merge", "p.xlsx", "--suite", "s.yaml").err
    assert cli("freeze", "s.yaml").code == 0
    assert outcome() == (pytest.approx(0.5), "pass")
    assert baseline.read_bytes() == accepted


@pytest.mark.parametrize("sheet", ["p.csv", "p.xlsx", "p.jsonl"])
def test_text_and_ids_come_back_unchanged(write, pool, cli, score, sheet):
    query, text = '=HYPERLINK("x") why', ' -1 + 2,\n"so" \u00e9 '
    write("l.jsonl", [{"query_id": "007", "query": query, "doc_id": "a"}])
    write("r.jsonl", [{"query_id": "007", "results": [{"id": "1e3", "text": text}, {"id": "a"}]}])
    pool("r.jsonl", "--labels", "l.jsonl", "--k", 2, sheet=sheet)
    fill(sheet, lambda _: 1)
    assert rows_of(sheet)["query_id", "query", "doc_id", "text"].rows() == [("007", query, "1e3", text)]
    assert cli("labels", "merge", sheet, "--labels", "l.jsonl").code == 0
    assert score("r.jsonl", "l.jsonl", "-m", "precision@2").means == {"precision@2": 1}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"text": "one"}, {"text": "two"}),
        ({"chars": 9}, {"text": "two"}),
        ({"start": 0, "end": 3}, {"start": 4, "end": 7}),
    ],
)
def test_an_id_that_names_two_passages_gets_no_row(write, pool, old, new):
    for name, fields in (("a.jsonl", old), ("b.jsonl", new)):
        results = [{"id": "d#1", "doc_id": "d"} | fields, {"id": "e#1", "doc_id": "e", "text": "same"}]
        write(name, [{"query_id": "q1", "results": results}])
    told = pool("a.jsonl", "b.jsonl", "--labels", write("l.csv", LABELS), "--k", 2)
    assert "Left out 1 id ('d#1') whose passage differs" in told
    assert pairs_of("p.csv") == [("q1", "e#1")]
    write("documents.csv", "query_id,doc_id\nq1,e\n")
    assert "differs" not in pool("a.jsonl", "b.jsonl", "--labels", "documents.csv", "--k", 2, sheet="d.csv")
    assert pairs_of("d.csv") == [("q1", "d")]


def test_chunks_of_other_settings_ask_for_a_saved_run_and_not_for_a_corpus(write, pool):
    write("c.jsonl", [{"doc_id": "d", "text": "one two three four five six"}])
    write("l.csv", "query_id,query,doc_id\nq1,first one,other\n")
    write("s.yaml", "k: 2\nlabels: l.csv\ncorpus: c.jsonl\nretriever: {type: bm25, chunk_size: 10}\n")
    write("r.jsonl", [{"query_id": "q1", "results": [{"id": "d#1"}, {"id": "d#2", "chars": 14}]}])
    told = pool("r.jsonl", "--suite", "s.yaml")
    assert "saved with the old settings" in told
    assert "--corpus" not in told


def chunks_of(**texts):
    results = [{"id": name.replace("_", "#"), "text": text} for name, text in texts.items()]
    return [{"query_id": "q1", "results": [each | {"doc_id": each["id"][0]} for each in results]}]


def test_a_document_that_is_cut_in_two_ways_loses_the_ids_that_only_one_run_returns(write, pool):
    write("a.jsonl", chunks_of(d_1="intro", d_2="one two", d_5="nine ten", e_1="other"))
    write("b.jsonl", chunks_of(d_1="intro", d_2="one", d_9="eight"))
    told = pool("a.jsonl", "b.jsonl", "--labels", write("l.csv", LABELS), "--k", 4)
    assert "3 ids ('d#2', 'd#5', 'd#9')" in told
    assert set(pairs_of("p.csv")) == {("q1", "d#1"), ("q1", "e#1")}


@pytest.mark.parametrize("recorded", [{"text": "four five"}, {"chars": 9}, {"start": 14, "end": 24}])
def test_one_runs_chunk_is_held_against_the_suites_chunk_of_that_id(write, pool, recorded):
    write("c.jsonl", [{"doc_id": doc, "text": "one two three four five six"} for doc in "de"])
    write("l.csv", "query_id,query,doc_id\nq1,first one,e#1\n")
    write("s.yaml", "k: 3\nlabels: l.csv\ncorpus: c.jsonl\nretriever: {type: bm25, chunk_size: 10}\n")
    results = [{"id": "e#1"}, {"id": "d#2"} | recorded, {"id": "e#2", "text": "three four"}]
    assert "1 id ('d#2')" in pool(
        write("r.jsonl", [{"query_id": "q1", "results": results}]), "--suite", "s.yaml"
    )
    assert pairs_of("p.csv") == [("q1", "e#2")]


def test_one_runs_chunk_is_held_against_a_corpus_of_chunks(write, pool):
    listed = {"d#1": "Refunds take nine days.", "e#1": "**Bikes** are blue.", "f#1": "Write to the office."}
    write("c.jsonl", [{"id": name, "text": text} for name, text in listed.items()])
    write("r.jsonl", chunks_of(d_1="Helmets take no room.", e_1="Colours: bikes are blue", f_1="Write to"))
    told = pool("r.jsonl", "--labels", write("l.csv", LABELS), "--k", 3, "--corpus", "c.jsonl")
    assert "1 id ('d#1')" in told
    assert set(pairs_of("p.csv")) == {("q1", "e#1"), ("q1", "f#1")}
