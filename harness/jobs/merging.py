"""`labels merge`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from harness.errors import InputError
from harness.formats import beir
from harness.formats.labels import read_labels
from harness.formats.output import check_new_table, check_writable, write_whole
from harness.formats.source import Source, missing_file
from harness.labelling.edits import CannotHold
from harness.labelling.merge import IDENTITY, LABEL, Plan, applied, flat, plan_merge
from harness.labelling.proposals import propose
from harness.labelling.rewriting import rewritten
from harness.labelling.sheet import PERSON, SUFFIXES, read_sheet, write_sheet
from harness.labelling.unjudged import top_results
from harness.labels import Labels
from harness.suite.baseline import read_baseline
from harness.suite.suite import Suite

_QUERIES = {"query_id": pl.String, "query": pl.String, "unanswerable": pl.Boolean, "labelled": pl.Boolean}
_ROWS = {"q": pl.UInt32, "doc_id": pl.String, "grade": pl.Float64, "group": pl.String, "source": pl.String}


@dataclass(frozen=True)
class Merged:
    path: Path
    # Whether the file was made, and not edited.
    is_new: bool
    plan: Plan
    # Rows of the sheets that have no grade.
    blank: int
    # How many queries that had no labels have only negative ones now.
    nothing_relevant: int
    # A baseline keeps only the text that the quotes of its day needed.
    outgrows_baseline: bool


def merge(
    sheets: Sequence[Path],
    *,
    suite: Suite | None = None,
    labels: Path | None = None,
    queries: Path | None = None,
    output: Path | None = None,
    overwrite: bool = False,
) -> Merged:
    """Edits the label file, or makes it if there is none. With `output`, all the labels go there instead."""
    if suite:
        suite.labels  # noqa: B018 (the suite explains a path that is wrong)
        labels, queries = _files_of(suite)
    if folder := beir.as_folder(labels):
        labels, queries = beir.qrels(folder), queries or beir.part(folder, "queries.jsonl")
    if not (target := output or labels):
        raise InputError(
            "there are no labels to merge into",
            hint="Pass --suite SUITE or --labels FILE, or -o NEW to start a file.",
        )
    if not (output or target.exists()) and (queries or target.suffix.lower() not in SUFFIXES):
        raise missing_file(target)  # It cannot be meant as a new file.
    if is_new := bool(output) or not target.exists():
        check_new_table(target)
    check_writable([target], [*sheets, *filter(None, [queries])] if queries != labels else sheets)
    if labels and (output or not is_new):
        old = read_labels(labels, queries)
    else:
        old = Labels(str(target), pl.DataFrame(schema=_QUERIES), pl.DataFrame(schema=_ROWS))

    tables, min_grade = list(map(read_sheet, sheets)), suite.file.min_grade if suite else 1
    plan = plan_merge(propose(tables, old), old, min_grade, overwrite=overwrite)
    if is_new and (old.rows.height or not plan.is_empty):
        write_sheet(target, _as_table(old, plan))
    elif not plan.is_empty:
        _edit(target, queries, old, plan)
    firsts = plan.added.filter(~old.queries["labelled"].gather(plan.added["q"]).fill_null(False))
    misses = firsts.group_by("query_id").agg(pl.col("grade").max()).filter(pl.col("grade") < min_grade)
    blank = sum(table.rows["grade"].null_count() for table in tables)
    is_outgrown = bool(suite and plan.added["quote"].count() and _outgrows_baseline(suite, target, queries))
    return Merged(target, is_new, plan, blank, misses.height, is_outgrown)


def _outgrows_baseline(suite: Suite, labels: Path, queries: Path | None) -> bool:
    try:
        run = read_baseline(Source(suite.baseline_path), suite.accept_command).as_run()
    except InputError:  # There is none, or the gate will say what is wrong with it.
        return False
    try:
        top_results(run, read_labels(labels, queries), None, suite.file.k)
    except InputError:
        return True
    return False


def _files_of(suite: Suite) -> tuple[Path, Path | None]:
    _, _, _, labels, *others = suite.inputs
    return labels, others[0] if suite.file.queries else None


def _edit(path: Path, queries: Path | None, old: Labels, plan: Plan) -> None:
    hint = "Write all the labels to a new file with -o NEW.csv, and use that from now on."
    try:
        content = rewritten(Source(path), plan)
    except CannotHold as what:
        raise InputError(f"this file cannot hold {what}", place=str(path), hint=hint) from None
    problem = "it would not read back as intended, so it is left as it was"
    try:
        new = read_labels(Source(path, content), queries)
    except InputError as error:
        raise InputError(f"{problem} ({error.message})", place=str(path), hint=hint) from None
    if not _is_as_planned(new, old, plan):
        raise InputError(problem, place=str(path), hint=hint)
    write_whole(path, content)


def _is_as_planned(new: Labels, old: Labels, plan: Plan) -> bool:
    def canonical(rows: pl.DataFrame) -> pl.DataFrame:
        # Line ends in a quote follow the file's, and a format with no sources drops the plain one.
        quote, source = (
            pl.col("quote").str.replace_all(r"\r\n?", "\n"),
            pl.col("source").replace(PERSON, None),
        )
        return rows.with_columns(quote, source).select(*LABEL, "group").sort(*IDENTITY, "group")

    about = ["query_id", "tags", "unanswerable"]
    texts = pl.concat(
        [old.queries["query_id", "query"], plan.added["query_id", "query"].filter(plan.added["q"].is_null())]
    )
    texts = texts.filter(pl.col("query") != pl.col("query_id")).unique("query_id", keep="first")
    return (
        canonical(flat(new)).equals(canonical(applied(old, plan)))
        and old.queries.join(new.queries, on=about, how="anti", nulls_equal=True).is_empty()
        and texts.join(new.queries, on=["query_id", "query"], how="anti").is_empty()
    )


def _as_table(old: Labels, plan: Plan) -> pl.DataFrame:
    """A query with nothing relevant keeps a row, marked unanswerable."""
    new = plan.added.filter(pl.col("q").is_null()).select("query_id", "query")
    queries = pl.concat(
        [old.queries, new.unique("query_id", keep="first", maintain_order=True)], how="diagonal"
    )
    table = queries.join(applied(old, plan), on="query_id", how="left", maintain_order="left_right")
    table = table.filter(pl.col("labelled") | pl.col("grade").is_not_null()).with_columns(
        unanswerable=pl.when(pl.col("unanswerable") | pl.col("grade").is_null()).then(True)
    )
    order = (
        "query_id",
        "query",
        "doc_id",
        "grade",
        "quote",
        "start",
        "end",
        "group",
        "tags",
        "unanswerable",
        "source",
    )
    return table.select(name for name in order if name == "grade" or (name in table and table[name].count()))
