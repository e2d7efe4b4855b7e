"""Ids that cannot match are an error, not a zero. This finds them, and their likely cause."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from unicodedata import normalize

import polars as pl

from harness.errors import InputError, Notice
from harness.labels import Labels
from harness.phrases import brief, count, some
from harness.runs import Batch, Run
from harness.scoring.judge import Judged

# With this many answered queries, no labelled id at all is not bad luck.
ENOUGH_QUERIES = 10
# An id has a form for each mark in it.
_LONGEST_COMPARED = 2_000
_SAMPLE = 20_000
_LIST_MARKS = ";,|"
_JOINT = re.compile(r"[#:/\\|._\s@-]+")


@dataclass(frozen=True)
class Cause:
    """`forms` gives what an id would be without the difference."""

    forms: Callable[[str], Iterable[str]]
    difference: str
    remedy: str = "Make both sides use the same ids."
    # Whether both sides may carry the difference. Otherwise doc-1 and doc-2 would seem to match.
    mutual: bool = False


def _tails(text: str) -> Iterator[str]:
    yield from (text[joint.end() :] for joint in _JOINT.finditer(text))
    yield re.sub(r"^\D+(?=\d+$)", "", text)


def _heads(text: str) -> Iterator[str]:
    return (text[: joint.start()] for joint in _JOINT.finditer(text))


_CAUSES = (
    Cause(lambda text: [text.lower()], "letter case", mutual=True),
    Cause(
        lambda text: [re.sub(r"(?<=\d)\.0+$", "", text)],
        "a decimal point",
        "Store ids as text, not as floats.",
    ),
    Cause(lambda text: [normalize("NFC", text)], "their Unicode form", mutual=True),
    Cause(_tails, "a prefix"),
    Cause(
        _heads,
        "a suffix",
        "If results are chunks of the labelled documents, give each one its parent's doc_id.",
    ),
)
# These cannot prove a mismatch, as `007` and `7` are two ids, but they explain a proven one.
_GUESSES = (
    Cause(lambda text: [text.lstrip("0")], "leading zeros", "Store ids as text.", mutual=True),
    Cause(
        lambda text: list(_heads(text))[-1:],
        "their last part, as if the corpus was re-chunked",
        "Label documents, and give each chunk its parent's doc_id.",
        mutual=True,
    ),
)


def likely_cause(given: pl.Series, labelled: pl.Series, *, proven: bool = False) -> str | None:
    """A sentence that shows two ids that nearly match, and the remedy."""
    ours, theirs = (
        ids.filter(ids.str.len_bytes() <= _LONGEST_COMPARED).unique(maintain_order=True).head(_SAMPLE)
        for ids in (given, labelled)
    )
    for cause in _CAUSES + _GUESSES * proven:
        our_forms = {form: text for text in ours for form in cause.forms(text) if form}
        their_forms = {form: text for text in theirs for form in cause.forms(text) if form}
        pairs = [(our_forms[text], text) for text in labelled.filter(labelled.is_in(list(our_forms))).head(1)]
        pairs += [(text, their_forms[text]) for text in given.filter(given.is_in(list(their_forms))).head(1)]
        if cause.mutual:
            pairs += [(text, their_forms[form]) for form, text in our_forms.items() if form in their_forms]
        if pairs:
            returned, labelled_id = map(brief, pairs[0])
            return f"{returned} and {labelled_id} differ only in {cause.difference}. {cause.remedy}"
    return None


def check_ids(run: Run, labels: Labels, judged: Judged) -> list[Notice]:
    shared = judged.queries["returned"].filter(labels.queries["labelled"].gather(judged.queries["q"]))
    if shared.is_empty():
        given, labelled = judged.queries["query_id"], labels.queries.filter("labelled")["query_id"]
        raise InputError(
            f"no query id is in {labels.name}. {_both_sides(given, labelled)}",
            place=run.name,
            hint=likely_cause(given, labelled, proven=True)
            or "Check that these labels belong to these results. If one side has query text, add --queries.",
        )
    return check_result_ids(run, labels, judged, int((shared > 0).sum()))


def check_result_ids(run: Run, labels: Labels, judged: Judged, answered: int) -> list[Notice]:
    """`answered` is how many labelled queries have results."""
    _refuse_joined_ids(labels, judged)
    labelled = labels.rows["doc_id"].drop_nulls()
    if judged.matches.height or not answered or labels.rows.is_empty():
        return []
    if labels.is_quote.all() and (labelled.is_empty() or "doc_id" not in judged.slots.columns):
        return _no_quote_found(run, labels, answered)

    def inspect(batch: Batch) -> tuple[bool, pl.Series]:
        ids = _ids_of(batch.results)
        return ids.is_in(labelled.implode()).any(), ids.head(_SAMPLE)

    overlaps, samples = zip(*run.map(inspect), strict=True)
    if any(overlaps):
        return _no_quote_found(run, labels, answered) if labels.is_quote.all() else []
    given, proven = pl.concat(samples), answered >= ENOUGH_QUERIES
    cause = matching_field(run.other_fields(), labelled) or likely_cause(given, labelled, proven=proven)
    problem = (
        f"no id returned for {count(answered, 'query')} is in {labels.name}. {_both_sides(given, labelled)}"
    )
    if cause or proven:
        raise InputError(
            problem,
            place=run.name,
            hint=cause
            or "If the corpus was re-chunked, label documents and give each chunk its parent's doc_id. "
            "If the labelled id is in another field, name it with --id-field.",
        )
    return [Notice("ids-unmatched", f"N{problem[1:]}")]


def _no_quote_found(run: Run, labels: Labels, answered: int) -> list[Notice]:
    problem = f"no result for {count(answered, 'query')} holds a quote from {labels.name}"
    if answered < ENOUGH_QUERIES:
        return [Notice("quotes-unmatched", f"N{problem[1:]}.")]
    raise InputError(
        problem,
        place=run.name,
        hint="Check that quotes are the corpus's own words, and that results have its text.",
    )


def _refuse_joined_ids(labels: Labels, judged: Judged) -> None:
    """A cell like `a;b` would pass for one id that is never found, while the other labels match."""
    joined = labels.rows.filter(pl.col("doc_id").str.contains_any(list(_LIST_MARKS)))
    if joined.is_empty():
        return
    returned = _ids_of(judged.slots).unique()
    if returned.str.contains_any(list(_LIST_MARKS)).any():
        return
    part = pl.col("doc_id").str.extract_all(f"[^{_LIST_MARKS}]+")
    parts = joined.with_columns(part=part).explode("part")
    for row in (
        parts.filter(pl.col("part").str.strip_chars().is_in(returned.implode())).head(1).iter_rows(named=True)
    ):
        raise InputError(
            f"query {brief(labels.queries['query_id'][row['q']])} has the label {brief(row['doc_id'])}, "
            f"which looks like several ids: the results have {brief(row['part'].strip())}",
            place=labels.name,
            hint="Give one id a row, or call the column doc_ids.",
        )


def _ids_of(results: pl.DataFrame) -> pl.Series:
    return pl.concat(results[name] for name in ("id", "doc_id") if name in results.columns).drop_nulls()


def matching_field(fields: dict[str, list[str]], labelled: pl.Series) -> str | None:
    overlap = {path: labelled.is_in(values).sum() for path, values in fields.items()}
    if not any(overlap.values()):
        return None
    path = max(overlap, key=overlap.__getitem__)
    return f"The results' field {path} holds labelled ids. Pass --id-field {path}."


def _both_sides(given: pl.Series, labelled: pl.Series) -> str:
    ours, theirs = (some(ids.head(1000).unique(maintain_order=True)) for ids in (given, labelled))
    return f"The results have {ours}; the labels have {theirs}"
