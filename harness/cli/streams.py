"""Reports go to standard output; progress and messages go to standard error."""

import os
import shutil
import sys
from contextlib import suppress
from time import monotonic
from typing import TextIO

from harness.errors import InputError
from harness.report.terminal import Screen, printable

# A log or a pipe has no edge, but a report still needs one.
_WIDTH_OFF_SCREEN = 120


def tell(message: str) -> None:
    print("\n".join(map(printable, message.split("\n"))), file=sys.stderr)


def reserve_stdout() -> TextIO:
    """Returns standard output, and from now on sends all else that is printed to standard error.

    It works on the file descriptor, to catch a retriever's compiled code and child processes too.
    """
    sys.stdout.flush()
    reserved = os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding)
    os.dup2(2, 1)
    return reserved


def screen_of(stream: TextIO) -> Screen:
    if not stream.isatty():
        return Screen(max(40, shutil.get_terminal_size((_WIDTH_OFF_SCREEN, 0)).columns))
    colour = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return Screen(max(40, os.get_terminal_size(stream.fileno()).columns or 80), colour)


def emit(text: str, stream: TextIO, encoding: str) -> None:
    try:
        stream.buffer.write(text.encode(encoding, "backslashreplace"))
        stream.flush()
    except OSError as error:
        with suppress(OSError):  # Python would try the write again as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if not isinstance(error, BrokenPipeError):  # `| head` has all that it wants.
            raise InputError(
                f"cannot write the report: {error.strerror}", hint="Write it elsewhere with -o."
            ) from None


class ProgressLine:
    """Shown only on a terminal, and only once a replay has taken long enough to wonder."""

    def __init__(self) -> None:
        self._due = monotonic() + 0.5 if sys.stderr.isatty() else float("inf")
        self._shown = False

    def __call__(self, done: int, total: int) -> None:
        if done == total and self._shown:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
        elif done < total and monotonic() > self._due:
            self._due, self._shown = monotonic() + 0.1, True
            print(f"\rAsked {done:,} of {total:,} queries", end="", file=sys.stderr, flush=True)
