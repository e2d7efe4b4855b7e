"""Plain loops that only pull the retrieved ids out of the other exports: peer_other_traces.py EXPORT

EXPORT is named as in `write_traces.WRITERS`.
"""

import ast
import csv
import json
import sys
from pathlib import Path

ID, COLUMN = ".document.id", "attributes.retrieval.documents"


def framed(path):
    from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

    with path.open("rb") as file:
        while prefix := file.read(4):
            for resource in TracesData.FromString(file.read(int.from_bytes(prefix))).resource_spans:
                for scope in resource.scope_spans:
                    for span in scope.spans:
                        yield [each.value.string_value for each in span.attributes if each.key.endswith(ID)]


def console(path):
    text, position, decoder = path.read_text(), 0, json.JSONDecoder()
    while position < len(text):
        span, position = decoder.raw_decode(text, position)
        position += 1
        yield [value for key, value in span["attributes"].items() if key.endswith(ID)]


def jaeger(path):
    for trace in json.loads(path.read_text())["data"]:
        for span in trace["spans"]:
            yield [tag["value"] for tag in span["tags"] if tag["key"].endswith(ID)]


def mlflow(path):
    for trace in map(json.loads, path.open()):
        for span in trace["data"]["spans"]:
            if span["attributes"]["mlflow.spanType"] == '"RETRIEVER"':
                yield [each["id"] for each in json.loads(span["attributes"]["mlflow.spanOutputs"])]


def langfuse(path):
    for observation in map(json.loads, path.open()):
        if observation["type"] == "RETRIEVER":
            yield [each["id"] for each in json.loads(observation["output"])]


def langsmith(path):
    for run in map(json.loads, path.open()):
        if run["run_type"] == "retriever":
            yield [each["id"] for each in run["outputs"]["documents"]]


def phoenix(path):
    if path.suffix == ".csv":
        cells = (
            ast.literal_eval(row[COLUMN]) for row in csv.DictReader(path.open(newline="")) if row[COLUMN]
        )
    else:
        import pandas as pd

        cells = pd.read_parquet(path)[COLUMN].dropna()
    for documents in cells:
        yield [each["document.id"] for each in documents]


export = Path(sys.argv[1])
print([len(list(filter(None, globals()[export.stem](export))))])
