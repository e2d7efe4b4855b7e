"""Retrievers: anything that answers `search(query, k)` with a ranked list."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from harness.errors import Notice


@dataclass(frozen=True)
class Retriever:
    name: str
    search: Callable[[str, int], Any]
    id_field: str | None = None
    notices: tuple[Notice, ...] = ()
