"""SQuAD: paragraphs, and questions whose answers are spans of them."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
import polars as pl

from harness.errors import Origin
from harness.formats.table import Table, numbered
from harness.labelling.importers.golden import GoldenSet, checked
from harness.labelling.importers.tables import unnested
from harness.phrases import count

_HINT = "SQuAD has data, paragraphs, context, qas, question, and answers with text and answer_start."
_SCHEMA = {
    **dict.fromkeys(("query_id", "query", "doc_id", "quote"), pl.String),
    **dict.fromkeys(("start", "end"), pl.Int64),
    "group": pl.String,
    "unanswerable": pl.Boolean,
}


class _Answer(msgspec.Struct):
    text: str
    answer_start: int | None = None


class _Question(msgspec.Struct):
    question: str
    id: str | int | None = None
    answers: list[_Answer] = []
    is_impossible: bool = False


class _Paragraph(msgspec.Struct):
    context: str
    qas: list[_Question] = []


class _Article(msgspec.Struct):
    paragraphs: list[_Paragraph]
    title: str | None = None


def is_squad(value: object) -> bool:
    data = value.get("data") if isinstance(value, dict) else value
    return isinstance(data, list) and bool(data) and isinstance(data[0], dict) and "paragraphs" in data[0]


def flat_articles(table: Table) -> list[Any] | None:
    """Hugging Face's form, a row for each question, as articles. None if the table is something else."""
    table = unnested(table, {"answers"}) if "context" in table.columns else table
    if not {"question", "context", "answers.text", "answers.answer_start"} <= set(table.columns):
        return None
    texts = table.lists("answers.text", plural=True) or []
    starts = table.lists("answers.answer_start", plural=True) or []
    articles = []
    for row, spans, places in zip(table.rows.iter_rows(named=True), texts, starts, strict=True):
        answers = [
            {"text": text, "answer_start": at} for text, at in zip(spans or (), places or (), strict=False)
        ]
        question = {"id": row.get("id"), "question": row["question"], "answers": answers}
        paragraph = {"context": row["context"], "qas": [question | {"is_impossible": not answers}]}
        articles.append({"title": row.get("title"), "paragraphs": [paragraph]})
    return articles


def from_squad(value: Any, origin: Origin, queries: object, *, keep_ids: bool) -> GoldenSet:
    """A question's answers are alternatives. With `keep_ids`, its label is the whole paragraph."""
    try:
        articles = msgspec.convert(
            value["data"] if isinstance(value, dict) else value, list[_Article], strict=False
        )
    except msgspec.ValidationError as error:
        raise origin.error(f"this is not quite SQuAD: {error}", hint=_HINT) from None
    documents: dict[str, tuple[str, str]] = {}
    numbers: Counter[str] = Counter()
    tally: Counter[str] = Counter()
    asked: list[tuple[Any, ...]] = []
    rows: list[tuple[Any, ...]] = []
    for article in articles:
        title = (article.title or "").strip()
        for paragraph in article.paragraphs:
            if paragraph.context not in documents:
                numbers[title] += 1
                documents[paragraph.context] = (f"{title or 'paragraph'}/{numbers[title]}", title)
            doc_id = documents[paragraph.context][0]
            for question in paragraph.qas:
                asked.append((None if question.id is None else str(question.id), question.question))
                if question.is_impossible:
                    rows.append((*asked[-1], None, None, None, None, None, True))
                    continue
                answers = list(_spans(question.answers, paragraph.context, tally))
                spans = [(None, None, None)] if keep_ids or (question.answers and not answers) else answers
                group = "answer" if len(set(spans)) > 1 else None
                rows += [(*asked[-1], doc_id, *span, group, None) for span in spans]
    notes = []
    if tally["moved"] and not keep_ids:
        notes.append(f"Left out the offsets of {count(tally['moved'], 'answer')}, as they do not fit.")
    if tally["absent"] and not keep_ids:
        notes.append(
            f"Left out {count(tally['absent'], 'answer')} that the paragraph lacks. "
            "A question with no other is labelled with its paragraph."
        )
    origin = Origin(origin.name, None)
    listed = numbered(pl.DataFrame(asked, dict(list(_SCHEMA.items())[:2]), orient="row"), origin)
    labels = checked(numbered(pl.DataFrame(rows, _SCHEMA, orient="row"), origin), notes, queries, listed)
    corpus = pl.DataFrame(
        [(doc_id, title.replace("_", " "), text) for text, (doc_id, title) in documents.items()],
        ["doc_id", "title", "text"],
        orient="row",
    )
    notes.append(f"Paragraphs have no ids, so each is named by its title and number, like {corpus[0, 0]}.")
    return GoldenSet("SQuAD", labels, corpus, notes)


def _spans(answers: Iterable[_Answer], context: str, tally: Counter[str]) -> Iterator[tuple[Any, ...]]:
    for answer in answers:
        start, text = answer.answer_start, answer.text
        if not text.strip() or text not in context:
            tally["absent"] += 1
        elif start is not None and start >= 0 and context.startswith(text, start):
            yield text, start, start + len(text)
        else:
            tally["moved"] += start is not None
            yield text, None, None
