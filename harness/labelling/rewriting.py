"""Writes a merge into a label file of any format, leaving all else in it as it was."""

import json
import re
from codecs import BOM_UTF8
from dataclasses import replace
from io import StringIO
from typing import Any

import polars as pl

from harness.formats import delimited, detect, records
from harness.formats.source import ZSTD, Source
from harness.formats.table import QUERY_ID, QUERY_TEXT, Table
from harness.labelling.edits import CannotHold, Cells, Edits, as_number, as_text, edits_of
from harness.labelling.merge import Plan
from harness.labelling.sheet import PERSON
from harness.labelling.workbook_edits import edit_workbook
from harness.phrases import brief

_KEYS = (*QUERY_ID, *QUERY_TEXT)
_BEIR_COLUMNS = ["query-id", "corpus-id", "score"]


def rewritten(source: Source, plan: Plan) -> bytes:
    """The file's new content, unzipped. Raises CannotHold."""
    with source.path.open("rb") as file:
        if file.read(4) == ZSTD or (source.is_compressed and source.path.suffix != ".gz"):
            raise CannotHold("changes while it is compressed this way")
    content = detect.load(source, "labels", _KEYS)
    if isinstance(content, Table) and source.head.startswith(detect.WORKBOOKS):
        return edit_workbook(source, edits_of(content, plan))
    if source.head.startswith(b"PAR1"):
        raise CannotHold("changes, as it is Parquet")
    text = source.decode(source.read())
    ending = found[0] if (found := re.search(r"\r\n|\r|\n", text)) else "\n"
    if isinstance(content, Source):
        text = _qrels(text, ending, plan)
    elif isinstance(content, detect.Keyed):
        text = _as_json(_keyed(json.loads(text), plan), text, ending)
    elif isinstance(content, detect.RecordBlocks):
        table = records.join_tables(content.read())
        if not text.lstrip().startswith("[") and table.rows.height != len(re.findall(r"(?m)^\s*\S", text)):
            raise CannotHold("more rows, as it is one JSON object")
        text = _records(text, ending, edits_of(table, plan))
    elif not text.lstrip().startswith("{") and (header := delimited.find_header(source, _KEYS)):
        if content.columns == _BEIR_COLUMNS:  # BEIR's own loader knows no other column.
            plan = _bare(plan)
        text = _delimited(text, ending, header, edits_of(content, plan))
    else:
        raise CannotHold("a row for each label")
    with source.path.open("rb") as file:
        return BOM_UTF8 * (file.read(3) == BOM_UTF8) + text.encode()


def _bare(plan: Plan) -> Plan:
    """For a format of only ids and grades. No source means a person, so plain `human` can go."""
    rows = pl.concat([plan.added, plan.replaced], how="diagonal")
    for source in rows.filter(pl.col("source") != PERSON)["source"].head(1):
        raise CannotHold(f"a label's source ({brief(source)})")
    if rows["quote"].count() or rows["start"].count():
        raise CannotHold("quotes")
    if plan.added.filter(pl.col("q").is_null(), pl.col("query") != pl.col("query_id")).height:
        raise CannotHold("the text of a new query")
    added, replaced = (
        each.with_columns(source=pl.lit(None, pl.String)) for each in (plan.added, plan.replaced)
    )
    return replace(plan, added=added, replaced=replaced)


def _lines(text: str) -> list[str]:
    return StringIO(text, newline="").readlines()


def _joined(lines: list[str], more: list[str], ending: str) -> str:
    text = "".join(lines)
    return text + ending * (text[-1:] not in "\r\n") + "".join(line + ending for line in more)


def _qrels(text: str, ending: str, plan: Plan) -> str:
    plan, lines = _bare(plan), _lines(text)
    grades = {
        (query, doc): grade for query, doc, grade in plan.replaced["query_id", "doc_id", "grade"].rows()
    }
    for number, line in enumerate(lines if grades else ()):
        if (found := re.match(r"\s*(\S+)\s+\S+\s+(\S+)\s+(\S+)", line)) and found.group(1, 2) in grades:
            lines[number] = (
                f"{line[: found.start(3)]}{as_number(grades[found[1], found[2]])}{line[found.end(3) :]}"
            )
    first = next(line for line in lines if line.strip() and not line.lstrip().startswith("#"))
    gap, more = "\t" if "\t" in first else " ", []
    for query, doc, grade in plan.added["query_id", "doc_id", "grade"].iter_rows():
        if len(f"{query} {doc}".split()) != 2:
            raise CannotHold("an id with a space")
        more.append(gap.join([query, first.split()[1], doc, str(as_number(grade))]))
    return _joined(lines, more, ending)


