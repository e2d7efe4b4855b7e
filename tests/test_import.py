"""`harness labels import`."""

import json
import shlex
from io import StringIO
from itertools import chain
from pathlib import Path
from tokenize import STRING, generate_tokens

import pandas as pd
import pytest
from conftest import SHARED, needs_shared
from test_workbooks import book

from harness.formats.corpus import read_corpus
from harness.formats.labels import read_labels
from harness.jobs.importing import import_labels
from harness.suite.suite import Suite

DATA = SHARED / "data"
A, B = "Refunds take nine days.", "Parcels, if lost,\nare 'sent' again."


@pytest.fixture
def imported(cli):
    """What the command said, and the suite that it wrote."""

    def imported(source, *options):
        outcome = cli("labels", "import", source, "--name", "new", *options)
        assert outcome.code == 0, outcome.err
        return outcome.err, Suite.read("suites/new.yaml")

    return imported


def rows(suite, *columns):
    labels = suite.labels
    return labels.rows.join(labels.queries.with_row_index("q"), on="q", maintain_order="left")[columns].rows()


def save(write, name, records):
    frame = pd.DataFrame(records)
    writers = {".csv": frame.to_csv, ".xlsx": frame.to_excel, ".parquet": frame.to_parquet}
    if suffix := next(filter(name.endswith, writers), None):
        writers[suffix](name, index=False)
        return name
    return write(name, records if name.endswith("l") else json.dumps(records))


TOOLS = {
    "model:ragas": {
        "user_input": "Why?",
        "reference_contexts": [f"<1-hop>\n\n{A}", f"<2-hop>\n\n{B}"],
        "retrieved_contexts": ["wrong"],
        "synthesizer_name": "multi_hop",
    },
    "model:ragas 0.1": {
        "question": "Why?",
        "contexts": [A, B],
        "ground_truth": "x",
        "evolution_type": "simple",
    },
    "model:deepeval": {"input": "Why?", "context": [A, B], "retrieval_context": ["x"], "source_file": "a.md"},
    "model:llamaindex": {"query": "Why?", "query_by": {"type": "ai"}, "reference_contexts": [A, B]},
    "": {
        "inputs": {"messages": [{"role": "user", "content": "Why?"}]},
        "expectations": {"expected_retrieved_context": [{"content": A}, {"content": B}]},
        "outputs": "wrong",
    },
}


@pytest.mark.parametrize("suffix", ["csv", "json", "jsonl", "xlsx", "parquet"])
@pytest.mark.parametrize("tool", TOOLS)
def test_contexts_become_quotes(tool, suffix, write, imported):
    said, suite = imported(save(write, f"set.{suffix}", [TOOLS[tool]] * 2))
    source = tool.partition(" ")[0] or None
    assert rows(suite, "query", "quote", "source") == [("Why?", A, source), ("Why?", B, source)]
    assert "1 query, 2 labels" in said and "Merged 1 row" in said and "Merged 2 repeated labels" in said


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ({"input": "Q", "context": "a b|c d", "retrieval_context": "x|y"}, [(None, "a b"), (None, "c d")]),
        ({"user_input": "Q", "reference_contexts": ["a|b"], "score": 0}, [(None, "a|b")]),
        ({"request": "Q", "expected_retrieved_context": [{"doc_uri": "d", "content": A}]}, [("d", A)]),
        ({"question": "Q", "source_file": "a.md;b.md", "quotes": [A, B]}, [("a.md", A), ("b.md", B)]),
        ({"question": "Q", "doc_id": "a;b", "quote": "[1] See [2]"}, [("a;b", "[1] See [2]")]),
    ],
)
def test_passages_and_their_documents(record, expected, write, imported):
    assert rows(imported(write("set.jsonl", [record]))[1], "doc_id", "quote") == expected


@pytest.mark.parametrize(
    "record",
    [
        {"user_input": "Q", "reference_context_ids": [7, "b"], "retrieved_context_ids": ["x"]},
        {"question": "Q", "source": ["7", "b"], "retrieved_doc_ids": ["x"]},
        {
            "inputs": {"ask": "Q"},
            "expectations": {"expected_retrieved_context": [{"doc_uri": 7}, {"doc_uri": "b"}]},
        },
        {"inputs": {"query": "Q", "k": 2}, "expectations": {"expected_retrieved_context": ["7", "b"]}},
        {"id": "x", "prompt": "Q", "gold_docs": "7, b"},
    ],
)
def test_ids(record, write, imported):
    assert rows(imported(write("set.jsonl", [record]))[1], "query", "doc_id") == [("Q", "7"), ("Q", "b")]


