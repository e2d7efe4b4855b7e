"""Seeded property tests: against pytrec_eval, against the rules written out plainly, and invariants."""

from itertools import permutations, product
from math import log2

import polars as pl
import pytest
import pytrec_eval
from hypothesis import given, settings
from hypothesis import strategies as st

import harness
from harness.formats import result_tables, source
from harness.scoring import credit, slots
from harness.scoring.measures import parse_measures
from harness.scoring.metrics import METRICS

DOCS = st.sampled_from(["a", "b", "c", "d", "e", "f", "g", "h", "007", "9", "10", "NA", "é"])
QUERIES = st.sampled_from(["q1", "q2", "q3", "q4"])
# Few values, so that ties are common, and all exact in pytrec_eval's 32 bits.
SCORES = st.sampled_from([-1.5, -0.0, 0.0, 0.25, 1.0, 2.0, 7.5])
QRELS = st.dictionaries(QUERIES, st.dictionaries(DOCS, st.integers(0, 3), min_size=1))
RUNS = st.dictionaries(QUERIES, st.dictionaries(DOCS, SCORES, min_size=1))
LISTS = st.dictionaries(QUERIES, st.lists(DOCS, max_size=8))
SHARES = [name for name, metric in METRICS.items() if metric.is_share]
TREC_MEASURES = [
    *("map", "ndcg", "recip_rank", "Rprec", "set_P", "set_F", "set_recall"),
    *(
        f"{name}_{k}"
        for name in ("P", "recall", "ndcg_cut", "map_cut", "success", "relative_P")
        for k in (1, 3, 10)
    ),
]


def rows_of(result):
    return {row["query_id"]: row for row in result.to_dict(per_query=True)["per_query"]}


def anchored(results, labels, *, scored=False):
    """One query that always matches, so that chance never makes the ids look mismatched."""
    return results | {"anchor": {"z": 1.0} if scored else ["z"]}, labels | {"anchor": {"z": 3}}


@given(
    RUNS, QRELS, st.integers(1, 3), st.sampled_from(["dict", "file", "frame"]), st.randoms(), st.booleans()
)
@settings(max_examples=200)
def test_agrees_with_pytrec_eval(tmp_path, monkeypatch, run, qrels, level, form, random, shuffle):
    run, qrels = anchored(run, qrels, scored=True)
    rows = [(query, doc, score) for query, docs in run.items() for doc, score in docs.items()]
    if shuffle:
        random.shuffle(rows)
    # Tiny blocks put every kind of boundary inside these small runs.
    monkeypatch.setattr(source, "BLOCK_BYTES", random.choice([1, 60, 10_000]))
    monkeypatch.setattr(credit, "PART_QUERIES", random.choice([1, 2, 10_000]))
    monkeypatch.setattr(slots, "HELD_BYTES", random.choice([0, 10_000]))
    monkeypatch.setattr(result_tables, "BLOCK_ROWS", random.choice([1, 5, 10_000]))
    path = tmp_path / "run"
    path.write_text("".join(f"{query} Q0 {doc} 0 {score} tag\n" for query, doc, score in rows), "utf-8")
    frame = pl.DataFrame(rows, ["query_id", "doc_id", "score"], orient="row")
    results = {"dict": run, "file": path, "frame": frame}[form]

    ours = rows_of(
        harness.evaluate(results, qrels, metrics=TREC_MEASURES, min_grade=level, no_relevant="zero")
    )
    theirs = pytrec_eval.RelevanceEvaluator(qrels, TREC_MEASURES, relevance_level=level).evaluate(run)
    for query, name in product(qrels, TREC_MEASURES):
        expected = theirs[query][name] if query in run else 0
        assert ours[query]["metrics"][parse_measures([name])[0].key] == pytest.approx(expected), (query, name)


