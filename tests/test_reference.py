"""The worked cases, and trec_eval's own figures on public data."""

import csv
import gzip
import json
import re
from collections import defaultdict
from functools import cache

import pytest
from conftest import SHARED, needs_shared

import harness
from harness.scoring.measures import parse_measures

pytestmark = needs_shared
DATA = SHARED / "data"
MEASURES = ["P_5", "P_10", "recall_10", "recall_100", "recip_rank", "ndcg_cut_10", "map"]
# trec_eval prints four places.
PRINTED = 0.00005 + 1e-9


def shared(read, path):
    return read(path) if path.exists() else []


def read_tsv(path):
    with gzip.open(path, "rt") if path.suffix == ".gz" else path.open() as file:
        return list(csv.DictReader(file, delimiter="\t"))


CASES = shared(lambda path: json.loads(path.read_text()), SHARED / "cases.json")
ROWS = shared(read_tsv, DATA / "reference.tsv")


def key(spelling):
    return parse_measures([spelling])[0].key


def as_trec_eval(score, run, qrels, level, measures):
    options = ["--min-grade", level, "--no-relevant", "zero", "--per-query", "-m", ",".join(measures)]
    outcome = score(run, qrels, *options)
    return {"all": outcome.means} | {row["query_id"]: row["metrics"] for row in outcome.report["per_query"]}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_worked_case(case, write, score):
    options = [option for name in case["means"] for option in ("-m", name)]
    outcome = score(
        write("r.jsonl", case["results"]), write("l.jsonl", case["labels"]), "--k", case["k"], *options
    )
    assert outcome.means == pytest.approx(case["means"], abs=PRINTED)


@cache
def reference_per_query():
    rows = defaultdict(dict)
    for row in read_tsv(DATA / "reference-per-query.tsv.gz"):
        rows[row["qrels"], row["run"], row["level"]][row["query"]] = row
    return rows


@pytest.mark.parametrize("row", ROWS, ids=lambda row: f"{row['run']}-{row['qrels']}-{row['level']}")
def test_reference_row_and_its_queries(row, score):
    ours = as_trec_eval(score, DATA / row["run"], DATA / row["qrels"], row["level"], MEASURES)
    queries = reference_per_query()[row["qrels"], row["run"], row["level"]]
    assert len(queries) == int(row["judged_queries"])
    for query, expected in {"all": row, **queries}.items():
        assert ours[query] == pytest.approx(
            {key(name): float(expected[name]) for name in MEASURES}, abs=PRINTED
        )


def test_every_per_query_row_belongs_to_a_reference_row():
    assert set(reference_per_query()) == {(row["qrels"], row["run"], row["level"]) for row in ROWS}


SHARED_WITH_TREC_EVAL = re.compile(
    r"(P|recall|ndcg_cut|map_cut|success|relative_P)_\d+|map|ndcg|Rprec|recip_rank|set_(P|F|recall|relative_P)"
)


@pytest.mark.parametrize(
    ("expected", "run", "qrels", "level"),
    [
        ("out.test", "results.test", "qrels.test", 1),
        ("out.test.a", "results.test", "qrels.test", 1),
        ("out.test.aq", "results.test", "qrels.test", 1),
        ("out.test.aqc", "results.trunc", "qrels.test", 1),
        ("out.test.aqcM", "results.trunc", "qrels.test", 1),
        ("out.test.aql", "results.test", "qrels.rel_level", 2),
    ],
)
def test_trec_eval_10_expected_output(expected, run, qrels, level, score, write):
    folder = DATA / "trec-eval"
    lines = [line.split() for line in (folder / "expected-v10" / expected).read_text().splitlines()]
    wanted = [line for line in lines if SHARED_WITH_TREC_EVAL.fullmatch(line[0])]
    run = folder / run
    if expected.endswith("M"):  # -M100 cuts each list at 100 before anything else.
        lists = defaultdict(list)
        for line in run.read_text().splitlines():
            lists[line.split()[0]].append(line)
        for each in lists.values():
            each.sort(key=lambda line: (float(line.split()[4]), line.split()[2]), reverse=True)
        run = write("cut.run", "".join(f"{line}\n" for each in lists.values() for line in each[:100]))
    ours = as_trec_eval(score, run, folder / qrels, level, {name for name, _, _ in wanted})
    assert len(wanted) >= 12
    for name, query, value in wanted:
        assert ours[query][key(name)] == pytest.approx(float(value), abs=PRINTED), (name, query)


def test_qrels_with_comments(score):
    folder = DATA / "trec-eval"
    commented = score(folder / "results.test", folder / "qrels.test.with-comments", "-m", "map")
    assert commented.means == pytest.approx({"map": 0.1785}, abs=PRINTED)


@pytest.mark.parametrize(("name", "ndcg"), [("scifact", 0.6634), ("cranfield", 0.3437), ("clapnq", 0.6346)])
def test_beir_folder_scores_as_its_qrels_do(name, ndcg, score):
    outcome = score(DATA / name / "runs/bm25.run.gz", DATA / name, "-m", "ndcg@10")
    assert outcome.means["ndcg@10"] == pytest.approx(ndcg, abs=PRINTED)
    assert outcome.report["worst"][0]["query"]


def test_beir_folder_whose_ids_are_quoted_text():
    first = json.loads((DATA / "acord/queries.jsonl").read_text().splitlines()[0])
    with gzip.open(DATA / "acord/qrels/test.tsv.gz", "rt", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    perfect = defaultdict(dict)
    for row in rows:
        perfect[row["query-id"]][row["corpus-id"]] = float(row["score"])
    result = harness.evaluate(perfect, DATA / "acord", metrics="ndcg@10")
    assert first["_id"] == first["text"]
    assert result.queries["ok"] == result.queries["total"] == len(perfect)
    assert result["ndcg@10"] == pytest.approx(1)
    assert result.per_query["query"].notna().all()


def test_built_in_bm25_reproduces_the_reference_bm25(write):
    suite = write("s.yaml", f"k: 10\nlabels: {DATA / 'scifact'}\nretriever: {{type: bm25}}\n")
    assert harness.run_suite(suite)["ndcg@10"] == pytest.approx(0.6634, abs=PRINTED)
