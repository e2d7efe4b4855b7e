"""Ranked lists as Python or JSON values: ids, objects with an id, or `(id, score)` pairs."""

from collections.abc import Iterable, Iterator, Mapping, MappingView, Sequence, Set
from contextlib import suppress
from decimal import Decimal
from functools import reduce
from itertools import islice
from math import isfinite, isnan
from numbers import Integral, Real
from operator import iadd
from pathlib import PurePath
from typing import Any
from uuid import UUID

import polars as pl

from harness.formats.cells import REFUSED, as_texts, encodable, is_missing
from harness.formats.table import CHUNK_ID, DOC_ID, trim
from harness.phrases import brief, some
from harness.quotes import text_id

SHAPE = 'Results are a list, best first, of ids or of objects like {"id": "b#2", "doc_id": "b"}.'
# In an object, `doc` and `document` tend to hold text.
_PARENT = (*DOC_ID[:-2], "docid", "docId")
_TEXT = ("text", "page_content", "content")
# In place of an id field, where all labels are quotes: a result with no id is named after its text.
NO_ID_NEEDED = ""
_OWN_ID = (*CHUNK_ID, "_id", *_PARENT)
_SAMPLE = 2000
# No offset into a text is this large, and sums of them must not overflow.
_FURTHEST = 2**40


class BadResult(Exception):
    """A value that is no result. The caller knows the query and its place."""

    def __init__(self, message: str, hint: str = SHAPE, index: int = 0) -> None:
        self.message, self.hint, self.index = message, hint, index


def as_list(ranking: Any) -> list[Any]:
    """Accept what has an order; refuse what only seems to."""
    if type(ranking) is list:
        return ranking
    if isinstance(ranking, Set) and not isinstance(ranking, MappingView):
        raise BadResult("the results are a set, which has no order")
    if hasattr(ranking, "columns"):  # a Polars or pandas frame
        return list(ranking.to_dicts() if isinstance(ranking, pl.DataFrame) else ranking.to_dict("records"))
    if getattr(ranking, "ndim", None) == 1:
        if hasattr(ranking, "index") and list(ranking.index) != list(range(len(ranking))):
            raise BadResult(
                "in a Series with its own index, the ids could be the index or the values",
                "Pass series.to_dict() or series.tolist().",
            )
        return list(ranking.tolist())
    if isinstance(ranking, Sequence | Iterator | MappingView | pl.Series) and not isinstance(
        ranking, str | bytes
    ):
        return list(ranking)  # type: ignore[arg-type]
    raise BadResult(f"the results are {brief(ranking)}, not a list")


def joined(parts: Iterable[Iterable[Any]]) -> list[Any]:
    """Twice as quick as `chain`."""
    return reduce(iadd, parts, [])


def as_id(value: object) -> str:
    if isinstance(value, str):
        if text := encodable(str.strip(value)):
            return text
    elif isinstance(value, PurePath):
        return value.as_posix()
    elif isinstance(value, Integral | UUID) and not isinstance(value, bool):
        return str(value)
    raise BadResult(f"{brief(value)} is no id", f"An id is text or an integer. {SHAPE}")


def _is_blank(value: object) -> bool:
    return is_missing(value) or (isinstance(value, str) and not value.strip())


def id_column(values: list[Any], *, optional: bool = False, are_keys: bool = False) -> pl.Series:
    """`as_id` for many values: at once where they are all alike, else one by one."""
    ids = as_texts(values, are_keys=are_keys)
    if ids is not None:
        ids = trim(ids)
    elif (types := set(map(type, values)) - {type(None)}) in (set(), {str}, {int}):
        with suppress(*REFUSED):
            ids = pl.Series(values, dtype=pl.Int64 if int in types else pl.String).cast(pl.String)
            ids = ids if int in types else trim(ids)
    if ids is not None and (not ids.has_nulls() or (optional and ids.null_count() == values.count(None))):
        return ids
    texts: list[str | None] = []
    try:
        for value in values:
            texts.append(None if optional and _is_blank(value) else as_id(value))
    except BadResult as bad:
        raise BadResult(bad.message, bad.hint, len(texts)) from None
    return pl.Series(texts, dtype=pl.String)


