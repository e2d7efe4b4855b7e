"""One trace's requests, each with the list that reached its caller."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from harness.traces.documents import Ranking
from harness.traces.flow import Call, ancestors, final_calls
from harness.traces.queries import find_queries
from harness.traces.reading import Reading
from harness.traces.steps import Trace, role_by_name
from harness.traces.tags import QUERY_ID


class Request(Struct, gc=False):
    """A row of `Traffic.requests`, which describes the fields."""

    trace_id: str
    span_id: str
    span: str
    convention: str
    stage: str
    service: str | None = None
    query: str | None = None
    top_k: int | None = None
    start: int | None = None
    latency_ms: float | None = None
    status: str = "ok"
    ids: Sequence[str | None] | None = None
    doc_ids: Sequence[str | None] | None = None
    chars: Sequence[int | None] | None = None
    passages: Sequence[str | None] | None = None
    grades: Sequence[float | None] | None = None
    earlier_ids: Sequence[str | None] | None = None
    earlier_doc_ids: Sequence[str | None] | None = None
    earlier_passages: Sequence[str | None] | None = None
    earlier_grades: Sequence[float | None] | None = None
    query_id: str | None = None
    cause: str | None = None
    error: str | None = None
    caveats: tuple[str, ...] | None = None
    inner_spans: tuple[str, ...] | None = None
    tags: tuple[str | None, ...] | None = None


def find_requests(trace_id: str, trace: Trace, reading: Reading) -> list[Request]:
    calls, requests, has_context = final_calls(trace), [], False
    if not calls:
        return []
    for node in trace.values():
        if node.tags or node.kind == "unrecorded":
            has_context = True
    requests_within: Counter[str] | None = None
    for call in calls:
        step, node = call.step, call.node
        request = Request(
            trace_id,
            call.span_id,
            step.name,
            step.convention,
            _STAGES[step.role],
            step.service,
            call.query,
            step.top_k,
        )
        start, ranking, earlier = node.start, step.ranking, step.inputs if step.role == "reranker" else None
        if call.inner or call.feeders or call.rivals:
            start, ranking, earlier = _join_stages(call, request)
        if start:
            request.start, request.latency_ms = start, (node.end - start) / 1e6 if node.end >= start else None
        if step.caveat or (node.parent_id and node.parent_id not in trace and node.parent_id.strip("0")):
            request.caveats = (*(request.caveats or ()), step.caveat or "missing-parent")
        if has_context:
            _add_context(request, call, trace, reading.attributes)
        if call.query and step.batch == 1:
            requests.append(_settled(request, call, ranking, earlier, reading))
            continue
        requests_within = requests_within or Counter(each for other in calls for each in other.path)
        queries = _enclosing_queries(trace, call, requests_within)
        if queries and not request.query_id:
            request.caveats = (*(request.caveats or ()), "borrowed-query")
        size = len(ranking.ids) // step.batch if ranking else 0
        for place in range(step.batch):
            part = ranking and ranking.part(place * size, (place + 1) * size)
            requests.append(
                _settled(
                    replace(request, query=queries[place] if queries else None), call, part, earlier, reading
                )
            )
    return requests


_STAGES = {"store": "retriever", "retriever": "retriever", "joiner": "joiner", "reranker": "reranker"}


def _settled(
    request: Request,
    call: Call,
    ranking: Ranking | None,
    earlier: Ranking | None,
    reading: Reading,
) -> Request:
    step = call.step
    if call.is_unmerged:
        request.cause = "unmerged"
    elif step.error:
        request.status, request.error = "error", step.error
    elif ranking is None:
        request.cause = step.loss or "no-results"
    elif None in ranking.ids:
        request.cause = step.loss or ("no-id-field" if reading.id_field else "no-ids")
    else:
        request.ids, request.doc_ids, request.chars = ranking.ids, ranking.parents, ranking.sizes
        request.grades, request.status = ranking.grades, "ok" if ranking.ids else "empty"
        request.passages = ranking.passages
        if ranking.is_cut:
            request.caveats = (*(request.caveats or ()), "lost-tail")
        if (
            earlier
            and None not in earlier.ids
            and not (earlier.is_cut and len(earlier.ids) < len(ranking.ids))
        ):
            request.earlier_ids, request.earlier_doc_ids = earlier.ids, earlier.parents
            request.earlier_grades, request.earlier_passages = earlier.grades, earlier.passages
    if not (request.query or request.query_id or request.cause or reading.is_annotated):
        request.cause = step.loss or "no-query"
    if request.cause:
        request.status = "unscorable"
    return request


def _join_stages(call: Call, request: Request) -> tuple[int, Ranking | None, Ranking | None]:
    """When the request began, its final list, and the list before reranking."""
    calls = call.walk()
    request.inner_spans = tuple({each.step.name: None for each in calls[1:]})
    earlier = _before_reranking(call)
    if earlier:
        request.stage = "reranker"
    if call.step.is_guess and not role_by_name(call.step.name):
        request.caveats = ("inferred-stage",)
        if len(call.feeders or call.inner) > 1:
            request.stage, earlier = "joiner", None
    rankings = [each for call in calls for each in (call.step.ranking, call.step.inputs) if each]
    start = min(each.node.start for each in calls)
    if call.step.ranking is None and call.feeders and all(each.keys == [] for each in call.feeders):
        return start, Ranking([]), earlier  # It had nothing to rank.
    return start, _filled(call.step.ranking, rankings), _filled(earlier, rankings)


def _before_reranking(call: Call) -> Ranking | None:
    # A wrapper or a doubled span has the same list as the last stage in it.
    while len(call.inner) == 1 and call.inner[0].keys == call.keys and _is_wrapped(call.inner[0], call):
        call = call.inner[0]
    sources = call.feeders or call.inner
    if call.step.role == "reranker":
        # With several rerankers in a row, it is the list before the first.
        while len(sources) == 1 and sources[0].step.role == "reranker" and sources[0].feeders:
            call, sources = sources[0], sources[0].feeders
        lone = sources[0].step.ranking if len(sources) == 1 else None
        return lone if lone and (None not in lone.keys or not call.step.inputs) else call.step.inputs
    if len(call.inner) != 1 or call.inner[0].step.role == "store" or call.inner[0].query != call.query:
        return None
    # LangChain's reranker is a retriever around another.
    return (
        call.inner[0].step.ranking
        if call.keys is not None and call.key_set <= call.inner[0].key_set
        else None
    )


def _is_wrapped(inner: Call, outer: Call) -> bool:
    same_class = inner.step.name.split(".")[0] == outer.step.name.split(".")[0]
    return same_class or inner.step.role != "retriever" or inner.step.convention != outer.step.convention


def _filled(ranking: Ranking | None, others: list[Ranking]) -> Ranking | None:
    """A later stage may hold only the documents' own ids; the earlier ones know the rest."""
    if ranking is None:
        return None
    columns: dict[str, Any] = {}
    for name in ("ids", "parents", "sizes", "passages", "grades"):
        ours = getattr(ranking, name)
        if (ours is None or None in ours) and (known := [each for each in others if getattr(each, name)]):
            by_key = {
                key: value
                for each in reversed(known)
                for key, value in zip(each.keys, getattr(each, name), strict=True)
                if key and value is not None
            }
            theirs = map(by_key.get, ranking.keys)  # type: ignore[arg-type]
            ours = [
                new if old is None else old
                for old, new in zip(ours or [None] * len(ranking.ids), theirs, strict=True)
            ]
        columns[name] = ours
    return replace(ranking, **columns)


