"""The file beside some labels that says how far their models agree with people."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import msgspec

from harness.errors import InputError, newer_format
from harness.formats.output import write_whole
from harness.provenance import Expired, Measured

_SCHEMA = 1


class _Versioned(msgspec.Struct):
    schema: int


class _File(_Versioned):
    # By the labels' `source`.
    models: dict[str, Measured]


def path_beside(labels: str | os.PathLike[str]) -> Path:
    return Path(f"{os.path.normpath(labels)}.agreement.json")


def read_agreements(labels: object, rubric: str | None = None) -> dict[str, Measured]:
    """With a suite's `rubric`, blank if it has none, those that were measured under another have expired."""
    return {
        source: each if rubric is None or each.rubric.split() == rubric.split() else Expired(**vars(each))
        for source, each in _recorded(labels).items()
    }


def _recorded(labels: object) -> dict[str, Measured]:
    """Labels that are not in a file have none."""
    if not isinstance(labels, str | os.PathLike) or not (path := path_beside(labels)).is_file():
        return {}
    try:
        content = path.read_text("utf-8-sig")
        if (schema := msgspec.json.decode(content, type=_Versioned).schema) <= _SCHEMA:
            return msgspec.json.decode(content, type=_File).models
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(
            f"cannot read the recorded agreement: {error}",
            place=str(path),
            hint="Remove it, and measure again with harness labels agree --record.",
        ) from None
    raise newer_format("the recorded agreement", schema, _SCHEMA, str(path))


def record_agreements(labels: Path, measured: Mapping[str, Measured], rubric: str = "") -> Path:
    """Those of other models stay."""
    new = {source: replace(each, rubric=rubric) for source, each in measured.items()}
    models = dict(sorted((_recorded(labels) | new).items()))
    write_whole(path_beside(labels), msgspec.json.format(msgspec.json.encode(_File(_SCHEMA, models))) + b"\n")
    return path_beside(labels)
