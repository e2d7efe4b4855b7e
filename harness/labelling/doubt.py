"""Whether results that nobody has labelled could turn a comparison.

Both runs are scored again on labels that take one side's unjudged results for relevant. So a warning always
has a labelling that bears it out.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from harness.comparison import Pair
from harness.errors import Notice, Origin
from harness.labels import Labels
from harness.phrases import count
from harness.runs import Batch
from harness.scoring.judge import judge_batch
from harness.scoring.scores import Scores
from harness.significance import ALPHA
from harness.stats import TOLERANCE

CODE = "unjudged-could-decide"
NEXT_STEP = "List them for labelling with harness labels pool."
# Whose unjudged results are taken for relevant: those that one side ranks higher, or all the candidate's.
Favour = Literal["baseline", "candidate", "all"]
Rescore = Callable[[Labels], Pair]
_FAVOURED = {
    "baseline": "that the baseline ranks higher",
    "candidate": "that the candidate ranks higher",
    "all": "that the candidate returns",
}


@dataclass(frozen=True)
class Doubt:
    pair: Pair
    rescore: Rescore

    def suppose(self, favours: Sequence[Favour]) -> Iterator[tuple[str, Pair]]:
        """Each supposition in words, and the pair under it.

        Labels with no negatives name only what is relevant, so there nothing counts as unjudged.
        """
        scores = self.pair.candidate
        grades = scores.labels.rows["grade"]
        if not (grades < scores.settings.min_grade).any():
            return
        before, after = pl.col("before").fill_null(np.inf), pl.col("after").fill_null(np.inf)
        chosen = {"baseline": before < after, "candidate": after < before, "all": after.is_finite()}
        for favour in favours:
            if (rows := self._unjudged.filter(chosen[favour])).height:
                added = rows.select("q", "doc_id", grade=pl.lit(grades.max(), pl.Float64))
                labels = pl.concat([scores.labels.rows, added], how="diagonal").sort("q", maintain_order=True)
                words = f"the {count(rows.height, 'unjudged result')} {_FAVOURED[favour]} were relevant"
                yield words, self.rescore(replace(scores.labels, rows=labels))

    @cached_property
    def _unjudged(self) -> pl.DataFrame:
        sides, labels = (self.pair.baseline, self.pair.candidate), self.pair.candidate.labels
        # Labels of whole documents would gain whole documents.
        labelled = labels.rows["doc_id"].filter(~labels.is_quote).implode()
        by_document = any(
            "doc_id" in side.slots and side.slots["doc_id"].is_in(labelled).any() for side in sides
        )
        before, after = (
            _unjudged(side, self.pair.depth, by_document).rename({"rank": name})
            for side, name in zip(sides, ("before", "after"), strict=True)
        )
        return before.join(after, on=["q", "doc_id"], how="full", coalesce=True)


def in_comparison(pair: Pair, rescore: Rescore) -> list[Notice]:
    """A change could go the other way, or one that is significant could cease to be."""
    changes = {each: pair.change(each) for each in pair.measures if each.metric.is_quality}
    favours: list[Favour] = ["candidate"] * any(each.change <= 0 for each in changes.values())
    favours += ["baseline"] * any(each.change >= 0 for each in changes.values())
    for words, supposed in Doubt(pair, rescore).suppose(favours):
        for measure, now in changes.items():
            mean = float(supposed.differences(measure).mean())
            turns = abs(mean) > TOLERANCE and mean * now.change <= 0
            if turns or now.p_sign_flip <= ALPHA < supposed.change(measure).p_sign_flip:
                message = (
                    f"Unjudged results could turn this comparison. {now.metric} changed by "
                    f"{now.change:+.4f}; if {words}, it would be {mean:+z.4f}"
                    f"{'' if turns else ', which could be chance'}. {NEXT_STEP}"
                )
                return [Notice(CODE, message)]
    return []


def _unjudged(scores: Scores, depth: int | None, by_document: bool) -> pl.DataFrame:
    """For the queries that count, the first `rank` of each `doc_id` that has no label."""
    queries = scores.labels.queries
    slots = scores.slots.join(scores.counted.select("q", "k"), on="q").filter(
        pl.col("rank") <= (pl.col("k").fill_null(scores.shown) if depth is None else depth)
    )
    batch = Batch(Origin(scores.name), queries, slots.drop("k").rename({"q": "entry"}))
    q = pl.int_range(queries.height, dtype=pl.UInt32, eager=True)
    matches = judge_batch(batch, q, scores.labels, None).matches
    slots = slots.join(matches, on=["q", "rank"], how="anti")
    name = pl.coalesce("doc_id", "id") if by_document and "doc_id" in slots else pl.col("id")
    return slots.group_by("q", doc_id=name).agg(pl.col("rank").min().cast(pl.Float64)).drop_nulls()
