"""Requests on their way from a worker to a table: column by column, which is far quicker than by row."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple

from harness.traces.requests import Request


class Column(Struct, array_like=True):
    # A single value stands for all rows. For lists, the items of one after those of another.
    values: Sequence[Any]
    # For lists: each one's length, or None in place of a list.
    lengths: list[int | None] | None = None


def as_columns(requests: Sequence[Request]) -> dict[str, Column]:
    """Without the columns that are all None, as most are."""
    columns = {}
    for name, values in zip(
        Request.__struct_fields__, zip(*map(astuple, requests), strict=True), strict=False
    ):
        is_uniform = values[0] == values[-1] and values.count(values[0]) == len(values)
        first = values[0] if is_uniform else next(each for each in values if each is not None)
        if isinstance(first, list | tuple):
            lengths = [None if each is None else len(each) for each in values]
            columns[name] = Column(list(chain.from_iterable(filter(None, values))), lengths)
        elif first is not None:
            columns[name] = Column(values[:1] if is_uniform else values)
    return columns
