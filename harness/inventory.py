"""What an export holds, before any score."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256

import polars as pl

from harness.errors import Notice
from harness.labels import Labels
from harness.scoring.matching import match, normalised
from harness.traffic import REQUEST_STATUSES, Latency, Traffic, Unscorable, in_order, list_unscorable

_LONGEST_EXAMPLE = 80


@dataclass(frozen=True)
class IdField:
    """From a sample of the documents."""

    path: str
    distinct: int
    example: str | None
    # How many of its values are labelled ids, if there are labels.
    labelled: int | None


@dataclass(frozen=True)
class Inventory:
    traffic: Traffic
    labels: Labels | None

    @cached_property
    def requests(self) -> pl.DataFrame:
        if self.labels:
            return in_order(match(self.traffic, self.labels))
        requests = in_order(self.traffic.requests)
        return requests.with_columns(wording=normalised(requests["query"]), is_covered=False)

    @property
    def counts(self) -> dict[str, int]:
        found = self.tally("status")
        return {"total": self.requests.height} | {status: found.get(status, 0) for status in REQUEST_STATUSES}

    def tally(self, column: str) -> dict[str, int]:
        """The most frequent first."""
        counts = self.requests[column].drop_nulls().value_counts(name="requests")
        return dict(counts.sort("requests", column, descending=[True, False]).iter_rows())

    @property
    def period(self) -> tuple[str, str] | None:
        times = self.requests.select(pl.from_epoch("start", "ns").drop_nulls()).to_series()
        return (f"{times[0]:%Y-%m-%dT%H:%M:%S}Z", f"{times[-1]:%Y-%m-%dT%H:%M:%S}Z") if len(times) else None

    @property
    def queries(self) -> int:
        return self.requests["wording"].drop_nulls().n_unique()

    @property
    def coverage(self) -> float | None:
        return int(self.requests["is_covered"].sum()) / self.requests.height if self.labels else None

    @property
    def latency_ms(self) -> Latency | None:
        return Latency.of(self.requests.select(Latency.columns()).row(0, named=True))

    @property
    def unscorable(self) -> list[Unscorable]:
        return list_unscorable(self.requests)

    @property
    def notices(self) -> list[Notice]:
        return list(self.traffic.notices)

    @cached_property
    def id_fields(self) -> list[IdField]:
        fields = [self._id_field(path, values) for path, values in self.traffic.fields.items()]
        return sorted(fields, key=lambda each: (-(each.labelled or 0), -each.distinct, each.path))

    def _id_field(self, path: str, values: Collection[str]) -> IdField:
        given = pl.Series(sorted(values), dtype=pl.String)
        # Metadata may repeat the query, or hold other private text.
        is_private = given.is_in(self.requests["query"].implode()).any()
        examples = given.filter(given.str.contains(rf"^\S{{1,{_LONGEST_EXAMPLE}}}$") & (not is_private))
        labelled = (
            int(given.is_in(self.labels.rows["doc_id"].drop_nulls().implode()).sum()) if self.labels else None
        )
        return IdField(path, len(given), next(iter(examples), None), labelled)

    def listing(self) -> pl.DataFrame:
        """A row for each request, with its private text."""
        time = pl.from_epoch("start", "ns").dt.strftime("%Y-%m-%dT%H:%M:%S%.6fZ")
        named = (
            [self.labels.queries["query_id"].gather(self.requests["q"]).fill_null(self.requests["query_id"])]
            if self.labels
            else []
        )
        return self.requests.with_columns(*named, time=time).select(
            *(
                "trace_id",
                "span_id",
                "time",
                "service",
                "span",
                "stage",
                "query",
                "query_id",
                "status",
                "ids",
            ),
            *("earlier_ids", "top_k", "latency_ms", "cause", "error"),
        )

    def unlabelled(self, most: int) -> pl.DataFrame:
        """The most frequent queries that the labels lack, as labels that want only their `doc_id`.

        What was retrieved is no label, so it is left to the trace.
        """
        lacking = self.requests.filter(
            ~pl.col("is_covered"), pl.col("cause").ne_missing("ambiguous-query")
        ).drop_nulls("wording")
        queries = lacking.group_by("wording").agg(
            pl.col("query").first(), pl.col("trace_id").last(), requests=pl.len()
        )
        top = queries.sort("requests", "wording", descending=[True, False]).head(most)
        ids = pl.Series(
            [f"p-{sha256(text.encode()).hexdigest()[:10]}" for text in top["wording"]], dtype=pl.String
        )
        if self.labels:  # The queries file may already list one.
            ids = (
                self.labels.queries["query_id"]
                .gather(self.labels.find_by_text(top["query"])["q"])
                .fill_null(ids)
            )
        return top.select(
            ids.alias("query_id"), "query", pl.lit(None, pl.String).alias("doc_id"), "requests", "trace_id"
        )
