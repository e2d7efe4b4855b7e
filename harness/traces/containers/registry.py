from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from harness.traces.spans import Span

Record = dict[str, Any]
Read = Callable[[Record], Iterable[Span]]


@dataclass(frozen=True)
class Container:
    name: str
    keys: frozenset[str]
    read: Read


CONTAINERS: list[Container] = []


def container(name: str, *keys: str) -> Callable[[Read], Read]:
    """Register the reader of records that have all these keys. Where several fit, the most keys win."""

    def register(read: Read) -> Read:
        CONTAINERS.append(Container(name, frozenset(keys), read))
        CONTAINERS.sort(key=lambda each: -len(each.keys))
        return read

    return register
