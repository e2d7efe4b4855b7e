"""Two sources of labels side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from pathlib import Path

import polars as pl

from harness.errors import InputError, Notice
from harness.formats.table import Table
from harness.labelling.kappa import Kappa, cohens_kappa
from harness.labels import Labels, label_name
from harness.phrases import count, some
from harness.provenance import Measured, is_from_model

SIDES = ("first", "second")
_MOST_GRADES = 101
_FEW_QUERIES = 10


@dataclass(frozen=True)
class Side:
    labels: Labels
    min_grade: float
    # Rows with a blank grade, which are no labels.
    unjudged: int = 0
    # Set where `labels` only name a sheet's rows, and cannot score a run.
    sheet: Table | None = None

    @cached_property
    def pairs(self) -> pl.DataFrame:
        """`query_id`, `query`, `doc_id`, `grade` and `source`. A quote's `doc_id` is its whole name."""
        rows = self.labels.rows
        if self.labels.has_quotes:
            rows = rows.with_columns(doc_id=pl.Series(list(map(label_name, rows.iter_rows(named=True)))))
        queries = self.labels.queries.select("query_id", "query")[rows["q"]]
        pairs = queries.hstack(rows.select("doc_id", "grade", "source"))
        if not (self.labels.has_quotes or rows["group"].count()):  # Only those can repeat a name.
            return pairs
        return pairs.unique(["query_id", "doc_id"], keep="first", maintain_order=True)


@dataclass(frozen=True)
class Ranking:
    """The runs' means of one metric, under each side's labels."""

    metric: str
    runs: Sequence[str]
    first: Sequence[float]
    second: Sequence[float]

    @cached_property
    def _orders(self) -> list[tuple[str, str, int, int]]:
        """Each two runs, and on each side whether the one is above (1), level with or below the other."""

        def sign(change: float) -> int:
            return (round(change, 9) > 0) - (round(change, 9) < 0)

        return [
            (one[0], other[0], sign(one[1] - other[1]), sign(one[2] - other[2]))
            for one, other in combinations(zip(self.runs, self.first, self.second, strict=True), 2)
        ]

    @property
    def tau(self) -> float | None:
        """Kendall's tau-b. None if a side ties all the runs."""
        untied = sum(abs(each[2]) for each in self._orders) * sum(abs(each[3]) for each in self._orders)
        return sum(ours * theirs for *_, ours, theirs in self._orders) / untied**0.5 if untied else None

    @property
    def swaps(self) -> list[tuple[str, str]]:
        """The run that the first side prefers, and the one that the second prefers to it."""
        return [(a, b) if ours > 0 else (b, a) for a, b, ours, theirs in self._orders if ours * theirs < 0]


