"""A test set on its way to becoming a suite."""

from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from harness.formats.labels import read_labels
from harness.formats.table import Table
from harness.labels import Labels
from harness.phrases import count


@dataclass
class GoldenSet:
    # What it was taken for, such as "a Ragas test set".
    kind: str
    labels: Labels
    corpus: pl.DataFrame | Path | None = None
    # What was merged, skipped or left unused.
    notes: list[str] = field(default_factory=list)


def checked(rows: Table, notes: list[str], *queries: object) -> Labels:
    """The rows as any labels file would be read, with a note of the repeats that this merges."""
    labels = read_labels(rows, *queries)
    given = rows.rows.select(pl.any_horizontal(pl.col("^(doc_id|quote|start)$").is_not_null()).sum()).item()
    if given > labels.rows.height:
        notes.append(f"Merged {count(given - labels.rows.height, 'repeated label')}.")
    return labels
