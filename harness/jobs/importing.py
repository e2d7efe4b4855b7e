"""`labels import`: turns a test set into a suite, and says what became of every part of it."""

import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from harness.errors import InputError
from harness.formats.corpus import read_corpus
from harness.formats.output import check_new_table
from harness.formats.sheets import write_table
from harness.labelling.importers.choices import Choices
from harness.labelling.importers.chunks import as_quotes
from harness.labelling.importers.golden import GoldenSet
from harness.labelling.importers.new_suite import Layout, as_table, write_suite
from harness.labelling.importers.sources import read_golden_set
from harness.labels import Labels
from harness.phrases import count, some
from harness.provenance import is_from_model

StrPath = str | os.PathLike[str]
_FILES = {".csv", ".xlsx", ".jsonl", ".tsv", ".json", ".parquet", ".gz", ".txt", ".trec", ".qrels"}


@dataclass(frozen=True)
class Imported:
    """`path` is the new suite, or the labels file. `documents` is None where there is no corpus."""

    path: Path
    is_suite: bool
    kind: str
    queries: int
    labels: int
    unanswerable: int
    documents: int | None
    notes: tuple[str, ...]

    def __str__(self) -> str:
        sizes = [
            count(self.queries, "query") + f" ({self.unanswerable:,} unanswerable)" * bool(self.unanswerable)
        ]
        sizes += [
            count(self.labels, "label"),
            *[count(self.documents or 0, "document")] * bool(self.documents),
        ]
        path = shlex.quote(str(self.path))
        if not self.is_suite:
            step = f"harness score RESULTS --labels {path}"
        elif self.documents:
            step = f"harness run {path}"
        else:
            step = f"harness score RESULTS --suite {path}\nFor harness run, give the suite a retriever."
        lines = [f"Read {self.kind}: {', '.join(sizes)}.", *(f"  {note}" for note in self.notes)]
        return "\n".join([*lines, f"Wrote {self.path}.", f"Next: {step}"])


def import_labels(
    test_set: StrPath,
    output: StrPath = ".",
    *,
    name: str | None = None,
    columns: Mapping[str, str] | None = None,
    grades: Mapping[str, str | float] | None = None,
    fill_down: bool = False,
    sheet: str | None = None,
    split: str | None = None,
    queries: StrPath | None = None,
    corpus: StrPath | None = None,
    chunks: StrPath | None = None,
    keep_ids: bool = False,
    keep_scores: bool = False,
    source: str | None = None,
    k: int = 5,
    min_grade: float = 1,
) -> Imported:
    """Import a test set. `output` is a project's folder, a suite file, or a lone labels file.

    `columns` says which column plays a role, such as `{"query": "Frage", "doc_id": "Datei"}`.
    `grades` says what its words mean, such as `{"ja": 1, "nein": 0, "blank": "skip"}`.
    """
    output = Path(output)
    if k < 1 or not 0 <= min_grade < float("inf"):
        raise InputError(f"k is {k} and min_grade is {min_grade}", hint="k starts at 1, and min_grade at 0.")
    layout = None if output.suffix.lower() in _FILES else Layout.of(output, _name(test_set, name, split))
    if layout:
        layout.check_new()
    else:
        check_new_table(output)
    choices = Choices(columns or {}, sheet, split, queries, keep_ids, grades or {}, fill_down, keep_scores)
    golden = read_golden_set(test_set, choices)
    if chunks:
        golden.labels, note = as_quotes(golden.labels, read_corpus(Path(chunks), offsets=True), str(chunks))
        golden.notes.append(note)
    if source:
        golden.labels = replace(golden.labels, rows=golden.labels.rows.with_columns(source=pl.lit(source)))
    labels, own_corpus = golden.labels, Path(corpus) if corpus else None
    notes = [*golden.notes, *(notice.message for notice in labels.notices), *_cautions(labels, min_grade)]
    unlabelled = labels.queries.filter(~pl.col("labelled"))["query_id"]
    if len(unlabelled):
        fate = "Kept with no label, so not scored" if layout else "Left out for having no label"
        notes.append(f"{fate}: {count(len(unlabelled), 'query')}, {some(unlabelled)}.")
    documents = None
    if layout:
        documents = _count_documents(golden, own_corpus, notes)
        write_suite(layout, golden, own_corpus, {"k": k, "min_grade": min_grade})
    else:
        write_table(output, as_table(labels))
        if own_corpus or golden.corpus is not None:
            notes.append("The corpus is not written. For a whole suite, give -o a folder.")
    return Imported(
        layout.suite if layout else output,
        layout is not None,
        golden.kind,
        labels.queries.height - (0 if layout else len(unlabelled)),
        labels.rows.height,
        int(labels.queries["unanswerable"].sum()),
        documents,
        tuple(notes),
    )


def _name(test_set: StrPath, name: str | None, split: str | None) -> str:
    if name:
        if not re.fullmatch(r"\w[\w. -]*", name):
            raise InputError(
                f"{name!r} cannot name a file", place="--name", hint="Use letters, digits and -."
            )
        return name
    path = Path(os.path.abspath(test_set))  # noqa: PTH100 (pathlib's keeps `..`)
    stem = path.name if path.is_dir() else Path(re.sub(r"\.(gz|zstd?)$", "", path.name)).stem
    return re.sub(r"\W+", "-", f"{stem}-{split or ''}").strip("-") or "imported"


def _cautions(labels: Labels, min_grade: float) -> list[str]:
    notes = []
    if made := labels.rows.filter(is_from_model()).height:
        notes.append(f"{count(made, 'label')} came from a model, and reports say so. --source corrects that.")
    grades = labels.rows["grade"].unique().sort()
    if len(grades) > 2 or (len(grades) and grades[-1] < min_grade):
        notes.append(
            f"Grades run from {grades[0]:g} to {grades[-1]:g}, and {min_grade:g} or more counts as relevant. "
            "The suite's min_grade sets that."
        )
    if textless := labels.queries["query"].null_count():
        notes.append(f"No text for {count(textless, 'query')}, which a retriever needs. --queries adds it.")
    return notes


def _count_documents(golden: GoldenSet, own_corpus: Path | None, notes: list[str]) -> int | None:
    corpus = own_corpus or golden.corpus
    if corpus is None:
        return None
    if own_corpus and golden.corpus is not None:
        notes.append(f"The test set's own corpus is not copied, as {own_corpus} takes its place.")
    corpus = read_corpus(corpus) if isinstance(corpus, Path) else corpus
    known = corpus.select("^(doc_)?id$").unpivot()["value"]
    named = golden.labels.rows["doc_id"].drop_nulls().unique(maintain_order=True)
    if len(absent := named.filter(~named.is_in(known.implode()))):
        notes.append(f"The corpus lacks {count(len(absent), 'labelled document')}: {some(absent)}.")
    return corpus.height
