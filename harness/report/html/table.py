"""The query table's data, for table.js. Past its limits it keeps the rows that matter most."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from harness.phrases import count
from harness.report.html.lists import (
    MARKS,
    clipped,
    clipped_id,
    count_unjudged,
    evidence_of,
    results_of,
    with_text_of,
)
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
_QUERY, _ERROR = 400, 300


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
        rows = scores.with_causes(rows.head(MOST_ROWS)).with_columns(has_miss=pl.col("cause").is_not_null())
        return (pair.with_causes(rows) if pair else rows).with_row_index("row")

    def encode(self, room: int) -> tuple[str, str]:
        """The JSON in at most `room` bytes, and a sentence on what it lacks."""
        now = results_of(self.scores, self.rows)
        lists = {"now": now, "evidence": evidence_of(self.scores, self.rows)}
        if self.pair:
            lists["was"] = with_text_of(now, results_of(self.pair.baseline, self._baseline_rows))
        summaries, grades = self._summaries(), self.scores.labels.rows["grade"]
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
        note = self._note(packed.rows, packed.listed, packed.with_text)
        return f"{json.dumps(about)[:-1]},{packed.json}}}", note

    @cached_property
    def _baseline_rows(self) -> pl.DataFrame:
        assert self.pair
        return self.rows.select("row", "q").join(self.pair.baseline.rows, on="q")

    def _summaries(self) -> pl.DataFrame:
        scores, rows = self.scores, self.rows
        own = [measure.at(scores.settings.k) for measure in self.measures]
        rows = rows.join(count_unjudged(scores, rows), on="row", how="left", maintain_order="left")
        if not scores.traffic:
            hits = scores.trail.causes.select("q", "has_hit")
            rows = rows.join(hits, on="q", how="left", maintain_order="left")
        ceilings = [pl.col(each.ceiling_key) if each.ceiling_key else pl.lit(None) for each in own]
        columns: dict[str, Any] = {
            "id": clipped_id(pl.col("query_id")),
            "text": pl.when(pl.col("query") != pl.col("query_id")).then(clipped(pl.col("query"), _QUERY)),
            "tags": "tags",
            "status": pl.col("status").cast(pl.String),
            "counted": "counted",
            **{name: name for name in ("k", "relevant", "returned", "unjudged", "lost")},
            "now": _listed(pl.col(each.key) for each in own),
            "ceilings": _listed(ceilings),
            "capped": pl.any_horizontal(False, *(under_ceiling(each) for each in own if each.ceiling_key)),
            "noHit": ~pl.col("has_hit").fill_null(True),
            "hasMiss": "has_miss",
            "cause": pl.col("cause").cast(pl.String),
            "foundAt": "found_at",
            "error": clipped(pl.col("error"), _ERROR),
        }
        if scores.traffic:
            columns |= {"requests": "requests", "missed": "missed", "trace": clipped_id(pl.col("trace_id"))}
        if self.pair:
            keys = [each.at(self.pair.baseline.settings.k).key for each in self.measures]
            was = self._baseline_rows.select(
                "row", was=_listed(map(pl.col, keys)), wasStatus=pl.col("status").cast(pl.String)
            )
            rows = rows.join(was, on="row", how="left", maintain_order="left")
            # The scores are rounded, so they cannot tell a small change from none.
            signs = (pl.Series(self.pair.differences(each)).sign() for each in self.pair.measures)
            moves = pl.concat_list(pl.lit(each.cast(pl.Int8).gather(rows["position"])) for each in signs)
            columns |= {"was": "was", "wasStatus": "wasStatus", "moves": moves}
        return rows.select(**columns)

    def _note(self, rows: int, listed: int, with_text: int) -> str:
        total, notes = self.scores.rows.height, []
        if rows < total:
            first = "the lost, the fallen, the risen, then the worst" if self.pair else "the worst"
            notes += [
                f"This table has the {rows:,} that matter most of {count(total, 'query')}: {first}.",
                "Its filters count only these, and the figures above cover them all.",
            ]
        if listed < rows:
            notes.append(f"To keep the file small, only the first {listed:,} open to their results.")
        if with_text < listed:
            notes.append(f"To keep the file small, only the first {with_text:,} show passages.")
        if listed < total:
            notes.append("--per-query with JSON or CSV has every query.")
        return " ".join(notes)


def _listed(values: Iterable[pl.Expr]) -> pl.Expr:
    return pl.concat_list(value.cast(pl.Float64).round(4) for value in values)
