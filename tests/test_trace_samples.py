"""Exports that real tools wrote, held against the lists that the pipeline returned."""

import json

import pandas as pd
import polars as pl
import pytest
from conftest import ROOT, SHARED, needs_shared

import harness

OWN, ALL = ROOT / "tests/exports", SHARED / "traces"
LABELS = ["--labels", OWN / "labels.qrels", "--queries", OWN / "queries.tsv"]
IDS_IN_METADATA = ("default-ids", "traceloop-langchain", "retrieved-documents")
ANNOTATIONS = "phoenix-haystack-document-annotations-graphql.json"
# Lists that are not on one span, and can still be had.
RECOVERED = ("haystack-otlp", "haystack-embedding", "haystack-default", "chroma", "llamaindex-overflow")


def expected(folder):
    return json.loads((folder / "expected.json").read_text(encoding="utf-8")) if folder.is_dir() else {}


SAMPLES = [
    *((OWN / name, lists) for name, lists in expected(OWN).items()),
    *((ALL / name, lists) for name, lists in expected(ALL).items() if name not in expected(OWN)),
]
every_sample = pytest.mark.parametrize(
    ("path", "lists"),
    [pytest.param(*each, id=each[0].name) for each in SAMPLES if each[0].name != ANNOTATIONS],
)


def id_field(path):
    return "metadata.chunk_id" if any(part in path.name for part in IDS_IN_METADATA) else None


@needs_shared
def test_all_samples_are_covered():
    assert len(SAMPLES) == 58


@every_sample
def test_each_list_is_right_or_unscorable(path, lists):
    report = harness.read_traces(path, id_field=id_field(path)).to_dict()
    finals = [each for each in lists if each["final"]]
    got = report["requests"]
    assert {each["trace_id"] for each in got} <= {each["trace_id"].removeprefix("tr-") for each in finals}
    for final in finals:
        mine = [each for each in got if each["trace_id"] == final["trace_id"].removeprefix("tr-")]
        if final["case"] == "batch":
            mine = [each for each in mine if each["query"] == final["query"]]
        assert len(mine) == 1 or (not mine and final["in_export"] == "missing")
        if final["in_export"] == "complete" or any(part in path.name for part in RECOVERED):
            status = "error" if final["error"] else "ok" if final["ids"] else "empty"
            assert (mine[0]["query"], mine[0]["status"], mine[0]["ids"]) == (
                final["query"],
                status,
                final["ids"],
            )
        elif mine and mine[0]["ids"] not in (None, final["ids"]):
            (earlier,) = (each for each in lists if each["request"] == final["request"] and not each["final"])
            assert (mine[0]["ids"], mine[0]["stage"]) == (earlier["ids"], "retriever")
            assert "omit" in report["warnings"][0]["message"]
        elif mine and mine[0]["ids"] is None:
            assert mine[0]["status"] == "unscorable"
    for request in got:
        if request["earlier_ids"] is not None:
            assert request["earlier_ids"] in [each["ids"] for each in lists if not each["final"]]


@every_sample
def test_scores_are_those_of_the_listed_requests(path, lists):
    """Scoring takes shortcuts that listing does not."""
    texts = {each["query"]: each["query_id"] for each in lists if each["final"]}
    traces = harness.read_traces(path, id_field=id_field(path))
    labels = {"labels": OWN / "labels.qrels", "queries": OWN / "queries.tsv", "k": 3}
    scorable = [each for each in traces.to_dict()["requests"] if each["status"] != "unscorable"]
    if not any(each["ids"] for each in scorable):
        with pytest.raises(harness.InputError, match="nothing to score"):
            harness.evaluate(traces, **labels)
        return
    relevant = {}
    for query_id, _, doc_id, grade in map(str.split, (OWN / "labels.qrels").read_text("utf-8").splitlines()):
        relevant.setdefault(query_id, set()).update([doc_id] * int(grade))
    precisions = {}
    for each in scorable:
        found = relevant[texts[each["query"]]] & set((each["ids"] or [])[:3])
        precisions.setdefault(each["query"], []).append(len(found) / 3)
    means = [sum(each) / len(each) for each in precisions.values()]
    assert harness.evaluate(traces, **labels)["precision@3"] == pytest.approx(sum(means) / len(means))


