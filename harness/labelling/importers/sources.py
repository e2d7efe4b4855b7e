"""Tells what kind of test set a file or folder is, and reads it."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from harness.errors import InputError, Origin
from harness.formats import beir, detect, records, trec
from harness.formats.corpus import read_corpus
from harness.formats.delimited import NoHeader
from harness.formats.detect import Keyed, RecordBlocks
from harness.formats.labels import read_labels
from harness.formats.queries import read_queries
from harness.formats.source import Source
from harness.formats.table import QUERY_ID, Table
from harness.formats.workbooks import read_workbook
from harness.labelling.importers import doubts, squad
from harness.labelling.importers.choices import Choices
from harness.labelling.importers.chunks import as_quotes
from harness.labelling.importers.columns import QUESTION, check_roles
from harness.labelling.importers.golden import GoldenSet, checked
from harness.labelling.importers.tables import from_table
from harness.labelling.placeholders import PLACEHOLDER
from harness.phrases import brief, count, some
from harness.provenance import model_source

_WRAPPERS = ("examples", "goldens", "samples", "records", "test_cases", "questions", "rows", "data")
_NAME_QUERIES = "Name the column of questions with --column query=COLUMN."


def read_golden_set(path: str | os.PathLike[str], choices: Choices) -> GoldenSet:
    check_roles(choices.columns)
    if folder := beir.as_folder(path):
        _refuse_options(choices, str(folder), "split")
        return _from_beir(folder, choices)
    source = Source(path)
    is_workbook = source.head.startswith(detect.WORKBOOKS)
    _refuse_options(choices, source.origin.name, "columns", "grades", "fill_down", "sheet" * is_workbook)
    asked = [name for role in ("query", "query_id") if (name := choices.columns.get(role))]
    keys = [*asked, *(name.partition(".")[0] for name in asked), *QUESTION, *QUERY_ID]
    try:
        if is_workbook:
            return _from_content(read_workbook(source, keys, choices.sheet), choices)
        is_json = source.head.lstrip().startswith((b"{", b"[")) and source.suffix not in {".csv", ".tsv"}
        if is_json and not records.is_json_lines(source):
            value = records.decode_json(source.read(), source)
            is_one_line = source.suffix == ".jsonl" and isinstance(value, dict)
            return _from_json([value] if is_one_line else value, source.origin, keys, choices)
        return _from_content(detect.load(source, "labels", keys), choices)
    except NoHeader as error:
        error.hint = f"{_NAME_QUERIES} If these are documents, give them with --corpus."
        raise


def _refuse_options(choices: Choices, place: str, *fitting: str) -> None:
    for name, option, what in (
        ("columns", "--column", "a table"),
        ("grades", "--grade", "a table"),
        ("fill_down", "--fill-down", "a table"),
        ("sheet", "--sheet", "a workbook"),
        ("split", "--split", "a BEIR folder"),
    ):
        if getattr(choices, name) and name not in fitting:
            raise InputError(f"{option} is for {what}, and this is none", place=place, hint="Leave it out.")


def _from_json(value: Any, origin: Origin, keys: list[str], choices: Choices) -> GoldenSet:
    if squad.is_squad(value):
        _refuse_options(choices, origin.name)
        return squad.from_squad(value, origin, choices.queries, keep_ids=choices.keep_ids)
    if not isinstance(value, dict):
        return _from_content(detect.load_value(value, origin, keys), choices)
    if all(isinstance(value.get(key), dict) for key in ("queries", "relevant_docs")):
        _refuse_options(choices, origin.name)
        return _from_llamaindex(value, Origin(origin.name, None), choices)
    for key in _WRAPPERS:
        if isinstance(items := value.get(key), list) and items and isinstance(items[0], dict):
            golden = _from_content(detect.load_value(items, origin, keys), choices)
            others = [name for name in value if name != key]
            golden.notes += [f"Not copied: {some(others, 12)}, beside {key}."] * bool(others)
            return golden
    return _from_content(detect.load_value(value, origin, keys), choices)


def _from_content(content: detect.Content, choices: Choices) -> GoldenSet:
    if isinstance(content, Keyed):
        _refuse_options(choices, content.origin.name)
        labels = read_labels(content, choices.queries)
        ids = labels.rows["doc_id"]
        if not choices.keep_ids and len(found := ids.filter(ids.str.contains(PLACEHOLDER))):
            raise content.origin.error(
                f"{brief(found[0])} looks like a placeholder, not a document",
                hint="Write [] where nothing is relevant. If it is an id, add --keep-ids.",
            )
        if not choices.keep_scores:
            doubts.refuse_scores(labels)
        return GoldenSet("labels by query", labels)
    if isinstance(content, Source):
        try:
            table = trec.read_qrels(content)
        except InputError as error:
            error.hint = f"Is this a table? {_NAME_QUERIES} A TREC qrels line is: query 0 doc grade."
            raise
        _refuse_options(choices, content.origin.name)
        notes: list[str] = []
        return GoldenSet("TREC qrels", checked(table, notes, choices.queries), notes=notes)
    table = content.whole() if isinstance(content, RecordBlocks) else content
    if not choices.columns and (articles := squad.flat_articles(table)):
        return squad.from_squad(articles, table.origin, choices.queries, keep_ids=choices.keep_ids)
    return from_table(table, choices)


def _from_llamaindex(value: dict[str, Any], origin: Origin, choices: Choices) -> GoldenSet:
    """What `generate_question_context_pairs` saves: questions that a model wrote from each chunk."""
    labels = read_labels(
        Keyed(origin, value["relevant_docs"]), choices.queries, Keyed(origin, value["queries"])
    )
    labels = replace(labels, rows=labels.rows.with_columns(source=pl.lit(model_source("llamaindex"))))
    golden = GoldenSet("a LlamaIndex dataset", labels)
    given = sum(len(ids) if isinstance(ids, list | dict) else 1 for ids in value["relevant_docs"].values())
    if given > labels.rows.height:
        golden.notes.append(f"Merged {count(given - labels.rows.height, 'repeated label')}.")
    if isinstance(value.get("corpus"), dict) and value["corpus"]:
        chunks = read_corpus(Keyed(origin, value["corpus"]), offsets=True)
        golden.corpus = chunks.select("doc_id", "text")
        if not choices.keep_ids:
            golden.labels, note = as_quotes(labels, chunks, origin.name)
            golden.notes.append(f"{note} --keep-ids keeps the ids.")
    return golden


def _from_beir(folder: Path, choices: Choices) -> GoldenSet:
    splits = beir.splits_of(folder)
    if splits and (choices.split or "test") not in splits and (choices.split or len(splits) > 1):
        raise InputError(
            f"this BEIR folder has no split {brief(choices.split or 'test')}",
            place=str(folder),
            hint=f"Choose from {some(sorted(splits), 12)} with --split NAME.",
        )
    qrels = splits[choices.split] if splits and choices.split else beir.qrels(folder)
    notes: list[str] = []
    content = detect.load(qrels, "labels", QUERY_ID)
    table = trec.read_qrels(content) if isinstance(content, Source) else content
    own = beir.part(folder, "queries.jsonl")
    listed = read_queries(own) if own and choices.queries is None else None
    labels = read_labels(table, choices.queries or listed)
    if isinstance(table, Table) and table.rows.height > labels.rows.height:
        notes.append(f"Merged {count(table.rows.height - labels.rows.height, 'repeated label')}.")
    if listed and (others := labels.queries.height - int(labels.queries["labelled"].sum())):
        labels = replace(labels, queries=labels.queries.filter("labelled"))
        notes.append(f"Left out {count(others, 'query')} with no label in this split.")
    if unread := sorted(name for name, path in splits.items() if path != qrels):
        notes.append(f"Not read: the splits {some(unread, 12)}. --split chooses another.")
    kind = f"a BEIR folder ({qrels.name.partition('.')[0]} split)"
    return GoldenSet(kind, labels, beir.part(folder, "corpus.jsonl"), notes)
