"""Labels that quote a passage."""

import sys
from pathlib import Path

import pandas as pd
import pytest
from conftest import ROOT, SHARED, needs_shared
from hypothesis import given
from hypothesis import strategies as st
from spans import chain, export, reranker, retriever

import harness

QUOTE = "Refunds are paid within nine days of the request."
TEXT = f"See the terms. {QUOTE} Gift cards cannot be refunded. Call us."
START = TEXT.index(QUOTE)


def rank(chunks, quote=QUOTE, **label):
    """Where the quote is supplied, or 0."""
    results = [
        {"id": f"c{n}", "doc_id": "D"} | ({"text": each} if isinstance(each, str) else each)
        for n, each in enumerate(chunks)
    ]
    labels = [{"query_id": "q", "doc_id": "D", "quote": quote, **label}]
    mrr = harness.evaluate({"q": results}, labels, metrics="mrr")["mrr"]
    return round(1 / mrr) if mrr else 0


def cut(start, end, *, text=False):
    return {"start": start, "end": end} | ({"text": TEXT[start:end]} if text else {})


@pytest.mark.parametrize(
    ("chunks", "right"),
    [
        (["Other words.", "REFUNDS  are\npaid within nine days of the request."], 2),
        (["Refunds\N{NO-BREAK SPACE}are paid within nine days of the re\N{SOFT HYPHEN}quest."], 1),
        (["nine days of the request. More.", "Before. Refunds are paid within"], 2),
        (["Before. Refunds are", "paid within nine days", "of the request. More."], 3),
        (["Before. Refunds are paid within nine days of the req"], 1),
        (["Before. Refunds are paid within nine days"], 0),
        (["Before. Refunds are paid within nine days of t", "st. More."], 0),
        (["Some say refunds are paid within nine days of the re-order, not so."], 0),
        (["Before. Refunds are paid within"] * 3, 0),
        ([{"text": QUOTE, "doc_id": "other"}], 0),
        ([{"text": QUOTE, "doc_id": None}], 1),
    ],
)
def test_by_text(chunks, right):
    assert rank(chunks) == right


def test_other_scripts_and_forms():
    assert rank(["其他内容。退款将在九", "天内支付给申请人。其他"], "退款将在九天内支付给申请人。") == 2
    assert (
        rank(
            ["Le CAFE\N{COMBINING ACUTE ACCENT} de la STRASSE \N{LATIN SMALL LIGATURE FI}ne"],
            "café de la Straße fine",
        )
        == 1
    )


def test_offsets_tell_two_equal_passages_apart():
    offsets = {"start": 500, "end": 500 + len(QUOTE)}
    assert rank([cut(0, len(TEXT), text=True), cut(480, 530), cut(530, 600)], **offsets) == 3
    assert rank([cut(490, 600)], quote=None, **offsets) == 1


@pytest.mark.parametrize("end", [len(QUOTE), len(QUOTE) - 1, 2 * len(QUOTE)])
def test_offsets_that_the_text_contradicts_are_not_trusted(end):
    other = {"text": "Bicycles travel free of charge on every crossing.", "start": 0, "end": end}
    assert rank([other, {"text": TEXT, "start": 900, "end": 999}], start=0, end=len(QUOTE)) == 2


def test_many_quotes_at_other_offsets_are_an_error():
    def scored(queries):
        labels = [
            {"query_id": n, "doc_id": "D", "quote": QUOTE, "start": 500, "end": 549} for n in range(queries)
        ]
        return harness.evaluate(
            {n: [{"id": "D", **cut(0, len(TEXT), text=True)}] for n in range(queries)}, labels, 1
        )

    assert "quotes-elsewhere" in [each.code for each in scored(2).warnings]
    with pytest.raises(harness.InputError, match="other offsets"):
        scored(10)


def test_results_need_no_id_and_may_hold_half_an_emoji():
    labels = [{"query_id": "q", "quote": "It's paid"}]
    assert harness.evaluate({"q": [{"text": "It\u2019s paid \ud83d"}]}, labels, 1)["recall@k"] == 1
    assert harness.evaluate([{"query_id": "q", "text": "It's paid."}], labels, 1)["recall@k"] == 1


def test_a_passage_under_another_name_is_warned_of():
    scores = harness.evaluate({"q": ["D"]}, [{"query_id": "q", "doc_id": "D", "snippet": QUOTE}], 1)
    assert [each.code for each in scores.warnings] == ["unused-passages"]


@given(st.lists(st.tuples(st.integers(0, len(TEXT) - 12), st.integers(12, 60)), min_size=1, max_size=5))
def test_offsets_give_plain_coverage_and_text_never_gives_more(spans):
    spans = [(start, min(len(TEXT), start + size)) for start, size in spans]
    letters = {at for at in range(START, START + len(QUOTE)) if not TEXT[at].isspace()}
    covered, right = set(), 0
    for place, span in enumerate(spans, 1):
        covered |= letters & set(range(*span))
        right = right or place * (len(covered) >= 0.8 * len(letters))
    assert rank([cut(*span) for span in spans], start=START, end=START + len(QUOTE)) == right
    by_text = rank([TEXT[start:end] for start, end in spans])
    assert by_text == 0 or 0 < right <= by_text