def result_columns(results: list[Any], id_field: str | None) -> pl.DataFrame:
    """`id`, and the `DETAILS` that are known, for the results of any number of queries."""
    if (texts := as_texts(results)) is not None and not (ids := trim(texts)).has_nulls():
        return ids.to_frame("id")
    _, values = _pick(results, id_field)
    columns = {"id": id_column(values.pop("id"))}
    if "doc_id" in values:
        columns["doc_id"] = id_column(values.pop("doc_id"), optional=True)
    for name, each in values.items():
        columns[name] = pl.Series(each, dtype=pl.String if name == "text" else pl.Int64, strict=False)
    return pl.DataFrame(columns)


def snapshot(ranking: Any, id_field: str | None) -> list[Any] | dict[str, float]:
    """A retriever's reply as plain JSON values."""
    if type(ranking) is not list and isinstance(ranking, Mapping):
        if "id" in ranking:
            raise BadResult(f"{brief(ranking)} is one result, not a list of them")
        scores = as_scores(list(ranking), list(ranking.values()))
        if len(scores) > 1 and any(map(isnan, scores)):
            raise BadResult("a score is NaN, so the order is unknown")
        return dict(zip(map(as_id, ranking), scores, strict=True))
    fields, values = _pick(as_list(ranking), id_field)
    ids = _as_ids(values.pop("id"))
    if not fields:
        return ids
    if parents := values.get("doc_id"):
        values["doc_id"] = _as_ids(parents, optional=True)
    given: list[Any] = [each.get("score") for each in fields]
    is_plain = set(map(type, given)) == {float} and isfinite(sum(given))
    values["score"] = given if is_plain else list(map(_finite, given))
    results: list[dict[str, Any]] = [{"id": each} for each in ids]
    for name, column in values.items():
        for result, value in zip(results, column, strict=True):
            if value is not None:
                result[name] = value
    return results


def _as_ids(values: list[Any], *, optional: bool = False) -> list[Any]:
    with suppress(TypeError):
        if all(texts := list(map(str.strip, values))) and "".join(texts).isascii():
            return texts
    return [None if optional and _is_blank(value) else as_id(value) for value in values]


def _finite(score: object) -> float | None:
    return float(score) if score is not None and isinstance(score, Real) and isfinite(score) else None


def as_scores(ids: list[Any], scores: list[Any]) -> list[float]:
    if set(map(type, scores)) <= {float}:
        return scores
    for index, score in enumerate(scores):
        if (type(score) is int and score.bit_length() > 1023) or not isinstance(score, Real | Decimal):
            message = f"the score of {brief(ids[index])} is {brief(score)}, not a number"
            raise BadResult(message, f"A mapping goes from each id to its score. {SHAPE}", index)
    return list(map(float, scores))


def score_column(ids: list[Any], scores: list[Any]) -> pl.Series:
    """`as_scores` as a column: at once where Polars takes them all for numbers."""
    if scores and type(scores[0]) is float:
        with suppress(*REFUSED):
            sum(scores)  # Polars would follow a list in them to any depth, and crash.
            if not (column := pl.Series(scores, dtype=pl.Float64)).has_nulls():
                return column
    return pl.Series(as_scores(ids, scores), dtype=pl.Float64)


