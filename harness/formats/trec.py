"""TREC runs and qrels: fields split by any white space, `#` comments, extra columns ignored."""

import re
from collections.abc import Iterator
from contextlib import suppress

import polars as pl

from harness.formats.source import Source
from harness.formats.table import LINE, Table
from harness.phrases import brief, count

Fields = dict[str, type[pl.DataType]]

RUN: Fields = {
    "query_id": pl.String,
    "unused": pl.String,
    "id": pl.String,
    "stated_rank": pl.Float32,
    "score": pl.Float64,
}
QRELS: Fields = {"query_id": pl.String, "unused": pl.String, "doc_id": pl.String, "grade": pl.Float64}

_HINTS = {
    "score": "A TREC run line is: query Q0 doc rank score tag. Ids have no spaces. "
    "Any other table needs a header, such as query_id,doc_id,rank.",
    "grade": "A TREC qrels line is: query 0 doc grade. Ids have no spaces. "
    "Any other table needs a header, such as query_id,doc_id,grade.",
}
_TO_SPACES = bytes.maketrans(b"\t\r\v\f", b"    ")
_COMMENT = re.compile(rb"\n#[^\n]*")


def read_run(source: Source) -> Iterator[pl.DataFrame]:
    """Blocks of `query_id`, `id`, `stated_rank`, `score` and line numbers."""
    return _read(source, RUN)


def read_qrels(source: Source) -> Table:
    lines = (line.split() for line in source.head.splitlines())
    first = next((fields for fields in lines if fields and not fields[0].startswith(b"#")), [])
    if len(first) > 4 and _is_number(first[4]):
        raise source.origin.error(
            f"{brief(source.decode(b' '.join(first)))} looks like a line of a run, not of labels",
            hint=f"Check that results and labels are not swapped. {_HINTS['grade']}",
        )
    return Table(pl.concat(_read(source, QRELS), rechunk=True), source.origin, trimmed=True)


def _read(source: Source, fields: Fields) -> Iterator[pl.DataFrame]:
    line = 1
    for block in source.blocks():
        rows = _parse_tidy(block, fields, line)
        if rows is None:
            source.decode(block, line)
            block = _tidy(block)
            rows = _parse(block, fields, " ", line)
            _check(rows, block, fields, source, line)
        line += rows.height
        yield (rows.drop_nulls("query_id") if rows["query_id"].has_nulls() else rows).drop("unused")


def _parse(block: bytes, fields: Fields, separator: str, first_line: int) -> pl.DataFrame:
    """One row a line. A field that is absent or unreadable is null."""
    return pl.read_csv(
        block,
        has_header=False,
        separator=separator,
        quote_char=None,
        schema=fields,
        ignore_errors=True,
        truncate_ragged_lines=True,
        extra_columns="ignore",
        missing_columns="insert",
        raise_if_empty=False,
    ).with_row_index(LINE, first_line)


def _parse_tidy(block: bytes, fields: Fields, first_line: int) -> pl.DataFrame | None:
    """Most files have one separator between fields and nothing odd. Any oddity leaves a null."""
    tabs = b"\t" in block
    if (tabs and b" " in block) or (b"#" in block and (block.startswith(b"#") or b"\n#" in block)):
        return None
    if b"\r" in block and b"\n" not in block:
        return None
    with suppress(pl.exceptions.ComputeError):
        rows = _parse(block, fields, "\t" if tabs else " ", first_line)
        if block.isascii() or _is_utf8(block):
            return None if any(column.has_nulls() for column in rows) else rows
    return None


def _is_utf8(block: bytes) -> bool:
    with suppress(UnicodeDecodeError):
        return bool(block.decode())
    return False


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
    value = list(fields)[-1]
    suspects = rows.filter(pl.col("query_id").is_not_null(), pl.any_horizontal(pl.all().is_null()))
    lines = block.split(b"\n") if suspects.height else []
    for number, parsed in suspects.select(LINE, value).iter_rows():
        words = lines[number - first_line].decode().split()
        if len(words) < len(fields):
            problem = f"{brief(' '.join(words))} has {count(len(words), 'field')}, so no {value}"
        elif parsed is None:
            problem = f"the {value} is {brief(words[len(fields) - 1])}, not a number"
        elif len(words) > len(fields) and _is_number(words[len(fields)]):
            # The rank is ignored, but here a space in the id has pushed it into the score's place.
            problem = f"the rank is {brief(words[3])}, not a number"
        else:
            continue
        raise source.origin.error(problem, number, hint=_HINTS[value])


def _is_number(word: str | bytes) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return True