@dataclass(frozen=True)
class Agreement:
    """`pairs` has those that both sides grade: `query_id`, `query`, `doc_id`, `first` and `second` (the
    grades), `first_source` and `second_source`."""

    sides: tuple[Side, Side]
    pairs: pl.DataFrame
    rankings: Sequence[Ranking] = ()
    run_notices: Sequence[Notice] = ()

    @classmethod
    def of(cls, first: Side, second: Side) -> "Agreement":
        ours, theirs = (
            side.pairs.rename({"grade": name, "source": f"{name}_source"})
            for name, side in zip(SIDES, (first, second), strict=True)
        )
        pairs = ours.join(theirs, on=["query_id", "doc_id"], maintain_order="left")
        if pairs.is_empty():
            examples = [some(each.select("query_id", "doc_id").head(2).rows()) for each in (ours, theirs)]
            raise InputError(
                f"no query and document is graded in both: {first.labels.name} has {examples[0]}, "
                f"and {second.labels.name} has {examples[1]}",
                hint="Check the ids. To have a model grade what people did, use labels judge --all -o FILE.",
            )
        for name, side in zip(SIDES, (first, second), strict=True):
            if (grades := pairs[name].n_unique()) > _MOST_GRADES:
                raise InputError(
                    f"it has {grades:,} different grades, and kappa needs a few",
                    place=side.labels.name,
                    hint="Turn its scores into grades, such as 0 and 1.",
                )
        columns = ["query_id", pl.coalesce("query", "query_right"), "doc_id", *SIDES, "^.*_source$"]
        return cls((first, second), pairs.select(columns))

    @cached_property
    def graded(self) -> Kappa:
        return cohens_kappa(*self.pairs.select("query_id", *SIDES))

    @cached_property
    def binary(self) -> Kappa:
        return cohens_kappa(*self.pairs.select("query_id", *self._relevant))

    @property
    def _relevant(self) -> list[pl.Expr]:
        return [pl.col(name) >= side.min_grade for name, side in zip(SIDES, self.sides, strict=True)]

    @cached_property
    def queries(self) -> int:
        return self.pairs["query_id"].n_unique()

    @cached_property
    def scales(self) -> list[list[float]]:
        return [self.pairs[name].unique().sort().to_list() for name in SIDES]

    @property
    def confusion(self) -> tuple[list[float], list[list[int]]]:
        """The grades, and the counts with a row for each of the first side's."""
        grades = sorted({*self.scales[0], *self.scales[1]})
        counts = {(ours, theirs): n for ours, theirs, n in self.pairs.group_by(SIDES).len().rows()}
        return grades, [[counts.get((ours, theirs), 0) for theirs in grades] for ours in grades]

    @cached_property
    def disagreements(self) -> pl.DataFrame:
        """Those about relevance first, and then the widest."""
        ours, theirs = self._relevant
        gap = (pl.col("first") - pl.col("second")).abs()
        return self.pairs.filter(gap > 0).sort(ours != theirs, gap, descending=True, maintain_order=True)

    def measured(self) -> dict[str, Measured]:
        """Each model against people alone: agreeing with itself or another model proves nothing."""
        ours, theirs = (is_from_model(f"{name}_source") for name in SIDES)
        mixed = self.pairs.filter(ours != theirs).with_columns(
            model=pl.when(ours).then("first_source").otherwise("second_source"), is_first=ours
        )
        found = {}
        for (source,), pairs in sorted(mixed.partition_by("model", as_dict=True).items()):
            own, people = self.sides if pairs["is_first"][0] else self.sides[::-1]
            if pairs["is_first"].n_unique() > 1:  # The model is to be on one side.
                pairs = pairs.filter(is_first=pairs["is_first"][0])
            part = Agreement(self.sides, pairs)
            if part.graded.kappa is not None:
                found[str(source)] = Measured(
                    part.graded.kappa,
                    part.graded.interval,
                    part.binary.kappa,
                    own.min_grade,
                    pairs.height,
                    part.queries,
                    Path(people.labels.name).name,
                )
        return found

    @property
    def notices(self) -> list[Notice]:
        own = [notice for side in self.sides for notice in side.labels.notices]
        return list(dict.fromkeys([*self._on_scales(), *self._on_evidence(), *own, *self.run_notices]))

    def _on_scales(self) -> Iterator[Notice]:
        ours, theirs = (", ".join(f"{grade:g}" for grade in scale) for scale in self.scales)
        if ours != theirs:
            yield Notice(
                "scales-differ",
                f"The first uses the grades {ours} and the second {theirs}. A grade that one side never "
                "gives is always a disagreement. If their scales differ, go by the binary kappa, with one "
                "--min-grade for each.",
            )
        for side, scale in zip(self.sides, self.scales, strict=True):
            if (is_all := scale[0] >= side.min_grade) or scale[-1] < side.min_grade:
                yield Notice(
                    "one-sided",
                    f"{side.labels.name} calls {'every' if is_all else 'no'} shared pair relevant (grade "
                    f"{side.min_grade:g} and up), so the binary kappa says nothing.",
                )

    def _on_evidence(self) -> Iterator[Notice]:
        if self.graded.kappa is None:
            message = "Kappa is undefined: both give every pair the same grade, as chance alone would."
            yield Notice("kappa-undefined", message)
        elif self.queries < _FEW_QUERIES:
            message = f"With {count(self.queries, 'query')}, kappa and its interval are only a rough guide."
            yield Notice("few-queries", message)
        ours, theirs = (side.labels.queries.select("query_id", "query") for side in self.sides)
        wording = pl.col("query").str.to_lowercase().str.replace_all(r"\W+", "")
        both = ours.with_columns(wording).join(theirs.with_columns(wording), on="query_id")
        if len(ids := both.filter(pl.col("query") != pl.col("query_right"))["query_id"].sort()):
            message = f"The two word {count(len(ids), 'query')} differently: {some(ids)}"
            yield Notice("query-text-differs", message)
