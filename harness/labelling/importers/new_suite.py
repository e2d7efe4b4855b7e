"""Writes an imported test set as a suite, or as one labels file."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from harness.errors import InputError
from harness.formats.output import check_writable, write_whole
from harness.formats.source import Source
from harness.labelling.importers.golden import GoldenSet
from harness.labelling.label_table import label_table
from harness.labels import Labels


@dataclass(frozen=True)
class Layout:
    suite: Path
    folder: Path

    @classmethod
    def of(cls, output: Path, name: str) -> "Layout":
        """`output` is the suite file, or a project's folder. The files lie as `harness init` lays them."""
        suite = output if output.suffix.lower() in {".yaml", ".yml"} else output / "suites" / f"{name}.yaml"
        home = suite.parent
        project = Path(os.path.normpath(home / "..")) if home.absolute().name == "suites" else home
        return cls(suite, project / "labels" / suite.stem)

    def check_new(self) -> None:
        taken = [self.suite, self.suite.with_suffix(".lock"), *self.folder.glob("*")]
        for path in filter(os.path.lexists, taken):
            raise InputError(
                "this file exists, and import overwrites nothing",
                place=str(path),
                hint="Give the suite another name with --name NAME, or another place with -o.",
            )
        check_writable([self.suite, self.folder / "labels.jsonl"], [])


def as_table(labels: Labels) -> pl.DataFrame:
    rows = labels.rows.with_columns(query_id=labels.queries["query_id"].gather(labels.rows["q"]))
    return _filled(label_table(labels.queries, rows), labels)


def _filled(table: pl.DataFrame, labels: Labels) -> pl.DataFrame:
    """Without empty columns, or ids that only repeat the text: results then match by text or by id."""
    if labels.queries["query_id"].eq_missing(labels.queries["query"]).all():
        table = table.drop("query_id")
    return table.select(column for column in table if column.count())


def write_suite(
    layout: Layout, golden: GoldenSet, own_corpus: Path | None, settings: Mapping[str, float]
) -> None:
    """All of its files or none. The suite points to `own_corpus`, where it copies the test set's."""
    labels = as_table(golden.labels)
    labels = labels.drop("tags", "query" if "query_id" in labels.columns else "tags", strict=False)
    queries = _filled(golden.labels.queries.select("query_id", "query", "tags"), golden.labels)
    contents = {"labels": _json_lines(labels), "queries": _json_lines(queries)}
    if own_corpus is None and golden.corpus is not None:
        corpus = golden.corpus
        contents["corpus"] = Source(corpus).read() if isinstance(corpus, Path) else _json_lines(corpus)
    paths = {key: layout.folder / f"{key}.jsonl" for key in contents}
    text = _suite_text(layout, paths | ({"corpus": own_corpus} if own_corpus else {}), settings)
    files = {paths[key]: content for key, content in contents.items()} | {layout.suite: text.encode()}
    layout.check_new()
    try:
        for path, content in files.items():
            write_whole(path, content)
    except BaseException:
        for path in filter(Path.is_file, files):
            path.unlink()
        raise


def _json_lines(rows: pl.DataFrame) -> bytes:
    return rows.write_ndjson().encode()


def _suite_text(layout: Layout, paths: Mapping[str, Path], settings: Mapping[str, float]) -> str:
    home = layout.suite.parent.resolve()
    places = {key: Path(os.path.relpath(path.resolve(), home)).as_posix() for key, path in paths.items()}
    can_search = "corpus" in paths
    lines = [
        "# Made by harness labels import. Paths are relative to this file.",
        f"name: {json.dumps(layout.suite.stem, ensure_ascii=False)}",
        f"k: {settings['k']}  # chunks that the pipeline puts in its prompt",
        *(f"{key}: {json.dumps(place, ensure_ascii=False)}" for key, place in places.items()),
        *["# corpus: the documents that are searched, as a file or a folder"] * (not can_search),
        f"min_grade: {settings['min_grade']:g}  # the lowest grade that counts as relevant",
        "# rubric: what makes a result relevant, for whoever labels more",
        "",
        '# For your own search(query, k): {type: python, target: "app.search:search"}',
        *["retriever: {type: bm25}"] * can_search,
    ]
    return "".join(f"{line}\n" for line in lines)
