"""Traffic: the requests that production answered, in one shape whatever export they came from."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from harness.errors import Notice

_TEXTS = pl.List(pl.String)
REQUESTS: dict[str, pl.DataType | type[pl.DataType]] = {
    # The span that holds the final list, and its name.
    **dict.fromkeys(("trace_id", "span_id", "span", "convention", "service"), pl.String),
    # retriever, joiner or reranker.
    "stage": pl.String,
    # Production's own words and id. Both are private.
    "query": pl.String,
    "query_id": pl.String,
    "top_k": pl.UInt32,
    # Nanoseconds since 1970.
    "start": pl.Int64,
    "latency_ms": pl.Float64,
    # ok, empty, error or unscorable.
    "status": pl.String,
    # The list, unless it is lost; with each result's parent, size, content and annotation where known.
    "ids": _TEXTS,
    "doc_ids": _TEXTS,
    "chars": pl.List(pl.Int64),
    "passages": _TEXTS,
    "grades": pl.List(pl.Float64),
    # The list before reranking.
    "earlier_ids": _TEXTS,
    "earlier_doc_ids": _TEXTS,
    "earlier_passages": _TEXTS,
    "earlier_grades": pl.List(pl.Float64),
    # For an unscorable request: a code, what happened, and what to set.
    **dict.fromkeys(("cause", "problem", "remedy"), pl.String),
    # For a failed one: the kind of failure.
    "error": pl.String,
    "caveats": _TEXTS,
}
# The columns that make up a list, and what a single result calls each.
RESULT_FIELDS = {"ids": "id", "doc_ids": "doc_id", "chars": "chars", "passages": "passage"}
REQUEST_STATUSES = ("ok", "empty", "error", "unscorable")


def tag_column(name: str) -> str:
    return f"tag {name}"


@dataclass(frozen=True)
class Traffic:
    name: str
    # In no order, with the columns of `REQUESTS` and a `tag_column` for each name in `by`.
    requests: pl.DataFrame
    spans: int = 0
    containers: Sequence[str] = ()
    # Which requests were chosen, in words.
    selection: str = ""
    by: Sequence[str] = ()
    is_annotated: bool = False
    notices: Sequence[Notice] = ()
    # How many files end in mid-record.
    cut_off: int = 0
    # From a survey, if one was asked for: documents' fields with their values, and spans' attribute names.
    fields: Mapping[str, Collection[str]] = field(default_factory=dict)
    attributes: Sequence[str] = ()
    # Surveys the fields after all, to explain ids that match no label.
    other_fields: Callable[[], dict[str, list[str]]] = dict
    # A baseline keeps only the requests that it can score, so it has to say this.
    unscorable_share: float | None = None


@dataclass(frozen=True)
class Unscorable:
    cause: str
    requests: int
    problem: str
    remedy: str


def list_unscorable(requests: pl.DataFrame) -> list[Unscorable]:
    """The most frequent first."""
    causes = requests.select("cause", "problem", "remedy").drop_nulls().group_by(pl.all()).len("requests")
    return [
        Unscorable(**row)
        for row in causes.sort("requests", "cause", "remedy", descending=[True, False, False]).iter_rows(
            named=True
        )
    ]


def as_unscorable(
    requests: pl.DataFrame, where: pl.Expr, cause: str, problem: str, remedy: str
) -> pl.DataFrame:
    where = where & pl.col("cause").is_null()
    if not requests.select(where.any()).item():
        return requests
    changes = {"status": "unscorable", "cause": cause, "problem": problem, "remedy": remedy}
    return requests.with_columns(
        pl.when(where).then(pl.lit(value)).otherwise(name).alias(name) for name, value in changes.items()
    )


def has_caveat(code: str) -> pl.Expr:
    return pl.col("caveats").list.contains(code).fill_null(False)


@dataclass(frozen=True)
class Latency:
    p50: float
    p95: float
    p99: float

    @staticmethod
    def columns() -> list[pl.Expr]:
        return [
            pl.col("latency_ms").quantile(share / 100, "linear").alias(f"p{share}") for share in (50, 95, 99)
        ]

    @classmethod
    def of(cls, row: Mapping[str, float]) -> "Latency | None":
        return None if row["p50"] is None else cls(row["p50"], row["p95"], row["p99"])


def in_order(requests: pl.DataFrame) -> pl.DataFrame:
    return requests.sort("start", "trace_id", "span_id", maintain_order=True)


def day_of(column: str) -> pl.Expr:
    """In UTC."""
    return pl.from_epoch(column, "ns").dt.date()


def trace_name() -> pl.Expr:
    """What a report calls a query whose text it may not show. An agent's trace can have several."""
    again = pl.int_range(1, pl.len() + 1).over("trace_id")
    return (
        "trace "
        + pl.col("trace_id")
        + pl.when(again > 1).then(pl.format(" ({})", again)).otherwise(pl.lit(""))
    )