def _keyed(value: dict[str, Any], plan: Plan) -> dict[str, Any]:
    plan = _bare(plan)
    for rows in (plan.replaced, plan.added):
        for query, doc, grade in rows["query_id", "doc_id", "grade"].iter_rows():
            own = value.get(query, {})
            own = own if isinstance(own, list | dict) else [own]
            if isinstance(own, list) and grade == 1:
                value[query] = [*own, doc]
            else:
                own = own if isinstance(own, dict) else dict.fromkeys(map(str, own), 1)
                value[query] = own | {doc: as_number(grade)}
    return value


def _as_json(value: object, old: str, ending: str) -> str:
    indent = re.match(r"\s*[\[{]\r?\n([ \t]*)", old)
    text = json.dumps(value, ensure_ascii=False, indent=indent[1] if indent else None)
    return f"{text}\n".replace("\n", ending)


def _records(text: str, ending: str, edits: Edits) -> str:
    def changed(item: Cells, cells: Cells) -> Cells:
        return item | {key: value for key, value in cells.items() if value is not None or key in item}

    if text.lstrip().startswith("["):
        items = [
            changed(item, edits.changes.get(number, {}))
            for number, item in enumerate(json.loads(text), 1)
            if number not in edits.removals
        ]
        return _as_json(items + edits.additions, text, ending)
    lines = _lines(text)
    for number, cells in edits.changes.items():
        lines[number - 1] = (
            json.dumps(changed(json.loads(lines[number - 1]), cells), ensure_ascii=False) + ending
        )
    lines = [line for number, line in enumerate(lines, 1) if number not in edits.removals]
    return _joined(lines, [json.dumps(cells, ensure_ascii=False) for cells in edits.additions], ending)


def _delimited(text: str, ending: str, header: delimited.Header, edits: Edits) -> str:
    separator, width, lines = header.separator, len(header.names), _lines(text)
    columns = [*header.names, *edits.new_columns]
    needs_quotes = re.compile(f'[{re.escape(separator)}"\r\n]')
    # A cell as it is written. A row that is not changed keeps its bytes.
    raw_cell = re.compile(rf' *"(?:[^"]|"")*+"(?=[{separator}\r\n]|\Z)|[^{separator}\r\n]*')

    def quoted(cell: str) -> str:
        return '"{}"'.format(cell.replace('"', '""')) if needs_quotes.search(cell) else cell

    spelled = dict(zip(edits.changes, as_text(list(edits.changes.values()), columns), strict=True))
    kept, number, at = lines[: header.line - 1], header.line, len("".join(lines[: header.line - 1]))
    while (edits.changes or edits.new_columns or edits.removals) and at < len(text):
        cells, end = _split(text, at, raw_cell, separator)
        record = text[at:end]
        is_row = record.strip() and not (record.startswith("# ") and len(cells) < width)
        if number in edits.removals:
            pass
        elif number in spelled or (edits.new_columns and is_row):
            cells = (cells + [""] * width)[:width] + [
                name * (number == header.line or cells == header.names) for name in edits.new_columns
            ]
            for name in edits.changes.get(number, ()):
                cells[columns.index(name)] = quoted(spelled[number][columns.index(name)])
            kept.append(separator.join(cells) + record[len(record.rstrip("\r\n")) :])
        else:
            kept.append(record)
        number, at = number + len(_lines(record)), end
    more = [separator.join(map(quoted, cells)) for cells in as_text(edits.additions, columns)]
    return _joined([*kept, text[at:]], more, ending)


def _split(text: str, at: int, raw_cell: re.Pattern[str], separator: str) -> tuple[list[str], int]:
    """The cells of the row that starts there, and where the next one does."""
    cells = []
    while found := raw_cell.match(text, at):
        cells.append(found[0])
        at = found.end() + 1
        if not text.startswith(separator, found.end()):
            break
    return cells, at + text.startswith("\r\n", at - 1)
