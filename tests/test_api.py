import copy
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest

import harness
from harness import InputError, evaluate

RESULTS = {"query_id": [1, 1, 2, 2], "doc_id": [10, 20, 30, 40], "score": [0.1, 0.9, 0.8, 0.2]}
LABELS = {"query_id": ["1", "2"], "doc_id": ["10", "30"]}
FORMS = {
    "pandas": pd.DataFrame,
    "pandas objects": lambda columns: pd.DataFrame(columns, dtype=object),
    "pandas nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "pandas categories": lambda columns: pd.DataFrame(columns).astype({"doc_id": "category"}),
    "pandas index": lambda columns: pd.DataFrame(columns).set_index(["query_id", "doc_id"]),
    "polars": pl.DataFrame,
    "polars lazy": pl.LazyFrame,
    "columns": dict,
    "named tuples": lambda columns: pd.DataFrame(columns).itertuples(index=False),
    "records": lambda columns: pl.DataFrame(columns).to_dicts(),
}


@pytest.mark.parametrize("form", FORMS)
def test_tables_in_memory(form):
    assert evaluate(FORMS[form](RESULTS), FORMS[form](LABELS), k=2)["mrr@k"] == 0.75


@pytest.mark.parametrize(
    "ranking",
    [
        [20, 10],
        ("20", "10"),
        np.array([20, 10]),
        [np.int64(20), np.str_("10")],
        {10: np.float32(0.1), 20: 3},
        {20: None, 10: None}.keys(),
        [(20, 0.1), (10, 0.9)],
        pd.Series([20, 10]),
    ],
)
def test_rankings_in_a_dict(ranking):
    assert (
        evaluate({np.int64(1): ranking}, {1: {10}}, k=np.int64(2)).to_dict()["metrics"]["mrr@2"]["mean"]
        == 0.5
    )


@pytest.mark.parametrize(
    ("ranking", "problem"),
    [
        ({"a", "b"}, "set"),
        (pd.Series({"a": 1, "b": 2}), "index or the values"),
        ("ab", "not a list"),
        (None, "not a list"),
        ([None], "no id"),
        ([True], "no id"),
        ({"a": "1"}, "not a number"),
    ],
)
def test_what_is_no_ranking(ranking, problem):
    with pytest.raises(InputError, match=f"query 'q'.*{problem}"):
        evaluate({"q": ranking}, {"q": "a"}, k=2)


def test_frames_with_list_cells():
    results = pd.DataFrame({"query_id": ["1", "2"], "results": [["20", "10"], np.array([30])]})
    assert evaluate(results, pl.DataFrame({"query_id": [1, 2], "doc_id": [[10], [30]]}), k=2)["mrr@k"] == 0.75


@pytest.mark.parametrize(
    "cell",
    [
        [{"id": "x"}, {"id": "a"}],
        [("x", 0.1), ("a", 0.9)],
        {"a": 0.1, "x": 0.9},
        [SimpleNamespace(id="x"), "a"],
    ],
)
def test_frames_with_results_in_a_cell(cell):
    assert evaluate(pd.DataFrame({"query_id": ["q"], "results": [cell]}), {"q": "a"}, k=2)["mrr@k"] == 0.5


def test_a_set_in_a_cell_is_fine_for_labels_only():
    frame = pd.DataFrame({"query_id": ["q"], "doc_ids": [{"a", "b"}]})
    assert evaluate({"q": ["a"]}, frame, k=2)["recall@k"] == 0.5
    with pytest.raises(InputError, match="set"):
        evaluate(frame, {"q": "a"}, k=2)


@pytest.mark.parametrize("blank", [None, float("nan"), pd.NA])
def test_every_kind_of_missing_value_is_blank(blank):
    labels = [
        {"query_id": "q", "doc_id": doc, "group": group}
        for doc, group in zip("abc", [blank, blank, "g"], strict=True)
    ]
    results = [{"query_id": "q", "results": [{"id": "a", "doc_id": blank}], "error": blank}]
    assert evaluate(results, labels, k=2)["recall@k"] == pytest.approx(1 / 3)


def test_a_metadata_column_can_hold_the_id():
    results = pd.DataFrame({"query_id": ["q"], "id": ["u"], "metadata": [{"chunk": "a"}]})
    assert evaluate(results, {"q": "a"}, k=1, id_field="metadata.chunk")["recall@k"] == 1