def _pick(results: list[Any], id_field: str | None) -> tuple[list[Mapping[str, Any]], dict[str, list[Any]]]:
    """Each result's fields (none for bare ids), and the unchecked `id` and the `DETAILS` of all."""
    types = set(map(type, results))
    if types <= {str, int}:
        return [], {"id": results}
    fields = results if types == {dict} else list(map(as_fields, results))
    keys: set[str] = set().union(*fields)

    def first_of(names: Sequence[str]) -> list[Any]:
        first, *others = list(filter(keys.__contains__, names)) or names[:1]
        values = [each.get(first) for each in fields]
        for name in others:
            values = [
                each.get(name) if value is None else value for value, each in zip(values, fields, strict=True)
            ]
        return values

    if id_field:
        ids = [result if type(result) in (str, int) else follow(result, id_field) for result in results]
    else:
        ids = first_of(_OWN_ID)
    is_blank = not _all_given(ids)
    if id_field == NO_ID_NEEDED and is_blank:
        texts = map(_as_text, first_of(_TEXT))
        ids = [text_id(text) if own is None and text else own for own, text in zip(ids, texts, strict=True)]
    if is_blank and not _all_given(ids):
        index = list(map(type, ids)).index(type(None))
        paths = some(other_fields([results[index]]), 8)
        hint = f"Name the field that holds the id with --id-field. It has {paths}." if paths else SHAPE
        raise BadResult(f"the result {brief(results[index])} has no {id_field or 'id'}", hint, index)
    values = {"id": ids}
    if not keys.isdisjoint(_PARENT):
        values["doc_id"] = first_of(_PARENT)
    if keys.isdisjoint((*_TEXT, "chars", "end")):
        return fields, values
    sizes: list[int | None] = [None] * len(fields)
    if "chars" in keys:
        sizes = [
            size if type(size) is int and 0 <= size < _FURTHEST else None for size in first_of(["chars"])
        ]
    if "start" in keys and "end" in keys:
        spans = list(map(_offsets, fields))
        values["start"], values["end"] = ([span and span[side] for span in spans] for side in (0, 1))
        sizes = [size if span is None else span[1] - span[0] for size, span in zip(sizes, spans, strict=True)]
    if not keys.isdisjoint(_TEXT):
        values["text"] = list(map(_as_text, first_of(_TEXT)))
        sizes = [
            size if text is None else len(text) for size, text in zip(sizes, values["text"], strict=True)
        ]
    if sizes.count(None) < len(sizes):
        values["chars"] = sizes
    return fields, values


def _all_given(values: list[Any]) -> bool:
    return type(None) not in set(map(type, values))


def as_fields(result: Any) -> Mapping[str, Any]:
    """One result as a mapping, whichever way it was given."""
    if isinstance(result, Mapping):
        return result
    if isinstance(result, str | Real | UUID | PurePath | bytes) or result is None:
        return {"id": result}
    if isinstance(result, tuple | list) and not hasattr(result, "_fields"):
        is_pair = len(result) == 2 and isinstance(result[1], Real) and not isinstance(result[1], bool)
        is_pair = is_pair and type(result[0]) not in (tuple, list)
        if is_pair and not all(isinstance(part, Integral) for part in result):
            return {**as_fields(result[0]), "score": result[1]}
        return {"id": result}
    names = (*CHUNK_ID, *_PARENT, *_TEXT, "score", "start", "end")
    return {name: value for name in names if (value := getattr(result, name, None)) is not None}


def follow(result: Any, path: str) -> Any:
    """The value at a dotted path, through keys and attributes."""
    if type(result) in (tuple, list) and result:
        result = result[0]
    if isinstance(result, Mapping) and path in result:
        return result[path]
    step, _, rest = path.partition(".")
    value = result.get(step) if isinstance(result, Mapping) else getattr(result, step, None)
    return follow(value, rest) if rest and value is not None else value


def _as_text(value: object) -> str | None:
    """Text that was cut inside an emoji holds half a character, which UTF-8 cannot."""
    if not isinstance(value, str):
        return None
    return value if value.isascii() else value.encode(errors="replace").decode()


def _offsets(fields: Mapping[str, Any]) -> tuple[int, int] | None:
    start, end = fields.get("start"), fields.get("end")
    if type(start) is int and type(end) is int:
        return (start, end) if 0 <= start <= end < _FURTHEST else None
    # A frame's column with gaps holds floats.
    if all(isinstance(each, int) or (isinstance(each, Real) and isfinite(each)) for each in (start, end)):
        return _offsets({"start": int(fields["start"]), "end": int(fields["end"])})
    return None


def other_fields(results: Iterable[Any]) -> dict[str, list[str]]:
    """Values that could be ids, by their dotted path."""
    found: dict[str, list[str]] = {}

    def visit(value: Any, path: tuple[str, ...]) -> None:
        if isinstance(value, str | Integral):
            if path:
                found.setdefault(".".join(path), []).append(str(value))
        elif type(value) in (tuple, list):
            if value and not path:
                visit(value[0], path)
        elif len(path) < 3:
            for key, inner in (
                value if isinstance(value, Mapping) else getattr(value, "__dict__", {})
            ).items():
                visit(inner, (*path, str(key)))

    for result in islice(results, _SAMPLE):
        visit(result, ())
    return found
