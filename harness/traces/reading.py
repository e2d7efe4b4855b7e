"""The choices that decide how results are read. All but `id_field` are for traces only."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from harness.errors import InputError
from harness.phrases import brief

if TYPE_CHECKING:
    from harness.labels import Labels

# Groups that are no attribute, and how each spells a time.
PERIODS = {"hour": "%Y-%m-%d %H:00", "day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m"}
BUILT_IN = (*PERIODS, "service", "stage", "span")
# How many lists in each part of an export are surveyed, to describe it.
SAMPLE = 50

When = str | date | None


@dataclass(frozen=True)
class SpanMapping:
    role: Literal["retriever", "reranker"]
    # A span's name, in which * stands for anything.
    span: str
    documents: str
    query: str | None = None
    top_k: str | None = None


@dataclass(frozen=True)
class Condition:
    name: str
    values: tuple[str, ...]
    is_negated: bool = False

    def __str__(self) -> str:
        return f"{self.name}{'!' * self.is_negated}={'|'.join(self.values)}"


@dataclass(frozen=True)
class Selection:
    """Which requests count. `until` is the first moment that does not."""

    since: datetime | None = None
    until: datetime | None = None
    conditions: tuple[Condition, ...] = ()

    @classmethod
    def of(
        cls, since: When = None, until: When = None, service: Sequence[str] = (), where: Sequence[str] = ()
    ) -> "Selection":
        values: dict[tuple[str, bool], list[str]] = {}
        for text in (*(f"service={name}" for name in service), *where):
            if not (parts := re.fullmatch(r"\s*+([^=!]++)(!?)==?(.*)", text.rstrip())):
                raise InputError(
                    f"{brief(text)} is no condition", hint="Write it like release=1.4 or env!=test."
                )
            values.setdefault((parts[1].rstrip(), bool(parts[2])), []).append(parts[3].lstrip())
        conditions = tuple(Condition(name, tuple(each), negated) for (name, negated), each in values.items())
        return cls(_moment(since, ends=False), _moment(until, ends=True), conditions)

    def __bool__(self) -> bool:
        return bool(self.since or self.until or self.conditions)

    def __str__(self) -> str:
        ends = (("from", self.since), ("before", self.until))
        return ", ".join(
            [*(f"{word} {end:%Y-%m-%d %H:%M} UTC" for word, end in ends if end), *map(str, self.conditions)]
        )

    @property
    def as_options(self) -> list[tuple[str, str]]:
        ends = [
            (name, end.isoformat()) for name, end in (("--since", self.since), ("--until", self.until)) if end
        ]
        return ends + [
            ("--where", f"{each.name}{'!' * each.is_negated}={value}")
            for each in self.conditions
            for value in each.values
        ]


def _moment(given: When, *, ends: bool) -> datetime | None:
    """A date stands for its whole day."""
    if given is None:
        return None
    text, now = str(given).strip(), datetime.now(UTC)
    if text in {"today", "yesterday"}:
        text = str(now.date() - timedelta(text == "yesterday"))
    if ago := re.fullmatch(r"([0-9]{1,4}) ?([hdw])", text):
        return now - timedelta(hours=int(ago[1]) * {"h": 1, "d": 24, "w": 168}[ago[2]])
    try:
        moment = datetime.fromisoformat(text) + timedelta(ends and len(text) <= len("2027-01-01"))
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise InputError(
            f"{brief(text)} is no time",
            hint="Write it like 2027-01-31, 2027-01-31T09:00+01:00, yesterday, 24h or 7d.",
        ) from None


@dataclass(frozen=True)
class Needs:
    """What scoring has to know of each document."""

    ids: bool = True
    sizes: bool = False
    passages: bool = False

    @classmethod
    def of(cls, metrics: Iterable[str], labels: "Labels | None" = None) -> "Needs":
        quoting = labels is not None and labels.has_quotes
        return cls(
            not (labels and quoting and labels.is_quote.all()),
            any("chars" in each.lower() for each in metrics),
            quoting,
        )


IDS_ONLY = Needs()


@dataclass(frozen=True)
class Reading:
    id_field: str | None = None
    selection: Selection = Selection()
    # Attributes or `BUILT_IN` names to group by.
    by: tuple[str, ...] = ()
    mappings: tuple[SpanMapping, ...] = ()
    # The attribute that names a request's query, if it is not a usual one.
    query_id: str | None = None
    # Where a document carries its relevance; or the name of the annotations that come with the spans.
    relevance_field: str | None = None
    annotation: str | None = None
    # By span id and then by position, each annotated document's grade.
    grades: Mapping[str, Mapping[int, float]] = field(default_factory=dict)
    needs: Needs = IDS_ONLY
    # Where a document names its parent, if not in doc_id.
    doc_id_field: str | None = None
    # How many lists in each part of an export to take all the fields of.
    survey: int = 0
    # Where files are scanned, if not here: a Dask scheduler's address, or a client.
    scheduler: object = None

    @cached_property
    def is_annotated(self) -> bool:
        return bool(self.grades or self.relevance_field)

    @cached_property
    def attributes(self) -> list[str]:
        named = (*self.by, *(condition.name for condition in self.selection.conditions))
        return [name for name in dict.fromkeys(named) if name not in BUILT_IN]
