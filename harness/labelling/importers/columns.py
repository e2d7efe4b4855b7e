"""Tells which tool wrote a table, and which of its columns hold the queries and the truth."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from harness.errors import InputError
from harness.formats.cells import LIST_START
from harness.formats.doc_columns import doc_column
from harness.formats.grades import GRADE
from harness.formats.quote_columns import END, QUOTE, START
from harness.formats.table import DOC_ID, QUERY_ID, QUERY_TEXT, Table, is_named
from harness.phrases import brief, did_you_mean, some

QUESTION = (*QUERY_TEXT, "user_input", "input", "inputs", "request", "questions", "queries", "prompt")
_EXPECTED = ("expected_retrieved_context", "expectations.expected_retrieved_context")
_PASSAGES = (
    *("reference_contexts", *_EXPECTED),
    *(
        f"{true}_{thing}{plural}"
        for true in ("reference", "expected", "ground_truth", "gold", "relevant")
        for thing in ("context", "passage", "quote")
        for plural in ("", "s")
    ),
)
_FILES = ("source_file", "source_files", "source_doc", "source_docs", "source_document", "source_documents")
_RETRIEVED = re.compile(
    r"(?i)^(retriev|outputs?\b|actual|predict|returned|(search.?)?results?$|hits$|top.?k)"
)
UNANSWERABLE = ("unanswerable", "is_unanswerable", "is_impossible")
ANSWERABLE = ("answerable", "is_answerable", "has_answer", "can_answer")
_QUERY_ROLES = {
    "query_id": (*QUERY_ID, "request_id"),
    "query": QUESTION,
    "tags": ("tags", "tag"),
    "unanswerable": UNANSWERABLE,
    "answerable": ANSWERABLE,
}
_LABEL_ROLES = {
    "grade": GRADE,
    "start": START,
    "end": END,
    "group": ("group",),
    "source": ("source",),
}
ROLES = (*_QUERY_ROLES, "doc_id", "quote", *_LABEL_ROLES)


@dataclass(frozen=True)
class Tool:
    kind: str
    # Where it keeps what a spreadsheet would call otherwise.
    names: Mapping[str, tuple[str, ...]] = field(default_factory=dict)


SHEET = Tool("a table")
RAGAS = Tool("a Ragas test set", {"tags": ("synthesizer_name",)})
# Only in a generated set is `contexts` the truth. In an evaluation it is what was retrieved.
OLD_RAGAS = Tool("a Ragas test set", {"quote": ("contexts",), "tags": ("evolution_type",)})
LLAMAINDEX = Tool("a LlamaIndex dataset")
DEEPEVAL = Tool("DeepEval goldens", {"quote": ("context",)})
MLFLOW = Tool("an MLflow dataset")
OLD_MLFLOW = Tool("an MLflow dataset", {"doc_id": ("source",)})


def tool_of(table: Table) -> Tool:
    def has(*names: str) -> bool:
        return any(is_named(column.partition(".")[0], names) for column in table.columns)

    if has(*GRADE) and has(*DOC_ID, *QUOTE):  # A row for each label, whatever else it has.
        return SHEET
    if has("query_by", "reference_answer") and has("reference_contexts") and has("query"):
        return LLAMAINDEX
    if has("evolution_type"):
        return OLD_RAGAS
    if has("user_input", "reference_contexts"):
        return RAGAS
    if has("input") and has("context", "retrieval_context", "expected_output", "actual_output"):
        return DEEPEVAL
    if has("inputs", "expected_retrieved_context"):
        return MLFLOW
    if (source := table.find(["source"])) and not table.find(GRADE):
        cells = table.rows[source]
        is_list = cells.dtype == pl.List or (
            cells.dtype == pl.String and cells.str.contains(LIST_START).any()
        )
        if is_list or has("retrieved_doc_ids") or (has("chunk") and has("chunk_id")):
            return OLD_MLFLOW
    return SHEET


def is_retrieved(column: str) -> bool:
    return bool(_RETRIEVED.match(column))


def check_roles(mapping: Mapping[str, str]) -> None:
    for role in mapping.keys() - ROLES:
        raise InputError(
            f"a column cannot be {brief(role)}",
            place="--column",
            hint=f"{did_you_mean(role, ROLES)}Write ROLE=COLUMN, where ROLE is one of {', '.join(ROLES)}.",
        )


def choose_columns(table: Table, tool: Tool, mapping: Mapping[str, str]) -> dict[str, str]:
    """Each role's column. `mapping` comes first, and a blank name in it leaves the role empty."""
    chosen = {role: _named(table, name) if name else None for role, name in mapping.items()}

    def free() -> Table:
        return Table(table.rows.drop(set(filter(None, chosen.values()))), table.origin)

    def choose(role: str, *choices: tuple[str, ...]) -> None:
        if role not in chosen:
            found = (_find(free(), role, names) for names in (tool.names.get(role, ()), *choices))
            chosen[role] = next(filter(None, found), None)

    choose("query", QUERY_TEXT, QUESTION, _inputs(table))
    if "answerable" in mapping or "unanswerable" in mapping:
        chosen = {"answerable": None, "unanswerable": None} | chosen
    for role, names in _QUERY_ROLES.items():
        choose(role, names)
    if not chosen["query"] and not chosen["query_id"]:
        raise table.lacks("query", "Name the column of questions with --column query=COLUMN.")
    if tool is not SHEET and mapping.get("doc_id"):  # Ids were asked for in place of the tool's contexts.
        chosen.setdefault("quote", None)
    choose("quote", QUOTE, _PASSAGES, _references(table))
    if "doc_id" not in chosen and (tool is SHEET or not chosen["quote"]):
        chosen["doc_id"] = _find(free(), "doc_id", tool.names.get("doc_id", ())) or _documents(free(), chosen)
    if not chosen.get("doc_id") and not chosen["quote"]:
        raise _no_truth(free())
    # A tool's own lists have no grades; a `score` beside them is the answer's.
    if tool is SHEET or not (chosen["quote"] or chosen.get("doc_id") in ("source", "reference_context_ids")):
        for role, names in _LABEL_ROLES.items():
            choose(role, names)
    if not chosen["query_id"] and "query_id" not in mapping:
        chosen["query_id"] = _own_id(table, free().find(["id"]), chosen["query"])
    for truth in filter(None, (chosen.get("doc_id"), chosen["quote"])):
        if is_retrieved(truth) and not chosen.get("grade"):
            raise table.origin.error(
                f"{brief(truth)} is what a retriever returned, which is not the truth",
                hint="Name a column that someone judged, or its grades with --column grade=COLUMN.",
            )
    return {role: name for role in ROLES if (name := chosen.get(role))}


