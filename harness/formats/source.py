"""The bytes of a file, a URL, a pipe or standard input, unzipped and readable more than once."""

import os
import re
import shutil
import sys
import tempfile
import weakref
from codecs import BOM_UTF8
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from io import BufferedReader, BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypeAlias

from harness import limits
from harness.errors import InputError, Origin, no_temporary_space
from harness.formats.remote import RemoteFile, find_file, is_url
from harness.phrases import brief, did_you_mean

if TYPE_CHECKING:
    from gzip import GzipFile

    from backports.zstd import ZstdFile

STDIN = "-"
BLOCK_BYTES = 8 << 20
HEAD_BYTES = 1 << 16
_USUAL_COMPRESSION = 5
GZIP, ZSTD = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"

Stream: TypeAlias = "BufferedReader | GzipFile | ZstdFile"


class Source:
    def __init__(self, path: str | os.PathLike[str] | RemoteFile, content: bytes | None = None) -> None:
        """With `content`, the path is only its name."""
        self.remote, self._content = None, content
        self._measured: set[bytes] = set()
        # A Parquet file is opened again for each block of rows.
        self.is_footer_checked = False
        if isinstance(path, RemoteFile):
            self.remote, path = path, path.url
        elif content is None and is_url(path):
            self.remote = find_file(str(path))
        self.path = Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib's raises on an unknown user)
        self.origin = Origin("standard input" if path == STDIN else str(path) or "''")
        self.suffix = Path(re.sub(r"\.(gz|zstd?)$", "", self.path.name.lower())).suffix
        with self._explaining_failures():
            if content is None and path == STDIN:
                self._spool(sys.stdin.buffer)
            elif content is None and not (self.remote or self.path.is_file()):
                with self.path.open("rb") as pipe:
                    self._spool(pipe)

    def __getstate__(self) -> dict[str, Any]:
        """A worker may be in another folder."""
        return self.__dict__ | {"path": self.path.absolute()}

    def _spool(self, stream: BinaryIO) -> None:
        try:
            with tempfile.NamedTemporaryFile(prefix="harness-", delete=False) as copy:
                self.path = Path(copy.name)
                weakref.finalize(self, self.path.unlink, missing_ok=True)
                shutil.copyfileobj(stream, copy)
        except OSError as error:
            raise no_temporary_space(error) from None

    def open_stored(self) -> BufferedReader:
        """Without unzipping."""
        if self._content is not None:
            return BufferedReader(BytesIO(self._content))
        return self.remote.open() if self.remote else self.path.open("rb")

    @contextmanager
    def open(self) -> Iterator[Stream]:
        with (
            self._explaining_failures(),
            self.open_stored() as file,
            self.unzipped(file) as stream,
        ):
            if stream.peek(3).startswith(BOM_UTF8):
                stream.read(3)
            yield stream

    @contextmanager
    def unzipped(self, file: BufferedReader) -> Iterator[Stream]:
        start = file.peek()
        if not start.startswith((GZIP, ZSTD)):
            yield file
            return
        from isal import igzip, isal_zlib  # It unzips two or three times as fast as zlib.

        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd
        kind = "gzip" if start.startswith(GZIP) else "zstd"
        try:
            yield igzip.GzipFile(fileobj=file) if kind == "gzip" else zstd.ZstdFile(file)
        except (igzip.BadGzipFile, EOFError, isal_zlib.error, zstd.ZstdError) as error:
            raise self.origin.error(
                f"the {kind} data is damaged or cut off ({error})", hint="Copy or export the file again."
            ) from None

    @cached_property
    def size(self) -> int:
        """In bytes, as stored."""
        if self._content is not None:
            return len(self._content)
        with self._explaining_failures():
            return self.remote.size if self.remote else self.path.stat().st_size

    @cached_property
    def is_compressed(self) -> bool:
        with self.open() as stream:
            return not isinstance(stream, BufferedReader)

    @cached_property
    def unzipped_size(self) -> int:
        """An estimate, from how much its start holds."""
        if not self.is_compressed or self.remote:
            return self.size * (_USUAL_COMPRESSION if self.is_compressed else 1)
        with self._explaining_failures(), self.open_stored() as file:
            start, held = file.read(4 * HEAD_BYTES), 0
        with suppress(InputError), self.unzipped(BufferedReader(BytesIO(start))) as stream:
            while data := stream.read(HEAD_BYTES):
                held += len(data)
        return max(self.size, self.size * held // len(start))

    def read(self) -> bytes:
        with self.open() as stream:
            if isinstance(stream, BufferedReader):
                return stream.read()
            start, size = stream.tell(), len(data := stream.read(limits.LINE_BYTES))
            if not stream.peek(1):
                return data
            del data  # The rest is measured before any of it is held.
            while more := len(stream.read(BLOCK_BYTES)):
                check_expansion(size := size + more, self.size, self.origin)
            stream.seek(start)
            return stream.read(size)

    def lines(self) -> Generator[bytes]:
        with self.open() as stream:
            yield from iter(lambda: self._rest_of_line(stream), b"")

    def blocks(self) -> Iterator[bytes]:
        """The content in pieces of a few megabytes that end where a line does."""
        with self.open() as stream:
            while stream.peek(1):
                if not isinstance(stream, BufferedReader):
                    yield stream.read(BLOCK_BYTES) + self._rest_of_line(stream)
                else:  # Finding the end first saves copying the block.
                    start = stream.tell()
                    stream.seek(start + BLOCK_BYTES)
                    size = BLOCK_BYTES + len(self._rest_of_line(stream))
                    stream.seek(start)
                    yield stream.read(size)

    def _rest_of_line(self, stream: Stream) -> bytes:
        line = stream.readline(limits.LINE_BYTES + 1)
        self.check_record(len(line))
        return line if len(line) <= limits.LINE_BYTES or line.endswith(b"\n") else line + stream.readline()

    def check_record(self, held: int, delimiter: bytes = b"\n") -> None:
        """For a reader to call as a record grows. With no delimiter, the file is one record.

        Once one is large, all of them are measured, so that a refusal takes little memory.
        """
        if held <= limits.LINE_BYTES or delimiter in self._measured:
            return
        is_table = delimiter == b"\n" and not self.head.lstrip().startswith((b"{", b"["))
        most = limits.LINE_BYTES if is_table else limits.RECORD_BYTES
        if self.is_compressed or self.size > most:
            self._measure(delimiter, most)
        self._measured.add(delimiter)

    def _measure(self, delimiter: bytes, most: int) -> None:
        # The size and the line of the record so far, the line being read, and what may start a delimiter.
        size, line, lines, edge = 0, 1, 1, b""
        with self.open() as stream:
            while more := stream.read(min(16 * HEAD_BYTES, most)):
                block, size = edge + more, size - len(edge)
                first = block.find(delimiter) if delimiter else -1
                if (size := size + (len(block) if first < 0 else first)) > most:
                    what = "line" if delimiter == b"\n" else "record"
                    raise self.origin.error(
                        f"this {what} is larger than {most // limits.MB:,} MB",
                        line if delimiter else None,
                        hint="If it is the right file, give each record a line, or write several files.",
                    )
                if first >= 0:
                    end = block.rfind(delimiter) + len(delimiter)
                    size, line = len(block) - end, lines + block.count(b"\n", len(edge), end)
                lines += more.count(b"\n") if b"\n" in more else 0
                edge = block[len(block) - len(delimiter) + 1 :]

    @cached_property
    def head(self) -> bytes:
        """Enough whole lines to tell the format."""
        with self.open() as stream:
            self.is_compressed = not isinstance(stream, BufferedReader)  # It saves a request to a store.
            return stream.read(HEAD_BYTES) + stream.readline(BLOCK_BYTES)

    def decode(self, data: bytes, first_line: int = 1) -> str:
        try:
            return data.decode()
        except UnicodeDecodeError as error:
            raise self.origin.error(
                f"byte 0x{data[error.start]:02x} is not UTF-8 text",
                first_line + data.count(b"\n", 0, error.start),
                hint="Save the file as UTF-8 (in a spreadsheet: CSV UTF-8).",
            ) from None

    @contextmanager
    def _explaining_failures(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise missing_file(self.path) from None
        except IsADirectoryError:
            raise self.origin.error("this is a folder", hint="Name a file in it.") from None
        except OSError as error:
            raise self.origin.error(
                f"cannot read it: {error.strerror}", hint="Check the path and its permissions."
            ) from None


def check_expansion(size: int, stored: int, origin: Origin, most_times: int = limits.EXPANSION) -> None:
    if size > (most := max(limits.RECORD_BYTES, most_times * stored)):
        raise origin.error(
            f"its {stored:,} bytes unpack to more than {most // limits.MB:,} MB",
            hint="Check that it is the right file. If so, give it as plain CSV or JSON Lines.",
        )


def missing_file(path: Path) -> InputError:
    neighbours = [entry.name for entry in path.parent.glob("*")]
    return InputError(
        "no such file",
        place=str(path),
        hint=f"{did_you_mean(path.name, neighbours)}The full path is {brief(str(path.absolute()))}.",
    )