@pytest.mark.parametrize("result", ["D", {"id": "c", "doc_id": "D", "start": 0, "end": 90}])
def test_results_that_do_not_say_what_they_hold(result):
    with pytest.raises(harness.InputError, match="has a quote label"):
        harness.evaluate({"q": [result]}, [{"query_id": "q", "doc_id": "D", "quote": QUOTE}], 1)


def test_ceilings_and_capped_precision(write, score, cli):
    write("l.csv", f"query_id,quote\nq,{QUOTE}\nq,Gift cards cannot be refunded.\nq,Absent words.\n")
    write("r.csv", f"query_id,id,text\nq,c,{TEXT}\n")
    metrics = score("r.csv", "l.csv", "-k", 1, "-m", "precision@k,recall@k,capped_precision@k").report[
        "metrics"
    ]
    assert (metrics["recall@1"]["mean"], metrics["recall@1"]["ceiling"]) == (pytest.approx(2 / 3), 1)
    assert (metrics["precision@1"]["ceiling_is_upper_bound"], metrics["capped_precision@1"]["mean"]) == (
        True,
        None,
    )
    assert (
        "<=1.0000" in cli("score", "r.csv", "--labels", "l.csv", "-k", 1, "-m", "capped_precision@k,P@k").out
    )
    cli("compare", "r.csv", "r.csv", "--labels", "l.csv", "-k", 1, "-m", "capped_precision@k").refused(
        "undefined"
    )


def test_quotes_mix_with_ids_groups_and_frames():
    labels = pd.DataFrame(
        {
            "query_id": "q",
            "doc_id": ["a", "D", None],
            "quote": [None, QUOTE, "Gift cards cannot be"],
            "group": [None, "g", "g"],
        }
    )
    results = pd.DataFrame({"query_id": "q", "id": ["c", "a"], "doc_id": ["D", "a"], "text": [TEXT, ""]})
    assert harness.evaluate(results, labels, 1)["recall@k"] == 0.5
    assert harness.evaluate(results, labels, 2)["ndcg@k"] == 1


def test_quotes_that_nothing_holds_are_an_error():
    labels = [{"query_id": f"q{n}", "quote": QUOTE} for n in range(10)]
    with pytest.raises(harness.InputError, match="holds a quote"):
        harness.evaluate({f"q{n}": [{"id": "c", "text": "other"}] for n in range(10)}, labels, 1)


def test_traces():
    def content(prefix, *texts):
        return {f"{prefix}.{n}.document.content": text for n, text in enumerate(texts)}

    records = export(
        chain(
            retriever("one", "ab", **content("retrieval.documents", "Other.", TEXT)),
            reranker("one", "ab", "b"),
        ),
        retriever("two", None, **content("retrieval.documents", TEXT[:40], TEXT[40:])),
        retriever("three", "a"),
    )
    scores = harness.evaluate(
        records, [{"query": each, "quote": QUOTE} for each in ("one", "two", "three")], 2
    )
    assert scores.per_query["mrr@2"].tolist()[:2] == [1, 0.5]
    assert scores.traffic["reranking"]["before"]["mrr@2"] == 0.5
    assert [each["cause"] for each in scores.traffic["unscorable"]] == ["no-text"]


@pytest.fixture
def project(write):
    def project(size, *, offsets=False, text=TEXT):
        label = {"query_id": "q", "query": "refunds paid nine days request", "doc_id": "D", "quote": QUOTE}
        write("l.jsonl", [label | ({"start": START, "end": START + len(QUOTE)} if offsets else {})])
        write("c.jsonl", [{"doc_id": "D", "text": text}, {"doc_id": "E", "text": "Parking is paid."}])
        return write(
            "s.yaml",
            f"k: 3\nlabels: l.jsonl\ncorpus: c.jsonl\nretriever: {{type: bm25, chunk_size: {size}}}\n",
        )

    return project


@pytest.mark.parametrize("offsets", [False, True])
def test_text_is_stored_only_where_it_is_needed(project, cli, offsets):
    live = harness.run_suite(project(40, offsets=offsets), save="r.jsonl", spans="spans.jsonl")
    harness.accept("s.yaml", reason="first")
    for stored in ("r.jsonl", "spans.jsonl", "reports/baselines/s.jsonl"):
        assert "See the terms" in Path(stored).read_text()
        assert "Parking" not in Path(stored).read_text()
        assert harness.evaluate(stored, suite="s.yaml").means == live.means
    assert live["recall@k"] == 1
    assert cli("freeze", "s.yaml").code == 0
    assert harness.gate(project(200, offsets=offsets)).verdict == "pass"
    assert harness.gate(project(12, offsets=offsets)).verdict == "inconclusive"


