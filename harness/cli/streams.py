"""Reports go to standard output; progress and messages go to standard error."""

import io
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from time import monotonic
from typing import TYPE_CHECKING, Any, TextIO

from harness.errors import InputError, Interrupted
from harness.phrases import printable

if TYPE_CHECKING:
    from harness.report.terminal import Screen

# A log or a pipe has no edge, but a report still needs one.
_WIDTH_OFF_SCREEN = 120
_BAR = 20


class _Forgiving(io.FileIO):
    """`| head` has all that it wants, and there is nowhere to say that standard error failed."""

    _has_failed = False

    def write(self, data: Any, /) -> int:
        try:
            return len(data) if self._has_failed else super().write(data)
        except OSError as error:
            self._has_failed = True  # Python tries the write again as it exits.
            if isinstance(error, BrokenPipeError) or self.fileno() == 2:
                return len(data)
            raise InputError(
                f"cannot write the report: {error.strerror}", hint="Write it elsewhere with -o."
            ) from None


def _stream(descriptor: int, like: TextIO | None, *, owned: bool = False) -> TextIO:
    if like and like.isatty():  # A Windows console is more than a file.
        return os.fdopen(descriptor, "w", encoding=like.encoding, errors="backslashreplace", closefd=owned)
    raw = io.BufferedWriter(_Forgiving(descriptor, "w", closefd=owned))
    return io.TextIOWrapper(raw, like.encoding if like else "utf-8", "backslashreplace", line_buffering=True)


def outlive_readers() -> None:
    """A closed pipe or stream must not change the exit code, whoever prints: Click, or a retriever."""
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if stream is None:  # A new descriptor takes the lowest number that is free.
            os.set_inheritable(os.open(os.devnull, os.O_RDWR), True)
    sys.stdin = sys.stdin or os.fdopen(0, closefd=False)
    sys.stdout, sys.stderr = _stream(1, sys.stdout), _stream(2, sys.stderr)


def tell(message: str) -> None:
    with suppress(OSError):  # The terminal has gone.
        emit("".join(f"{printable(line)}\n" for line in message.split("\n")), sys.stderr, sys.stderr.encoding)


def reserve_stdout() -> TextIO:
    """Returns standard output, and from now on sends all else that is printed to standard error.

    It works on the file descriptor, to catch a retriever's compiled code and child processes too.
    """
    sys.stdout.flush()
    reserved = _stream(os.dup(1), sys.stdout, owned=True)
    os.dup2(2, 1)
    return reserved


def screen_of(stream: TextIO) -> "Screen":
    from harness.report.terminal import Screen

    if not stream.isatty():
        return Screen(max(40, shutil.get_terminal_size((_WIDTH_OFF_SCREEN, 0)).columns))
    colour = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return Screen(max(40, os.get_terminal_size(stream.fileno()).columns or 80), colour)


def emit(text: str, stream: TextIO, encoding: str) -> None:
    stream.flush()
    stream.buffer.write(text.encode(encoding, "backslashreplace"))
    stream.flush()


@contextmanager
def progress_line(unit: str = "queries") -> Iterator[Callable[[int, int], None]]:
    """Shown only on a terminal, and only once a replay has taken long enough to wonder."""
    on_screen, due = sys.stderr.isatty(), monotonic() + 0.5
    since: tuple[float, int] | None = None

    def show(text: str = "") -> None:
        if on_screen:  # The cursor goes back to the start, so that other output overwrites the line.
            print(f"\x1b[K{text}", end="\r", file=sys.stderr, flush=True)

    def update(done: int, total: int) -> None:
        nonlocal due, since
        now = monotonic()
        since = since or (now, done)
        if done == total:
            since = None
            show()
        elif now > due and done > since[1]:
            due, filled = now + 0.1, _BAR * done // total
            left = (now - since[0]) / (done - since[1]) * (total - done)
            show(f"[{'#' * filled}{'-' * (_BAR - filled)}] {done:,} of {total:,} {unit}, {left:,.0f} s left")

    try:
        yield update
    except Interrupted as stop:
        tell(str(stop))
        raise
    finally:
        show()