def by_the_rules(results, labels, k, min_grade):
    """One query's scores, written straight from docs/metrics.md with no thought for speed."""
    pieces = {}
    for label in labels:
        pieces.setdefault(label["group"] or ("alone", label["doc_id"]), []).append(label)

    def supplied(counts):
        found = []
        for members in pieces.values():
            ids = {label["doc_id"] for label in members if counts(label["grade"])}
            ranks = [rank for rank, each in enumerate(results[:k], 1) if ids & set(each.values())]
            if ranks:
                found.append((ranks[0], -max(label["grade"] for label in members)))
        return [(rank, -grade, nth, max(rank, nth)) for nth, (rank, grade) in enumerate(sorted(found), 1)]

    grades = sorted((max(label["grade"] for label in members) for members in pieces.values()), reverse=True)
    relevant, top = sum(grade >= min_grade for grade in grades), results[:k]
    found = supplied(lambda grade: grade >= min_grade)
    useful = {rank for rank, *_ in found}
    if not relevant:
        return None
    precision, recall = len(useful) / k, len(found) / relevant
    gains = sum(grade / log2(at + 1) for _, grade, _, at in supplied(lambda grade: grade > 0) if at <= k)
    labelled = {label["doc_id"] for label in labels}
    return {
        "precision": precision,
        "recall": recall,
        "mrr": 1 / min(useful) if useful else 0,
        "ndcg": gains / sum(grade / log2(at + 1) for at, grade in enumerate(grades[:k], 1) if grade > 0),
        "map": sum(nth / at for _, _, nth, at in found) / relevant,
        "f1": 2 * precision * recall / (precision + recall) if found else 0,
        "hit_rate": float(bool(found)),
        "r_precision": sum(rank <= relevant for rank in useful) / relevant,
        "capped_precision": len(useful) / min(k, relevant),
        "returned_precision": len(useful) / len(top) if top else 0,
        "complete": float(len(found) == relevant),
        "lift": precision / (relevant / 50),
        "judged": sum(bool(labelled & set(each.values())) for each in top) / len(top) if top else 0,
        "repeats": sum(
            any(each["id"] == earlier["id"] or each["doc_id"] == earlier["doc_id"] for earlier in top[:index])
            for index, each in enumerate(top)
        )
        / k,
    }


CHUNKS = st.tuples(st.sampled_from("ABCD"), st.integers(1, 2)).map(
    lambda chunk: {"id": f"{chunk[0]}{chunk[1]}", "doc_id": chunk[0]}
)
GROUPED_LABELS = st.dictionaries(
    st.sampled_from(["A", "B", "C", "A1", "A2", "B1", "D2", "E"]),
    st.tuples(st.integers(-1, 3), st.sets(st.sampled_from("gh"))),
    min_size=1,
).map(
    lambda labels: [
        {"doc_id": doc, "grade": grade, "group": group}
        for doc, (grade, groups) in labels.items()
        for group in sorted(groups) or [None]
    ]
)


@given(
    st.lists(st.tuples(st.lists(CHUNKS, max_size=7), GROUPED_LABELS), max_size=6),
    st.integers(1, 6),
    st.integers(1, 2),
)
@settings(max_examples=200)
def test_groups_chunks_and_repeats_follow_the_rules(queries, k, min_grade):
    queries = [*queries, ([{"id": "z1", "doc_id": "z"}], [{"doc_id": "z", "grade": 3, "group": None}])]
    results = {f"q{number}": ranked for number, (ranked, _) in enumerate(queries)}
    labels = [{"query_id": f"q{number}", **row} for number, (_, rows) in enumerate(queries) for row in rows]
    metrics = [f"{name}@k" for name in (*SHARES, "lift")]
    ours = rows_of(harness.evaluate(results, labels, k, metrics=metrics, min_grade=min_grade, corpus_size=50))
    for number, (ranked, rows) in enumerate(queries):
        row, expected = ours[f"q{number}"], by_the_rules(ranked, rows, k, min_grade)
        if expected is None:
            assert row["status"] == "no_relevant"
            continue
        assert row["metrics"] == pytest.approx({f"{name}@{k}": value for name, value in expected.items()})
        assert all(0 <= row["metrics"][f"{name}@{k}"] <= 1 + 1e-12 for name in SHARES)
        assert all(row["metrics"][key] <= ceiling for key, ceiling in row["ceilings"].items())


