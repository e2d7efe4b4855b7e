"""The first results of each query. Reports show few, so those of a large run wait in a temporary file."""

import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from io import SEEK_END, BytesIO
from tempfile import TemporaryFile
from threading import Lock
from typing import BinaryIO

import polars as pl

from harness.errors import no_temporary_space

HELD_BYTES = 80 << 20


@dataclass(frozen=True)
class Slots:
    """For each batch: its queries' `q`, and what gives its rows of `q`, `rank`, `id` and any details."""

    parts: Sequence[tuple[pl.Series, Callable[[], pl.DataFrame]]]

    def all(self) -> pl.DataFrame:
        return pl.concat((read() for _, read in self.parts), how="diagonal")

    def of(self, is_wanted: pl.Series) -> pl.DataFrame:
        """`is_wanted` has a value for every `q`."""
        reads = [read for q, read in self.parts if is_wanted.gather(q).any()] or [self.parts[0][1]]
        batches = (read() for read in reads)
        return pl.concat((rows.filter(is_wanted.gather(rows["q"])) for rows in batches), how="diagonal")


class Shelf:
    """Holds rows in memory while they are few."""

    def __init__(self) -> None:
        self._size, self._lock = 0, Lock()

    def put(self, rows: pl.DataFrame) -> Callable[[], pl.DataFrame]:
        """Returns what gives them back."""
        with self._lock:
            self._size += int(rows.estimated_size())
            if self._size <= HELD_BYTES:
                return lambda: rows
        rows.write_ipc(data := BytesIO())
        try:
            with self._lock:
                return partial(self._take, self._file.seek(0, SEEK_END), self._file.write(data.getbuffer()))
        except OSError as error:
            raise no_temporary_space(error) from None

    @cached_property
    def _file(self) -> BinaryIO:
        file = TemporaryFile(prefix="harness-")  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def _take(self, start: int, size: int) -> pl.DataFrame:
        with self._lock:
            self._file.seek(start)
            data = self._file.read(size)
        return pl.read_ipc(data)
