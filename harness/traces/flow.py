"""Works out how lists flow through one trace, to find those that reached the caller."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec import Struct

from harness import limits
from harness.errors import InputError
from harness.phrases import brief
from harness.traces.queries import find_query
from harness.traces.steps import Node, Step, Trace, is_named_as_a_stage, role_by_name

_ORDER = {"store": 0, "retriever": 0, "joiner": 1, "reranker": 2}
# How many earlier lists a step is held against. It keeps a trace with thousands of requests linear.
_LOOK_BACK = 64
_HAS_RESULTS = 2


class Call(Struct, gc=False, eq=False):
    """A step in its place. `inner` ran within it, and `feeders` ran before it and gave it their lists."""

    span_id: str
    node: Node
    step: Step
    # Its `ancestors`, unless it is the only step and has its query.
    path: Sequence[str]
    query: str | None
    inner: Sequence["Call"] = ()
    feeders: Sequence["Call"] = ()
    # Other calls that were made for the same answer.
    rivals: Sequence["Call"] = ()
    is_unmerged: bool = False

    @property
    def keys(self) -> Sequence[str | None] | None:
        return self.step.ranking.keys if self.step.ranking else None

    @property
    def key_set(self) -> set[str]:
        return set(filter(None, self.keys or ()))

    @property
    def is_whole(self) -> bool:
        return self.step.has_ids and not (self.step.ranking and self.step.ranking.is_cut)

    def walk(self) -> list["Call"]:
        calls = [self]
        for call in calls:
            calls += (*call.inner, *call.feeders, *call.rivals)
        return calls


def final_calls(trace: Trace) -> list[Call]:
    calls = []
    for span_id, node in trace.items():
        if step := node.step:
            calls.append(Call(span_id, node, step, (), step.query))
    if not calls or (len(calls) == 1 and calls[0].query and not calls[0].step.is_guess):
        return calls
    for call in calls:
        call.path = ancestors(trace, call.span_id)
    turns = sorted(node.start for node in trace.values() if node.kind == "llm")
    calls = _without_wrong_guesses(calls, turns)
    if len(calls) > 1:
        # Times in milliseconds tie, and then the stage and the longer list tell what came first.
        calls.sort(
            key=lambda c: (c.node.start, c.node.end, _ORDER[c.step.role], -len(c.keys or ()), c.span_id)
        )
        calls = _without_doubles(_outermost(trace, calls))
    if not all(call.query for call in calls):
        _take_embedded_queries(trace, calls)
    if len(calls) > 1:
        calls = _unfed(calls)
        calls = _fold_rivals(trace, calls, turns) if len(calls) > 1 else calls
    # A stage that was given documents by no retriever is indexing, unless it ranks them for a query.
    return [
        call
        for call in calls
        if call.step.role in {"store", "retriever"} or call.feeders or call.inner or call.query
    ]


def _without_wrong_guesses(calls: list[Call], turns: list[int]) -> list[Call]:
    """A span that only seems to be a stage is one if it handles documents that were retrieved."""
    kept: list[Call] = []
    for call in sorted(
        calls, key=lambda c: (c.node.end, c.step.is_guess, -len(c.path), c.node.start, c.span_id)
    ):
        if not call.step.is_guess or _is_a_stage(call, kept[-_LOOK_BACK:], turns):
            kept.append(call)
        elif call.step.role == "reranker" and is_named_as_a_stage(call.step.name):
            call.node.kind = "unrecorded"
    return kept


def _is_a_stage(guess: Call, earlier: list[Call], turns: list[int]) -> bool:
    given = guess.step.inputs.keys if guess.step.inputs else ()
    handled = guess.key_set or set(filter(None, given))
    sources = [each for each in earlier if each.key_set & handled]
    if is_named_as_a_stage(guess.step.name) and not sources:
        return not (guess.key_set and earlier and all(each.is_whole or each.step.error for each in earlier))
    if not sources or role_by_name(guess.step.name):
        return bool(sources)
    if len(given) <= len(guess.keys or ()) and any(each.keys == guess.keys for each in sources):
        return False  # It passes a list on.
    # Once a model has answered, a shorter list is what it cited.
    last = sources[-1]
    until = guess.node.end if guess.span_id in last.path else guess.node.start
    return bisect_left(turns, last.node.end) >= bisect_left(turns, until)


def ancestors(trace: Trace, span_id: str) -> list[str]:
    """Nearest first. The last may be absent from the trace; or where ids loop, the span itself."""
    path: dict[str, None] = {}
    node = trace.get(span_id)
    while node and node.parent_id and node.parent_id not in path:
        if node.parent_id == span_id and not path:
            break
        path[node.parent_id] = None
        node = trace.get(node.parent_id)
        if len(path) > limits.SPAN_DEPTH:
            raise InputError(
                f"it is nested more than {limits.SPAN_DEPTH:,} spans deep",
                place=f"span {brief(span_id)}",
                hint="Leave its trace out of the export, and end each span before starting the next.",
            )
    return list(path)


def _outermost(trace: Trace, calls: list[Call]) -> list[Call]:
    by_id = {call.span_id: call for call in calls}
    tops: list[Call] = []
    inner: defaultdict[Call, list[Call]] = defaultdict(list)
    for place, call in enumerate(calls):
        is_in_a_loop = call.span_id in call.path[-1:]
        outer = None if is_in_a_loop else next((by_id[each] for each in call.path if each in by_id), None)
        if outer is None and call.path and call.path[-1] not in trace:
            near = calls[max(0, place - _LOOK_BACK) : place + _LOOK_BACK]
            outer = next((each for each in reversed(near) if _seems_within(call, each)), None)
        (inner[outer] if outer else tops).append(call)
    for call in sorted(inner, key=lambda call: -len(call.path)):
        call.inner = _unfed(_without_doubles(inner[call])) if len(inner[call]) > 1 else inner[call]
        call.query = call.query or _common_query(call.inner)
    return [_told_best(call) for call in tops]


def _seems_within(call: Call, outer: Call) -> bool:
    """An export of only the retrievers lacks the spans that link a nested one to the outer one."""
    ours, theirs = call.node, outer.node
    contained = (
        theirs.start <= ours.start
        and ours.end <= theirs.end
        and ours.end - ours.start < theirs.end - theirs.start
    )
    return contained and call.path[-1:] != outer.path[-1:] and bool(call.key_set & outer.key_set)


def _told_best(call: Call) -> Call:
    """Where two instrumentors wrap one call, the outer may record less."""
    while not call.step.has_ids and not call.step.error and len(call.inner) == 1:
        inner = call.inner[0]
        if inner.step.convention == call.step.convention or inner.step.role == "store":
            break
        inner.query, call = inner.query or call.query, inner
    return call


def _overlap(one: Call, other: Call) -> bool:
    return one.node.start < other.node.end and other.node.start < one.node.end


def _without_doubles(calls: list[Call]) -> list[Call]:
    """Two instrumentors may each write a span for one call, side by side."""
    kept: list[Call] = []
    for call in calls:
        for place in range(max(0, len(kept) - _LOOK_BACK), len(kept)):
            if _overlap(call, kept[place]) and _are_one_call(call, kept[place]):
                kept[place] = max(
                    kept[place], call, key=lambda c: (c.step.role != "store", c.step.has_ids, bool(c.query))
                )
                break
        else:
            kept.append(call)
    return kept


def _are_one_call(one: Call, other: Call) -> bool:
    if one.step.convention == other.step.convention or (
        one.query and other.query and one.query != other.query
    ):
        return False
    return one.keys == other.keys or any(c.step.role == "store" or not c.step.has_ids for c in (one, other))


def _common_query(calls: Sequence[Call]) -> str | None:
    queries = {call.query for call in calls if call.query}
    return queries.pop() if len(queries) == 1 else None


def _take_embedded_queries(trace: Trace, calls: list[Call]) -> None:
    """A retriever that is given a vector has its query on the embedding span in it or before it."""
    embedded: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)
    for node in trace.values():
        if node.kind == "embedding" and (text := find_query(node.asked)):
            embedded[node.parent_id].append((node.start, text))
    for each in embedded.values():
        each.sort()
    used: dict[str, int] = {}
    for call in calls:
        parent = call.node.parent_id
        if call.query or _ORDER[call.step.role] or call.step.batch > 1:
            continue
        end = bisect_right(embedded[parent], call.node.start, key=lambda each: each[0])
        before = embedded[parent][used.get(parent, 0) : end] or embedded[parent][:end][-_LOOK_BACK:]
        texts = {text for _, text in embedded[call.span_id] or before}
        call.query, used[parent] = texts.pop() if len(texts) == 1 else None, end


def _unfed(calls: list[Call]) -> list[Call]:
    """The calls whose lists no later stage took in."""
    unfed: list[Call] = []
    for call in calls:
        if _ORDER[call.step.role] and not call.inner and unfed:
            recent = unfed[-_LOOK_BACK:]
            call.feeders = _feeders(call, recent)
            unfed[-_LOOK_BACK:] = [each for each in recent if each not in call.feeders]
            call.query = call.query or _common_query(call.feeders)
        unfed.append(call)
    return unfed


def _feeders(stage: Call, earlier: list[Call]) -> list[Call]:
    """By the query and by the documents; failing both, those that are nearest in the trace."""
    shared = [len(set(stage.path) & set(each.path)) for each in earlier]
    near = [each for each, depth in zip(earlier, shared, strict=True) if depth == max(shared)]
    # A request that has already been reranked is over, unless this stage takes up its very list.
    fresh = [each for each in near if each.step.role != "reranker" or each is earlier[-1]]
    given = set(filter(None, stage.step.inputs.keys)) if stage.step.inputs else set()
    seen = given or stage.key_set
    fed = [each for each in fresh if stage.query and each.query == stage.query]
    if fed and fed[-1].step.role != "reranker":
        fed = [each for each in fed if each.step.role != "reranker"]
    if not fed and fresh and stage.step.role == "reranker":
        takes = stage.step.inputs.keys if given and stage.step.inputs else None
        sources = [each for each in fresh if takes and each.keys == takes] or fresh[-1:] * (
            bool(seen) and seen <= fresh[-1].key_set
        )
        if not (
            sources or any(each.key_set for each in fresh)
        ):  # With no ids to go by, a sibling is likeliest.
            sources = [each for each in fresh if each.node.parent_id == stage.node.parent_id]
        fed = [each for each in fresh if sources and each.query == sources[-1].query]
    unexplained = seen.difference(*(each.key_set for each in fed))
    if not fed and (not seen or any(seen & each.key_set or not each.is_whole for each in fresh)):
        fed = [each for each in fresh if seen or not (stage.query and each.query) or len(fresh) == 1]
        unexplained = seen.difference(*(each.key_set for each in fed))
    return [each for each in earlier if each in fed or each.key_set & unexplained]


def _fold_rivals(trace: Trace, calls: list[Call], turns: list[int]) -> list[Call]:
    """Calls that answer one query together are one request: a retry, a fallback, or hybrid search."""
    kept: list[Call] = []
    places: dict[str | None, int] = {}
    for call in calls:
        first = kept[places[call.query]] if call.query and call.query in places else None
        if first is None or not _answer_together(trace, first, call, turns):
            places[call.query] = len(kept)
            kept.append(call)
            continue
        winner, loser = (call, first) if _worth(call) > _worth(first) else (first, call)
        # Hybrid search whose merge was not traced has no list that is known to have reached the caller.
        winner.is_unmerged = winner.is_unmerged or _worth(loser) == _HAS_RESULTS
        winner.rivals = [*loser.rivals, *winner.rivals, loser][:_LOOK_BACK]
        loser.rivals, kept[places[call.query]] = (), winner
    return kept


def _worth(call: Call) -> int:
    return 0 if call.step.error else 1 if call.keys == [] else _HAS_RESULTS


def _answer_together(trace: Trace, one: Call, other: Call, turns: list[int]) -> bool:
    has_model_between = bisect_left(turns, one.node.start) != bisect_left(turns, other.node.start)
    if has_model_between or next(_callers(trace, one), None) != next(_callers(trace, other), None):
        return False
    if _worth(one) < _worth(other):
        return True
    if one.keys == other.keys and one.step.has_ids:
        return False
    parent = trace.get(one.node.parent_id)
    if parent is None:
        return True
    return parent.kind != "agent" and (one.step.name != other.step.name or _overlap(one, other))


def _callers(trace: Trace, call: Call) -> Iterator[str]:
    return (each for each in call.path if each in trace and trace[each].kind in {"tool", "agent"})
