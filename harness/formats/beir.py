"""BEIR folders: `qrels/SPLIT.tsv`, `queries.jsonl` and `corpus.jsonl`, each perhaps gzipped."""

import os
from pathlib import Path

from harness.errors import InputError
from harness.phrases import some


def as_folder(given: object) -> Path | None:
    return Path(given) if isinstance(given, str | os.PathLike) and Path(given).is_dir() else None


def part(folder: Path, name: str) -> Path | None:
    return next((path for path in (folder / name, folder / f"{name}.gz") if path.is_file()), None)


def splits_of(folder: Path) -> dict[str, Path]:
    """By name. A plain file wins over its gzipped copy."""
    return {path.name.partition(".tsv")[0]: path for path in sorted((folder / "qrels").glob("*.tsv*"))[::-1]}


def qrels(folder: Path) -> Path:
    """The test split, or the only one."""
    splits = sorted(splits_of(folder).values())
    if chosen := part(folder, "qrels/test.tsv") or (splits[0] if len(splits) == 1 else None):
        return chosen
    if splits:
        raise InputError(
            f"this BEIR folder has no test split, only {some(path.name for path in splits)}",
            place=str(folder),
            hint=f"Name the one to use, such as {splits[0]}.",
        )
    raise InputError(
        "this is a folder with no qrels/test.tsv",
        place=str(folder),
        hint="Name a labels file or a BEIR folder.",
    )
