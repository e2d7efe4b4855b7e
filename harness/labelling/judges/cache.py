"""The grades that a judge has given, so that none is asked for twice, even after a kill.

It is JSON Lines in the user's cache folder, a file for each judge and rubric. It holds hashes, and no text.
"""

import os
from contextlib import suppress

import msgspec

from harness.formats.output import cache_folder
from harness.labelling.judges import Pair
from harness.replay.journal import digest

_SCHEMA = 1


class Cache:
    def __init__(self, identity: object) -> None:
        """With no identity, or nowhere to write, it keeps nothing."""
        self._grades: dict[str, float] = {}
        self._descriptor: int | None = None
        if identity is None:
            return
        path = cache_folder() / f"grades-{_SCHEMA}-{digest(identity)}.jsonl"
        decode = msgspec.json.Decoder(tuple[str, float]).decode
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
            for line in path.read_bytes().splitlines():
                with suppress(ValueError):  # A kill may have cut a line.
                    self._grades.update([decode(line)])

    def find(self, pair: Pair) -> float | None:
        return self._grades.get(digest(pair)) if self._grades else None

    def add(self, pair: Pair, grade: float) -> None:
        if self._descriptor is not None:
            with suppress(OSError):
                os.write(self._descriptor, b"\n" + msgspec.json.encode((digest(pair), grade)))

    def close(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            os.close(descriptor)
