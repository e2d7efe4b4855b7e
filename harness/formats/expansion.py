"""What a workbook or a Parquet file would grow to. Their libraries end the process if memory runs out."""

import re
from collections import Counter
from io import SEEK_END, BytesIO
from typing import Any, BinaryIO
from zipfile import ZipFile

import polars as pl

from harness import limits
from harness.errors import Origin
from harness.formats.source import Source, check_expansion

# Only cells that hold something, and only those that are far out.
_FAR_COLUMN = re.compile(rb' r="([A-Z]{2,})\d+"[^<>/]*+>')
_FAR_ROW = re.compile(rb' r="[A-Z]+(\d{4,})"[^<>/]*+>')
_SHARED_TEXT = re.compile(rb't="s"[^<>]*+><v>(\d{1,9})<')
_BYTES_A_VALUE = 8


def check_workbook(data: bytes, origin: Origin) -> None:
    with ZipFile(BytesIO(data)) as archive:
        size = sum(entry.file_size for entry in archive.infolist())
        check_expansion(size, len(data), origin)
        parts = {
            name: archive.read(name) for name in archive.namelist() if re.search("(?i)sheet|strings", name)
        }
    shared = b"".join(xml for name, xml in parts.items() if "strings" in name.lower())
    text_sizes = list(map(len, re.split(rb"<(?:\w+:)?si\b", shared)[1:]))
    for xml in parts.values():
        column = max(_FAR_COLUMN.findall(xml), key=lambda each: (len(each), each), default=b"Z")[:9].decode()
        row = max(map(float, _FAR_ROW.findall(xml)), default=1_000)
        if row * (column_index(column) + 1) > limits.SHEET_CELLS:
            raise origin.error(
                f"a sheet reaches to column {column} and row {row:,.0f}, past {limits.SHEET_CELLS:,} cells",
                hint="Delete any stray cell far from the table, or save the sheet as CSV.",
            )
        for index, times in Counter(_SHARED_TEXT.findall(xml)).items():
            size += times * sum(text_sizes[int(index) : int(index) + 1])
    check_expansion(size, len(data), origin)


def column_index(letters: str) -> int:
    """From 0 for A."""
    return sum((ord(each) - ord("A") + 1) * 26**power for power, each in enumerate(letters[::-1])) - 1


class DamagedFooter(Exception):
    pass


def check_parquet(file: BinaryIO, source: Source) -> None:
    """By the sizes in its footer, which Polars does not show."""
    if source.is_footer_checked:
        return
    stored, origin = file.seek(0, SEEK_END), source.origin
    file.seek(max(0, stored - 8))
    length = int.from_bytes(file.read(4), "little")
    file.seek(max(0, stored - 8 - length))
    try:
        # The numbers are those of the fields in parquet.thrift.
        footer = _thrift(BytesIO(file.read(length)), _STRUCT)
        children = [element.get(5, 0) for element in footer[2]]
        chunks = [chunk[3] for group in footer[4] for chunk in group[1]]
        size = sum(max(chunk[6], _BYTES_A_VALUE * chunk[5]) for chunk in chunks)
        depth = _depth(children)
    except (LookupError, TypeError, AttributeError, OverflowError, RecursionError):
        raise DamagedFooter("its footer cannot be read") from None
    if depth > limits.NESTING:
        raise origin.error(
            f"its columns are nested more than {limits.NESTING} deep",
            hint="Export only the columns that you need.",
        )
    check_expansion(size, source.size, origin, limits.PARQUET_EXPANSION)
    file.seek(0)
    source.is_footer_checked = True


def check_text(rows: pl.DataFrame, source: Source) -> None:
    """Parquet holds a repeated text once, and so does Polars, until the column is worked on."""
    texts = (each for each in rows.get_columns() if each.dtype in (pl.String, pl.Categorical, pl.Enum))
    sizes = ((each.str if each.dtype == pl.String else each.cat).len_bytes() for each in texts)
    size = sum(int(each.cast(pl.Int64).sum()) for each in sizes)
    check_expansion(size, source.size, source.origin, limits.PARQUET_EXPANSION)


def _depth(children: list[int]) -> int:
    """Of a tree that is listed depth first, with the number of each node's children."""
    waiting, deepest = [0], 0
    for count in children:
        depth = waiting.pop()
        waiting += [depth + 1] * min(count, len(children) - len(waiting))
        deepest = max(deepest, depth)
    return deepest


_TRUE, _FALSE, _BYTE, _DOUBLE, _BINARY, _LIST, _STRUCT = 1, 2, 3, 7, 8, 9, 12


def _thrift(data: BytesIO, kind: int) -> Any:
    """One value in Thrift's compact protocol. A struct is a dict by field number."""
    if kind == _STRUCT:
        fields, number = {}, 0
        while head := data.read(1)[0]:
            number = number + (head >> 4) if head >> 4 else _varint(data) >> 1
            fields[number] = head & 15 == _TRUE if head & 15 <= _FALSE else _thrift(data, head & 15)
        return fields
    if kind == _LIST:
        size, inner = divmod(data.read(1)[0], 16)
        return [_thrift(data, inner) for _ in range(_varint(data) if size == 15 else size)]
    if kind <= _BYTE:
        return data.read(1)[0]
    if kind == _DOUBLE:
        return data.read(8)[7]
    if kind == _BINARY:
        return data.read(_varint(data))
    return _varint(data) >> 1  # The lowest bit is the sign.


def _varint(data: BytesIO) -> int:
    value = 0
    for shift in range(0, 70, 7):
        byte = data.read(1)[0]
        value |= (byte & 127) << shift
        if byte < 128:
            break
    return value
