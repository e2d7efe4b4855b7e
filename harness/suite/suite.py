"""A suite file with the labels and corpus that it names."""

import os
import shlex
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import msgspec
import polars as pl

from harness.errors import InputError
from harness.formats import beir
from harness.formats.corpus import read_corpus
from harness.formats.labels import read_labels
from harness.formats.source import Source, missing_file
from harness.labels import Labels
from harness.suite import content
from harness.suite.corpus_check import is_quickly_read, place_in_corpus
from harness.suite.quote_check import fit_to_corpus
from harness.suite.retriever_schema import Chunked
from harness.suite.schema import SuiteFile
from harness.suite.yaml_file import read_yaml


@dataclass(frozen=True)
class Suite:
    path: Path
    file: SuiteFile

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "Suite":
        if Path(path).is_dir():
            found = sorted(Path(path).glob("*.y*ml")) + sorted(Path(path).glob("suites/*.y*ml"))
            example = f", such as {found[0]}" if found else ""
            raise InputError("this is a folder", place=str(path), hint=f"Name a suite file{example}.")
        source = Source(path)
        return cls(source.path, read_yaml(source, SuiteFile))

    @property
    def name(self) -> str:
        return self.file.name or self.path.stem

    @property
    def lock_path(self) -> Path:
        return self.path.with_suffix(".lock")

    @property
    def labels_path(self) -> Path:
        return self._locate(self.file.labels)

    @property
    def queries_path(self) -> Path | None:
        return self._locate(self.file.queries) if self.file.queries else None

    @property
    def k(self) -> int:
        if self.file.k is None:
            raise InputError(
                "the suite sets no k",
                place=str(self.path),
                hint="Set k to the number of chunks in your prompt.",
            )
        return self.file.k

    @property
    def baseline_path(self) -> Path:
        project = ".." if self.path.absolute().parent.name == "suites" else "."
        return self._locate(self.file.gate.baseline or f"{project}/reports/baselines/{self.path.stem}.jsonl")

    def command(self, name: str) -> str:
        return f"harness {name} {shlex.quote(str(self.path))}"

    @property
    def accept_command(self) -> str:
        return f'{self.command("accept")} --reason "..."'

    @cached_property
    def canonical(self) -> bytes:
        """What its lock holds, if it is frozen and unchanged."""
        return content.encode(self.file, self.labels)

    @cached_property
    def entries(self) -> tuple[content.Entry, list[content.Entry]]:
        """The same, as its settings and its queries."""
        settings, *queries = msgspec.json.Decoder().decode_lines(self.canonical)
        return settings, queries

    @property
    def chunking(self) -> Chunked | None:
        """How its retriever cuts the corpus, if that is a built-in one."""
        return self.file.retriever if isinstance(self.file.retriever, Chunked) else None

    @property
    def has_corpus(self) -> bool:
        return self._corpus_path is not None

    @property
    def inputs(self) -> list[Path]:
        """Every file that belongs to the suite."""
        named = (self.file.labels, self.file.queries, self.file.corpus)
        return [
            self.path,
            self.lock_path,
            self.baseline_path,
            *(self._locate(name) for name in named if name),
        ]

    @cached_property
    def labels(self) -> Labels:
        queries = self._existing("queries", self.file.queries) if self.file.queries else None
        labels = read_labels(self._existing("labels", self.file.labels), queries)
        return replace(labels, min_coverage=self.file.min_coverage)

    def fitted(self, labels: Labels) -> Labels:
        """The labels as they apply to today's corpus."""
        if labels.has_quotes and self.has_corpus:
            labels = fit_to_corpus(labels, self.corpus)
        return labels if self.corpus_at_hand is None else place_in_corpus(labels, self.corpus_at_hand)

    @cached_property
    def corpus_at_hand(self) -> pl.DataFrame | None:
        """For what only explains a score: the corpus, if it is quickly read or has to be read anyway."""
        path = self._corpus_path
        return self.corpus if path and (self.labels.has_quotes or is_quickly_read(path)) else None

    @cached_property
    def corpus(self) -> pl.DataFrame:
        if self._corpus_path is None:
            raise InputError(
                "the suite has no corpus to search",
                place=str(self.path),
                hint="Set corpus to the file of documents.",
            )
        return read_corpus(self._corpus_path)

    def corpus_size(self, *, needed: bool) -> int | None:
        if self.file.corpus_size or not self.has_corpus:
            return self.file.corpus_size
        return self.corpus.height if needed or self.corpus_at_hand is not None else None

    @property
    def _corpus_path(self) -> Path | None:
        if self.file.corpus:
            return self._existing("corpus", self.file.corpus)
        return beir.part(self.labels_path, "corpus.jsonl")

    def _locate(self, name: str) -> Path:
        path = self.path.parent / os.path.expanduser(name)  # noqa: PTH111
        tidy = Path(os.path.normpath(path))
        return tidy if tidy.resolve() == path.resolve() else path

    def _existing(self, key: str, name: str) -> Path:
        path = self._locate(name)
        if not path.exists():
            raise InputError(
                f"{key} is {name!r}, but there is no {path}",
                place=str(self.path),
                hint=f"Paths start from the suite file's folder. {missing_file(path).hint}",
            )
        return path