def _add_context(request: Request, call: Call, trace: Trace, names: list[str]) -> None:
    """The nearest span that has an attribute gives it."""
    tags: dict[str, str] = {}
    around = [
        *(each.node for each in call.walk()),
        *(trace[each] for each in ancestors(trace, call.span_id) if each in trace),
    ]
    for node in reversed(around):
        tags |= node.tags or {}
    request.query_id = tags.get(QUERY_ID)
    others = list(trace.values()) if len(trace) <= _LARGEST_SEARCHED else []
    for name in set(names) - tags.keys():
        if len(values := {node.tags[name] for node in others if node.tags and name in node.tags}) == 1:
            tags[name] = values.pop()
    request.tags = tuple(map(tags.get, names))
    if request.stage != "reranker" and any(
        node.kind == "unrecorded" and node.end >= call.node.end for node in others
    ):
        request.caveats = (*(request.caveats or ()), "unrecorded-reranker")


# In a larger trace, a span that is no ancestor says little about a request.
_LARGEST_SEARCHED = 500


def _enclosing_queries(trace: Trace, call: Call, requests_within: Counter[str]) -> list[str]:
    """The input of the nearest span around the request, if that span made no other."""
    for span_id in (call.span_id, *call.path):
        if requests_within[span_id] > 1:
            break
        if span_id in trace and (queries := find_queries(trace[span_id].asked)):
            return queries if len(queries) == call.step.batch else []
    return []
