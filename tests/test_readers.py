"""Any format and spelling gives the same scores; bad data gets its place and a next step."""

import gzip
import io
import json
import os
import threading

import polars as pl
import pytest

import harness
from harness.formats import source

# q1 finds its two documents at ranks 2 and 3; q2 finds its one at rank 1.
EXPECTED = {"precision@2": 0.5, "recall@2": 0.75, "mrr": 0.75, "map": (7 / 12 + 1) / 2}
ASK = ("-m", ",".join(EXPECTED))
RUN = "q1 Q0 x 1 3.5 t\nq1 Q0 a 2 2.5 t\nq1 Q0 007 3 1.5 t\nq2 Q0 NA 1 9 t\nq2 Q0 7 2 8 t\n"
QRELS = "q1 0 a 1\nq1 0 007 1\nq1 0 x 0\nq2 0 NA 1\n"
ROWS = [line.split() for line in RUN.splitlines()]
RANKED = "query_id,doc_id,rank\n" + "".join(f"{q},{doc},{rank}\n" for q, _, doc, rank, *_ in ROWS)
SCORED = "query_id,doc_id,score\n" + "".join(f"{q},{doc},{score}\n" for q, _, doc, _, score, _ in ROWS[::-1])
LISTS = {"q1": ["x", "a", "007"], "q2": ["NA", 7]}
RECORDS = [{"query_id": query, "results": results} for query, results in LISTS.items()]
LABELS = "query_id,doc_id,grade\nq1,a,1\nq1,007,1\nq1,x,0\nq2,NA,1\n"
RELEVANT = {"q1": ["a", "007"], "q2": ["NA"]}


def parquet(frame):
    buffer = io.BytesIO()
    frame.write_parquet(buffer)
    return buffer.getvalue()


