"""What a caller chooses about scoring and replaying. It imports nothing heavy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.errors import InputError


@dataclass(frozen=True)
class Options:
    k: int | None = None
    metrics: Sequence[str] = ()
    min_grade: float | None = None
    no_relevant: str = "skip"
    corpus_size: int | None = None
    k_source: str = "--k"
    weight: str = "query"


@dataclass(frozen=True)
class Replaying:
    """How a retriever is asked, and what is kept of its answers. None leaves a choice to the suite."""

    save: Path | None = None
    # A file, or the URL of an OTLP/HTTP receiver.
    spans: str | None = None
    concurrency: int | None = None
    timeout: float | None = None
    rate: float | None = None
    retries: int | None = None
    resume: bool = False
    keeps_journal: bool = False
    progress: Callable[[int, int], None] | None = None
    tell: Callable[[str], None] | None = None

    def __post_init__(self) -> None:
        for path in self.files:
            if not path.name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson", ".json")):
                raise InputError(
                    "it is written as JSON Lines", place=str(path), hint="End the name in .jsonl."
                )

    @property
    def has_endpoint(self) -> bool:
        return bool(self.spans and self.spans.startswith(("http://", "https://")))

    @property
    def files(self) -> list[Path]:
        return [Path(each) for each in (self.save, None if self.has_endpoint else self.spans) if each]

    def with_absolute_paths(self) -> "Replaying":
        spans = self.spans if self.has_endpoint or not self.spans else str(Path(self.spans).absolute())
        return replace(self, save=self.save and self.save.absolute(), spans=spans)
