"""JSON and JSON Lines."""

import gc
import json
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from io import BytesIO
from itertools import chain, islice
from operator import attrgetter
from typing import Any

import msgspec
import polars as pl

from harness import limits
from harness.errors import InputError, Origin
from harness.formats.cells import column_of, is_missing
from harness.formats.source import Source
from harness.formats.table import LINE, Table, side_by_side
from harness.phrases import brief

_UNREADABLE = (ValueError, RecursionError, msgspec.DecodeError)
_decode = msgspec.json.Decoder().decode


@dataclass(frozen=True)
class Records:
    """JSON objects or Python mappings, each with its line or item number."""

    origin: Origin
    numbers: Sequence[int]
    items: Sequence[Mapping[str, Any]]

    def __post_init__(self) -> None:
        if set(map(type, self.items)) <= {dict}:
            return
        for number, item in zip(self.numbers, self.items, strict=True):
            if not isinstance(item, Mapping):
                raise self.origin.error(
                    f"{brief(item)} is not an object", number, hint='Write each as {"query_id": ..., ...}.'
                )

    def keys(self) -> list[str]:
        first = self.items[0] if self.items else {}
        # A set is quicker to fill, and mostly shows that the first record has every key.
        keys = first if len(set().union(*self.items)) == len(first) else chain.from_iterable(self.items)
        return [key for key in dict.fromkeys(keys) if isinstance(key, str)]

    def values(self, key: str | None) -> list[Any]:
        return [None] * len(self.items) if key is None else [item.get(key) for item in self.items]

    def table(self, keys: Iterable[str] | None = None) -> Table:
        columns = ((key, self.values(key)) for key in (self.keys() if keys is None else keys))
        return _table(self.numbers, columns, self.origin)


def _table(numbers: Sequence[int], columns: Iterable[tuple[str, list[Any]]], origin: Origin) -> Table:
    flat = (column for key, values in columns for column in flatten(key, values))
    if len(kept := list(islice(flat, limits.RECORD_KEYS + 1))) > limits.RECORD_KEYS:
        raise origin.error(
            f"it has more than {limits.RECORD_KEYS:,} distinct keys, such as {brief(kept[-1].name)}",
            hint="Give every record the same keys, and keep only those that you need.",
        )
    return Table(side_by_side([pl.Series(LINE, numbers, pl.UInt32), *kept], origin), origin)


def flatten(name: str, values: list[Any]) -> Iterator[pl.Series]:
    """`metadata` becomes a column for each of its fields, named like `metadata.chunk_id`."""
    if name == "metadata" and all(is_missing(value) or isinstance(value, dict) for value in values):
        values = [value if isinstance(value, dict) else {} for value in values]
        for key in dict.fromkeys(chain.from_iterable(values)):
            yield column_of(f"{name}.{key}", [value.get(key) for value in values])
    else:
        yield column_of(name, values)


def in_memory(items: Sequence[Any], name: str) -> Records:
    if items and hasattr(items[0], "_asdict"):
        items = [item._asdict() if hasattr(item, "_asdict") else item for item in items]
    return Records(Origin(name, "item"), range(1, len(items) + 1), items)


@contextmanager
def no_collecting() -> Iterator[None]:
    """Records hold no cycles, and looking for some as they are made would double the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def is_json_lines(source: Source) -> bool:
    """Several lines, of which the first is an object by itself."""
    with closing(source.lines()) as lines:
        first, second, *_ = *islice(filter(None, map(bytes.strip, lines)), 2), b"", b""
    if source.suffix in {".jsonl", ".ndjson"} and first != b"{":
        return first.startswith(b"{") and bool(second)
    return first.startswith(b"{") and first.endswith(b"}") and second.startswith(b"{")


def read_json_lines(source: Source) -> Iterator[Records]:
    for numbers, block in _numbered_blocks(source):
        if (records := _records(block, numbers, source)).items:
            yield records


def read_json_tables(source: Source) -> Iterator[Table]:
    """The same as tables. Records that keep to the first one's keys need no dicts, which halves the time."""
    for numbers, block in _numbered_blocks(source):
        if columns := _columns(block, len(numbers)):
            yield _table(numbers, columns.items(), source.origin)
        elif (records := _records(block, numbers, source)).items:
            yield records.table()