def test_missing_ids_name_the_field_that_has_them(cli):
    export = OWN / "openinference-langchain-default-ids-otlp.jsonl"
    cli("score", export, *LABELS, "--k", 3).refused("no id", "--id-field metadata.chunk_id")
    for spelling in ("metadata.chunk_id", "chunk_id", "document.metadata.chunk_id"):
        assert cli("score", export, *LABELS, "--k", 3, "--id-field", spelling).code == 0


@needs_shared
@pytest.mark.parametrize("framework", ["llamaindex", "haystack"])
def test_generated_ids_name_the_field_that_matches(cli, framework):
    export = ALL / f"openinference-{framework}-default-ids-otlp.jsonl"
    cli("score", export, *LABELS, "--k", 3).refused("--id-field metadata.chunk_id")


def test_a_lost_head_names_the_setting(cli):
    outcome = cli(
        "score", OWN / "openinference-langchain-overflow-console.json", *LABELS, "-k", 3, "--format", "json"
    )
    assert "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT" in outcome.warnings["unscorable"]
    counts = outcome.report["queries"]
    assert (counts["total"], counts["ok"], counts["unscorable"], counts["unseen"]) == (8, 1, 1, 6)


def test_phoenix_renumbering_is_not_taken_for_a_head(write):
    page = json.loads((OWN / "phoenix-llamaindex-overflow-rest-spans.json").read_text("utf-8"))
    for span in page["data"]:
        span["attributes"] = {
            key: value
            for key, value in span["attributes"].items()
            if key != "output.value"
            and not (key.startswith("retrieval.documents.0.") and len(span["attributes"]) > 99)
        }
        if len(span["attributes"]) > 99:  # As if the limit had fallen between two documents.
            span["attributes"] |= {"retrieval.documents.0.document.id": "annai-ja"}
    requests = harness.read_traces(write("page.json", json.dumps(page))).to_dict()["requests"]
    assert [each["cause"] for each in requests] == [None, "attribute-limit"]


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv])
def test_frames_give_what_their_file_gives(read):
    path = OWN / "phoenix-haystack-dataframe.csv"
    assert (
        harness.read_traces(read(path)).to_dict()["requests"]
        == harness.read_traces(path).to_dict()["requests"]
    )


@needs_shared
def test_a_phoenix_frame_with_numpy_cells_and_an_index(write):
    path = ALL / "phoenix-langchain-dataframe.parquet"
    frame, right = pd.read_parquet(path), harness.read_traces(path).requests["ids"].tolist()
    frame.to_csv("again.csv")
    for given in (
        frame,
        frame.drop(columns="context.span_id").set_index(frame["context.span_id"]),
        "again.csv",
    ):
        assert harness.read_traces(given).requests["ids"].tolist() == right


def test_annotations_give_phoenix_own_figures(cli):
    edges = json.loads((OWN / ANNOTATIONS).read_text())["data"]["node"]["spans"]["edges"]
    theirs = {
        f"trace {edge['node']['context']['traceId']}": edge["node"]["documentRetrievalMetrics"][0]
        for edge in edges
        if edge["node"]["documentRetrievalMetrics"]
    }
    options = ["-m", "returned_precision,mrr,hit_rate", "--per-query", "--format", "json"]
    report = cli("score", OWN / ANNOTATIONS, *options).report
    ours = {each["query_id"]: list(each["metrics"].values()) for each in report["per_query"]}
    assert len(theirs) >= 5
    for name, figures in theirs.items():
        assert ours[name] == pytest.approx([figures["precision"], figures["reciprocalRank"], figures["hit"]])


def test_annotations_follow_documents_through_the_reranker(cli):
    export = OWN / "phoenix-haystack-dataframe.csv"
    beside = cli("score", export, OWN / ANNOTATIONS, "-k", 3, "--per-query", "--format", "json")
    assert list(beside.means) == ["precision@3", "mrr@3", "hit_rate@3"]
    assert beside.report["metrics"]["precision@3"]["ceiling"] is None
    assert ["pets#1", "pets#2", "pets#0"] in [each["got"] for each in beside.report["per_query"]]
    assert (
        cli("score", export, "--labels", OWN / ANNOTATIONS, "-k", 3, "--format", "json").means == beside.means
    )
    cli("score", export, OWN / ANNOTATIONS, "-k", 3, "-m", "recall@k").refused("undefined")
