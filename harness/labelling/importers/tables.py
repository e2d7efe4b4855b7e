"""Test sets with a row for each question or label: Ragas, DeepEval, MLflow and spreadsheets."""

from collections.abc import Mapping
from itertools import chain
from operator import itemgetter
from typing import Any

import polars as pl

from harness.errors import InputError
from harness.formats.cells import column_of, parse_container
from harness.formats.grades import read_grades
from harness.formats.labels import refuse_run
from harness.formats.queries import query_columns
from harness.formats.table import LINE, Table, is_named
from harness.labelling.importers import columns as tools
from harness.labelling.importers import doubts, grade_words, layouts
from harness.labelling.importers.choices import Choices
from harness.labelling.importers.evidence import Evidence, drop_placeholders, read_evidence
from harness.labelling.importers.golden import GoldenSet, checked
from harness.phrases import count, some
from harness.provenance import model_source

_NESTED = ("inputs", "request", "expectations", "query_by", "source", "tags", "additional_metadata")
_ANSWER = ("expected_answer", "answer", "reference_answer", "expected_output", "ground_truth", "reference")
_NO_ANSWER = r"(?i)^\W*(abstain|unanswerable|not answerable|no[ _]answer|out[ _-]of[ _-]scope)\W*$"


def from_table(table: Table, choices: Choices) -> GoldenSet:
    mapping = choices.columns
    notes = [notice.message for notice in table.notices]
    if table.rows.is_empty():
        raise table.origin.error("it has no rows", hint="Check the step that writes it.")
    table = unnested(table, {*_NESTED, *(name.partition(".")[0] for name in mapping.values() if "." in name)})
    tool = tools.tool_of(table)
    table, gathered = layouts.gather_documents(table, mapping)
    columns = tools.choose_columns(table, tool, gathered)
    doubts.refuse_outcomes(table, columns, mapping)
    if choices.grades and "grade" not in columns:
        raise table.lacks("grade", "Name the one that --grade explains with --column grade=COLUMN.")
    table = layouts.with_queries(table, columns, fill_down=choices.fill_down)
    notes.append(f"Columns: {', '.join(f'{role}={name}' for role, name in columns.items())}.")
    rows = _query_rows(table, columns)
    evidence = read_evidence(table, columns, "|" if tool is tools.DEEPEVAL else None, notes)
    if not choices.keep_ids:
        drop_placeholders(evidence, notes)
    doubts.refuse_misfits(table, columns, mapping, evidence)
    doubts.refuse_inverted(table, columns, rows, evidence)
    if tool is tools.SHEET or "grade" in columns:
        rows = rows.with_columns(_grades(table, columns, choices, rows, evidence, notes))
    rows = rows.with_columns(
        table.text(columns[role]).alias(role) for role in ("start", "end", "group") if role in columns
    ).with_columns(
        source=table.text(columns["source"]) if "source" in columns else _generator(table, tool),
        unanswerable=_unanswerable(table, tool, rows, evidence, notes),
    )
    if tool is not tools.SHEET or any(len(each or ()) > 1 for each in evidence):
        repeats = rows.height - rows.select("^query(_id)?$").n_unique()
        notes += [f"Merged {count(repeats, 'row')} into an earlier one with the same query."] * bool(repeats)
    if not any(evidence):
        raise table.origin.error(
            "no row has a relevant document or passage",
            hint="Name the column that has them with --column doc_id=COLUMN or --column quote=COLUMN.",
        )
    labels = Table(_label_rows(rows, evidence), table.origin)
    if "group" in columns and "group" not in mapping:
        doubts.refuse_topic_as_group(table, columns["group"], labels.rows)
    golden = checked(labels, notes, choices.queries, Table(rows, table.origin))
    is_called_grade = "grade" in mapping or not is_named(columns.get("grade", "score"), ["score", "scores"])
    if not (is_called_grade or choices.keep_scores):
        doubts.refuse_scores(golden)
    return GoldenSet(tool.kind, golden, notes=[*notes, *_unused(table, columns)])


def unnested(table: Table, names: set[str]) -> Table:
    """A column of objects becomes one for each field, named like `inputs.question`."""
    columns = []
    for column in table.rows:
        if column.name in names and column.dtype == pl.String and column.count():
            cells: list[Any] = [
                {} if not cell else cell[0] == "{" and parse_container(cell) for cell in column
            ]
            if all(isinstance(cell, dict) for cell in cells):
                for key in dict.fromkeys(key for cell in cells for key in cell):
                    columns.append(column_of(f"{column.name}.{key}", [cell.get(key) for cell in cells]))
                continue
        columns.append(column)
    return Table(pl.DataFrame(list({column.name: column for column in columns}.values())), table.origin)


def _query_rows(table: Table, columns: Mapping[str, str]) -> pl.DataFrame:
    roles = [role for role in ("query_id", "query", "tags", "unanswerable") if role in columns]
    rows = table.rows.select(LINE, **{role: pl.col(columns[role]) for role in roles})
    if columns.get("query", "").startswith(("inputs", "request", "user_input")):
        rows = rows.with_columns(column_of("query", list(map(_question, rows["query"].to_list()))))
    rows = query_columns(Table(rows, table.origin), ["query_id"], ["query"])
    if name := columns.get("answerable"):
        denied = table.numbers(name, yes_no=True) == 0
        rows = rows.with_columns(unanswerable=denied | rows.get_column("unanswerable", default=False))
    return rows


def _question(cell: Any) -> Any:
    """Of a conversation, the last thing that the user said."""
    value = parse_container(cell) if isinstance(cell, str) and cell.startswith(("[{", "{")) else cell
    value = value.get("messages", value.get("query")) if isinstance(value, dict) else value
    if isinstance(value, list) and all(isinstance(turn, dict) for turn in value):
        said = (turn for turn in reversed(value) if turn.get("role", turn.get("type")) in ("user", "human"))
        return next((turn.get("content") for turn in said), None)
    return value or cell


