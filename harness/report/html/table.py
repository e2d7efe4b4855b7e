"""The query table's data, for table.js. Past its limits it keeps the rows that matter most."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from harness.phrases import count
from harness.report.html.lists import MARKS, clipped, evidence_of, results_of
from harness.report.html.packing import pack
from harness.scoring.causes import CAUSES
from harness.scoring.measures import Measure
from harness.scoring.notices import under_ceiling
from harness.scoring.scores import Scores

if TYPE_CHECKING:
    from harness.comparison import Pair

MOST_ROWS = 10_000
# For all tables of a page together. The rest of a page is a few hundred kilobytes.
MOST_BYTES = 9_000_000
_ID, _QUERY, _ERROR = 120, 400, 300


@dataclass(frozen=True)
class QueryTable:
    scores: Scores
    pair: "Pair | None" = None
    # Positions among the queries that count, to come before all others.
    culprits: Sequence[int] = ()

    @cached_property
    def measures(self) -> list[Measure]:
        return [each.at(self.pair.k) for each in self.pair.measures] if self.pair else self.scores.measures

    @cached_property
    def lead(self) -> Measure:
        return self.pair.lead.at(self.pair.k) if self.pair else self.scores.lead or self.measures[0]

    @cached_property
    def rows(self) -> pl.DataFrame:
        """Those that break a rule, the lost, the changed, the worst, and last those that do not count."""
        scores, lead = self.scores, self.lead.at(self.scores.settings.k)
        counted = scores.counted.with_row_index("position").with_columns(lost=False, urgency=None)
        if pair := self.pair:
            first = [
                pl.Series(self.culprits),
                pair.moved.filter(pair.moved.is_in(pair.fell.implode())),
                pair.moved,
            ]
            order = pl.concat(each.cast(pl.UInt32) for each in first).unique(maintain_order=True)
            counted = counted.with_columns(
                lost=pl.col("position").is_in(pair.lost.cast(pl.UInt32).implode()),
                urgency=order.clear(counted.height).scatter(order, pl.int_range(len(order), eager=True)),
            )
        share = pl.col(lead.key) / (pl.col(lead.ceiling_key) if lead.ceiling_key else 1)
        by = [
            pl.col("urgency").cast(pl.Int64).fill_null(counted.height),
            pl.col("status") != "error",
            pl.when(pl.col("relevant") > 0).then(share).fill_nan(None).fill_null(np.inf),
            -pl.col("relevant").cast(pl.Int64),
            "position",
        ]
        others = scores.rows.filter(~pl.col("counted")).sort("status", maintain_order=True)
        rows = pl.concat([counted.bottom_k(MOST_ROWS, by=by).sort(by), others], how="diagonal_relaxed")
        return scores.with_causes(rows.head(MOST_ROWS)).with_row_index("row")

    def encode(self, room: int) -> tuple[str, str]:
        """The JSON in at most `room` bytes, and a sentence on what it lacks."""
        now = results_of(self.scores, self.rows)
        lists = {"now": now, "evidence": evidence_of(self.scores, self.rows)}
        if self.pair:
            lists["was"] = results_of(self.pair.baseline, self._baseline_rows)
        summaries, grades = self._summaries(now, lists["evidence"]), self.scores.labels.rows["grade"]
        packed = pack(summaries, lists, room)
        about = {
            "metrics": [measure.key for measure in self.measures],
            "lead": self.measures.index(self.lead),
            "fields": summaries.columns,
            "marks": MARKS,
            "isQuality": [measure.metric.is_quality for measure in self.measures],
            "isPair": self.pair is not None,
            "isGraded": grades.filter(grades > 0).n_unique() > 1,
            "causes": {code: cause.words for code, cause in CAUSES.items()},
        }
        return f"{json.dumps(about)[:-1]},{packed.json}}}", self._note(
            packed.rows, packed.listed, packed.with_text
        )

    @cached_property
    def _baseline_rows(self) -> pl.DataFrame:
        assert self.pair
        return self.rows.select("row", "q").join(self.pair.baseline.rows, on="q")

    def _summaries(self, results: pl.DataFrame, evidence: pl.DataFrame) -> pl.DataFrame:
        scores, rows = self.scores, self.rows
        own = [measure.at(scores.settings.k) for measure in self.measures]
        marks = results.group_by("row").agg(unjudged=pl.col("is_unjudged").sum())
        found = evidence.filter("has_hit")["row"]
        rows = rows.join(marks, on="row", how="left", maintain_order="left")
        ceilings = [pl.col(each.ceiling_key) if each.ceiling_key else pl.lit(None) for each in own]
        columns: dict[str, Any] = {
            "id": clipped(pl.col("query_id"), _ID),
            "text": pl.when(pl.col("query") != pl.col("query_id")).then(clipped(pl.col("query"), _QUERY)),
            "tags": "tags",
            "status": pl.col("status").cast(pl.String),
            "counted": "counted",
            **{name: name for name in ("k", "relevant", "returned", "unjudged", "lost")},
            "now": _listed(pl.col(each.key) for each in own),
            "ceilings": _listed(ceilings),
            "capped": pl.any_horizontal(False, *(under_ceiling(each) for each in own if each.ceiling_key)),
            "noHit": pl.col("counted") & (pl.col("relevant") > 0) & ~pl.col("row").is_in(found.implode()),
            "cause": pl.col("cause").cast(pl.String),
            "foundAt": "found_at",
            "error": clipped(pl.col("error"), _ERROR),
        }
        if scores.traffic:
            columns |= {"requests": "requests", "trace": clipped(pl.col("trace_id"), _ID)}
        if self.pair:
            keys = [each.at(self.pair.baseline.settings.k).key for each in self.measures]
            was = self._baseline_rows.select(
                "row", was=_listed(map(pl.col, keys)), wasStatus=pl.col("status").cast(pl.String), wasK="k"
            )
            rows = rows.join(was, on="row", how="left", maintain_order="left")
            moved = pl.Series(self.pair.differences(self.pair.lead)).gather(rows["position"])
            columns |= {"was": "was", "wasStatus": "wasStatus", "wasK": "wasK", "moved": moved.sign()}
        return rows.select(**columns)

    def _note(self, rows: int, listed: int, with_text: int) -> str:
        total, first = (
            self.scores.rows.height,
            "the lost, the changed and the worst" if self.pair else "the worst",
        )
        notes = [
            f"This table has the {rows:,} that matter most of {count(total, 'query')}: {first} come first. "
            "The figures above cover them all."
        ] * (rows < total)
        notes += [f"To keep the file small, only the first {listed:,} open to their results."] * (
            listed < rows
        )
        notes += [f"To keep the file small, only the first {with_text:,} show passages."] * (
            with_text < listed
        )
        return " ".join(
            [*notes, "--per-query with JSON or CSV has every query."] if listed < total else notes
        )


def _listed(values: Iterable[pl.Expr]) -> pl.Expr:
    return pl.concat_list(value.cast(pl.Float64).round(4) for value in values)
