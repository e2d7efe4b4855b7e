"""A large file is read in blocks. Wherever they end, the scores and the errors are those of the whole."""

import io
import json
from decimal import Decimal
from pathlib import PurePosixPath

import polars as pl
import pytest

import harness
from harness.formats import answers, delimited, frames, source
from harness.scoring import credit, slots

LABELS = {"q1": ["b"], "q2": ["c"], "q3": ["a"]}
ROWS = [("q1", "a", 3), ("q1", "b", 2), ("q2", "a", 3), ("q2", "b", 2), ("q2", "c", 1), ("q3", "a", 1)]
MRR = [1 / 2, 1 / 3, 1]


@pytest.fixture(params=[1, 30, 10_000], autouse=True)
def block_size(request, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", request.param)
    monkeypatch.setattr(frames, "PARQUET_ROWS", max(2, request.param // 10))
    monkeypatch.setattr(answers, "BATCH_RESULTS", request.param)
    # The head, which tells the format, must not shrink with them.
    monkeypatch.setattr(source.Source, "head", property(source.Source.read))


def lines(template, rows=ROWS):
    return "".join(template.format(*row, n=number) + "\n" for number, row in enumerate(rows, 1))


def parquet(rows):
    rows.write_parquet(file := io.BytesIO())
    return file.getvalue()


def scored(tmp_path, name, content, labels=LABELS):
    (path := tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return harness.evaluate(path, labels, metrics="mrr")


FRAME = pl.DataFrame(ROWS, ["query_id", "doc_id", "score"], orient="row")
FILES = {
    "plain.csv": "query_id,doc_id,score\n" + lines("{},{},{}"),
    "titled.csv": "My run\r\n\r\nquery_id;doc_id;score\r\n" + lines("{}; {} ;{},5\r"),
    "text.csv": "query_id,doc_id,score,text\n" + lines('{},{},{},"one\nq9,x,9,""two""\n"'),
    "stray-quote.csv": "query_id,doc_id,score,text\n"
    + lines('{},{},{},5" disk', ROWS[:1])
    + lines('{},{},{},"one\nq9,x,9,two"', ROWS[1:]),
    "unquoted.tsv": "query_id\tdoc_id\tscore\ttext\n" + lines('{}\t{}\t{}\t"open', ROWS),
    "keyed.csv": "id,query_id,doc_id,score\n" + lines("{n},{},{},{}"),
    "interleaved.csv": "query_id,doc_id,score\n" + lines("{},{},{}", ROWS[::2] + ROWS[1::2]),
    "lists.csv": "query_id,doc_ids\nq3,a\nq1,a;b\nq2,a;b;c\n",
    "late-lists.csv": 'query_id,doc_id\nq3,a\nq1,"[""a"", ""b""]"\nq2,"[""a"", ""b"", ""c""]"\n',
    "rows.parquet": parquet(FRAME),
    "lists.parquet": parquet(FRAME.group_by("query_id").agg(results="doc_id")),
    "rows.jsonl": FRAME.write_ndjson(),
    "late-key.jsonl": FRAME[:5].write_ndjson() + FRAME[5:].with_columns(note=1).write_ndjson(),
    "mapping.json": '{"q1": {"b": 2, "a": 3.5}, "q2": ["a", "b", "c"], "q3": [{"id": "a"}]}',
}


@pytest.mark.parametrize("name", FILES)
def test_the_scores_are_the_same(tmp_path, name):
    scores = scored(tmp_path, name, FILES[name])
    assert scores.per_query["mrr"].tolist() == pytest.approx(MRR)


def test_queries_with_no_results_are_found_in_any_block(tmp_path):
    content = "query_id,doc_id,score,error\nq1,,,\n" + lines("{},{},{},", ROWS[2:5]) + "q3,,,timeout\n"
    assert scored(tmp_path, "run.csv", content).per_query["status"].tolist() == ["empty", "ok", "error"]


def test_integer_ids_with_a_gap_in_one_block(tmp_path):
    rows = pl.DataFrame({"query_id": ["q1", "q1", "q2", "q3"], "doc_id": [7.0, 8.0, 9.0, None]})
    scores = scored(tmp_path, "run.parquet", parquet(rows), {"q1": [8], "q2": [9], "q3": [1]})
    assert scores.per_query["mrr"].tolist() == [0.5, 1, 0]


FAULTS = {
    "score.csv": (FILES["plain.csv"] + "q3,b,high\n", "score.csv:8: score is 'high'"),
    "ragged.csv": (FILES["titled.csv"] + "q3;b;1;2\r\n", "ragged.csv:10: '2' stands beyond"),
    "text.csv": (FILES["text.csv"] + "q3,b,high,\n", "text.csv:20: score is 'high'"),
    "open.csv": (FILES["plain.csv"] + 'q3,"b,1\n', "open.csv:8: cannot read"),
    "bytes.csv": (FILES["plain.csv"].encode() + b'q3,"\xe9",1\n', "bytes.csv:8: byte 0xe9"),
    "rows.parquet": (parquet(FRAME.vstack(FRAME[5:].with_columns(score=None))), "row 7: the score of 'a'"),
    "rows.jsonl": (FILES["rows.jsonl"] + '{"query_id": "q3", "doc_id": "b"}\n', "jsonl:7: the score of 'b'"),
    "inner.json": ('{"q1": {"a": 1}, "q2": {"a": 1, "a": 2}}', "the key 'a' twice"),
    "outer.json": ('{"q1": {"a": 1}, "q1": {"b": 1}}', "the key 'q1' twice"),
    "bytes.json": (b'{"q1": {"a": 1},\n"q2": {"\xe9": 1}}', "bytes.json:2: byte 0xe9"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_keeps_its_place(tmp_path, name):
    content, message = FAULTS[name]
    with pytest.raises(harness.InputError, match=message):
        scored(tmp_path, name, content)


def test_half_a_character_in_a_json_mapping_is_read(tmp_path):
    content = json.dumps({"q1": [{"id": "b", "text": "cut \ud83d"}]})
    assert scored(tmp_path, "run.json", content, {"q1": ["b"]})["mrr"] == 1


def test_values_after_the_first_may_be_of_another_type():
    results = {"q1": {"a": 1.5, 7: Decimal(3), PurePosixPath("x/y"): 2}, "q2": ["a", 7, {"id": "c"}]}
    scores = harness.evaluate(results, {"q1": ["x/y"], "q2": ["c"]}, metrics="mrr")
    assert scores.per_query["got"].map(list).tolist() == [["7", "x/y", "a"], ["a", "7", "c"]]


@pytest.mark.parametrize("odd", [None, 1.5, True, b"b", Decimal(1), " "])
def test_what_is_no_id_is_refused_after_text_too(odd):
    with pytest.raises(harness.InputError, match=r"no id"):
        harness.evaluate({"q1": ["a", odd]}, LABELS, metrics="mrr")


@pytest.mark.parametrize("odd", [None, "2", [2.0]])
def test_what_is_no_score_is_refused_after_a_float_too(odd):
    with pytest.raises(harness.InputError, match="not a number"):
        harness.evaluate({"q1": {"a": 1.0, "b": odd}}, LABELS, metrics="mrr")


def test_queries_that_are_credited_in_parts_get_the_same_report(monkeypatch):
    results = {
        "q1": {"a": 2.0, "b": 1.0, "x": 1.0},
        "stray": ["a"],
        "q2": ["x", "x", "c"],
        "q3": ["x", "y", "z", "a"],
    }
    labels = {"q0": ["a"], "q1": {"b": 2, "a": 1}, "none": {"a": 0}, "q2": ["c", "d"], "q3": ["a"]}

    def report():
        metrics = "precision@k,ndcg@k,map,capped_precision@k,repeats@k,judged@k"
        return harness.evaluate(results, labels, k=2, metrics=metrics).to_dict(per_query=True)

    whole = report()
    monkeypatch.setattr(credit, "PART_QUERIES", 2)
    monkeypatch.setattr(slots, "HELD_BYTES", 0)
    in_parts = report()
    assert in_parts["per_query"] == whole["per_query"]
    assert in_parts["warnings"] == whole["warnings"]
    assert [row["got"] for row in in_parts["worst"]] == [row["got"] for row in whole["worst"]]
    assert [row["cause"] for row in whole["per_query"]][3:5] == ["repeats", "just_below_k"]
    assert in_parts["metrics"]["precision@2"]["tie_range"] == pytest.approx([1 / 8, 2 / 8])


@pytest.mark.parametrize(("k", "change"), [(2, "+0.6667"), (25, "+0.9615")])
def test_unjudged_results_are_supposed_relevant_as_deep_as_the_cutoff(k, change):
    """Each query gains k labels beside its one, and the candidate finds those k."""
    queries = [f"q{n}" for n in range(5)]
    old, new = (dict.fromkeys(queries, ids) for ids in (["b"] * 30, ["b", *(f"x{n}" for n in range(30))]))
    labels = {query: {"a": 1, "b": 0} for query in queries}
    report = harness.compare([old, new], labels, k=k + 1, metrics="recall@k").to_dict()
    assert any(f"it would be {change}" in each["message"] for each in report["warnings"])


@pytest.mark.parametrize(
    ("line", "score_of_d"),
    [
        ("q  Q0 7 2 3.5 tag", 0.5),
        ("q Q0 7 2 3.5  tag", 0.5),
        ("q Q0 7 2.0 3.5 my tag", 0.5),
        ("q Q0 7 -1 3.5", 0.5),
        ("q Q0 7 8 2 3.5 tag", None),
        ("q Q0 7 8 2  3.5 tag", None),
    ],
)
def test_one_odd_line_in_a_tidy_trec_run_is_read_rightly_or_refused(write, score, line, score_of_d):
    outcome = score(write("r.run", f"q Q0 d 1 3.0 tag\n{line}\n"), write("qrels", "q 0 d 1\n"), "-m", "mrr")
    if score_of_d:
        assert outcome.means == {"mrr": score_of_d}
    else:
        outcome.refused("r.run:2", "space in an id")


@pytest.mark.parametrize(("ending", "size"), [("\n", 6), ("\r\n", 5)])
def test_line_ends_in_quoted_text_are_read_alike_in_every_block(tmp_path, ending, size):
    rows = ["query_id,doc_id,text", *(f'q{n},a,"x\r\ny\rz"' for n in range(9))]
    (path := tmp_path / "r.csv").write_bytes(ending.join([*rows, ""]).encode())
    scores = harness.evaluate(path, {f"q{n}": ["a"] for n in range(9)}, metrics="context_chars@1")
    assert set(scores.per_query["context_chars@1"]) == {size}


def test_passages_of_many_lines_still_come_in_small_blocks(tmp_path):
    row = 'q,a,"' + 'a ""line"" of text\n' * 30 + '"\n'
    (path := tmp_path / "r.csv").write_text("query_id,doc_id,text\n" + row * 200)
    blocks = list(delimited._whole_rows(source.Source(path), 1))
    assert b"".join(blocks) == path.read_bytes()
    assert all(block.endswith(b'\n"\n') for block in blocks)
    assert max(map(len, blocks)) < source.BLOCK_BYTES + 2 * len(row)


@pytest.mark.parametrize("answer", [{"doc_id": "a", "rank": 1}, {"results": ["a"]}])
def test_a_file_may_begin_with_failed_queries(tmp_path, answer):
    records = [{"query_id": "q1", "error": "timeout"}, {"query_id": "q2", "error": "timeout"}]
    content = "".join(f"{json.dumps(each)}\n" for each in [*records, {"query_id": "q3", **answer}])
    scores = scored(tmp_path, "r.jsonl", content)
    assert (list(scores.per_query["mrr"]), scores.queries["error"]) == ([0, 0, 1], 2)


def test_joined_json_lines_may_each_have_a_byte_order_mark(tmp_path):
    content = "".join(f"\ufeff{json.dumps({'query_id': q, 'results': ids})}\n" for q, ids in LABELS.items())
    assert scored(tmp_path, "r.jsonl", content)["mrr"] == 1
