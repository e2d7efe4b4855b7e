import json
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from conftest import SHARED, needs_shared
from scipy import stats

from harness.labelling.agreement import Ranking
from harness.labelling.kappa import cohens_kappa
from harness.provenance import is_from_model

DATA = SHARED / "data"


@pytest.fixture
def agree(cli):
    return lambda *arguments: cli("labels", "agree", *arguments, "--format", "json")


@pytest.fixture
def graded(write):
    def graded(name, grades, source=""):
        """Two documents a query. A space is a blank grade."""
        rows = [f"q{n // 2},d{n},{grade.strip()},{source}\n" for n, grade in enumerate(grades)]
        return write(name, "query_id,doc_id,grade,source\n" + "".join(rows))

    return graded


def plain_kappa(pairs):
    ours, theirs = map(Counter, zip(*pairs, strict=True))
    chance = sum(ours[grade] * theirs[grade] for grade in ours) / len(pairs) ** 2
    return (sum(a == b for a, b in pairs) / len(pairs) - chance) / (1 - chance)


@needs_shared
@pytest.mark.parametrize(
    ("judge", "kappa"),
    [
        ("willia-umbrela1", 0.2863),
        ("Olz-gpt4o", 0.2625),
        ("h2oloo-zeroshot2", 0.2589),
        ("NISTRetrieval-instruct0", 0.1877),
        ("TREMA-nuggets", 0.0604),
        ("RMITIR-llama70B", 0.2655),
    ],
)
def test_llmjudge(agree, judge, kappa):
    outcome = agree(DATA / "llmjudge/human.qrels", DATA / f"llmjudge/labels/{judge}.qrels")
    assert (round(outcome.report["kappa"], 4), outcome.report["pairs"]) == (kappa, 4423)
    assert ("scales-differ" in outcome.warnings) == judge.startswith(("h2oloo", "NIST", "RMIT"))


@needs_shared
def test_llmjudge_with_a_grade_clipped_as_published(agree, write):
    clipped = (DATA / "llmjudge/labels/RMITIR-llama70B.qrels").read_text().replace(" 5\n", " 3\n")
    assert round(agree(DATA / "llmjudge/human.qrels", write("c.qrels", clipped)).report["kappa"], 4) == 0.2654


@needs_shared
def test_dl19(agree):
    nist, labels = DATA / "dl19/qrels.trec", DATA / "dl19/labels"
    runs = [f"--run={DATA}/dl19/runs/{name}" for name in ("ICT-BERT2.run", "rankgpt4o.run")]
    report = agree(nist, labels / "gpt-4o-umbrela.qrels", "--min-grade", 2, *runs).report
    assert (round(report["kappa"], 4), round(report["binary"]["kappa"], 4)) == (0.3626, 0.5244)
    assert [round(run["first"], 4) for run in report["rankings"][0]["runs"]] == [0.6650, 0.7841]
    assert agree(nist, labels / "gpt-4o-binary.qrels").report["first"]["unpaired"] == 4
    agree(nist, labels / "llama3.2-umbrela.qrels.gz").refused("but line")


def test_kappa_and_its_interval_match_a_plain_restatement():
    random = np.random.default_rng(0)
    queries, ours = random.integers(0, 15, 300), random.integers(0, 4, 300)
    theirs = np.where(random.random(300) < 0.5, ours, random.integers(1, 5, 300))
    pairs = np.stack([ours, theirs], 1)
    left_out = np.array([plain_kappa(pairs[queries != q]) for q in range(15)])
    error = np.sqrt(14 / 15 * ((left_out - left_out.mean()) ** 2).sum())
    found = cohens_kappa(pl.Series(queries).cast(pl.String), pl.Series(ours), pl.Series(theirs))
    assert found.kappa == pytest.approx(plain_kappa(pairs))
    assert found.interval == pytest.approx(stats.t.interval(0.95, 14, found.kappa, error))