def test_what_may_be_a_mistake_in_the_labels_is_pointed_out():
    labels = [
        {"query_id": "q", "query": "one", "doc_id": doc, "level": level}
        for doc, level in [("a", 1), ("b", 3)]
    ]
    result = evaluate([{"query_id": "q", "query": "two", "results": ["a", "b"]}], labels, k=2)
    assert {warning.code for warning in result.warnings} == {"no-grades", "query-text-differs"}


def test_float_ids_are_refused_unless_gaps_explain_them():
    with pytest.raises(InputError, match=r"results, row 0: doc_id is 10\.0"):
        evaluate(pd.DataFrame(RESULTS).astype({"doc_id": float}), pd.DataFrame(LABELS), k=2)
    labels = pd.DataFrame({"query_id": [1, 2], "doc_id": [10, None], "unanswerable": [False, True]})
    assert evaluate(pd.DataFrame(RESULTS), labels, k=2)["mrr@k"] == 0.5


def test_inputs_are_left_alone():
    results, labels = {"q1": {"a": 1, "b": 1}, "q2": [{"id": "b"}, "a"]}, {"q1": ["a", "a"], "q3": {"a": 1}}
    before = copy.deepcopy((results, labels))
    evaluate(results, labels, k=1)
    assert repr((results, labels)) == repr(before)
    for make in (pd.DataFrame, pl.DataFrame):
        tied = RESULTS | {"score": [1.0] * 4}
        frames = make(tied), make(LABELS)
        evaluate(*frames, k=1)
        assert frames[0].equals(make(tied))
        assert frames[1].equals(make(LABELS))


def test_per_query_is_a_pandas_frame():
    rows = evaluate({"q1": ["x", "a", "y"], "q9": ["a"]}, {"q1": ["a"], "q2": ["b"]}, k=2).per_query
    assert isinstance(rows, pd.DataFrame)
    assert list(rows["status"]) == ["ok", "missing", "unlabelled"]
    first = rows.iloc[0]
    assert (first["precision@2"], first["precision@2_ceiling"]) == (0.5, 0.5)
    assert (first["expected"], first["got"], first["returned"]) == (["a"], ["x", "a"], 3)
    assert rows["recall@2"].mean() == 0.5


def test_every_export_exists():
    assert [getattr(harness, name).__name__ for name in harness.__all__] == harness.__all__


def test_scoring_a_file_imports_nothing_heavy(write):
    write("run", "q Q0 a 1 1 t\n"), write("qrels", "q 0 a 1\n")
    code = "import atexit, harness.cli, sys; atexit.register(lambda: print(*sys.modules)); harness.cli.main()"
    loaded = subprocess.run(
        [sys.executable, "-c", code, "score", "run", "--labels", "qrels", "--k", "1"],
        capture_output=True,
        text=True,
        check=True,
    ).stdout.split()
    assert "polars" in loaded
    assert not {"pandas", "numpy", "scipy", "pydantic", "bm25s"} & set(loaded)


def test_the_labelling_loop(write):
    write("team.csv", "Frage;Datei\nfirst;a\nsecond;a\n")
    suite = harness.import_labels(
        "team.csv", "project", columns={"query": "Frage", "doc_id": "Datei"}, k=2
    ).path
    assert harness.check(suite) and not harness.check(suite, strict=True)
    assert "no-rubric" in [each.code for each in harness.check(suite).findings]

    found = [{"id": "a", "text": "known"}, {"id": "b", "text": "good"}, {"id": "c", "text": "bad"}]
    ids = harness.evaluate([{"query": "first", "results": ["a"]}], suite=suite).per_query["query_id"]
    run = {ids[0]: found[:2], ids[1]: found[::2]}
    sheet = harness.pool(run, suite=suite, output="pool.csv")
    assert sorted(sheet["doc_id"]) == ["b", "c"]
    assert harness.judge("pool.csv", lambda query, text: text == "good", suite=suite).relevant == 1
    agreement = harness.agree({ids[0]: {"b": 1}, ids[1]: {"c": 0}}, "pool.csv")
    assert (agreement.kappa, len(agreement.disagreements)) == (1, 0)

    assert harness.evaluate(run, suite=suite)["precision@k"] == 0.5
    assert harness.merge("pool.csv", suite=suite).plan.added.height == 2
    assert harness.evaluate(run, suite=suite)["precision@k"] == 0.75


def test_workers_can_start_on_an_export_before_polars_is_imported():
    code = "import harness.cli.commands, harness.traces.read, sys; sys.exit('polars' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
