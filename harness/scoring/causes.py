"""The likely cause of each miss: evidence that is not in the top k, although a slot there earns nothing."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from harness.errors import InputError
from harness.labels import Labels, marked
from harness.scoring.credit import Credit, count_stretches, count_within, places
from harness.scoring.judge import Judged


@dataclass(frozen=True)
class Cause:
    code: str
    words: str
    next_step: str


# The surest and the easiest to mend come first.
CAUSES = {
    cause.code: cause
    for cause in (
        Cause("error", "failed", "Mend the error, or allow more time or retries."),
        Cause(
            "missing", "absent from the results", "Answer every query of the suite, under the suite's ids."
        ),
        Cause("empty", "nothing was returned", "Look at filters and score thresholds."),
        Cause(
            "not_in_corpus", "no longer in the corpus", "Restore it, or mend the labels: see harness check."
        ),
        Cause("reranker", "dropped by the reranker", "Keep more after reranking, or try another reranker."),
        Cause("repeats", "crowded out by repeats", "Drop duplicates, or limit the chunks from one document."),
        Cause("just_below_k", "found just below k", "Raise k, or add a reranker."),
        Cause(
            "wrong_chunk", "right document, wrong chunk", "Try larger chunks, overlap, or their neighbours."
        ),
        Cause("far_below_k", "found far below k", "Rerank a longer list, or improve the first stage."),
        Cause("never_retrieved", "never retrieved", "Try hybrid search, query rewriting or another model."),
    )
}
CAUSE = pl.Enum(list(CAUSES))
# Evidence is "just below" k down to twice k, or this many ranks further if that is more.
_NEAR = 10
_RANK, _K = pl.col("rank"), pl.col("k")


@dataclass(frozen=True)
class Trail:
    """Where the evidence turned up. In traces each request is a query here, with labels of its own."""

    labels: Labels
    credit: Credit
    # `q`, `status`, `relevant`, `returned`, and the `k` that misses are told at: null for the whole list.
    queries: pl.DataFrame
    # Reads the run again for the text of some queries' results, down to a rank. Traces keep theirs private.
    read_texts: Callable[[pl.Series, int], pl.DataFrame] | None = None
    # The same queries, asked for more results.
    deeper: Judged | None = None
    # The `label` and `rank` of the matches before reranking.
    earlier: pl.DataFrame | None = None

    @cached_property
    def causes(self) -> pl.DataFrame:
        """For each query with a miss: its `cause`, the rank it was `found_at`, and whether it `has_hit`."""
        return pl.concat(
            replace(self, credit=credit, queries=queries)._likeliest()
            for credit, queries in self.credit.parts(self.queries)
        )

    def _likeliest(self) -> pl.DataFrame:
        q, evidence = self.queries["q"], self._useful
        found, useful = (self._count(rows["q"]).gather(q) for rows in (evidence, evidence.filter("useful")))
        queries = self.queries.select("q", "relevant", "k").with_columns(found=found, useful=useful)
        queries = queries.filter(
            pl.col("found") < pl.col("relevant"), (pl.col("useful") < _K).fill_null(True)
        )
        queries = queries.select("q", room=_K - pl.col("useful"), has_hit=pl.col("found") > 0)
        missed = self.pieces(queries["q"]).select("q", "cause", "found_at").drop_nulls("cause")
        return likeliest(missed.join(queries, on="q")).select("q", "cause", "found_at", "has_hit")

    def _count(self, q: pl.Series) -> pl.Series:
        return count_stretches(q, self.credit.pieces.queries)

    def _about(self, q: pl.Series, *columns: str) -> pl.DataFrame:
        """Null for a query that is not among `queries`."""
        return self.queries.select(columns)[self._places.gather(q)]

    @cached_property
    def _places(self) -> pl.Series:
        return places(self.queries["q"], self.credit.pieces.queries)

    def results(self, q: pl.Series, depth: int) -> pl.DataFrame:
        """These queries' first results as they were scored, with their text if the run still has it."""
        slots = self.credit.source.kept.of(marked(q, self.credit.pieces.queries)).filter(depth >= _RANK)
        if not self.read_texts or "text" in slots.columns or "chars" not in slots.columns:
            return slots if self.read_texts else slots.drop("text", strict=False)
        try:
            return slots.join(self.read_texts(q, depth), on=["q", "rank", "id"], how="left")
        except InputError:  # Its file may be gone by now.
            return slots

    def pieces(self, q: pl.Series) -> pl.DataFrame:
        """These queries' evidence: a `label` for each piece, and where that is not in the top k, why."""
        pieces, source = self.credit.pieces, self.deeper or self.credit.source
        wanted = marked(q, pieces.queries) & self._places.is_not_null()
        rows = pieces.rows.filter(
            wanted.gather(pieces.rows["q"]) & (pieces.rows["grade"] >= pieces.min_grade)
        )
        labels = rows["label"]
        rows = rows.with_columns(
            first_call=self._first_ranks(self.credit.source.matches, labels),
            deeper=self._first_ranks(self.deeper.matches if self.deeper else None, labels),
            earlier=self._first_ranks(self.earlier, labels),
            neighbour=self._first_ranks(self.credit.source.clues.neighbours, labels),
            is_gone=self.labels.is_gone.gather(labels),
        )
        if (rows["label"] != rows["piece"]).any():  # Any of a group's labels would do.
            ranks = pl.col("first_call", "deeper", "earlier", "neighbour").min()
            rows = rows.group_by("q", "piece").agg(
                pl.col("label").sort_by("first_call", "deeper", "label", nulls_last=True).first(),
                pl.col("grade").max(),
                pl.col("is_gone").all(),
                ranks,
            )
        rows = rows.hstack(self._about(rows["q"], "status", "k", "returned"))
        rows = rows.with_columns(rank=pl.coalesce("first_call", "deeper"))
        if self.deeper:
            longer = self.deeper.queries.select("q", longer="returned")
            rows = rows.join(longer, on="q", how="left").with_columns(pl.max_horizontal("returned", "longer"))
        rows = self._with_waste(rows, source.clues.repeats)
        is_found = pl.col("first_call") <= _K.fill_null(pl.col("first_call"))
        return rows.select(
            "q",
            "label",
            "grade",
            "earlier",
            "piece",
            cause=pl.when(~is_found.fill_null(False)).then(_cause()),
            found_at=_RANK,
        )

    @cached_property
    def _useful(self) -> pl.DataFrame:
        """The evidence within k."""
        evidence = self.credit.evidence.select("q", "rank", "useful")
        return evidence.filter((evidence["rank"] <= self._about(evidence["q"], "k")["k"]).fill_null(True))

    def _first_ranks(self, matches: pl.DataFrame | None, labels: pl.Series) -> pl.Series:
        if matches is None or matches.is_empty():
            return labels.clear(len(labels))
        size = self.labels.rows.height
        matches = matches.select("label", "rank").filter(marked(labels, size).gather(matches["label"]))
        first = matches.group_by("label").agg(_RANK.min())
        return first["rank"].clear(size).scatter(first["label"], first["rank"]).gather(labels)

    def _with_waste(self, pieces: pl.DataFrame, repeats: pl.DataFrame) -> pl.DataFrame:
        """Adds how many repeats that earn nothing lie above each piece, or in its list if it is not there."""
        if repeats.is_empty():
            return pieces.with_columns(wasted=0)
        wasted = repeats.join(self._useful, on=["q", "rank"], how="anti").sort("rank")
        wasted = wasted.select("q", at="rank", wasted=pl.int_range(1, pl.len() + 1).over("q"))
        pieces = pieces.with_columns(at=pl.coalesce(_RANK - 1, "returned")).sort("at")
        counted = pieces.join_asof(wasted, on="at", by="q", check_sortedness=False)
        return counted.with_columns(pl.col("wasted").fill_null(0))