def test_a_tools_column_names_do_not_hide_grades(write, imported):
    _, suite = imported(write("s.csv", "user_input,expected_doc,relevant\nQ,a,yes\nQ,b,no\n"))
    assert rows(suite, "doc_id", "grade") == [("a", 1), ("b", 0)]


def test_what_was_retrieved_is_not_the_truth(write, cli, imported):
    write("a.jsonl", [{"input": "Q", "context": None, "retrieval_context": [A]}])
    cli("labels", "import", "a.jsonl").refused("'retrieval_context'", "not the truth")
    cli("labels", "import", "a.jsonl", "--column", "quote=retrieval_context").refused("not the truth")
    write("b.jsonl", [{"question": "Q", "contexts": [A], "answer": "x", "ground_truth": "y"}])
    cli("labels", "import", "b.jsonl").refused("--column quote=contexts")
    cli("labels", "import", write("c.csv", "query,doc_id,rank\nQ,a,1\n")).refused("looks like a run")
    assert not Path("labels").exists()
    write("d.csv", "query,retrieved,relevant\nQ,a,yes\nQ,b,no\nQ,c,\n")
    said, suite = imported("d.csv", "--column", "doc_id=retrieved")
    assert rows(suite, "doc_id", "grade") == [("a", 1), ("b", 0)]
    assert "Skipped 1 result with no grade" in said


def test_a_workbook_with_a_mapping(write, cli, imported):
    sheet = [
        ["Goldene Fragen"],
        ["Frage", "Datei", "Thema", "answer"],
        ["Wann?", "a, b.md;c.md", "Geld", "x"],
    ]
    sheet += [["Wer?", None, None, "ABSTAIN"], ["Wo?", None, "Ort", "y"]]
    book("g.xlsx", Alt=sheet[:3], Neu=sheet)
    cli("labels", "import", "g.xlsx").refused("--column query=", "Frage")
    options = ["--column", "query=Frage", "--column", "doc_id=datei", "--column", "tags=Thema"]
    cli("labels", "import", "g.xlsx", *options).refused("--sheet", "'Alt', 'Neu'")
    write("docs/c.md", A)
    said, suite = imported("g.xlsx", *options, "--sheet", "Neu", "--corpus", "docs", "--source", "human")
    assert rows(suite, "doc_id", "source") == [("a, b.md", "human"), ("c.md", "human")]
    assert suite.labels.queries["query", "tags", "unanswerable", "labelled"].rows() == [
        ("Wann?", ["Geld"], False, True),
        ("Wer?", None, True, True),
        ("Wo?", ["Ort"], False, False),
    ]
    assert "not scored: 1 query, 'Wo?'" in said and "lacks 1 labelled document: 'a, b.md'" in said
    assert suite.corpus["id"].to_list() == ["c.md"]


@pytest.mark.parametrize(
    ("content", "options", "phrase"),
    [
        ("query,doc_id\nQ,a\n", ["--column", "doc=doc_id"], "Did you mean doc_id"),
        ("query,doc_id\nQ,a\n", ["--column", "quote=nope"], "no 'nope' column"),
        ("query,doc_id\nQ,a\n", ["--split", "dev"], "BEIR"),
        ("query,doc_id\n", [], "no rows"),
        ("query,doc_id\nQ,a\n,b\n", [], "s.csv:3"),
        ("query,doc_id,grade\nQ,a,1\nQ,a,0\n", [], "line 2 says 1"),
        ("query,doc_id,ok\nQ,a,1\nQ,b,0\n", [], "--column grade="),
        ("query,doc_id,Rating\nQ,a,high\n", [], "Rating is 'high'"),
        ('query,doc_ids,grades\nQ,a;b,"[2,0]"\n', [], "Give each document a row"),
        ("query,link 1,link 2\nQ,a,b\n", [], "doc_id=File*"),
        ("query,link\nQ,a\n", [], "--column doc_id=COLUMN"),
        ("query,quote\nQ,\"['a b', 'c\"\n", [], "as a list"),
        ("query,doc_ids,quote\nQ,a;b,text\n", [], "cannot be paired"),
    ],
)
def test_refusals_write_nothing(content, options, phrase, write, cli):
    cli("labels", "import", write("s.csv", content), *options).refused(phrase)
    assert [path.name for path in Path().iterdir()] == ["s.csv"]


LOG = "query,expected_doc,retrieved_doc,score\nQ,a,z,0\nP,c,c,1\n"
TOPICS = "Question,Document,Group\nQ,a,Billing\nQ,b,Billing\nP,c,HR\n"


