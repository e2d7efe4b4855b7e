"""The suite's JSON Schema, held against a real validator and against the models that it comes from."""

import json

import pytest
import yaml
from conftest import ROOT
from jsonschema import Draft7Validator
from pydantic import ValidationError

from harness.suite.schema import SuiteFile

SCHEMA = json.loads((ROOT / "suites/suite.schema.json").read_text())
VALIDATOR = Draft7Validator(SCHEMA)


def test_the_committed_schema_is_current(cli):
    assert cli("schema").report == SCHEMA, "Run: harness schema > suites/suite.schema.json"
    Draft7Validator.check_schema(SCHEMA)


def test_every_key_is_described():
    keys = [key for model in (SCHEMA, *SCHEMA["$defs"].values()) for key in model["properties"].items()]
    assert [name for name, about in keys if not about.get("description")] == []


def test_the_example_suite_fits():
    VALIDATOR.validate(yaml.safe_load((ROOT / "suites/handbook.yaml").read_text()))


@pytest.mark.parametrize(
    "keys",
    [
        "retriever: bm25",
        "retriever: app.search:search",
        "retriever: {target: 'app:search', args: {any: 1}}",
        "retriever: {type: langchain, target: 'app:store'}",
        "retriever: {url: 'http://localhost/search', body: {q: '{query}'}}",
        "retriever: {command: [node, search.js, 8]}",
        "retriever: {type: dense, chunk_size: 200}",
        "retriever:\ngate:\ntraces:\nmetrics:",
        "metrics: ndcg@10",
        "metrics: [recall@1,5,10, mrr]",
        "gate: {must_pass: critical, metrics: {recall@k: null, ndcg@k: {max_drop: null}}}",
    ],
)
def test_short_forms_fit(keys):
    suite = yaml.safe_load(f"labels: labels.csv\n{keys}")
    SuiteFile.model_validate(suite)
    VALIDATOR.validate(suite)


@pytest.mark.parametrize(
    "keys",
    [
        "querys: queries.csv",
        "k: 0",
        "k: four",
        "retriever: {type: bm25, chunksize: 500}",
        "retriever: {target: 'app:search', timout: 5}",
        "retriever: {type: http}",
        "retriever: {chunk_size: 500}",
        "gate: {metrics: {recall@k: {max_dorp: 0.02}}}",
        "gate: {on_inconclusive: warn}",
        "traces: {retriever: {span: search}}",
    ],
)
def test_a_typo_is_refused(keys):
    suite = yaml.safe_load(f"labels: labels.csv\n{keys}")
    with pytest.raises(ValidationError):
        SuiteFile.model_validate(suite)
    assert not VALIDATOR.is_valid(suite)


def test_a_plugin_may_have_any_keys():
    VALIDATOR.validate({"labels": "labels.csv", "retriever": {"type": "vespa", "url": "x", "ranking": "y"}})
