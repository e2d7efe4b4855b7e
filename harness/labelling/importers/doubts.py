"""Asks where a column's name suggests one role, and its content or its neighbours another."""

import re
import shlex
from collections.abc import Mapping

import polars as pl

from harness.errors import InputError
from harness.formats.table import Table, is_named
from harness.labelling.importers.columns import ANSWERABLE, UNANSWERABLE, is_retrieved
from harness.labelling.importers.evidence import Evidence
from harness.labels import Labels
from harness.phrases import brief, some

_REPLY = re.compile(r"(?i)(response|completion|generated|(llm|model|bot|rag|system).?(answer|response))")
_FILE = r"(?i)\.(pdf|md|mdx|rst|txt|html?|docx?|pptx?|xlsx?|csv|json)(#\S*)?$"
_ID = rf"^[!-~]*([0-9_/#]|\w[.:-]\w)[!-~]*$|^[^\n]{{1,80}}{_FILE}"
_SENTENCE = r"(\S+\s+){3}\S+[.!]$|(\S+\s+){20}|。"
_NUMBERING = r"(?i)^((g|grp|group|alt)?[ _-]?\d+|[a-z])$"
# People give some grade twice in a list this long.
_LONG_LIST = 5


def option(role: str, column: str = "") -> str:
    return f"--column {shlex.quote(f'{role}={column}')}"


def refuse_outcomes(table: Table, columns: Mapping[str, str], mapping: Mapping[str, str]) -> None:
    """In the log of an evaluation, the sources may be the system's, and the score is the system's too."""
    others = [name for name in table.columns if name not in columns.values() and table.rows[name].count()]
    outputs = [
        name
        for name in others
        if (is_retrieved(name) or _REPLY.match(name)) and not re.search(r"(?i)[ _](by|at|on)$", name)
    ]
    truth = columns.get("doc_id") or columns["quote"]
    if "doc_id" not in mapping and "doc_id" in columns and truth.lower().startswith("source"):
        has_own_results = any(name.lower().startswith("retriev") for name in outputs)
        # LangChain's chains return what they retrieved as `source_documents`.
        if (outputs or is_named(truth, ["source_documents", "source_docs"])) and not has_own_results:
            raise table.origin.error(
                f"{brief(truth)} may be what a system retrieved, which is not the truth",
                hint=f"If someone chose these as the right documents, add {option('doc_id', truth)}.",
            )
    grade = columns.get("grade")
    if not grade or "grade" in mapping or is_retrieved(truth):
        return
    scores_a_miss = (
        re.match(r"(?i)expected|gold|ground|correct", truth)
        and is_named(grade, ["score", "scores"])
        and (table.try_numbers(grade, yes_no=True)[0] == 0).any()
    )
    if outputs or scores_a_miss:
        raise table.origin.error(
            f"{brief(grade)} may grade {some(outputs) or 'how a system did'}, and not {brief(truth)}",
            hint=f"If every {truth} is relevant, add {option('grade')}. "
            f"If {grade} says how relevant it is, add {option('grade', grade)}.",
        )


def refuse_scores(labels: Labels) -> None:
    """For numbers that nothing calls grades. A short or rounded run has as few of them as a scale has."""
    grade = pl.col("grade")
    # Means of a few people's grades come in halves, thirds and quarters.
    is_step = pl.any_horizontal((grade - (grade * parts).round() / parts).abs() < 0.005 for parts in (3, 4))
    lists = labels.rows.group_by("q").agg(size=pl.len(), grades=grade.n_unique())
    ranks_all = (lists["size"] == lists["grades"]).all() and (
        lists["size"] >= _LONG_LIST
    ).sum() * 2 > lists.height
    if len(odd := labels.rows.filter(~is_step)["grade"]):
        sign = f"it has values such as {odd[0]:g}"
    elif ranks_all:
        sign = "no query has two documents with the same value"
    else:
        return
    raise InputError(
        f"{sign}, so it looks like a run with a retriever's scores or ranks",
        place=labels.name,
        hint="To label a run's results, use harness labels pool. If these are grades, add --keep-scores.",
    )


def refuse_misfits(
    table: Table,
    columns: Mapping[str, str],
    mapping: Mapping[str, str],
    evidence: list[list[Evidence] | None],
) -> None:
    """Ids taken for passages, or sentences taken for ids, would match no result."""
    labels = [label for each in evidence for label in each or ()]
    if (name := columns.get("quote")) and "quote" not in mapping:
        quotes = pl.Series([each.quote for each in labels if not each.doc_id], dtype=pl.String).drop_nulls()
        like_ids = quotes.filter(quotes.str.strip_chars().str.contains(_ID))
        if len(like_ids) * 2 > len(quotes):
            raise table.origin.error(
                f"{brief(name)} is named like passages, but {brief(like_ids[0])} looks like an id",
                hint=f"Add {option('doc_id', name)} for ids, or {option('quote', name)} for passages.",
            )
    if (name := columns.get("doc_id")) and "doc_id" not in mapping:
        ids = pl.Series([each.doc_id for each in labels], dtype=pl.String).drop_nulls()
        # Titles may be ids, but under a name that does not say what it holds, any words are in doubt.
        prose = r"\s|[^\x00-\u052f]{4}" if is_named(name, ["expected", "relevant"]) else _SENTENCE
        like_text = ids.filter(ids.str.contains(prose) & ~ids.str.contains(_FILE))
        if len(like_text) * 3 > len(ids):
            raise table.origin.error(
                f"{brief(name)} is named like ids, but {brief(like_text[0])} looks like text",
                hint=f"Add {option('doc_id', name)} for ids, or {option('quote', name)} for passages that "
                "the documents have word for word. Answers are no labels: add a column of documents.",
            )


def refuse_topic_as_group(table: Table, name: str, labels: pl.DataFrame) -> None:
    """Labels of one group are alternatives, so a topic would let one hit stand for all of them."""
    group = pl.col("group")
    labels = labels.select("group", "doc_id", "quote", q=pl.struct("^query(_id)?$").hash()).unique()
    merged = labels.filter(group.is_not_null(), pl.len().over("q", "group") > 1)["group"]
    if merged.is_empty():
        return
    divides_a_query = labels.n_unique(["q", "group"]) > labels["q"].n_unique()
    shared = labels.filter(group.is_in(merged.implode()), pl.col("q").n_unique().over("group") > 1)["group"]
    if not divides_a_query or not shared.str.contains(_NUMBERING).all():
        raise table.origin.error(
            f"{brief(name)} may hold topics ({some(merged.unique().sort())}), "
            "but a query's labels in one group are alternatives, of which one is enough",
            hint=f"Add {option('tags', name)} for topics, {option('group', name)} for alternatives, "
            f"or {option('group')} to leave it out.",
        )


def refuse_inverted(
    table: Table, columns: Mapping[str, str], rows: pl.DataFrame, evidence: list[list[Evidence] | None]
) -> None:
    """`rows` has `unanswerable`, as one of these two roles gave it."""
    for role, opposite, its_names in (
        ("unanswerable", "answerable", ANSWERABLE),
        ("answerable", "unanswerable", UNANSWERABLE),
    ):
        if name := columns.get(role):
            bare, marked = pl.Series([not each for each in evidence]), rows["unanswerable"].fill_null(False)
            is_backwards = bare.any() and not bare.all() and (marked == ~bare).all()
            if is_named(name, its_names) or is_backwards:
                raise table.origin.error(
                    f"as {role}, {brief(name)} would mark the queries that have an answer unanswerable",
                    hint=f"Use {option(opposite, name)}, or {option(role)} to leave it out.",
                )