@pytest.mark.parametrize(
    ("content", "phrase", "options", "expected"),
    [
        (
            "query,result,source_documents\nQ,x,a\n",
            "not the truth",
            "--column doc_id=source_documents",
            "Qa1",
        ),
        ("query,response,source_file\nQ,x,a\n", "not the truth", "--column doc_id=source_file", "Qa1"),
        (LOG, "may grade 'retrieved_doc'", "--column grade=", "Qa1 Pc1"),
        (LOG, "may grade", "--column grade=score", "Qa0 Pc1"),
        (LOG.replace("retrieved_doc", "got"), "how a system did", "--column grade=", "Qa1 Pc1"),
        (TOPICS, "topics", "--column tags=Group", "Qa1 Qb1 Pc1"),
        (TOPICS + "P,d,Billing\n", "topics", "--column group=Group", "Qa1 Qb1 Pc1 Pd1"),
        ("query,doc_id,grade\nQ,a,yes\nQ,b,\n", "grade is blank", "--grade blank=0", "Qa1 Qb0"),
        ("query,doc_id,Grade\nQ,a,2\nQ,b,\n", "Grade is blank", "--grade blank=skip", "Qa2"),
        (
            "query,ground_truth_context\nQ,['a.md']\n",
            "an id",
            "--column doc_id=ground_truth_context",
            "Qa.md1",
        ),
        ("query,Expected\nQ,Click it.\n", "like text", "--column quote=Expected", "QNone1"),
        ("query,doc_id\nQ,You get 25 days.\n", "like text", "--column quote=doc_id", "QNone1"),
        ("query,doc_id\nQ,a\n,b\nP,c\n,d\n", "no query", "--fill-down", "Qa1 Qb1 Pc1 Pd1"),
        ("id,query,doc_id\n1,Q,a\n2,,b\n", "no query", "--fill-down", "Qa1 Qb1"),
        ("query,doc 1,doc 2,ok 1,ok 2\nQ,a,b,y,y\n", "may grade", "--column 'doc_id=doc*'", "Qa1 Qb1"),
    ],
)
def test_a_doubt_is_refused_with_the_option_that_settles_it(
    content, phrase, options, expected, write, cli, imported
):
    cli("labels", "import", write("s.csv", content)).refused(phrase, options)
    labels = rows(imported("s.csv", *shlex.split(options))[1], "query", "doc_id", "grade")
    assert " ".join(f"{query}{doc}{grade:g}" for query, doc, grade in labels) == expected


def test_numbered_groups_are_alternatives(write, imported):
    _, suite = imported(write("s.csv", "query,doc_id,group\nQ,a,1\nQ,b,1\nQ,c,2\nP,a,1\n"))
    assert rows(suite, "group") == [("1",), ("1",), ("2",), ("1",)]


@pytest.mark.parametrize(("yes", "no"), [("x", ""), ("Ja", "nein")])
def test_words_for_grades(yes, no, write, cli, imported):
    write("s.csv", f"query,doc_id,Relevant?\nQ,a,{yes}\nQ,b,{no}\n")
    yes, no = yes.lower(), no or "blank"
    cli("labels", "import", "s.csv").refused(f"--grade {yes}=N --grade {no}=N")
    cli("labels", "import", "s.csv", "--grade", f"{yes}=N").refused("'N' is no grade")
    _, suite = imported("s.csv", "--grade", f"{yes}=1", "--grade", f"{no}=0")
    assert rows(suite, "doc_id", "grade") == [("a", 1), ("b", 0)]


@pytest.mark.parametrize("option", ["--sheet", "--split", "--queries", "--corpus", "--chunks"])
def test_a_repeated_option_drops_nothing(option, cli):
    cli("labels", "import", "s.xlsx", option, "A", option, "B").refused(option, "'A', 'B'")


@pytest.mark.parametrize(
    ("name", "options"), [("Answerable", []), ("In KB", ["--column", "answerable=In KB"])]
)
def test_answerable(name, options, write, cli, imported):
    write("s.csv", f"query,doc_id,{name}\nQ,a,yes\nP,,no\n")
    cli("labels", "import", "s.csv", "--column", f"unanswerable={name}").refused(f"answerable={name}")
    assert imported("s.csv", *options)[1].labels.queries["unanswerable"].to_list() == [False, True]


