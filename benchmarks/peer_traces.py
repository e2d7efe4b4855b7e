"""A plain loop that only pulls the retrieved ids out of an OTLP JSON Lines export: peer_traces.py EXPORT"""

import gzip
import json
import sys
from pathlib import Path

rankings, export = [], Path(sys.argv[1])
with gzip.open(export, "rt") if export.suffix == ".gz" else export.open() as file:
    for line in file:
        for resource in json.loads(line)["resourceSpans"]:
            for scope in resource["scopeSpans"]:
                for span in scope["spans"]:
                    ids = [
                        each["value"]["stringValue"]
                        for each in span["attributes"]
                        if each["key"].endswith(".document.id")
                    ]
                    if ids:
                        rankings.append(ids)
print([len(rankings)])
