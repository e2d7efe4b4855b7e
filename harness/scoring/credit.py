"""Settles what each slot earns, once, before any metric runs.

Every table has `q` and is summed by query:

- `evidence`: each relevant piece that was supplied, with its `rank`, `nth` (1 for the query's first),
  `position`, and `useful`, which is true once for each slot
- `gains`: the same for each piece with a positive grade, with its `gain`
- `ideal`: each piece with a positive grade at its best `position`, retrieved or not
- `judged`, `repeats`: the slots that have a label, or repeat an earlier result
- `slots`: the results themselves
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal, cast

import polars as pl

from harness.labels import Labels, marked
from harness.scoring.clues import repeated
from harness.scoring.judge import Judged
from harness.scoring.slots import Slots

TieOrder = Literal["given", "best", "worst"]
# The tables that need every slot within the cutoff, not only the labelled ones.
SLOT_TABLES = {"repeats", "slots"}
# More queries than this are credited a part at a time, as the tables take more space than the scores.
PART_QUERIES = 1 << 19


def count_within(*keys: str) -> pl.Expr:
    """1, 2, 3... in each stretch of rows with equal keys. Far cheaper than a window over many groups."""
    row = pl.int_range(pl.len(), dtype=pl.UInt32)
    return row + 1 - (row * _opens(*keys)).cum_max()


def places(rows: pl.Series, size: int) -> pl.Series:
    """For each number below `size`, where `rows` has it, or null."""
    return rows.clear(size).scatter(rows, pl.int_range(len(rows), dtype=pl.UInt32, eager=True))


def count_stretches(rows: pl.Series, size: int) -> pl.Series:
    """For each number below `size`, how often `rows` has it. Equal ones must lie together."""
    counts = rows.rle().struct.unnest()
    return pl.zeros(size, pl.UInt32, eager=True).scatter(counts["value"], counts["len"])


def _opens(*keys: str) -> pl.Expr:
    return pl.any_horizontal(pl.col(key).ne_missing(pl.col(key).shift()) for key in keys)


def _where(rows: pl.DataFrame, keeps: pl.Series) -> pl.DataFrame:
    return rows if keeps.all(ignore_nulls=False) else rows.filter(keeps)


@dataclass(frozen=True)
class Pieces:
    """The labels as pieces of evidence: a group is one piece, with the highest of its grades."""

    rows: pl.DataFrame
    min_grade: float
    queries: int
    # Where only some queries are asked about: for every `q`, whether it is one.
    wanted: pl.Series | None = None

    @classmethod
    def of(cls, labels: Labels, min_grade: float) -> "Pieces":
        rows = labels.rows.select("q", "grade", "group", gain="grade").with_row_index("label")
        if rows["group"].null_count() == rows.height:
            return cls(rows.drop("group").with_columns(piece="label"), min_grade, labels.queries.height)
        alone = pl.col("group").is_null()
        rows = rows.with_columns(
            piece=pl.when(alone).then("label").otherwise(pl.col("label").min().over("q", "group")),
            gain=pl.when(alone).then("grade").otherwise(pl.col("grade").max().over("q", "group")),
        )
        return cls(rows.drop("group"), min_grade, labels.queries.height)

    @cached_property
    def distinct(self) -> pl.DataFrame:
        leads = self.rows["label"] == self.rows["piece"]
        if self.wanted is not None:
            leads &= self.wanted.gather(self.rows["q"])
        return _where(self.rows.select("q", "gain"), leads)

    def count_relevant(self) -> pl.Series:
        """R for each query."""
        relevant = _where(self.distinct.select("q"), self.distinct["gain"] >= self.min_grade)
        return count_stretches(relevant["q"], self.queries)

    @cached_property
    def ideal(self) -> pl.DataFrame:
        pieces = _where(self.distinct, self.distinct["gain"] > 0)
        if pieces["gain"].min() != pieces["gain"].max():
            pieces = pieces.sort("q", "gain", descending=[False, True])
        return pieces.with_columns(position=count_within("q"))


@dataclass(frozen=True)
class Credit:
    pieces: Pieces
    source: Judged
    ties: TieOrder = "given"

    def parts(self, queries: pl.DataFrame) -> Iterator[tuple["Credit", pl.DataFrame]]:
        """`queries` in stretches, each with a credit that covers it."""
        if self.pieces.queries <= PART_QUERIES or queries.is_empty():
            yield self, queries
            return
        pieces, matches = self.pieces, self.source.matches
        for part in queries.iter_slices(PART_QUERIES):
            wanted = marked(part["q"], pieces.queries)
            first, last = part["q"].arg_min() or 0, part["q"].arg_max() or 0
            start = pieces.rows["q"].search_sorted(part["q"][first], "left")
            end = pieces.rows["q"].search_sorted(part["q"][last], "right")
            source = replace(
                self.source,
                matches=matches.filter(wanted.gather(matches["q"])),
                kept=Slots([(part["q"], partial(self.source.kept.of, wanted))]),
            )
            yield Credit(replace(pieces, rows=pieces.rows[start:end], wanted=wanted), source, self.ties), part

    def table(self, name: str) -> pl.DataFrame:
        table: pl.DataFrame = getattr(self, name)
        return table

    @cached_property
    def matches(self) -> pl.DataFrame:
        matches, rows = self.source.matches.rechunk(), self.pieces.rows
        first = rows["label"][0] if rows.height else 0
        return matches.hstack(rows.select("grade", "gain", "piece")[matches["label"] - first])

    @cached_property
    def evidence(self) -> pl.DataFrame:
        return self._supplied(
            _where(self.matches, self.matches["grade"] >= self.pieces.min_grade), graded=False
        )

    @cached_property
    def gains(self) -> pl.DataFrame:
        grade = self.matches["grade"]
        same_order = self.ties == "given" or self.matches["gain"].n_unique() == 1
        if same_order and (grade > 0).equals(grade >= self.pieces.min_grade):
            return self.evidence
        return self._supplied(self.matches.filter(grade > 0), graded=True)

    @property
    def ideal(self) -> pl.DataFrame:
        return self.pieces.ideal

    @property
    def judged(self) -> pl.DataFrame:
        return self.source.matches.filter(_opens("q", "rank"))

    @property
    def slots(self) -> pl.DataFrame:
        return self.source.slots

    @property
    def repeats(self) -> pl.DataFrame:
        return repeated(self.slots, "q")

    def _supplied(self, matches: pl.DataFrame, *, graded: bool) -> pl.DataFrame:
        """Each piece is credited once, at the first rank that supplies it."""
        pieces = matches if self.ties == "given" else _reorder_ties(matches, self.ties, graded=graded)
        if _has_repeats(pieces["piece"]):
            pieces = pieces.filter(pl.col("piece").is_first_distinct())
        pieces = pieces.select("q", "rank", "gain", useful=_opens("q", "rank"))
        if not pieces["useful"].all():
            pieces = pieces.sort("q", "rank", "gain", descending=[False, False, True])
        return pieces.with_columns(nth=count_within("q"), useful=_opens("q", "rank")).with_columns(
            position=pl.max_horizontal("rank", "nth")
        )


def _has_repeats(rows: pl.Series) -> bool:
    return not rows.is_empty() and marked(rows, cast(int, rows.max()) + 1).sum() < len(rows)


def _reorder_ties(matches: pl.DataFrame, order: TieOrder, *, graded: bool) -> pl.DataFrame:
    """Each piece at the rank it would have if its tie fell in the best or the worst order."""
    # Only the first tie to supply a piece matters. `copies` counts its results there that do.
    first_tie = matches.filter(pl.col("tie_first") == pl.col("tie_first").min().over("piece"))
    pieces = first_tie.with_columns(copies=pl.len().over("piece")).filter(pl.col("piece").is_first_distinct())
    tie, gain = ("q", "tie_first"), pl.col("gain") * graded
    slots = pieces.group_by(*tie, "tie_last", "rank").agg(
        worth=gain.sum(), pieces=pl.len(), copies=pl.col("copies").min()
    )
    if order == "best":
        slots = slots.sort(*tie, "worth", "pieces", descending=[False, False, True, True])
        moved = pl.col("tie_first") + count_within(*tie) - 1
    else:  # Filled from the tie's end; a piece's copies go together, and the piece with most goes first.
        slots = slots.sort(*tie, "worth", "pieces", "copies", descending=[False, False, True, True, False])
        taken = pl.col("copies").cum_sum().over(tie)
        moved = pl.max_horizontal("tie_first", pl.col("tie_last").cast(pl.Int64) + 1 - taken)
    moves = slots.select("q", "rank", moved=moved.cast(pl.UInt32))
    return pieces.join(moves, on=["q", "rank"]).with_columns(rank="moved").sort("q", "rank")
