"""LangChain, LlamaIndex and Haystack retrievers as they are. None of them is imported here."""

import copy
import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

from harness.errors import InputError

Search = Callable[[str, int], Any]
_NAMES_FOR_K = ("k", "top_k", "top_n", "_similarity_top_k", "similarity_top_k")
# Where a wrapper keeps the stage that decides how many results there are.
_WRAPPED = ("base_compressor", "bound", "runnable", "default", "_vector_retriever")


@cache
def _packages(kind: type) -> frozenset[str]:
    return frozenset(each.__module__.partition(".")[0] for each in kind.__mro__)


def as_search(target: Any) -> Search | None:
    """None if the target is not one of theirs."""
    packages = _packages(type(target))  # type: ignore[arg-type]
    if "langchain_core" in packages:
        if hasattr(target, "similarity_search"):
            return lambda query, k: target.similarity_search(query, k=k)
        return _through_copies(target, "invoke")
    if "llama_index" in packages:
        if hasattr(target, "as_retriever"):
            at = cache(lambda k: target.as_retriever(similarity_top_k=k))
            return lambda query, k: at(k).retrieve(query)
        return _llama_engine(target) if hasattr(target, "synthesize") else _through_copies(target, "retrieve")
    if "haystack" in packages and hasattr(target, "add_component"):
        return _haystack_pipeline(target)
    return _haystack_component(target) if hasattr(target, "__haystack_input__") else None


def _through_copies(retriever: Any, method: str) -> Search:
    if not hasattr(retriever, method):
        raise InputError(
            f"a {type(retriever).__name__} is no retriever", hint=f"Name an object that has {method}()."
        )
    at = cache(lambda k: getattr(_with_k(retriever, k), method))
    return lambda query, k: at(k)(query)


def _with_k(retriever: Any, k: int) -> Any:
    """A copy whose last stage returns k results, where it has such a setting. Earlier stages keep theirs."""
    value: Any = k
    name = next((each for each in _NAMES_FOR_K if type(getattr(retriever, each, None)) is int), None)
    if wrapper := next((each for each in _WRAPPED if getattr(retriever, each, None) is not None), None):
        name, value = wrapper, _with_k(getattr(retriever, wrapper), k)
    elif stages := getattr(retriever, "transformers", None):
        name, value = "transformers", [*stages[:-1], _with_k(stages[-1], k)]
    elif isinstance(getattr(retriever, "search_kwargs", None), dict) and not hasattr(retriever, "docstore"):
        name, value = "search_kwargs", retriever.search_kwargs | {"k": k}
    if name is None:
        return retriever
    changed = copy.copy(retriever)
    object.__setattr__(changed, name, value)
    return changed


def _llama_engine(engine: Any) -> Search:
    """Its retriever and post-processors, as they are set, with no call to its model."""
    from llama_index.core import QueryBundle

    return lambda query, _: engine.retrieve(QueryBundle(query))


def _warm_up(target: Any) -> None:
    getattr(target, "warm_up", lambda: None)()


def _haystack_component(component: Any) -> Search:
    takes = {
        *inspect.signature(component.run).parameters,
        *getattr(component.__haystack_input__, "_sockets_dict", ()),
    }
    if "query" not in takes:
        raise InputError(
            f"{type(component).__name__} takes no query text",
            hint="Name a pipeline that embeds the query and then retrieves.",
        )
    _warm_up(component)
    return lambda query, k: component.run(query=query, **({"top_k": k} if "top_k" in takes else {}))[
        "documents"
    ]


def _haystack_pipeline(pipeline: Any) -> Search:
    sockets = pipeline.inputs()
    ends = [name for name, outputs in pipeline.outputs().items() if "documents" in outputs]
    asked = {name: key for name, inputs in sockets.items() for key in ("text", "query") if key in inputs}
    if len(ends) != 1 or not asked:
        raise InputError(
            "the pipeline must take a query, and end in one component that returns documents",
            hint="Name a pipeline that only retrieves, or wrap it in a function search(query, k).",
        )
    _warm_up(pipeline)

    def search(query: str, k: int) -> Any:
        data: dict[str, dict[str, Any]] = {name: {key: query} for name, key in asked.items()}
        if "top_k" in sockets.get(ends[0], ()):
            data.setdefault(ends[0], {})["top_k"] = k
        return pipeline.run(data)[ends[0]]["documents"]

    return search


def as_results(reply: Any) -> Any:
    """Their documents, and Qdrant's points, under our names. Anything else stays as it is."""
    if type(reply) is not list:
        reply = getattr(reply, "points", reply)
    if type(reply) is list and reply and type(reply[0]) not in (str, dict):
        return list(map(_as_result, reply))
    return reply


def _as_result(item: Any) -> Any:
    if type(item) is tuple and len(item) == 2 and isinstance(inner := _as_result(item[0]), dict):
        return inner | {"score": item[1]}
    packages = _packages(type(item))  # type: ignore[arg-type]
    if "langchain_core" in packages and hasattr(item, "page_content"):
        return _result(item.id, item.page_content, item.metadata, None, item.metadata.get("start_index"))
    if "llama_index" in packages:
        node = getattr(item, "node", item)
        result = _result(
            node.node_id,
            node.get_content(),
            node.metadata,
            getattr(item, "score", None),
            getattr(node, "start_char_idx", None),
        )
        return result | {"doc_id": result["doc_id"] or node.ref_doc_id, "node": node}
    if "haystack" in packages:
        result = _result(item.id, item.content, item.meta, item.score, item.meta.get("split_idx_start"))
        return result | {"doc_id": result["doc_id"] or item.meta.get("source_id"), "meta": item.meta}
    if "qdrant_client" in packages:
        payload = item.payload or {}
        return _result(item.id, payload.get("text"), payload, getattr(item, "score", None), None) | {
            "payload": payload
        }
    return item


def _result(own_id: Any, text: Any, metadata: Any, score: Any, start: Any) -> dict[str, Any]:
    result = {
        "id": own_id,
        "doc_id": metadata.get("doc_id"),
        "text": text,
        "score": score,
        "metadata": metadata,
    }
    return result | {"start": start, "end": start + len(text)} if type(start) is int and text else result
