"""TREC runs and qrels: fields split by any white space, `#` comments, extra columns ignored."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import suppress

import polars as pl

from harness.formats.source import Source
from harness.formats.table import LINE, Table
from harness.phrases import brief, count

Fields = dict[str, type[pl.DataType]]

# `extra` is the first field past those that count, such as the tag of a run. It may be absent.
RUN: Fields = {
    "query_id": pl.String,
    "unused": pl.String,
    "id": pl.String,
    "stated_rank": pl.Float32,
    "score": pl.Float64,
    "extra": pl.String,
}
QRELS: Fields = {
    "query_id": pl.String,
    "unused": pl.String,
    "doc_id": pl.String,
    "grade": pl.Float64,
    "extra": pl.String,
}

_HINTS = {
    "score": "A TREC run line is: query Q0 doc rank score tag. Ids have no spaces. "
    "Any other table must be CSV or TSV with a header, such as query_id,doc_id,rank.",
    "grade": "A TREC qrels line is: query 0 doc grade. Ids have no spaces. "
    "Any other table must be CSV or TSV with a header, such as query_id,doc_id,grade.",
}
_TO_SPACES = bytes.maketrans(b"\t\r\v\f", b"    ")
_COMMENT = re.compile(rb"\n#[^\n]*")


def read_run(source: Source) -> Iterator[pl.DataFrame]:
    """Blocks of `query_id`, `id`, `stated_rank`, `score` and line numbers.

    Where the tag is not the file's first, it is given as `system`.
    """
    first: list[str | None] = []
    for rows in _read(source, RUN):
        first = first or rows["extra"].head(1).to_list()
        if first and (other := rows["extra"].ne_missing(first[0])).any():
            rows = rows.with_columns(system=pl.when(other).then("extra"))
        yield rows.drop("extra")


def read_qrels(source: Source) -> Table:
    number, words = _first_line(source)
    if len(words) > 4 and _is_number(words[4]) and (len(words) > 5 or words[1] == b"Q0"):
        raise source.origin.error(
            f"{brief(source.decode(b' '.join(words)))} looks like a line of a run, not of labels",
            number,
            hint=f"Check that results and labels are not swapped. {_HINTS['grade']}",
        )
    rows = pl.concat((rows.drop("extra") for rows in _read(source, QRELS)), rechunk=True)
    return Table(rows, source.origin, trimmed=True)


def _first_line(source: Source) -> tuple[int, list[bytes]]:
    lines = enumerate(map(bytes.split, source.head.splitlines()), 1)
    return next(((number, words) for number, words in lines if words and words[0][:1] != b"#"), (1, []))


def _read(source: Source, fields: Fields) -> Iterator[pl.DataFrame]:
    line, words = 1, _first_line(source)[1]
    usual = any(map(_is_number, words[len(fields) - 1 : len(fields)]))
    # Parsing is half of the time, so it skips what it can. Where lines end in a word, as with a run's tag,
    # any field too many or too few shows there.
    has_tag = len(words) >= len(fields) and not usual
    wanted = [place for place, name in enumerate(fields) if not (has_tag and name == "unused")]
    has_whole_ranks = "stated_rank" in fields and b"".join(words[3:4]).isdigit()
    quickest = fields | {"stated_rank": pl.UInt32} if has_whole_ranks else fields
    for block in source.blocks():
        if not block.isascii():
            source.decode(block, line)
            block = block.replace(BOM_UTF8, b"")  # Joined files keep theirs.
        rows = _parse_tidy(block, quickest, wanted, line)
        if rows is None or _shifted(rows, usual).any():
            block = _tidy(block)
            rows = _parse(block, fields, " ", line)
            _check(rows.with_columns(shifted=_shifted(rows, usual)), block, fields, source, line)
        line += rows.height
        rows = rows.drop_nulls("query_id") if rows["query_id"].has_nulls() else rows
        yield pl.DataFrame(
            [each.cast(fields.get(each.name, each.dtype)) for each in rows if each.name != "unused"]
        )


def _parse(
    block: bytes, fields: Fields, separator: str, first_line: int, strictly: list[int] | None = None
) -> pl.DataFrame:
    """One row a line. A field that is absent or unreadable is null, unless some are read `strictly`."""
    return pl.read_csv(
        block,
        has_header=False,
        separator=separator,
        quote_char=None,
        schema=fields,
        columns=strictly,
        ignore_errors=not strictly,
        truncate_ragged_lines=not strictly,
        extra_columns="raise" if strictly else "ignore",
        missing_columns="insert",
        raise_if_empty=False,
    ).with_row_index(LINE, first_line)


def _parse_tidy(block: bytes, fields: Fields, wanted: list[int], first_line: int) -> pl.DataFrame | None:
    """Most files have one separator between fields and nothing odd. Any oddity fails, or leaves a null."""
    tabs = b"\t" in block
    if (tabs and b" " in block) or (b"#" in block and (block.startswith(b"#") or b"\n#" in block)):
        return None
    if b"\n" not in block:
        return None
    with suppress(pl.exceptions.PolarsError):
        rows = _parse(block, fields, "\t" if tabs else " ", first_line, wanted)
        required = rows.drop("extra") if len(wanted) == len(fields) else rows
        return None if any(column.has_nulls() for column in required) else rows
    return None


def _shifted(rows: pl.DataFrame, usual: bool) -> pl.Series:
    """Lines with one more number than the others, as an id like `Chapter 3` gives them.

    `usual` says that the file's first line has that number too.
    """
    extra = rows["extra"]
    if extra.eq_missing(extra.head(1)).all():  # Saves parsing a million equal tags.
        extra = extra.head(1)
    numeric = extra.cast(pl.Float64, strict=False).is_not_null()
    odd = numeric & (not usual or numeric.sum() < rows["query_id"].head(len(extra)).count())
    return odd if len(odd) == rows.height else odd.new_from_index(0, rows.height)


def _tidy(block: bytes) -> bytes:
    """Single spaces and no comments, with every line left in its place."""
    import numpy as np  # Slow to import, and only untidy files need it.

    if b"\n" not in block:
        block = block.replace(b"\r", b"\n")
    text = np.frombuffer(b"\n" + block.translate(_TO_SPACES), np.uint8)
    spare = (text[1:] == ord(" ")) & ((text[:-1] == ord(" ")) | (text[:-1] == ord("\n")))
    block = text[1:][~spare].tobytes()
    return _COMMENT.sub(b"\n", b"\n" + block)[1:] if b"#" in block else block


def _check(rows: pl.DataFrame, block: bytes, fields: Fields, source: Source, first_line: int) -> None:
    *required, _ = fields
    value = required[-1]
    suspects = rows.filter(
        pl.col("query_id").is_not_null(), pl.any_horizontal(pl.col(required).is_null(), "shifted")
    )
    lines = block.split(b"\n") if suspects.height else []
    for number, parsed, extra, shifted in suspects.select(LINE, value, "extra", "shifted").iter_rows():
        words = [word.decode() for word in lines[number - first_line].split()]
        if len(words) < len(required):
            problem = f"{brief(' '.join(words))} has {count(len(words), 'field')}, so no {value}"
        elif parsed is None:
            problem = f"the {value} is {brief(words[len(required) - 1])}, not a number"
        elif shifted or (extra and _is_number(extra)):
            problem = f"{brief(' '.join(words))} seems to have a space in an id, so its {value} is unclear"
        else:
            continue  # Only the rank is unreadable, and it is ignored.
        raise source.origin.error(problem, number, hint=_HINTS[value])


def _is_number(word: str | bytes) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return True
