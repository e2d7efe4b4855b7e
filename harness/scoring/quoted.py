"""Matches a batch of results against quote labels."""

from itertools import repeat

import polars as pl

from harness.errors import InputError, Notice
from harness.labels import Labels
from harness.phrases import brief, count
from harness.quotes import CannotTell, Chunk
from harness.runs import Batch

_TOO_MANY = 10
_MATCHES = {"entry": pl.UInt32, "rank": pl.UInt32, "label": pl.UInt32}


def match_quotes(batch: Batch, q: pl.Series, labels: Labels) -> tuple[pl.DataFrame, list[Notice]]:
    """A row for each `entry`, `rank` and `label` where a quote is supplied."""
    results = batch.results.filter(labels.queries_with_quotes.gather(q.gather(batch.results["entry"])))
    results = results.sort("entry", "rank")
    columns = (
        results[name].to_list() if name in results else repeat(None) for name in Chunk.__struct_fields__
    )
    chunks, sizes = list(map(Chunk, *columns)), results["entry"].rle()
    owners = q.to_list()
    matches, end, found, elsewhere = [], 0, 0, 0
    for size, entry in sizes.struct.unnest().iter_rows():
        ranked, end = chunks[end : end + size], end + size
        try:
            # A bare id may be another document's, but it is far likelier that its text was forgotten.
            for chunk in ranked:
                if chunk.text is None and (chunk.doc_id, chunk.start, chunk.end) == (None, None, None):
                    raise CannotTell(chunk, "text or offsets")
            for label, quote in labels.quotes[owners[entry]].items():
                places = list(quote.find(ranked, labels.min_coverage, labels.documents))
                found += bool(places)
                elsewhere += not places and quote.is_elsewhere_in(ranked)
                matches += [(entry, place + 1, label) for place in places]
        except CannotTell as fault:
            raise InputError(
                f"query {brief(labels.queries['query_id'][q[entry]])} has a quote label, "
                f"and its result {brief(fault.chunk.id)} has no {fault.lacks}",
                place=batch.origin.place(batch.queries["line"][entry] if "line" in batch.queries else None),
                hint="Give each result its text; or give both results and labels a doc_id, start and end.",
            ) from None
    return pl.DataFrame(matches, _MATCHES, orient="row"), _doubts(batch, found, elsewhere)


def _doubts(batch: Batch, found: int, elsewhere: int) -> list[Notice]:
    """A document may repeat a passage, but seldom many."""
    problem = (
        f"the words of {count(elsewhere, 'quote')} were retrieved, but at other offsets than the labels'"
    )
    hint = "If they are stale, remove start and end from the labels; or set corpus in the suite to tell."
    if elsewhere >= _TOO_MANY and elsewhere > found / 3:
        raise InputError(problem, place=batch.origin.name, hint=hint)
    return [Notice("quotes-elsewhere", f"T{problem[1:]}, so they are misses. {hint}")] if elsewhere else []