def test_the_interval_covers_the_truth_when_errors_come_by_query():
    random, queries, covered = np.random.default_rng(0), np.repeat(np.arange(40), 25), 0
    for _ in range(400):
        ours = random.integers(0, 2, 1000)
        copied = random.random(1000) < random.beta(1, 1, 40)[queries]  # Half of them, so kappa is 0.5.
        theirs = np.where(copied, ours, random.integers(0, 2, 1000))
        low, high = cohens_kappa(*map(pl.Series, (queries, ours, theirs))).interval
        covered += low <= 0.5 <= high
    assert 0.92 <= covered / 400 <= 0.98


def test_tau_matches_scipy_with_ties():
    for ours, theirs in np.random.default_rng(0).integers(0, 4, (30, 2, 8)).tolist():
        assert Ranking("m", "abcdefgh", ours, theirs).tau == pytest.approx(stats.kendalltau(ours, theirs)[0])
    assert Ranking("m", "ab", [0.1 + 0.2, 0.3], [0, 1]).tau is None


def test_blank_grades_are_unjudged(agree, cli, graded):
    report = agree(graded("a.csv", "2100 11"), graded("b.csv", "11020  ")).report
    assert report["kappa"] == pytest.approx(plain_kappa([(2, 1), (1, 1), (0, 0), (0, 2)]))
    assert report["binary"]["kappa"] == 0.5
    assert [(report[side]["unpaired"], report[side]["unjudged"]) for side in ("first", "second")] == [
        (2, 1),
        (1, 2),
    ]
    assert report["confusion"] == {"grades": [0, 1, 2], "counts": [[1, 0, 1], [0, 1, 0], [0, 1, 0]]}
    assert [row["doc_id"] for row in report["disagreements"]] == ["d3", "d0"]
    assert "blank-grade" not in str(report["warnings"])
    agree("a.csv", graded("blank.csv", "    ")).refused("blank.csv", "no row has a grade")
    outcome = cli("labels", "agree", "a.csv", "b.csv", "-o", "d.csv", "-o", "r.md")
    assert "a.csv, 6 labels, 2 of them only here, 1 row unjudged" in outcome.out
    assert Path("d.csv").read_text().splitlines()[1] == "q1,,d3,0,2,,"
    assert "| 0.2727 |" in Path("r.md").read_text()


def test_undefined_kappa_and_differing_scales_are_said(agree, cli, graded, write):
    write("golden.csv", "query_id,doc_id\nq0,d0\nq0,d1\n")
    outcome = agree("golden.csv", graded("ones.csv", "11"))
    assert outcome.report["kappa"] is None and {"kappa-undefined", "one-sided"} <= outcome.warnings.keys()
    assert "undefined" in cli("labels", "agree", "golden.csv", "ones.csv").out
    outcome = agree(graded("a.csv", "3210"), graded("b.csv", "1100"), "--min-grade", 2, "--min-grade", 1)
    assert (outcome.report["kappa"], outcome.report["binary"]["kappa"]) == (0, 1)
    assert "0, 1, 2, 3 and the second 0, 1" in outcome.warnings["scales-differ"]
    agree("a.csv", write("other.qrels", "x 0 y 1\n")).refused("graded in both", "('x', 'y')")


def test_queries_pair_by_text_where_a_side_has_no_ids(agree, write):
    write("a.csv", "query_id,query,doc_id,grade\n7,why,a,1\n7,why,b,0\n")
    assert agree("a.csv", write("b.csv", "query,doc_id,grade\nwhy,a,1\nwhy,b,0\n")).report["kappa"] == 1


def test_runs_that_the_two_rank_differently(agree, graded, write):
    runs = [
        f"--run={write(f'{name}.jsonl', [{'query_id': 'q0', 'results': [name]}])}" for name in ("d0", "d1")
    ]
    [ranking] = agree(graded("a.csv", "10"), graded("b.csv", "01"), *runs, "-m", "mrr@k").report["rankings"]
    assert (ranking["metric"], ranking["tau"], ranking["swaps"]) == ("mrr@10", -1, [["d0.jsonl", "d1.jsonl"]])
    agree("a.csv", "b.csv", runs[0]).refused("two or more")


