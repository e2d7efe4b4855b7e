"""What a caller chooses about scoring. It imports nothing heavy, so that reading can start first."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    k: int | None = None
    metrics: Sequence[str] = ()
    min_grade: float | None = None
    no_relevant: str = "skip"
    corpus_size: int | None = None
    k_source: str = "--k"
    weight: str = "query"
