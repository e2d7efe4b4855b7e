"""Builds OTLP exports for tests. Times are milliseconds from the start of 2027."""

import json
from itertools import count

START = 1_798_761_600_000
DAY = 86_400_000
KIND = "openinference.span.kind"
_ids = count(1)


def span(name, kind=None, at=(0, 1), *children, error=None, dropped=0, **attributes):
    """Two underscores in a keyword stand for a dot."""
    attributes = {key.replace("__", "."): value for key, value in attributes.items()}
    return {
        "name": name,
        "at": at,
        "children": children,
        "error": error,
        "dropped": dropped,
        "attributes": attributes | ({KIND: kind} if kind else {}),
    }


def listed(prefix, ids):
    return {f"{prefix}.{place}.document.id": each for place, each in enumerate(ids)}


def retriever(query, ids, at=(1, 2), *children, name="search", **more):
    """`ids` may be a string of one-letter ids."""
    given = {} if query is None else {"input.value": query}
    found = {} if ids is None else listed("retrieval.documents", ids) or {"output.value": "[]"}
    return span(name, "RETRIEVER", at, *children, **given, **found, **more)


def reranker(query, inputs, ids, at=(8, 9), **more):
    given = {} if query is None else {"reranker.query": query}
    lists = listed("reranker.input_documents", inputs) | listed("reranker.output_documents", ids)
    return span("rank", "RERANKER", at, **given, **lists, **more)


def chain(*children, kind="CHAIN", at=(0, 100), name="answer", **more):
    return span(name, kind, at, *children, **more)


def value(given):
    if isinstance(given, list):
        return {"arrayValue": {"values": list(map(value, given))}}
    kinds = {str: "stringValue", bool: "boolValue", int: "intValue", float: "doubleValue"}
    return {kinds[type(given)]: str(given) if type(given) is int else given}


def pairs(attributes):
    return [{"key": key, "value": value(given)} for key, given in attributes.items()]


def flatten(tree, offset=0, trace=None, parent=""):
    """Children come before their parent, as an SDK exports them."""
    trace, own = trace or f"{next(_ids):032x}", f"{next(_ids):016x}"
    start, end = ((START + offset + each) * 10**6 for each in tree["at"])
    written = {
        "traceId": trace,
        "spanId": own,
        "parentSpanId": parent,
        "name": tree["name"],
        "startTimeUnixNano": str(start),
        "endTimeUnixNano": str(end),
        "attributes": pairs(tree["attributes"]),
        "droppedAttributesCount": tree["dropped"],
        "status": {} if tree["error"] is None else {"code": 2, "message": tree["error"]},
    }
    return [*(each for child in tree["children"] for each in flatten(child, offset, trace, own)), written]


def batch(spans, service="shop", **resource):
    about = {"service.name": service, **resource}
    return {"resourceSpans": [{"resource": {"attributes": pairs(about)}, "scopeSpans": [{"spans": spans}]}]}


def export(*trees, day=0, **resource):
    """A line for each trace, a second apart."""
    return [batch(flatten(tree, day * DAY + 1000 * n), **resource) for n, tree in enumerate(trees)]


def rounded(report):
    """Polars adds in several threads, so a mean's last digit may differ between any two runs."""
    return json.loads(json.dumps(report), parse_float=lambda text: round(float(text), 12))
