"""Writes files whole or not at all."""

import gzip
import os
import shutil
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from harness.errors import InputError


def check_writable(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Fail before the work starts, and never let an output replace an input or another output."""
    taken = {path.resolve(): "an input" for path in inputs}
    for path in outputs:
        target = path.resolve()
        if target.exists() and any(taken.get(folder) == "an input" for folder in target.parents):
            taken[target] = "an input"
        if target in taken:
            raise InputError(
                f"this file is also {taken[target]}", place=str(path), hint="Write to another file."
            )
        taken[target] = "another output"
        folder = next(parent for parent in target.parents if parent.exists())
        if (
            (target.exists() and not target.is_file())
            or not folder.is_dir()
            or not os.access(folder, os.W_OK)
        ):
            raise InputError(
                "cannot write a file there", place=str(path), hint="Name a file in a writable folder."
            )


def write_whole(path: Path, data: bytes) -> None:
    """A crash or a full disk leaves the old file as it was. A name that ends in .gz is gzipped."""
    data = gzip.compress(data, 6, mtime=0) if path.suffix == ".gz" else data
    target = path.resolve()
    drafts = f".harness-{zlib.crc32(os.fsencode(target.name)):08x}-*.tmp"
    draft = target.with_name(drafts.replace("*", os.urandom(6).hex()))
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        for left_by_a_kill in target.parent.glob(drafts):
            with suppress(OSError):
                left_by_a_kill.unlink()
        try:
            with draft.open("xb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        if error.filename2 and isinstance(error, FileNotFoundError):
            raise InputError(
                "another process is writing it too", place=str(path), hint="Give each its own file."
            ) from None
        raise InputError(
            f"cannot write it: {error.strerror}",
            place=str(path),
            hint="Free some space or choose another place.",
        ) from None


def check_new_table(path: Path) -> None:
    """For a file that people go on to edit."""
    if path.suffix.lower() not in {".csv", ".xlsx", ".jsonl"}:
        raise InputError(
            "it is written as CSV, xlsx or JSON Lines",
            place=str(path),
            hint="End the name in .csv, .xlsx or .jsonl.",
        )
    if path.exists():
        raise InputError(
            "this file exists, and may have labels in it", place=str(path), hint="Name a new file."
        )


def cache_folder() -> Path:
    home = os.path.expanduser("~")  # noqa: PTH111 (pathlib's raises where there is no home)
    return Path(os.environ.get("XDG_CACHE_HOME") or f"{home}/.cache", "retrieval-harness").absolute()