@given(LISTS, QRELS, st.integers(1, 10), st.sets(QUERIES), st.sampled_from(["skip", "zero"]))
def test_scores_stay_in_range_and_statuses_add_up(results, labels, k, failed, no_relevant):
    results, labels = anchored(results, labels)
    records = [
        {"query_id": query, **({"error": "down"} if query in failed else {"results": ranked})}
        for query, ranked in results.items()
    ]
    metrics = [f"{name}{cutoff}" for name in SHARES for cutoff in ("", "@k")]
    result = harness.evaluate(records, labels, k, metrics=metrics, no_relevant=no_relevant)
    counts, rows = result.queries, rows_of(result)
    assert counts.pop("total") == sum(counts.values()) == len(rows) == len(results.keys() | labels.keys())
    assert counts["unlabelled"] == len(results.keys() - labels.keys())
    for key, summary in result.metrics.items():
        values = [
            row["metrics"][key]
            for row in rows.values()
            if row["status"] != "unlabelled" and (row["status"] != "no_relevant" or no_relevant == "zero")
        ]
        assert all(0 <= value <= 1 + 1e-12 for value in values)
        assert summary.mean == pytest.approx(sum(values) / len(values))
        assert summary.interval is None or 0 <= summary.interval[0] < summary.interval[1] <= 1


@given(QRELS, st.integers(1, 15))
def test_a_perfect_list_reaches_its_ceiling(labels, k):
    _, labels = anchored({}, labels)
    perfect = {query: sorted(grades, key=grades.get, reverse=True) for query, grades in labels.items()}
    result = harness.evaluate(perfect, labels, k, metrics="precision@k,recall@k,ndcg@k,capped_precision@k")
    for row in rows_of(result).values():
        if row["status"] == "ok":
            reachable = min(row["relevant"], k)
            ceilings = {f"precision@{k}": reachable / k, f"recall@{k}": reachable / row["relevant"]}
            assert row["ceilings"] == pytest.approx(ceilings)
            assert row["metrics"] == pytest.approx(ceilings | {f"ndcg@{k}": 1, f"capped_precision@{k}": 1})
            assert len(row["warnings"]) == (row["relevant"] != k)


@given(
    st.lists(st.tuples(st.sampled_from("abcde"), st.sampled_from([1.0, 2.0])), min_size=1, max_size=5),
    st.dictionaries(st.sampled_from("abcde"), st.integers(0, 3)),
    st.integers(1, 5),
    st.integers(1, 2),
)
@settings(max_examples=150)
def test_tie_range_is_the_lowest_and_highest_over_all_orders(scored, grades, k, min_grade):
    if len(dict(scored)) < len(scored):  # With repeats in a tie, the range is exact for binary labels.
        grades = {doc: 2 * bool(grade) for doc, grade in grades.items()}
    grades |= {"z": 2}
    scored = [*scored, ("z", 0.0)]
    names = ["precision", "recall", "mrr", "ndcg", "map", "r_precision", "hit_rate"]
    frame = pl.DataFrame([("q", *row) for row in scored], ["query_id", "doc_id", "score"], orient="row")
    result = harness.evaluate(
        frame, {"q": grades}, k, metrics=[f"{name}@k" for name in names], min_grade=min_grade
    )
    labels = [{"doc_id": doc, "grade": grade, "group": None} for doc, grade in grades.items()]
    orders = [
        by_the_rules([{"id": doc, "doc_id": doc} for doc, _ in order], labels, k, min_grade)
        for order in {tuple(sorted(order, key=lambda row: -row[1])) for order in permutations(scored)}
    ]
    for name in names:
        summary, values = result.metrics[f"{name}@{k}"], [order[name] for order in orders]
        assert (summary.tie_range or (summary.mean,) * 2) == pytest.approx((min(values), max(values))), name