def _named(table: Table, name: str) -> str:
    if found := name if name in table.columns else table.find([name]):
        return found
    raise table.lacks(brief(name), f"{did_you_mean(name, table.columns)}Correct --column.")


def _find(table: Table, role: str, names: tuple[str, ...]) -> str | None:
    """Tools write every column that they know, so one with nothing in it is passed over."""
    empty = [column.name for column in table.rows if not column.count() and role != "grade"]
    try:
        return Table(table.rows.drop(empty), table.origin).find(names)
    except InputError as error:
        error.hint = f"Choose one with --column {role}=COLUMN."
        raise


def _inputs(table: Table) -> tuple[str, ...]:
    """MLflow keeps the arguments of the app, whatever their names."""
    inputs = [name for name in table.columns if name.startswith(("inputs.", "request."))]
    return tuple(name for name in inputs if is_named(name.partition(".")[2], (*QUESTION, "messages"))) or (
        tuple(inputs) * (len(inputs) == 1)
    )


def _references(table: Table) -> tuple[str, ...]:
    """`references` holds passages if it holds objects. Otherwise it may be answers."""
    name = table.find(["references"])
    if name and table.rows[name].dtype == pl.String and table.rows[name].str.contains(r"^\[\s*\{").any():
        return (name,)
    return ()


def _documents(table: Table, chosen: Mapping[str, str | None]) -> str | None:
    try:
        name = doc_column(table, beside_quotes=bool(chosen["quote"]))
    except InputError as error:
        error.hint = "Choose one with --column doc_id=COLUMN."
        raise
    is_bare = chosen["query_id"] and not chosen["quote"]
    return name or _find(table, "doc_id", _FILES) or (table.find(["id"]) if is_bare else None)


def _own_id(table: Table, name: str | None, query: str | None) -> str | None:
    """A plain `id` is the query's, unless it numbers several rows of one query."""
    if not name or not query:
        return None
    pairs = table.rows.select(name, query).unique()
    if (pairs[name].is_not_null() & pairs[query].is_null()).any():
        return None
    return name if pairs[name].n_unique() == pairs[query].n_unique() == pairs.height else None


def _no_truth(table: Table) -> InputError:
    retrieved = list(filter(is_retrieved, table.columns))
    others = [name for name in table.columns if name not in retrieved and table.rows[name].count()]
    message = (
        f"no column is known to hold the relevant documents or passages; the others are {some(others, 12)}"
    )
    message = message if others else "no column holds the relevant documents or passages"
    hint = "Name it with --column doc_id=COLUMN for ids, or --column quote=COLUMN for passages."
    if contexts := next((name for name in others if is_named(name, ("context", "contexts"))), None):
        hint = f"If {contexts} is the truth, and not what was retrieved, add --column quote={contexts}."
    if sum(name[-1:].isdigit() for name in others) > 1:
        hint += " For numbered columns such as File 1 and File 2, write --column 'doc_id=File*'."
    if retrieved:
        hint += f" What a system returned ({some(retrieved)}) is not the truth."
    return table.origin.error(message, hint=hint)
