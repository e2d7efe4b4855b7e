"""The answers of a replay that is under way, so that one that is stopped can go on.

It is JSON Lines in the user's cache folder: a header, then each answer after the number of its pass.
"""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec

from harness.errors import InputError
from harness.formats.output import cache_folder

_SCHEMA = 1
_encode = msgspec.json.Encoder().encode


def digest(content: object) -> str:
    return sha256(msgspec.json.encode(content, order="sorted")).hexdigest()[:16]


class Journal:
    def __init__(self, suite: Path, terms: Mapping[str, object], *, resume: bool) -> None:
        """`terms` has, by a name for people, all that must not have changed when the replay goes on."""
        header = {"schema": _SCHEMA, **{name: digest(value) for name, value in terms.items()}}
        self._pattern = f"replay-{digest(str(suite.resolve()))}-*.jsonl"
        self._path = cache_folder() / self._pattern.replace("*", digest(header))
        self._earlier = sorted(self._path.parent.glob(self._pattern))
        self._answers: dict[int, dict[str, Any]] = {}
        self._descriptor: int | None = None
        self.replaces_another = (
            not resume and self._path in self._earlier and self._path.read_bytes().count(b"\n") > 1
        )
        if resume:
            self._resume(header)
        self.resumed = self.kept = sum(map(len, self._answers.values()))
        with suppress(OSError):  # With nowhere to write, a replay works all the same.
            self._path.parent.mkdir(parents=True, exist_ok=True)
            flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | (0 if self.resumed else os.O_TRUNC)
            self._descriptor = os.open(self._path, flags, 0o600)
            os.write(self._descriptor, b"\n" if self.resumed else _encode(header) + b"\n")

    def _resume(self, header: dict[str, Any]) -> None:
        if self._path in self._earlier:
            for line in self._path.read_bytes().splitlines()[1:]:
                with suppress(ValueError):  # A kill may have cut the last line.
                    number, answer = msgspec.json.decode(line, type=tuple[int, dict[str, Any]])
                    self._answers.setdefault(number, {})[answer["query_id"]] = answer
        elif self._earlier:
            old: dict[str, Any] = {}
            with (
                suppress(ValueError),
                max(self._earlier, key=lambda path: path.stat().st_mtime).open("rb") as file,
            ):
                old = msgspec.json.decode(file.readline(), type=dict[str, Any])
            changed = " and ".join(name for name in header if old.get(name) != header[name])
            raise InputError(
                f"cannot resume: {changed} changed since the replay was stopped",
                hint="Undo the change, or start afresh without --resume.",
            )

    def for_pass(self, number: int) -> "Pass":
        return Pass(self._answers.get(number, {}), self, number)

    def write(self, number: int, answer: Mapping[str, Any]) -> None:
        if self._descriptor is not None:
            try:
                os.write(self._descriptor, _encode((number, answer)) + b"\n")
                self.kept += 1
            except OSError:
                self.close()

    def close(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            os.close(descriptor)

    def discard(self) -> None:
        """With those of the suite's earlier replays, which this one has made stale."""
        self.close()
        for path in {self._path, *self._earlier}:
            with suppress(OSError):
                path.unlink()


@dataclass(frozen=True)
class Pass:
    """One pass's part of a journal. With no journal, it keeps nothing."""

    answers: dict[str, Any] = field(default_factory=dict)
    journal: Journal | None = None
    number: int = 0

    def add(self, answer: Mapping[str, Any]) -> None:
        if self.journal:
            self.journal.write(self.number, answer)