def _cause() -> pl.Expr:
    status, wasted, is_absent = pl.col("status"), pl.col("wasted"), _RANK.is_null()
    has_neighbour = (pl.col("neighbour") <= _K.fill_null(pl.col("neighbour"))).fill_null(False)
    # Without repeats, it would be in the top k; or the list is too short to say what would.
    has_room = pl.when(is_absent).then(pl.col("returned") - wasted < _K).otherwise(_RANK - wasted <= _K)
    rules = {
        "error": status == "error",
        "missing": status == "missing",
        "reranker": pl.col("earlier").is_not_null() & (is_absent | (pl.col("earlier") <= _K)),
        "not_in_corpus": pl.col("is_gone") & is_absent,
        "empty": status == "empty",
        # Fewer chunks of its own document would not bring it in.
        "repeats": (wasted > 0) & has_room & ~has_neighbour,
        "just_below_k": pl.max_horizontal(2 * _K, _K + _NEAR) >= _RANK,
        "wrong_chunk": has_neighbour,
        "far_below_k": ~is_absent,
    }
    cause = pl.lit("never_retrieved", CAUSE)
    for code, applies in reversed(rules.items()):
        cause = pl.when(applies).then(pl.lit(code, CAUSE)).otherwise(cause)
    return cause


def likeliest(missed: pl.DataFrame) -> pl.DataFrame:
    """For each `q`, a piece with the most frequent cause among those that would best fill its `room`."""
    missed = missed.sort("q", "cause", "found_at", nulls_last=True)
    missed = missed.filter((count_within("q") <= pl.col("room")).fill_null(True))
    sizes = (
        missed.select(pl.col("q").cast(pl.UInt64) * len(CAUSES) + pl.col("cause").to_physical())
        .to_series()
        .rle()
    )
    sizes = sizes.struct.field("len")
    firsts = missed[sizes.cum_sum() - sizes].with_columns(size=sizes)
    firsts = firsts.sort("q", "size", descending=[False, True], maintain_order=True)
    return firsts.filter(count_within("q") == 1)


def tally(causes: pl.Series) -> dict[str, int]:
    """The most frequent first."""
    found = dict(causes.drop_nulls().value_counts().iter_rows())
    return {code: found[code] for code in sorted(filter(found.get, CAUSES), key=lambda code: -found[code])}


def describe(cause: str, found_at: int | None, k: int | None) -> str:
    if found_at is None:
        return CAUSES[cause].words
    if k and found_at <= k:
        return f"found only when more results are asked for, at rank {found_at:,}"
    return f"{CAUSES[cause].words}, at rank {found_at:,}"
