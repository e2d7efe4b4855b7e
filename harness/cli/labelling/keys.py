"""Single keys from a terminal, without Enter."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

# Page Down sends `\x1b[6~`, which must not pass for grade 6.
_KEY = re.compile(r"(?s)\x1b\[200~.*?\x1b\[201~|\x1b(?:\[\[?[0-9;]*.|O.|[^\x1b])?|.")
_UNFINISHED = re.compile(r"(?s)\x1b(?:\[\[?[0-9;]*|O|\[200~(?:(?!\x1b\[201~).)*)\Z")
# The terminal marks pasted text, so that its letters are no grades.
_MARK_PASTES, _STOP_MARKING = "\x1b[?2004h", "\x1b[?2004l"


@contextmanager
def pressed_keys() -> Iterator[Iterator[str]]:
    if not sys.stdin.isatty():
        yield _read()
    elif sys.platform == "win32":
        yield iter(click.getchar, "")
    else:
        import termios
        import tty

        # Set once for the whole review, as changing the mode for each key would drop those typed ahead.
        before = termios.tcgetattr(sys.stdin)
        tty.setcbreak(sys.stdin, termios.TCSANOW)
        click.echo(_MARK_PASTES, nl=False)
        try:
            yield _read()
        finally:
            click.echo(_STOP_MARKING, nl=False)
            termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, before)


def _read() -> Iterator[str]:
    typed = ""
    while data := os.read(sys.stdin.fileno(), 4096):
        typed += data.decode("latin-1")
        if not _UNFINISHED.search(typed):
            yield from _KEY.findall(typed)
            typed = ""