def test_placeholders_are_no_documents(write, cli, imported):
    cells = ["a;N/A", "none", "-", "TBD", "nan", "[nan]"]
    write("s.csv", "query,relevant_docs\n" + "".join(f"Q{n},{cell}\n" for n, cell in enumerate(cells)))
    said, suite = imported("s.csv")
    assert rows(suite, "doc_id") == [("a",)] and not suite.labels.queries["unanswerable"].any()
    assert "Read 6 placeholders as blank" in said and "not scored: 5 queries" in said
    assert import_labels("s.csv", keep_ids=True).labels == 7
    cli("labels", "import", write("k.json", '{"q1": ["a"], "q2": ["N/A"]}')).refused("--keep-ids")


@pytest.mark.parametrize("header", ["Doc 1,Doc 2,Doc 3", "expected_doc,expected_doc_2,expected_doc_3"])
def test_a_column_for_each_document(header, write, imported):
    _, suite = imported(write("s.csv", f"query,{header}\nQ,a,b,c\nP,,d,\nR,,,\n"))
    assert rows(suite, "query", "doc_id") == [("Q", "a"), ("Q", "b"), ("Q", "c"), ("P", "d")]
    assert not suite.labels.queries["unanswerable"].any()


def test_nothing_is_overwritten(write, cli):
    write("s.csv", "query,doc_id\nQ,a\n")
    cli("labels", "import", "s.csv", "-o", Path(write("p/labels/s/mine.csv", "x")).parents[2]).refused(
        "exists"
    )
    assert cli("labels", "import", "s.csv", "-o", "q/suites/x.yaml").code == 0
    assert read_labels("q/labels/x/labels.jsonl").rows["doc_id"].to_list() == ["a"]
    cli("labels", "import", "s.csv", "-o", "q", "--name", "x").refused("x.yaml", "exists")


def test_llamaindex_pairs(write, imported, process):
    pairs = {"queries": {"1": "refunds", "2": "lost parcels"}, "corpus": {"u": A, "v": B}}
    write("qa.json", json.dumps(pairs | {"relevant_docs": {"1": ["u"], "2": ["v"]}, "mode": "text"}))
    _, suite = imported("qa.json")
    assert rows(suite, "query_id", "doc_id", "quote") == [("1", None, A), ("2", None, B)]
    assert process("run", suite.path, "-m", "mrr@5", "--format", "json").means == {"mrr@5": 1}
    kept = Suite.read(import_labels("qa.json", keep_ids=True).path)
    assert rows(kept, "doc_id", "source") == [("u", "model:llamaindex"), ("v", "model:llamaindex")]


def test_squad(write, imported):
    answers = [
        {"text": text, "answer_start": at} for text, at in [("nine", 13), ("nine days", 13), ("nine", 13)]
    ]
    questions = [
        {"id": "a", "question": "How long?", "answers": answers},
        {"id": "b", "question": "Who?", "answers": [], "is_impossible": True, "plausible_answers": answers},
        {"id": "c", "question": "What?", "answers": [{"text": "Refunds", "answer_start": 3}]},
        {"id": "d", "question": "Where?", "answers": [{"text": "Rome", "answer_start": 0}]},
    ]
    article = {"title": "Pay", "paragraphs": [{"context": B, "qas": []}, {"context": A, "qas": questions}]}
    said, suite = imported(write("v2.json", json.dumps({"version": "v2.0", "data": [article]})))
    assert rows(suite, "query_id", "doc_id", "quote", "start", "group") == [
        ("a", "Pay/2", "nine", 13, "answer"),
        ("a", "Pay/2", "nine days", 13, "answer"),
        ("c", "Pay/2", "Refunds", None, None),
        ("d", "Pay/2", None, None, None),
    ]
    assert "4 queries (1 unanswerable), 4 labels, 2 documents" in said and "offsets of 1 answer" in said
    flat = {"id": "a", "context": A, "question": "Q", "answers": {"text": ["nine"], "answer_start": [13]}}
    none = flat | {"id": "b", "answers": {"text": [], "answer_start": []}}
    for name in ("a.jsonl", "b.parquet", "c.csv"):
        done = import_labels(save(write, name, [flat, none]))
        assert (done.queries, done.unanswerable, done.documents) == (2, 1, 1)
        assert rows(Suite.read(done.path), "quote", "start", "end") == [("nine", 13, 17)]