def test_reports_quote_the_recorded_agreement_of_that_model_alone(agree, cli, process, graded, write):
    suite = write("s.yaml", f"k: 1\nlabels: {graded('labels.csv', '1010', 'model:a')}\n")
    run = write("run.jsonl", [{"query_id": f"q{n}", "results": [f"d{2 * n}"]} for n in range(2)])

    def note(*command):
        report = json.loads((process if command[0] == "gate" else cli)(*command, "--format", "json").out)
        return {each["code"]: each["message"] for each in report["warnings"]}["model-labels"]

    people = graded("people.csv", "1000")
    assert agree(people, graded("b.csv", "1000", "model:b"), "--suite", suite, "--record").code == 0
    assert (
        note("score", run, "--suite", suite)
        == "Model-labelled: 4 of 4 labels. Agreement with people is not measured."
    )
    agree("b.csv", "labels.csv", "--record").refused("a person's")
    assert agree("labels.csv", people, "--record").code == 0
    record = Path("labels.csv.agreement.json")
    assert list(json.loads(record.read_text())["models"]) == ["model:a", "model:b"]
    quoted = "Model-labelled: 4 of 4 labels. 'model:a' against people (people.csv): kappa 0.50"
    assert (
        cli("freeze", suite).code == process("accept", suite, "--results", run, "--reason", "First").code == 0
    )
    for command in (
        ("score", run, "--labels", "labels.csv", "--k", 1),
        ("compare", run, run, "--suite", suite),
        ("gate", suite, "--results", run),
    ):
        assert note(*command).startswith(quoted)
    write("labels.csv", Path("labels.csv").read_text() + "q0,x,0,GPT-4o\nq0,y,0,person\n")
    assert note("score", run, "--labels", "labels.csv", "--k", 1).endswith("not measured for 'GPT-4o'.")
    for content, phrase in (('{"schema": 2}', "format 2"), ("<<<<", "--record")):
        record.write_text(content)
        cli("score", run, "--labels", "labels.csv", "--k", 1).refused(record.name, phrase)


@pytest.mark.parametrize("first", ["1", ""])
def test_a_pool_with_blanks_is_not_scored_as_labels(cli, write, first):
    pool = write("pool.csv", f"query_id,doc_id,text,grade,source\nq,a,one,{first},\nq,b,two,,\n")
    run = write("run.jsonl", [{"query_id": "q", "results": ["a", "b"]}])
    cli("score", run, "--labels", pool, "--k", 2).refused("nobody has graded this one", "labels merge")


@pytest.fixture
def pooled(write):
    def pooled(name, grades, quote="", offsets=True):
        """Two ways of chunking gave one id to the first two passages."""
        passages = [("d#1", "red fox", 0, 7), ("d#1", "blue hen", 8, 16), ("d#2", "old owl", 17, 24)]
        rows = pl.DataFrame(passages, ["doc_id", "text", "chunk_start", "chunk_end"], orient="row")
        rows = rows.with_columns(
            query_id=pl.lit("q"),
            parent_id=pl.lit("d"),
            grade=pl.Series(list(grades)),
            quote=pl.Series([quote, "", ""]),
        )
        return write(name, (rows if offsets else rows.drop("chunk_start", "chunk_end")).write_csv())

    return pooled


@pytest.mark.parametrize("offsets", [True, False])
@pytest.mark.parametrize("quote", ["", "fox"])
def test_two_sheets_pair_row_by_row(agree, pooled, offsets, quote):
    report = agree(pooled("h.csv", "110", quote), pooled("m.csv", "100", offsets=offsets)).report
    assert (report["pairs"], report["confusion"]["counts"]) == (3, [[1, 0], [1, 1]])
    assert [row["doc_id"] for row in report["disagreements"]] == [
        "d#1 [8:16]" if offsets else 'd#1 "blue hen"'
    ]