RESULT_FILES = {
    "plain.run": RUN,
    "tabs.tsv": RUN.replace(" ", "\t"),
    "aligned.txt": "".join(f"  {line.replace(' ', ' 	  ')} \n" for line in RUN.splitlines()),
    "one-wide-gap.run": RUN.replace("q2 Q0 7", "q2  Q0 7"),
    "comments.run": f"# a b 1 2 c\n\n{RUN}  # done\n\n",
    "windows.run": "\ufeff" + RUN.replace("\n", "\r\n"),
    "old-mac.run": RUN.replace("\n", "\r"),
    "interleaved.run": "\n".join(RUN.splitlines()[index] for index in (2, 3, 0, 4, 1)),
    "extra.run": RUN.replace(" t\n", " t more words\n", 2),
    "no-tag.run": RUN.replace(" t\n", "\n"),
    "no-ranks.run": "".join(f"{q} Q0 {doc} - {score} t\n" for q, _, doc, _, score, _ in ROWS),
    "header.run": f"qid Q0 docno rank score tag\n{RUN}",
    "zipped.run.gz": gzip.compress(RUN.encode()),
    "zipped-unmarked": gzip.compress(RANKED.encode()),
    "unzipped.run.gz": RUN,
    "ranked.csv": RANKED,
    "rank-beats-score.csv": "qid,docno,rank,score\nq1,007,20,9\nq1,x,0,1\nq1,a,10,nan\nq2,NA,0,1\nq2,7,1,2\n",
    "scored.csv": SCORED,
    "scored.tsv": SCORED.replace(",", "\t"),
    "european.csv": SCORED.replace(",", ";").replace(".", ","),
    "row-order.csv": "query_id,doc_id\nq1,x\nq2,NA\nq1,a\nq2,7\nq1,007\n",
    "chunks.csv": "query_id,id,doc_id,rank\nq1,x1,x,1\nq1,a1,a,2\nq1,007,,3\nq2,NA,z,1\n",
    "list-cells.csv": 'query_id,results\nq1,"[\'x\', \'a\', \'007\']"\nq2,"[""NA"", 7]"\n',
    "numpy-cells.csv": "query_id,results\nq1,['x' 'a' '007']\nq2,['NA' '7']\n",
    "joined-cells.csv": "query_id,retrieved_ids\nq1,x; a; 007\nq2,NA;7\n",
    "bare-cells.csv": 'query_id,results\nq1,"{x,a,007}"\nq2,"[NA, my doc]"\n',
    "object-cells.tsv": 'query_id\tresults\nq1\t[{"id": "x"}, "\\u0061", "007"]\nq2\t{"7": 1, "NA": 2}\n',
    "no-errors.csv": "qid,doc_id,error\nq1,x,False\nq1,a,NA\nq1,007,0\nq2,NA,\n",
    "keyed-rows.csv": "id,qid,doc_id\n5,q1,x\n6,q1,a\n7,q1,007\n8,q2,NA\n",
    "tag-query.tsv": RUN.replace(" t", " query").replace(" ", "\t"),
    "tag-a-query.run": RUN.replace("9 t", "9 u").replace("8 t", "8 u"),
    "joined.run": RUN.replace("q2", "\ufeffq2", 1),
    "wrapped.json": json.dumps({"results": RECORDS}),
    "columns.json": json.dumps(
        {"query_id": {"0": "q1", "1": "q2"}, "results": dict(enumerate(LISTS.values()))}
    ),
    "half-emoji.jsonl": [record | {"query": "cut \ud83d"} for record in RECORDS],
    "lists.jsonl": RECORDS,
    "lists-unmarked": RECORDS,
    "gaps.jsonl": "\ufeff\r\n" + "\r\n\r\n".join(map(json.dumps, RECORDS)),
    "objects.jsonl": [
        {"query_id": "q1", "results": [{"id": "x", "score": float("nan")}, {"doc_id": "a"}, "007"]},
        {"query_id": "q2", "results": [["NA", 0.1], ["7", 0.9]], "error": None},
    ],
    "flat.jsonl": [{"query_id": q, "doc_id": doc, "score": float(score)} for q, _, doc, _, score, _ in ROWS],
    "array.json": json.dumps(RECORDS, indent=2),
    "lists.json": json.dumps(LISTS),
    "scores.json": json.dumps({"q1": {"007": 1, "a": 2.5, "x": 3}, "q2": {"7": -2, "NA": -1}}, indent=1),
    "rows.parquet": parquet(pl.read_csv(SCORED.encode(), schema_overrides={"doc_id": pl.String})),
    "lists.parquet": parquet(
        pl.DataFrame({"query_id": ["q1", "q2"], "results": [["x", "a", "007"], ["NA"]]})
    ),
}
LABEL_FILES = {
    "plain.qrels": QRELS,
    "tabs.tsv": QRELS.replace(" ", "\t").replace("\t0\t", "\tQ0\t"),
    "untidy.txt": "# judged twice\r\n" + (QRELS * 2).replace(" ", "  ").replace("\n", " note\r\n"),
    "plain.csv": LABELS,
    "beir.tsv": LABELS.replace("query_id,doc_id,grade", "query-id,corpus-id,score").replace(",", "\t"),
    "excel.csv": "\ufeffGolden set;;\r\n;;\r\nQuery ID;Doc ID;Relevant\r\n"
    "q1;a;YES\r\n;;\r\nq1;007;1,0\r\nq1;x;no\r\nq2;NA;TRUE",
    "typed.csv": 'query_id, doc_id, grade\n# checked\nq1, "a", 1\nq1 , 007 , 1.0,\nq2, NA\n',
    "joined-files.csv": f"\ufeff{LABELS}\ufeff{LABELS}# q2,z,1\n",
    "from-r.csv": "qid,doc_id,grade,group,unanswerable\nq1,a,1,NA,NA\nq1,007,1,NA,NA\nq2,NA,1,NA,NA\n"
    "q3,NA,NA,NA,TRUE",
    "table.md": "| query_id | doc_id |\n|---|:--|\n| q1 | a |\n| q1 | 007 |\n| q2 | NA |\n",
    "chance-quotes.tsv": 'query_id\tnote\tdoc_id\nq1\t"so\ta\nq1\t\t007\nq2\t5"\tNA\n',
    "confidence.qrels": QRELS.replace("\n", " 0.9\n"),
    "graded-cells.jsonl": [
        {"qid": "q1", "relevant": {"a": 1, "007": 1, "x": 0}},
        {"qid": "q2", "relevant": "NA"},
    ],
    "indexed.csv": ",query_id,doc_id\n0,q1,a\n1,q1,007\n2,q2,NA\n",
    "quoted-lines.tsv": 'query_id\tnote\tdoc_id\nq1\t"one\ttwo\nthree"\ta\nq1\t\t007\nq2\t\tNA\n',
    "stray-quote.csv": 'query_id,query,doc_id\nq1,a 5" disk,a\nq2,a 3" disk,NA\nq1,a 5" disk,007\n',
    "unquoted.tsv": 'query_id\tquery\tdoc_id\nq1\t"why" not\ta\nq1\t\t007\nq2\t"how\tNA\n',
    "cells.csv": "query_id,relevant_docs\nq1,a;007\nq2,NA\n",
    "rows.jsonl": [{"query_id": query, "doc_id": doc} for query, docs in RELEVANT.items() for doc in docs],
    "lists.jsonl": [{"query_id": query, "relevant": docs} for query, docs in RELEVANT.items()],
    "lists.json": json.dumps(RELEVANT),
    "grades.json": json.dumps({"q1": {"a": 1, "007": True, "x": 0}, "q2": "NA"}),
    "plain.parquet": parquet(pl.read_csv(LABELS.encode(), schema_overrides={"doc_id": pl.String})),
}


