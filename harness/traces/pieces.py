"""A range of a file, which is what a worker is given, and the JSON records in one."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from harness.formats.source import Source

Layout = Literal["json", "framed", "protobuf", "csv", "parquet"]
_STEP = 1 << 18
_PARQUET_COMPRESSION = 5


@dataclass(frozen=True)
class Piece:
    """A file, or the records in a range of it. Ranges that meet, wherever that is, have each record once."""

    source: Source
    layout: Layout
    # What ends a JSON record; nothing if the file has to be read whole.
    delimiter: bytes = b""
    is_otlp: bool = False
    # True where one span is spread over several records.
    stays_whole: bool = False
    # From 0 to `weight`.
    start: int = 0
    end: int | None = None

    @property
    def weight(self) -> int:
        """About how many bytes the whole file holds."""
        return self.source.unzipped_size * (_PARQUET_COMPRESSION if self.layout == "parquet" else 1)

    @property
    def can_skip(self) -> bool:
        """Whether a range can be read without unzipping or fetching much of what comes before it."""
        return not self.source.is_compressed and (self.layout == "json" or not self.source.remote)

    @property
    def has_ranges(self) -> bool:
        return bool(self.delimiter or self.layout in {"framed", "parquet"}) and not self.stays_whole

    @property
    def name(self) -> str:
        return self.source.origin.name


def blocks(piece: Piece) -> Iterator[tuple[int, memoryview]]:
    """A few whole records at a time, with their offset. Each block is overwritten by the next.

    Small blocks are much the fastest, as all that is made of one stays in the processor's cache.
    """
    with piece.source.open() as stream:
        if piece.start:
            stream.seek(piece.start)
        offset, buffer, held = stream.tell(), bytearray(_STEP), 0
        # A record belongs to the range in which the delimiter before it starts.
        delimiter, has_begun = piece.delimiter, not piece.start
        while True:
            piece.source.check_record(held, delimiter)
            if held + _STEP > len(buffer):
                try:
                    buffer += bytes(_STEP)
                except BufferError:  # Something still looks into the last block.
                    buffer = buffer + bytes(_STEP)
            if not (read := stream.readinto(memoryview(buffer)[held : held + _STEP])):
                break
            fresh, held = max(0, held - 1), held + read
            found = buffer.rfind(delimiter, fresh, held) if delimiter else -1
            if is_last := piece.end is not None and found >= 0 and offset + found >= piece.end:
                found = buffer.find(delimiter, max(fresh, (piece.end or 0) - offset), held)
            if found >= 0:
                start = 0 if has_begun else buffer.find(delimiter, fresh, held) + len(delimiter)
                end, has_begun = found + len(delimiter), True
                if start < end:
                    yield offset + start, memoryview(buffer)[start:end]
                if is_last:
                    return
            elif has_begun:
                continue
            elif piece.end is not None and offset + held > piece.end:
                return
            else:
                end = held - 1
            buffer[: held - end] = buffer[end:held]
            offset, held = offset + end, held - end
        if held and has_begun:
            yield offset, memoryview(buffer)[:held]