def _grades(
    table: Table,
    columns: Mapping[str, str],
    choices: Choices,
    rows: pl.DataFrame,
    evidence: list[list[Evidence] | None],
    notes: list[str],
) -> pl.Series:
    """By the rules for any labels file. A pool's rows that nobody graded are taken out of `evidence`."""
    mapping = choices.columns
    if mapping.get("grade") == "":
        return pl.Series("grade", dtype=pl.Float64).clear(rows.height)
    name = columns.get("grade")
    if not mapping.get("grade"):
        refuse_run(table)
    if name:
        is_pool = "text" in table.columns or tools.is_retrieved(columns.get("doc_id") or columns["quote"])
        cells = grade_words.translated(table.text(name), choices.grades)
        skipped = (cells == grade_words.SKIP).fill_null(is_pool)
        ungraded = [row for row in skipped.arg_true() if evidence[row]]
        notes += [f"Skipped {count(len(ungraded), 'result')} with no grade."] * bool(ungraded)
        for row in ungraded:
            evidence[row] = None
        table = Table(table.rows.with_columns(cells.set(skipped, None).alias(name)), table.origin)
    candidates = table.rows.select(LINE, relevance=name) if name else table.rows.drop(set(columns.values()))
    needs_grade = pl.Series([any(label.grade is None for label in each or ()) for each in evidence])
    if name:
        grade_words.refuse_unexplained(table, name, needs_grade)
    labelled = rows.with_columns(doc_id=pl.when(needs_grade).then(pl.lit("")))
    try:
        grades, notices = read_grades(Table(candidates, table.origin), labelled)
    except InputError as error:
        if name:
            error.message = error.message.replace("relevance", name, 1)
        else:
            error.hint = "If it is, add --column grade=COLUMN. If every row is relevant, add --column grade=."
        raise
    notes += [notice.message for notice in notices]
    return grades.fill_nan(None).alias("grade")


def _generator(table: Table, tool: tools.Tool) -> pl.Series:
    """The source of each row that shows the marks of its tool's generator."""

    def has(name: str, pattern: str = "") -> pl.Series:
        return table.text(table.find([name])).str.contains(pattern).fill_null(False)

    name, made = "", pl.repeat(False, table.rows.height, eager=True)
    if tool in (tools.RAGAS, tools.OLD_RAGAS):
        name, made = "ragas", has("synthesizer_name") | has("evolution_type")
    elif tool is tools.LLAMAINDEX:
        name, made = "llamaindex", has("query_by.type", "(?i)^ai$") | has("query_by", r"(?i)^ai\b")
    elif tool is tools.DEEPEVAL:
        name, made = "deepeval", has("source_file") | has("additional_metadata.synthetic_input_quality")
    elif tool in (tools.MLFLOW, tools.OLD_MLFLOW):
        name, made = "mlflow", has("source_type", "(?i)synthetic") | has("chunk")
    return pl.select(pl.when(made).then(pl.lit(model_source(name)))).to_series()


def _unanswerable(
    table: Table,
    tool: tools.Tool,
    rows: pl.DataFrame,
    evidence: list[list[Evidence] | None],
    notes: list[str],
) -> pl.Series:
    """A blank cell may only be unfinished, and tools write an empty list where they know nothing."""
    marked = pl.Series([each == [] and tool is tools.SHEET for each in evidence])
    if "unanswerable" in rows.columns:
        marked |= rows["unanswerable"].fill_null(False)
    bare = pl.Series([not each for each in evidence])
    for column in table.rows:
        if column.dtype == pl.String and is_named(column.name, _ANSWER):
            declined = bare & ~marked & column.str.contains(_NO_ANSWER).fill_null(False)
            if declined.any():
                marked |= declined
                notes.append(
                    f"Marked {count(int(declined.sum()), 'row')} unanswerable, "
                    f"with no label and {some(column.filter(declined).unique().sort())} as {column.name}."
                )
    return marked


def _unused(table: Table, columns: Mapping[str, str]) -> list[str]:
    names = [name for name in table.columns if name not in columns.values() and table.rows[name].count()]
    retrieved = list(filter(tools.is_retrieved, names))
    others = [name for name in names if name not in retrieved]
    return [
        *[f"Not used, as a system's output is not the truth: {some(retrieved, 20)}."] * bool(retrieved),
        *[f"Not copied: {count(len(others), 'column')}, {some(others, 20)}."] * bool(others),
    ]


def _label_rows(rows: pl.DataFrame, evidence: list[list[Evidence] | None]) -> pl.DataFrame:
    """A row for each label, and one for a query that has no answer."""
    listed = [
        each or [Evidence()] * unanswerable
        for each, unanswerable in zip(evidence, rows["unanswerable"], strict=True)
    ]
    rows = rows[pl.Series([row for row, each in enumerate(listed) for _ in each], dtype=pl.UInt32)]
    labels = list(chain.from_iterable(listed))
    for index, role in enumerate(Evidence._fields):
        values = [str(each) if type(each) is list else each for each in map(itemgetter(index), labels)]
        own = column_of(role, values).cast(pl.String)
        if role in rows.columns:
            own = own.fill_null(rows[role].cast(pl.String))
        rows = rows.with_columns(own)
    return rows.with_columns(
        pl.col("grade").fill_null("1"),  # With no grades, every label is relevant.
        # As lists, so that no id is split again.
        pl.when(pl.col("doc_id").is_not_null()).then(pl.concat_list("doc_id")),
    )
