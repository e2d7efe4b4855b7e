"""What is kept of a trace until all of its spans are known."""

import re
from functools import lru_cache
from typing import Literal

from msgspec import Struct, msgpack

from harness.traces.documents import Ranking

# A joiner or reranker works on earlier lists. A store is a database's own span.
Role = Literal["store", "retriever", "joiner", "reranker"]


_RERANKS = re.compile(r"(?i)re[-_ ]?rank|ranker|cross[-_ ]?encod|postprocess_nodes")
_JOINS = re.compile(r"(?i)join|fusion|(?<![a-z])(fuse|rrf|merge|dedup)")


@lru_cache(maxsize=4096)
def role_by_name(name: str) -> Role | None:
    """Few tools have a kind for rerankers, and none for joiners."""
    return "reranker" if _RERANKS.search(name) else "joiner" if _JOINS.search(name) else None


def is_named_as_a_stage(name: str) -> bool:
    """Whether the name alone shows that the span works on documents. `merge_answers` does not."""
    return role_by_name(name) == "reranker" or "DocumentJoiner" in name


class Step(Struct, array_like=True, omit_defaults=True, gc=False):
    """A span that produces a ranked list."""

    role: Role
    convention: str
    query: str | None = None
    ranking: Ranking | None = None
    # Why the query or the list is not whole, if it is not: a key of `causes.CAUSES`.
    loss: str | None = None
    top_k: int | None = None
    # The list that a later stage was given.
    inputs: Ranking | None = None
    # How many queries the span answers, each with an equal part of the list.
    batch: int = 1
    # A key of `causes.CAVEATS`.
    caveat: str | None = None
    # The kind of failure. Its message may hold the query, so it is left out.
    error: str | None = None
    # True where the span's kind does not say that it is a step, but only its name and content.
    is_guess: bool = False
    name: str = ""
    service: str | None = None

    @property
    def has_ids(self) -> bool:
        return self.ranking is not None and None not in self.ranking.ids


class Node(Struct, array_like=True, omit_defaults=True, gc=False):
    parent_id: str
    start: int
    end: int
    # In lower case: llm, tool, agent, embedding... `unrecorded` is a reranker that gives no list.
    kind: str = ""
    # The input of a span that is no step, in case a step lacks its query.
    asked: str | None = None
    step: Step | None = None
    # The attributes that the user asked about.
    tags: dict[str, str] | None = None


# By span id.
Trace = dict[str, Node]


def add_node(trace: Trace, span_id: str, node: Node) -> None:
    """Of a span that was exported twice, keep the copy that holds more, whichever came first."""
    old = trace.setdefault(span_id, node)
    if old != node and _worth(node) > _worth(old):
        trace[span_id] = node


def _worth(node: Node) -> tuple[int | bytes, ...]:
    step = node.step
    held = (step.has_ids or bool(step.error), bool(step.query), bool(step.service)) if step else (False,) * 3
    listed = (not step.ranking.is_cut, len(step.ranking.ids)) if step and step.ranking else (False, 0)
    about = (bool(step), bool(node.parent_id), bool(node.tags), bool(node.end))
    return (*held, *about, *listed, len(packed := msgpack.encode(node)), packed)