def test_a_sheet_of_passages_meets_quotes_and_runs_as_merged(agree, pooled, write):
    write("l.csv", "query_id,doc_id,quote,start,end,grade\nq,d,red fox,0,7,1\nq,d,blue hen,8,16,1\n")
    report = agree("l.csv", pooled("m.csv", "10 ")).report
    assert (report["pairs"], report["same"], report["second"]["unjudged"]) == (2, 0.5, 1)
    results = [{"id": "d#1", "doc_id": "d", "text": text} for text in ("red fox", "blue hen")]
    runs = [f"--run={write(f'{n}.jsonl', [{'query_id': 'q', 'results': [results[n]]}])}" for n in (0, 1)]
    given = (pooled("h.csv", "010"), "m.csv", *runs, "-m", "mrr@k")
    agree(*given).refused("--suite")
    [ranking] = agree(*given, "--suite", write("s.yaml", "k: 1\nlabels: l.csv\n")).report["rankings"]
    assert [(run["first"], run["second"]) for run in ranking["runs"]] == [(0, 1), (1, 0)]


def test_yes_is_relevant_and_na_is_unjudged(agree, graded):
    ours = graded("a.csv", ["yes", "no", "1", "TRUE", "NA"])
    report = agree(ours, graded("b.csv", "20122"), "--min-grade", 2).report
    assert (report["pairs"], report["kappa"], report["first"]["unjudged"]) == (4, 1, 1)


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "json", "txt", "md"])
def test_a_report_replaces_only_an_earlier_one(cli, graded, suffix):
    command = ("labels", "agree", graded("a.csv", "10"), graded("b.csv", "11"), "-o")
    before = Path(graded(f"labels.{suffix}", "01")).read_bytes()
    cli(*command, f"labels.{suffix}").refused("Name a new file")
    assert Path(f"labels.{suffix}").read_bytes() == before
    assert [cli(*command, f"report.{suffix}").code for _ in range(2)] == [0, 0]


def test_models_are_told_from_people():
    models = [
        *("model:Ana", "model:x after y", "LLM", "deepseek-r1", "claude", "Claude", "gemma3", "gemma3:27b"),
        *("o3", "openai/o4-mini", "phi-4", "AI", "auto", "ollama", "claude-3-5-sonnet@20240620", "mistral"),
        *("Claude Sonnet 4", "mistral-large", "kimi-k2", "ai_judge", "judge (gpt-4o)", "auto-labelled"),
        *("gpt-4o, checked by Ana", "checked by gpt-4o", "labelled by AI"),
    ]
    people = [
        *("Ana (checked gpt-4o)", "Ana, after claude", "human:claude", "Claude Dupont", "Jean-Claude"),
        *("Gemma", "Gemma 2024-01-02", "Ai Tanaka", "Kai", "Philip", "Phi Nguyen", "Gabriela Mistral"),
        *("Claude R.", "ana@openai.com", "Otto", "annotator 3", "Nova", "judge 1"),
    ]
    sources = pl.DataFrame({"source": [*models, *people, None]})
    assert sources.filter(is_from_model())["source"].to_list() == models


def test_a_recorded_agreement_expires_with_the_rubric(agree, cli, graded, write):
    labels, people = graded("labels.csv", "1010", "model:a"), graded("people.csv", "1000")
    run = write("run.jsonl", [{"query_id": f"q{n}", "results": [f"d{2 * n}"]} for n in range(2)])

    def note(rubric):
        write("s.yaml", f"k: 1\nlabels: {labels}\n{rubric}\n")
        return cli("score", run, "--suite", "s.yaml", "--format", "json").warnings["model-labels"]

    assert "kappa" not in note("rubric: It states the answer.")
    assert agree(people, labels, "--suite", "s.yaml", "--record").code == 0
    assert "kappa 0.50" in note("rubric: |\n  It states\n  the answer.")
    for other in ("", "rubric: It is on the topic."):
        assert "kappa" not in note(other)
        assert "not measured under this rubric" in note(other)
    assert agree(people, labels, "--suite", "s.yaml", "--record").code == 0
    assert "kappa 0.50" in note("rubric: It is on the topic.")
