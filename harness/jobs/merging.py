"""`labels merge`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from harness.errors import InputError
from harness.formats import beir
from harness.formats.labels import read_labels
from harness.formats.output import check_new_table, check_writable, write_whole
from harness.formats.sheets import table_bytes
from harness.formats.source import Source, missing_file
from harness.labelling.edits import CannotHold
from harness.labelling.label_table import label_table
from harness.labelling.merge import LABEL, Plan, applied, flat, plan_merge
from harness.labelling.proposals import propose
from harness.labelling.rewriting import rewritten
from harness.labelling.sheet import PERSON, SUFFIXES, grade_of_yes, read_sheet, says_yes
from harness.labelling.unjudged import top_results
from harness.labels import Labels, label_name
from harness.phrases import brief

if TYPE_CHECKING:
    from harness.suite.suite import Suite

_NO_QUERIES = pl.DataFrame(
    schema={
        "query_id": pl.String,
        "query": pl.String,
        "tags": pl.List(pl.String),
        "unanswerable": pl.Boolean,
        "labelled": pl.Boolean,
    }
)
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
    # Whether yes was taken as 1 on a longer scale, with no suite to say where relevant starts.
    guessed_yes: bool


def merge(
    sheets: Sequence[Path],
    *,
    suite: "Suite | None" = None,
    labels: Path | None = None,
    queries: Path | None = None,
    output: Path | None = None,
    overwrite: bool = False,
) -> Merged:
    """Edits the label file, or makes it if there is none. With `output`, all the labels go there instead."""
    if suite:
        suite.labels  # noqa: B018 (the suite explains a path that is wrong)
        labels, queries = suite.labels_path, suite.queries_path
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
        old = Labels(str(target), _NO_QUERIES, pl.DataFrame(schema=_ROWS))

    tables, min_grade = list(map(read_sheet, sheets)), suite.file.min_grade if suite else 1
    plan = plan_merge(propose(tables, old, grade_of_yes(min_grade)), old, min_grade, overwrite=overwrite)
    if is_new and (old.rows.height or not plan.is_empty):
        _make(target, old, plan)
    elif not plan.is_empty:
        _edit(target, queries, old, plan)
    firsts = plan.added.filter(~old.queries["labelled"].gather(plan.added["q"]).fill_null(False))
    misses = firsts.group_by("query_id").agg(pl.col("grade").max()).filter(pl.col("grade") < min_grade)
    blank = sum(table.rows["grade"].null_count() for table in tables)
    is_outgrown = bool(suite and plan.added["quote"].count() and _outgrows_baseline(suite, target, queries))
    has_yes = any(says_yes(table.rows).any() for table in tables)
    guessed_yes = has_yes and not suite and (old.rows["grade"] > 1).any()
    return Merged(target, is_new, plan, blank, misses.height, is_outgrown, guessed_yes)


def _outgrows_baseline(suite: "Suite", labels: Path, queries: Path | None) -> bool:
    from harness.suite.baseline import read_baseline

    try:
        run = read_baseline(Source(suite.baseline_path), suite.accept_command).as_run()
    except InputError:  # There is none, or the gate will say what is wrong with it.
        return False
    try:
        top_results(run, read_labels(labels, queries), None, suite.file.k)
    except InputError:
        return True
    return False


def _edit(path: Path, queries: Path | None, old: Labels, plan: Plan) -> None:
    hint = "Write all the labels to a new file with -o NEW.csv, and use that from now on."
    try:
        content = rewritten(Source(path), plan)
    except CannotHold as what:
        raise InputError(f"this file cannot hold {what}", place=str(path), hint=hint) from None
    _write_checked(path, content, queries, old.queries, old, plan)


def _make(path: Path, old: Labels, plan: Plan) -> None:
    new = plan.added.filter(pl.col("q").is_null()).select("query_id", "query")
    queries = pl.concat(
        [old.queries, new.unique("query_id", keep="first", maintain_order=True)], how="diagonal"
    )
    content = table_bytes(path, label_table(queries, applied(old, plan)))
    # A query that has no label is left out, or marked unanswerable.
    _write_checked(path, content, None, old.queries[old.rows["q"].unique()], old, plan)


def _write_checked(
    path: Path, content: bytes, queries: Path | None, kept: pl.DataFrame, old: Labels, plan: Plan
) -> None:
    """`kept` has the queries that must come back as they were."""
    try:
        difference = _difference(read_labels(Source(path, content), queries), kept, old, plan)
    except InputError as error:
        difference = f"{error.place}: {error.message}"
    if difference:
        other = " If the fault is this file's layout, use -o NEW.csv." * path.exists()
        raise InputError(
            f"it would not read back as intended, so nothing was written ({difference})",
            place=str(path),
            hint=f"Correct that row or clear its grade.{other}",
        )
    write_whole(path, content)


def _difference(new: Labels, kept: pl.DataFrame, old: Labels, plan: Plan) -> str | None:
    def canonical(rows: pl.DataFrame) -> pl.DataFrame:
        # Line ends in a quote follow the file's, and a format with no sources drops the plain one.
        return rows.with_columns(
            pl.col("quote").str.replace_all(r"\r\n?", "\n"), pl.col("source").replace(PERSON, None)
        )

    def lacking(rows: pl.DataFrame, others: pl.DataFrame, on: list[str]) -> pl.DataFrame:
        own, theirs = (each.select(on).cast(others[on].schema).hash_rows() for each in (rows, others))
        return rows.filter(~own.is_in(theirs.implode()))

    found, wanted, added = map(canonical, (flat(new), applied(old, plan), plan.added))
    for rows, fault in (
        (lacking(added, found, LABEL), "would be read as something else"),
        (lacking(wanted, found, [*LABEL, "group"]), "would be read as something else"),
        (lacking(found, wanted, [*LABEL, "group"]), "would appear"),
    ):
        for row in rows.head(1).iter_rows(named=True):
            label = f"the label {brief(label_name(row))} of query {brief(row['query_id'])}"
            return f"{row.get('place', old.name)}: {label} {fault}"
    texts = pl.concat([kept["query_id", "query"], added["query_id", "query"].filter(added["q"].is_null())])
    texts = texts.filter(pl.col("query") != pl.col("query_id")).unique("query_id", keep="first")
    for rows, about in ((kept, ["query_id", "tags", "unanswerable"]), (texts, ["query_id", "query"])):
        for query in lacking(rows, new.queries, about)["query_id"].head(1):
            return f"query {brief(query)} would change"
    return None