def test_beir(write, cli, imported):
    write("b/corpus.jsonl", [{"_id": "d", "text": A}, {"_id": "e", "text": B}])
    write("b/queries.jsonl", [{"_id": "1", "text": "one"}, {"_id": "2", "text": "two"}])
    write("b/qrels/train.tsv", "query-id\tcorpus-id\tscore\n1\td\t1\n")
    write("b/qrels/dev.tsv", "query-id\tcorpus-id\tscore\n2\te\t2\n2\td\t0\n")
    cli("labels", "import", "b").refused("--split", "'dev', 'train'")
    said, suite = imported("b", "--split", "dev", "--min-grade", "2")
    assert rows(suite, "query", "doc_id", "grade") == [("two", "e", 2), ("two", "d", 0)]
    assert (suite.corpus.height, suite.file.min_grade, suite.labels.queries.height) == (2, 2, 1)
    assert "Left out 1 query" in said and "'train'" in said


@needs_shared
@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("golden-sets/llamaindex-qa.json", (114, 114, 0, 57)),
        ("golden-sets/ragas-testset.csv", (6, 9, 0, None)),
        ("golden-sets/deepeval-goldens.json", (3, 13, 0, None)),
        ("golden-sets/deepeval-goldens.csv", (14, 28, 0, None)),
        ("golden-sets/mlflow-static-eval.csv", (19, 19, 0, None)),
        ("golden-sets/hand-kept-pages.csv", (18, 19, 2, None)),
        ("golden-sets/clapnq-questions.tsv", (300, 300, 0, None)),
        ("chunking-eval/questions_df.csv", (472, 790, 0, None)),
        ("acord", (57, 61_988, 0, 3931)),
        ("xquad/xquad.en.json.gz", (1190, 1190, 0, 240)),
        ("xquad/xquad.zh.json.gz", (1190, 1190, 0, 240)),
    ],
)
def test_public_sets(name, counts, write):
    done = import_labels(DATA / name)
    labels = Suite.read(done.path).labels
    assert (done.queries, done.labels, done.unanswerable, done.documents) == counts
    assert (labels.queries.height, labels.rows.height, labels.queries["query"].null_count()) == (
        *counts[:2],
        0,
    )
    assert "-hop>" not in str(labels.rows.rows())


@needs_shared
def test_numpy_cells_are_a_corpus_or_need_a_query(cli, imported):
    path = DATA / "golden-sets/numpy-list-cells.csv"
    cli("labels", "import", path).refused("--column query=", "--corpus")
    _, suite = imported(path, "--column", "query=title", "--column", "quote=abstract", "--corpus", path)
    tokens = (generate_tokens(StringIO(cell).readline) for cell in pd.read_csv(path)["abstract"])
    sentences = sum(token.type == STRING for token in chain.from_iterable(tokens))
    assert (suite.labels.queries.height, suite.labels.rows.height) == (5, sentences)
    assert read_corpus(path)["text"][0].startswith("Alterations of the architecture")
    assert not suite.fitted(suite.labels).notices


@needs_shared
@pytest.mark.heavy
@pytest.mark.parametrize("name", ["xquad/xquad.en.json.gz", "xquad/xquad.zh.json.gz"])
def test_xquad_runs_at_once(name, imported, process):
    outcome = process("run", imported(DATA / name)[1].path, "-m", "recall@5", "--format", "json")
    assert outcome.means["recall@5"] > 0.9


@pytest.mark.parametrize("scores", [[0.9, 0.8], [12.31, 7.5], [5, 4, 3, 2, 1], [-0.5, -1, -1.5, -2, -2.5]])
def test_a_run_with_few_scores_does_not_pass_for_labels(write, cli, imported, scores):
    run = {query: {f"d{n}": score for n, score in enumerate(scores)} for query in ("q1", "q2", "q3")}
    rows = "".join(f"{query},{doc},{score}\n" for query, own in run.items() for doc, score in own.items())
    write("keyed.json", json.dumps(run)), write("rows.csv", f"query_id,doc_id,score\n{rows}")
    write("cells.jsonl", [{"query_id": query, "doc_ids": own} for query, own in run.items()])
    for name in ("keyed.json", "rows.csv", "cells.jsonl"):
        cli("labels", "import", name).refused("looks like a run", "--keep-scores")
    assert not Path("labels").exists()
    assert set(imported("keyed.json", "--keep-scores")[1].labels.rows["grade"]) == set(scores)


@pytest.mark.parametrize("grades", [[3, 2, 1, 0], [1, 0.5, 0.33, 0.67], [4, 3, 2, 1, 0, 0]])
def test_keyed_grades_are_not_taken_for_scores(write, imported, grades):
    write("keyed.json", json.dumps({"q": {f"d{n}": grade for n, grade in enumerate(grades)}}))
    assert imported("keyed.json")[1].labels.rows["grade"].to_list() == grades
