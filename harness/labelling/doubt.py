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

from harness.chunk_ids import names_documents
from harness.comparison import Pair
from harness.errors import Notice
from harness.labelling.unjudged import top_results
from harness.labels import Labels, marked
from harness.phrases import count
from harness.runs import Run
from harness.scoring.judge import as_run, judge
from harness.scoring.scores import Scores
from harness.significance import ALPHA
from harness.stats import TOLERANCE
from harness.traffic import Traffic

CODE = "unjudged-could-decide"
NEXT_STEP = "List them for labelling with harness labels pool."
# Whose unjudged results are taken for relevant: those that one side ranks higher, or all the candidate's.
Favour = Literal["baseline", "candidate", "all"]
Sides = Sequence[Run | Traffic]
Rescore = Callable[[Labels, Sides], Pair]
_K = pl.col("k").max()
_FAVOURED = {
    "baseline": "that the baseline ranks higher",
    "candidate": "that the candidate ranks higher",
    "all": "that the candidate returns",
}


@dataclass(frozen=True)
class Doubt:
    pair: Pair
    runs: Sides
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
                yield words, self.rescore(replace(scores.labels, rows=labels), self._tops)

    @cached_property
    def _tops(self) -> Sides:
        sides = self.pair.baseline, self.pair.candidate
        return [_top(run, scores) for run, scores in zip(self.runs, sides, strict=True)]

    @cached_property
    def _unjudged(self) -> pl.DataFrame:
        """For the queries that count, each result with no label, at its first rank `before` and `after`."""
        scores = self.pair.candidate
        labels, sides = scores.labels, (self.pair.baseline, scores)
        tops = [
            top_results(run, labels, self.pair.depth or side.rows.select(_K).item() or side.shown, None).slots
            for run, side in zip(self._tops, sides, strict=True)
        ]
        # Labels of whole documents would gain whole documents.
        labelled = labels.rows["doc_id"].filter(~labels.is_quote)
        by_document = names_documents(labelled, pl.concat(top.select("id", "doc_id") for top in tops))
        counts = marked(scores.counted["q"], labels.queries.height)
        key = pl.coalesce("doc_id", "id") if by_document else pl.col("id")
        ranks = (
            top.filter(~pl.col("is_judged"), counts.gather(top["q"]))
            .select("q", key.alias("doc_id"), pl.col("rank").cast(pl.Float32).alias(name))
            .drop_nulls()
            for top, name in zip(tops, ("before", "after"), strict=True)
        )
        return pl.concat(ranks, how="diagonal").lazy().group_by("q", "doc_id").min().collect()


def _top(run: Run | Traffic, scores: Scores) -> Run | Traffic:
    """As much of the run as its measures look at, so that it is not read for each supposition."""
    if not isinstance(run, Run) or run.deeper:
        return run
    judged = scores.trail.credit.source
    longest = judged.queries.select(pl.col("returned").max()).item()
    depth = max(each.cutoff if isinstance(each.cutoff, int) else longest for each in scores.measures)
    if not (judged.matches["rank"] <= depth).any():  # Its ids would seem not to be the labels'.
        return run
    if min(depth, longest) > scores.shown:
        if depth >= longest:  # A copy would be no smaller.
            return run
        judged = judge(run, scores.labels, depth)
    return as_run(judged, run.name, scores.labels.queries.height)


def in_comparison(doubt: Doubt) -> list[Notice]:
    """A change could go the other way, or one that is significant could cease to be."""
    pair = doubt.pair
    changes = {each: pair.change(each) for each in pair.measures if each.metric.is_quality}
    favours: list[Favour] = ["candidate"] * any(each.change <= 0 for each in changes.values())
    favours += ["baseline"] * any(each.change >= 0 for each in changes.values())
    for words, supposed in doubt.suppose(favours):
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
