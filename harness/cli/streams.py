"""Reports go to standard output; progress and messages go to standard error."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from time import monotonic
from typing import TYPE_CHECKING, TextIO

from harness.errors import InputError, Interrupted
from harness.phrases import printable

if TYPE_CHECKING:
    from harness.report.terminal import Screen

# A log or a pipe has no edge, but a report still needs one.
_WIDTH_OFF_SCREEN = 120
_BAR = 20


def tell(message: str) -> None:
    with suppress(InputError):  # There is nowhere left to say that standard error failed.
        emit("".join(f"{printable(line)}\n" for line in message.split("\n")), sys.stderr, sys.stderr.encoding)


def reserve_stdout() -> TextIO:
    """Returns standard output, and from now on sends all else that is printed to standard error.

    It works on the file descriptor, to catch a retriever's compiled code and child processes too.
    """
    sys.stdout.flush()
    reserved = os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding)
    os.dup2(2, 1)
    return reserved


def screen_of(stream: TextIO) -> "Screen":
    from harness.report.terminal import Screen

    if not stream.isatty():
        return Screen(max(40, shutil.get_terminal_size((_WIDTH_OFF_SCREEN, 0)).columns))
    colour = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return Screen(max(40, os.get_terminal_size(stream.fileno()).columns or 80), colour)


def emit(text: str, stream: TextIO, encoding: str) -> None:
    try:
        stream.flush()
        stream.buffer.write(text.encode(encoding, "backslashreplace"))
        stream.flush()
    except OSError as error:
        with suppress(OSError):  # Python would try the write again as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if not isinstance(error, BrokenPipeError):  # `| head` has all that it wants.
            raise InputError(
                f"cannot write the report: {error.strerror}", hint="Write it elsewhere with -o."
            ) from None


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