def _numbered_blocks(source: Source) -> Iterator[tuple[range, bytes]]:
    first = 1
    for block in source.blocks():
        numbers = range(first, first + block.count(b"\n", 0, -1) + 1)
        yield numbers, block
        first = numbers.stop


def _records(block: bytes, numbers: range, source: Source) -> Records:
    lines = BytesIO(block).readlines()  # Far quicker than `split` on long lines.
    try:
        with no_collecting():
            items = list(map(_decode, lines))
    except _UNREADABLE:  # a blank line, NaN, or a fault to place
        lines = [line.removeprefix(BOM_UTF8) for line in lines]  # Joined files keep theirs.
        filled = {number: line for number, line in zip(numbers, lines, strict=True) if line.strip()}
        items = [decode_json(line.removesuffix(b"\n"), source, number) for number, line in filled.items()]
        return Records(source.origin, list(filled), items)
    return Records(source.origin, numbers, items)


def _columns(block: bytes, lines: int) -> dict[str, list[Any]] | None:
    with suppress(TypeError, *_UNREADABLE):
        keys = {f"field{n}": key for n, key in enumerate(_decode(BytesIO(block).readline()))}
        fields = [(name, Any, None) for name in keys]
        row = msgspec.defstruct("Row", fields, rename=keys, forbid_unknown_fields=True, gc=False)
        if len(rows := msgspec.json.Decoder(row).decode_lines(block)) == lines:
            return {key: list(map(attrgetter(name), rows)) for name, key in keys.items()}
    return None


@dataclass(frozen=True)
class LazyObject(Mapping[str, Any]):
    """A JSON object whose values are decoded when asked for, as Python's take eight times the space."""

    source: Source
    members: dict[str, msgspec.Raw]

    def __getitem__(self, key: str) -> Any:
        return decode_json(bytes(self.members[key]), self.source)

    def __iter__(self) -> Iterator[str]:
        return iter(self.members)

    def __len__(self) -> int:
        return len(self.members)


def decode_lazily(source: Source) -> Any:
    data = source.read()
    if not data.isascii():
        source.decode(data)  # A bad byte can only be placed now.
    with suppress(*_UNREADABLE):
        members = msgspec.json.decode(data, type=dict[str, msgspec.Raw])
        if _has_every_key(members, data):
            return LazyObject(source, members)
    return decode_json(data, source)


def decode_json(data: bytes, source: Source, first_line: int = 1) -> Any:
    with suppress(*_UNREADABLE):
        if _has_every_key(value := _decode(data), data):
            return value
    return _decode_carefully(data, source, first_line)


def _has_every_key(value: object, data: bytes) -> bool:
    """Of two equal keys only one survives, and so does only one of their colons."""
    colons = data.count(b":")
    own = len(value) if isinstance(value, dict) else 0
    return colons == own or colons == msgspec.json.encode(value).count(b":")


def _decode_carefully(data: bytes, source: Source, first_line: int) -> Any:
    """`json` is slower, but it reads Python's NaN, places a fault, and shows a key that is given twice."""
    text = source.decode(data, first_line)

    def distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(fields := dict(pairs)) < len(pairs):
            key, _ = Counter(key for key, _ in pairs).most_common(1)[0]
            raise source.origin.error(
                f"one object has the key {brief(key)} twice",
                hint="Keep one; a JSON reader would lose the other.",
            )
        return fields

    try:
        value = json.loads(text, object_pairs_hook=distinct)
        # Text that was cut inside an emoji holds half a character, which UTF-8 cannot.
        return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    except json.JSONDecodeError as error:
        near = text[max(0, error.pos - 30) : error.pos + 30].strip()
        raise source.origin.error(
            f"not valid JSON at column {error.colno}, near {brief(near)}: {error.msg.removesuffix(' at')}",
            first_line + error.lineno - 1,
            hint="Correct it, or export the file again if it was cut off.",
        ) from None
    except InputError:
        raise
    except (RecursionError, ValueError) as error:
        fault = (
            "has a number with thousands of digits"
            if isinstance(error, ValueError)
            else "is nested too deeply"
        )
        raise source.origin.error(
            f"the JSON {fault}", first_line, hint="Check that this is the right file."
        ) from None