def test_an_edited_corpus_does_not_mislead(project, cli):
    assert cli("freeze", project(200, offsets=True)).code == 0
    harness.accept("s.yaml", reason="first")
    scores = harness.run_suite(project(200, offsets=True, text=f"{'New words. ' * 30}{TEXT}"))
    assert (scores["recall@k"], "stale-offsets" in [each.code for each in scores.warnings]) == (1, True)
    assert harness.gate("s.yaml").verdict == "pass"
    reworded = harness.run_suite(project(200, offsets=True, text=TEXT.replace("nine", "ten")))
    assert "quotes-not-in-corpus" in [each.code for each in reworded.warnings]


def test_the_corpus_shows_a_results_offsets_to_be_wrong(project):
    from_its_parent = [{"id": "c", "doc_id": "D", "text": QUOTE, "start": 700, "end": 749}]
    assert harness.run_suite(project(40, offsets=True), lambda query, k: from_its_parent)["recall@k"] == 1


def test_quotes_need_a_baseline_that_has_text(project, write, cli):
    project(200)
    quotes = Path("l.jsonl").read_text()
    write("l.jsonl", [{"query_id": "q", "query": "refunds paid nine days request", "doc_id": "D"}])
    harness.accept("s.yaml", lambda query, k: ["D"], reason="by id")
    write("l.jsonl", quotes)
    assert cli("freeze", "s.yaml").code == 0
    assert "harness accept" in harness.gate("s.yaml").to_dict()["problem"]["hint"]


def test_the_lock_holds_quotes(project, cli, write):
    assert cli("freeze", project(200)).code == 0
    write("l.jsonl", Path("l.jsonl").read_text().replace("within nine", "within ten"))
    with pytest.raises(harness.InputError, match="was added"):
        harness.run_suite("s.yaml")


@pytest.mark.parametrize("offsets", [{}, {"start": 0, "end": 7}])
def test_another_documents_text_is_kept_only_if_a_later_quote_would_need_it(project, offsets):
    found = [{"id": "c", "doc_id": "E", "text": "private", **offsets}]
    scores = harness.run_suite(project(40), lambda query, k: found, save="r.jsonl")
    assert (scores["recall@k"], "private" in Path("r.jsonl").read_text()) == (0, not offsets)


def test_min_coverage(project, write):
    half = [{"id": "c", "text": TEXT[:42]}]
    assert harness.run_suite(project(40), lambda query, k: half)["recall@k"] == 0
    write("s.yaml", Path("s.yaml").read_text() + "min_coverage: 0.5\n")
    assert harness.run_suite("s.yaml", lambda query, k: half)["recall@k"] == 1


def test_varying_the_chunk_size(project, process, write):
    report = process("run", project(40), "--vary", "chunk_size=12,200", "--format", "json").report
    rows = [
        (each["metrics"]["recall@3"]["mean"], each["metrics"]["context_chars@3"]["mean"])
        for each in report["variants"]
    ]
    assert (rows[0][0], rows[1]) == (0, (1, len(TEXT + "Parking is paid.")))
    write("l.jsonl", [{"query": "refunds", "doc_id": "D#2"}])
    process("run", "s.yaml", "--vary", "chunk_size=12,200").refused("'D#2'", "labels import")


@pytest.mark.parametrize("output", ["new.csv", "new.jsonl"])
def test_import_turns_chunk_ids_into_quotes(write, cli, output):
    formula = '=Gift cards, "not"\nrefunded'
    chunks = [
        {"id": "c1", "doc_id": "D", "text": QUOTE},
        {"id": "c2", "text": formula},
        {"id": "c3", "doc_id": "E", "text": "x"},
    ]
    write("old.jsonl", chunks)
    write(
        "l.csv",
        "query_id,query,doc_id,grade,tags,unanswerable\nq1,one,c1,2,a;b,\nq1,one,c2,1,,\nq2,two,E,1,,\nq3,three,,,,yes\n",
    )
    assert cli("labels", "import", "l.csv", "--chunks", "old.jsonl", "-o", output).code == 0
    results = {
        "q1": [{"id": "n1", "doc_id": "D", "text": TEXT}, {"id": "n2", "text": formula}],
        "q2": ["E"],
        "q3": [],
    }
    scores = harness.evaluate(results, output, 2)
    assert (scores["ndcg@k"], scores.queries["no_relevant"], list(scores.slices)) == (1, 1, ["a", "b"])
    cli("labels", "import", "l.csv", "--chunks", "old.jsonl", "-o", output).refused("exists")
    cli("labels", "import", "l.csv", "--chunks", write("few.jsonl", chunks[1:]), "-o", "x.csv").refused(
        "'c1'"
    )


@needs_shared
@pytest.mark.heavy
@pytest.mark.parametrize("name", ["chunking-eval", "xquad.en", "xquad.zh"])
def test_text_agrees_with_offsets_on_public_data(name, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [str(ROOT / "benchmarks"), *sys.path])
    from quote_agreement import agreement

    for _, _, recall, labels, share in agreement(SHARED / "data", name, tmp_path):
        assert (recall > 0.3, labels > 500, share >= 0.99) == (True, True, True)
