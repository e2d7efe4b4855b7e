"""What a batch of results can tell of why evidence was missed. The tables are small, unlike the results."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from harness.chunk_ids import NUMBERED, usual_parents
from harness.labels import Labels
from harness.runs import Batch

_SHORT = 50


def _table(*names: str) -> pl.DataFrame:
    return pl.DataFrame(schema=dict.fromkeys(names, pl.UInt32))


@dataclass(frozen=True)
class Clues:
    # For the lists with a repeat within k: each `rank` that repeats an earlier result.
    repeats: pl.DataFrame = field(default_factory=lambda: _table("q", "rank"))
    # For a `label` of a passage: the first `rank` that comes from its document.
    neighbours: pl.DataFrame = field(default_factory=lambda: _table("label", "rank"))

    @classmethod
    def find(cls, batch: Batch, q: pl.Series, labels: Labels, wanted: pl.DataFrame, k: int | None) -> "Clues":
        """`wanted` has each `entry`'s labels. Without `k`, a list's own counts."""
        results = batch.results.select("entry", "rank", pl.col("^(doc_)?id$"))
        if "top_k" in batch.queries.columns:
            k = max(k or 0, batch.queries.select(pl.col("top_k").max()).item() or 0)
        repeats = _repeats(results, k) if k else _table("entry", "rank")
        return cls(
            repeats.select(q=q.gather(repeats["entry"]), rank="rank").drop_nulls(),
            _neighbours(results, labels, wanted),
        )

    @classmethod
    def join(cls, parts: Sequence["Clues"]) -> "Clues":
        return cls(pl.concat(part.repeats for part in parts), pl.concat(part.neighbours for part in parts))


def _names(results: pl.DataFrame) -> list[pl.Expr]:
    return [pl.col("id"), pl.coalesce("doc_id", "id")] if "doc_id" in results.columns else [pl.col("id")]


def repeated(results: pl.DataFrame, by: str) -> pl.DataFrame:
    """Those that repeat the id or the document of an earlier result in their list."""
    rank = pl.col("rank")
    return results.filter(pl.any_horizontal(rank > rank.min().over(by, name) for name in _names(results)))


def _repeats(results: pl.DataFrame, k: int) -> pl.DataFrame:
    # Hashes soon show which lists are worth a look, and in most runs none is.
    top = results if (results["rank"] <= k).all() else results.filter(pl.col("rank") <= k)
    hashes = [top.select(name.hash() ^ pl.col("entry").hash()).to_series() for name in _names(top)]
    suspects = [top["entry"].filter(each.is_duplicated()) for each in hashes if _any_twice(each, k)]
    if not suspects:
        return _table("entry", "rank")
    return repeated(results.filter(pl.col("entry").is_in(pl.concat(suspects).implode())), "entry")


def _any_twice(hashes: pl.Series, within: int) -> bool:
    """Equal hashes lie in one list, so in short lists it is quicker to compare neighbours than to sort."""
    if within > _SHORT:
        return hashes.n_unique() < len(hashes)
    return any((hashes[gap:] == hashes[:-gap]).any() for gap in range(1, within))


def _neighbours(results: pl.DataFrame, labels: Labels, wanted: pl.DataFrame) -> pl.DataFrame:
    has_parents = "doc_id" in results.columns
    if not has_parents and not labels.parents.count():
        return _table("label", "rank")
    documents = labels.parents.gather(wanted["label"])
    if has_parents and documents.has_nulls():
        documents = documents.fill_null(labels.rows["doc_id"].gather(wanted["label"]).str.extract(NUMBERED))
    wanted = wanted.select("entry", "label", document=documents).drop_nulls()
    if wanted.is_empty():
        return _table("label", "rank")
    own = results["doc_id"] if has_parents else results["id"].clear(results.height)
    if own.has_nulls():
        own = own.fill_null(usual_parents(results["id"])).fill_null(results["id"])
    found = results.select("entry", "rank", document=own).join(wanted, on=["entry", "document"])
    return found.group_by("label").agg(pl.col("rank").min())