@pytest.mark.parametrize("block_bytes", [10, source.BLOCK_BYTES])
@pytest.mark.parametrize("name", RESULT_FILES)
def test_results_in_any_form(name, block_bytes, write, score, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", block_bytes)
    assert score(write(name, RESULT_FILES[name]), write("qrels", QRELS), *ASK).means == pytest.approx(
        EXPECTED
    )


@pytest.mark.parametrize("name", LABEL_FILES)
def test_labels_in_any_form(name, write, score):
    assert score(write("run", RUN), write(name, LABEL_FILES[name]), *ASK).means == pytest.approx(EXPECTED)


@pytest.mark.parametrize(
    "name", ["interleaved.run", "zipped.run.gz", "lists.jsonl", "ranked.csv", "rows.parquet"]
)
def test_standard_input(name, write, process, tmp_path):
    data = (tmp_path / write(name, RESULT_FILES[name])).read_bytes()
    outcome = process("score", "-", "--labels", write("qrels", QRELS), "--format", "json", *ASK, stdin=data)
    assert outcome.means == pytest.approx(EXPECTED)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_can_be_read_twice(write, score):
    os.mkfifo("pipe")
    threading.Thread(target=write, args=("pipe", RESULT_FILES["interleaved.run"]), daemon=True).start()
    assert score("pipe", write("qrels", QRELS), *ASK).means == pytest.approx(EXPECTED)


def test_several_files_are_one_run(write, cli):
    parts = write("1.jsonl", RECORDS[:1]), write("2.run", RUN[RUN.index("q2") :])
    options = ("--labels", write("qrels", QRELS), "--format", "json", *ASK)
    assert cli("score", *parts, *options).means == pytest.approx(EXPECTED)
    cli("score", *parts, write("3.run", RUN), *options).refused("3.run:1", "'q1'", "1.jsonl:1")


def test_beir_folder_uses_its_test_split(write, score):
    write("beir/qrels/test.tsv.gz", gzip.compress(LABEL_FILES["beir.tsv"].encode()))
    write("beir/qrels/train.tsv", "query-id\tcorpus-id\tscore\nq3\ta\t1\n")
    write("beir/queries.jsonl", [{"_id": f"q{n}", "text": f"text {n}", "metadata": {}} for n in (1, 2, 3)])
    write("beir/corpus.jsonl", [{"_id": str(n), "title": "", "text": "t"} for n in range(10)])
    outcome = score(write("run", RUN), "beir", "--per-query", "-m", "lift@2", *ASK)
    assert outcome.means == pytest.approx(EXPECTED | {"lift@2": (0.5 / 0.2 + 0.5 / 0.1) / 2})
    assert [row["query"] for row in outcome.report["per_query"]] == ["text 1", "text 2"]


@pytest.mark.parametrize(
    "queries",
    [
        "query_id,query\nq1,first one\nq2,second\n",
        "q1\tfirst one\r\nq2\tsecond\r\n",
        '{"q1": "first one", "q2": "second"}',
        [{"id": "q1", "text": "first one"}, {"id": "q2", "text": "second"}],
    ],
)
def test_queries_are_matched_by_text_when_a_side_has_no_ids(queries, write, score):
    ask = ("--queries", write("queries", queries), *ASK)
    by_text = [
        {"query": text, "results": each}
        for text, each in zip(["first one", "second"], LISTS.values(), strict=True)
    ]
    labels = write("l.csv", "query,doc_id\nfirst one,a\nfirst one,007\nsecond,NA\n")
    assert score(write("r.jsonl", by_text), write("qrels", QRELS), *ask).means == pytest.approx(EXPECTED)
    assert score(write("run", RUN), labels, *ask).means == pytest.approx(EXPECTED)
    both = [record | {"query_id": number} for number, record in enumerate(by_text)]
    assert score(write("both.jsonl", both), labels, *ASK).means == pytest.approx(EXPECTED)


def test_a_lone_row_keeps_its_chunk_id(write, score):
    results = write("r.csv", "id,query_id,doc_id\nc7,q1,a\n")
    assert score(results, write("l.json", '{"q1": "c7"}'), "--k", 1).means["recall@1"] == 1


def test_a_table_can_hold_empty_and_failed_queries(write, score):
    results = write("r.csv", "query_id,doc_id,rank,error\nq1,a,1,\nq2,,,\nq3,,,timeout\n")
    counts = score(results, write("l.json", '{"q1": "a", "q2": "a", "q3": "a"}'), "--k", 1).report["queries"]
    assert (counts["ok"], counts["empty"], counts["error"]) == (1, 1, 1)


BAD_RESULTS = {
    "word.run": (RUN + "q2 Q0 b 3 high t\n", "word.run:6", "'high'"),
    "short.run": ("# note\n\n" + RUN + "q2 Q0 b\n", "short.run:8", "'q2 Q0 b'"),
    "spaced-id.run": (RUN + "q2 Q0 my doc 3 0.5 t\n", "spaced-id.run:6", "space in an id"),
    "numbered-id.run": (RUN + "q2 Q0 doc 12 3 0.5 t\n", "numbered-id.run:6", "space in an id"),
    "two-tags.run": (RUN + RUN.replace(" t", " other"), "second system"),
    "two-systems.csv": (
        "system,qid,doc_id,score\nA,q1,a,1\nB,q1,a,2\n",
        "two-systems.csv:3",
        "second system",
    ),
    "set-cell.csv": ("query_id,results\nq1,\"{'a', 'b'}\"\n", "set-cell.csv:2", "set"),
    "code-cell.csv": ("query_id,results\nq1,[Node('a')]\n", "code-cell.csv:2", "as a list"),
    "bytes.parquet": (parquet(pl.DataFrame({"query_id": ["q1"], "doc_id": [b"\xff"]})), "bytes"),
    "nan.run": (RUN.replace("2.5", "nan"), "nan.run:2", "NaN", "'a'"),
    "swapped.qrels": (QRELS, "swapped.qrels:1", "no score"),
    "latin.run": (RUN.encode() + b"q2 Q0 caf\xe9 3 1 t\n", "latin.run:6", "UTF-8"),
    "utf16.csv": (RANKED.encode("utf-16"), "utf16.csv:1", "UTF-8"),
    "cut.run.gz": (gzip.compress(RUN.encode())[:-12], "cut.run.gz", "cut off"),
    "cut.parquet": (RESULT_FILES["rows.parquet"][:-30], "cut.parquet", "cut off"),
    "empty.run": ("\n", "empty.run", "empty"),
    "only-comments.run": ("# nothing\n", "only-comments.run", "no results"),
    "only-header.csv": ("query_id,doc_id,rank\n", "only-header.csv", "no results"),
    "sheet.xlsx": (b"PK\x03\x04....", "sheet.xlsx", "spreadsheet"),
    "headless.csv": ("q1,a,1\n", "headless.csv:1", "query_id"),
    "no-ids.csv": ("query_id,url,rank\nq1,a,1\n", "'url'", "--id-field"),
    "two-runs.csv": (RANKED + "q1,b,2\n", "two-runs.csv:7", "rank 2", "line 3"),
    "blank-score.csv": (SCORED + "q1,b,\n", "blank-score.csv:7", "'b'"),
    "blank-id.csv": (RANKED + "q1,,4\n", "blank-id.csv:7", "no id"),
    "thousands.csv": ('query_id,doc_id,score\nq1,a,"1,234"\n', "thousands.csv:2", "'1,234'"),
    "labels.csv": (LABELS, "looks like labels"),
    "cut.jsonl": (json.dumps(RECORDS[0]) + '\n\n{"query_id": "q2", "resu', "cut.jsonl:3", "not valid JSON"),
    "twice.jsonl": ([*RECORDS, RECORDS[0]], "twice.jsonl:3", "twice.jsonl:1", "'q1'"),
    "twice.json": ('{"q1": ["a"], "q1": ["b"]}', "twice.json", "'q1' twice"),
    "null.jsonl": ([RECORDS[0], {"query_id": "q2", "results": None}], "null.jsonl:2", "neither"),
    "text.jsonl": ([RECORDS[0], {"query_id": "q2", "results": "NA"}], "text.jsonl:2", "'NA'", "not a list"),
    "float.jsonl": ([RECORDS[0], {"query_id": "q2", "results": ["a", 7.5]}], "float.jsonl:2", "7.5"),
    "nameless.jsonl": ([RECORDS[0], {"results": []}], "nameless.jsonl:2", "query_id"),
    "idless.jsonl": ([{"query_id": "q1", "results": [{"meta": {"key": "a"}}]}], "idless.jsonl:1", "meta.key"),
    "future.jsonl": ([RECORDS[0] | {"schema": 2}], "future.jsonl:1", "Upgrade"),
    "deep.json": ("[" * 100_000, "deep.json", "nested"),
}
BAD_LABELS = {
    "conflict.csv": (LABELS + "q1,a,0\n", "conflict.csv:6", "'q1' grades 'a' as 0", "line 2 says 1"),
    "conflict.qrels": ("# c\n" + QRELS + "q2 0 NA 2\n", "conflict.qrels:6", "line 5"),
    "conflict.json": ('{"q1": {"a": 1, "a": 0}}', "'a' twice"),
    "multiline.csv": (
        'query_id,query,doc_id,grade\nq1,"a\nb\nc",a,1\n\nq2,d,NA,maybe\n',
        "multiline.csv:6",
        "'maybe'",
    ),
    "nan.qrels": (QRELS + "q2 0 b nan\n", "nan.qrels:5", "nan"),
    "comma.csv": ("query_id,query,doc_id\nq1,yes, or no,a\n", "comma.csv:2", "quotes"),
    "unclosed.csv": ('query_id,query,doc_id\nq1,ok,a\nq2,"why,NA\nq3,b,c\n', "unclosed.csv:3", "quote"),
    "merged-cells.csv": ("query_id,doc_id\nq1,a\n,007\n", "merged-cells.csv:3", "no query"),
    "unfinished.csv": ("query_id,doc_id\nq1,a\nq2,\n", "unfinished.csv:3", "unanswerable"),
    "two-texts.csv": ("query_id,query,doc_id\nq1,one,a\nq1,two,b\n", "two-texts.csv:3", "two-texts.csv:2"),
    "hidden-grade.csv": ("query_id,doc_id,verdict\nq1,a,yes\nq1,x,no\n", "'verdict'", "call it grade"),
    "tick-boxes.csv": ("query_id,doc_id,relevant\nq1,a,yes\nq1,x,\n", "tick-boxes.csv:3", "blank"),
    "commented-out.csv": (LABELS + "#q1,z,1\n", "commented-out.csv:6", "'#q1'"),
    "numbered-id.qrels": (QRELS + "q2 0 Chapter 3 1\n", "numbered-id.qrels:5", "space in an id"),
    "float-ids.jsonl": (
        [{"query_id": "q1", "doc_id": 7}, {"query_id": "q2", "doc_id": 8.0}],
        "text or an integer",
    ),
    "float-in-list.jsonl": (
        [{"qid": "q1", "doc_ids": ["a"]}, {"qid": "q2", "doc_ids": [8.0]}],
        "list.jsonl:2",
        "8.0",
    ),
    "nested.json": ('{"q1": {"relevant": ["a"]}}', "'q1'", "Labels look like"),
    "two-grades.csv": ("query_id,doc_id,label,relevance\nq1,a,1,0\n", "'label', 'relevance'"),
    "same-name.csv": ("query_id,doc_id,doc_id\nq1,a,b\n", "same-name.csv:1", "'doc_id'"),
    "joined.csv": ("query_id,doc_id\nq1,a;007\nq2,NA\n", "'a;007'", "doc_ids"),
    "swapped.run": (RUN, "swapped"),
    "swapped.csv": (RANKED, "swapped"),
    "swapped.jsonl": (RECORDS, "swapped"),
    "nothing-relevant.qrels": ("q1 0 a 0\n", "nothing to score"),
}


@pytest.mark.parametrize("block_bytes", [10, source.BLOCK_BYTES])
@pytest.mark.parametrize("name", BAD_RESULTS)
def test_bad_results(name, block_bytes, write, score, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", block_bytes)
    content, *phrases = BAD_RESULTS[name]
    score(write(name, content), write("qrels", QRELS), *ASK).refused(*phrases)


@pytest.mark.parametrize("name", BAD_LABELS)
def test_bad_labels(name, write, score):
    content, *phrases = BAD_LABELS[name]
    score(write("run", RUN), write(name, content), *ASK).refused(*phrases)


def test_a_missing_file_names_its_neighbour(write, score):
    write("results.run", RUN)
    score("result.run", write("qrels", QRELS), *ASK).refused("result.run: no such file", "results.run")


def test_a_markdown_heading_is_no_comment(write):
    labels = write(
        "l.csv", 'quote,query\n"# Reset it\n\nClick reset.",a\n# Plain words,b\n# checked\nother words,c\n'
    )
    assert harness.evaluate({"c": [{"text": "other words"}]}, labels, k=1).queries["total"] == 3


def test_headings_above_the_column_names(write):
    labels = write("l.csv", "Query,,Expected\nqid,question,doc_id\nq,why,a\n")
    assert harness.evaluate({"q": ["a"]}, labels, k=1)["recall@k"] == 1


def test_a_run_with_no_ranks_is_not_taken_for_labels(write):
    def recall(*scores):
        rows = "".join(f"q,d{n},{score}\n" for n, score in enumerate(scores))
        return harness.evaluate({"q": ["d0"]}, write("l.csv", f"query_id,doc_id,score\n{rows}"), k=1)[
            "recall@k"
        ]

    assert recall(2, 1, 0, 0.5) == 0.5
    with pytest.raises(harness.InputError, match="looks like a run"):
        recall(14.2, 9.3, 8.1, 7.7)
    with pytest.raises(harness.InputError, match="looks like a run"):
        harness.evaluate({"q": {"d0": 1}}, {"q": {f"d{n}": 1 + n / 7 for n in range(30)}}, k=1)


def test_lists_that_are_split_in_two_ways(write):
    def recall(first):
        labels = write("l.csv", f'query_id,doc_ids,tags\nq,"{first}","x, y"\nr,c;d,x;z\n')
        return harness.evaluate({"q": ["Paris, Texas"], "r": ["c"]}, labels, k=1)["recall@k"]

    assert recall("Paris, Texas;Rome") == 0.5
    with pytest.raises(harness.InputError, match="one value or several"):
        recall("a, b")
