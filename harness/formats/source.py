"""The bytes of a file, a URL, a pipe or standard input, unzipped and readable more than once."""

import os
import re
import shutil
import sys
import tempfile
import weakref
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from io import BufferedReader, BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypeAlias

from harness.errors import InputError, Origin
from harness.formats.remote import RemoteFile, find_file, is_url
from harness.phrases import brief, did_you_mean

if TYPE_CHECKING:
    from gzip import GzipFile

    from backports.zstd import ZstdFile

STDIN = "-"
BLOCK_BYTES = 8 << 20
HEAD_BYTES = 1 << 16
# One line, or one record of traces, once it is unzipped.
LARGEST_RECORD = 1 << 30
_USUAL_COMPRESSION = 5
GZIP, ZSTD = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"

Stream: TypeAlias = "BufferedReader | GzipFile | ZstdFile"


class Source:
    def __init__(self, path: str | os.PathLike[str] | RemoteFile, content: bytes | None = None) -> None:
        """With `content`, the path is only its name."""
        self.remote = None
        if isinstance(path, RemoteFile):
            self.remote, path = path, path.url
        elif content is None and is_url(path):
            self.remote = find_file(str(path))
        self.path = Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib's raises on an unknown user)
        self.origin = Origin("standard input" if path == STDIN else str(path) or "''")
        self.suffix = Path(re.sub(r"\.(gz|zstd?)$", "", self.path.name.lower())).suffix
        with self._explaining_failures():
            if content is not None:
                self._spool(BytesIO(content))
            elif path == STDIN:
                self._spool(sys.stdin.buffer)
            elif not (self.remote or self.path.is_file()):
                with self.path.open("rb") as pipe:
                    self._spool(pipe)

    def __getstate__(self) -> dict[str, Any]:
        """A worker may be in another folder."""
        return self.__dict__ | {"path": self.path.absolute()}

    def _spool(self, stream: BinaryIO) -> None:
        with tempfile.NamedTemporaryFile(prefix="harness-", delete=False) as copy:
            self.path = Path(copy.name)
            weakref.finalize(self, self.path.unlink, missing_ok=True)
            shutil.copyfileobj(stream, copy)

    @contextmanager
    def open(self) -> Iterator[Stream]:
        with (
            self._explaining_failures(),
            self.remote.open() if self.remote else self.path.open("rb") as file,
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
        with self._explaining_failures(), self.path.open("rb") as file:
            start, held = file.read(4 * HEAD_BYTES), 0
        with suppress(InputError), self.unzipped(BufferedReader(BytesIO(start))) as stream:
            while data := stream.read(HEAD_BYTES):
                held += len(data)
        return max(self.size, self.size * held // len(start))

    def read(self) -> bytes:
        with self.open() as stream:
            return stream.read()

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
        line = stream.readline(LARGEST_RECORD + 1)
        self.check_record(len(line))
        return line

    def check_record(self, size: int) -> None:
        if size > LARGEST_RECORD:
            raise self.origin.error(
                f"one line or record in it is larger than {LARGEST_RECORD >> 20:,} MB",
                hint="Write it as JSON Lines with a record on each line, or as several files.",
            )

    def read_record(self, stream: Stream) -> bytes:
        """The rest of a stream that is all one record."""
        data = bytearray()
        while more := stream.read(BLOCK_BYTES):
            data += more
            self.check_record(len(data))
        return bytes(data)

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


def missing_file(path: Path) -> InputError:
    neighbours = [entry.name for entry in path.parent.glob("*")]
    return InputError(
        "no such file",
        place=str(path),
        hint=f"{did_you_mean(path.name, neighbours)}The full path is {brief(str(path.absolute()))}.",
    )
