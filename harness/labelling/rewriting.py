"""Writes a merge or other edits into a file of any format, leaving all else in it as it was."""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Callable
from dataclasses import replace
from io import StringIO
from itertools import accumulate
from typing import Any

import polars as pl

from harness.formats import delimited, detect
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
    """The label file's new content, unzipped. Raises CannotHold."""
    content = detect.load(source, "labels", _KEYS)
    if isinstance(content, Source):
        return _as_text_file(source, lambda text, ending: _qrels(text, ending, plan))
    if isinstance(content, detect.Keyed):
        return _as_text_file(
            source, lambda text, ending: _as_json(_keyed(json.loads(text), plan), text, ending)
        )
    table = content.whole() if isinstance(content, detect.RecordBlocks) else content
    # BEIR's own loader knows no other column.
    is_beir = isinstance(content, Table) and table.columns == _BEIR_COLUMNS
    return edited(source, table, edits_of(table, _bare(plan) if is_beir else plan))


def edited(source: Source, table: Table, edits: Edits) -> bytes:
    """The new content of the file that `table` was read from, unzipped. Raises CannotHold."""
    if source.head.startswith(detect.WORKBOOKS):
        return edit_workbook(source, edits)
    if source.head.startswith(b"PAR1"):
        raise CannotHold("changes, as it is Parquet")
    if source.head.lstrip().startswith((b"{", b"[")) and source.suffix not in {".csv", ".tsv"}:
        return _as_text_file(source, lambda text, ending: _records(text, ending, table, edits))
    if not (header := delimited.find_header(source, _KEYS)):
        raise CannotHold("a row for each label")
    return _as_text_file(source, lambda text, ending: _delimited(text, ending, header, edits))


def _as_text_file(source: Source, change: Callable[[str, str], str]) -> bytes:
    """`change` is given the text and its line ending."""
    with source.open_stored() as file:
        start = file.read(4)
    if start == ZSTD or (source.is_compressed and source.path.suffix != ".gz"):
        raise CannotHold("changes while it is compressed this way")
    text = source.decode(source.read())
    ending = found[0] if (found := re.search(r"\r\n|\r|\n", text)) else "\n"
    try:
        text = change(text, ending)
    except RecursionError:
        raise CannotHold("changes, as it is nested too deeply") from None
    # Half a character can only have come from a JSON escape, and goes back as one.
    return BOM_UTF8 * start.startswith(BOM_UTF8) + text.encode(errors="backslashreplace")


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


def _lines(text: str, ending: str) -> list[str]:
    """As the readers count them: where lines end in LF, a CR alone is text."""
    return StringIO(text, newline="\n" if ending == "\n" else "").readlines()


def _joined(lines: list[str], more: str, ending: str) -> str:
    text = "".join(lines)
    return text + ending * (text[-1:] not in "\r\n") + more if more else text


def _qrels(text: str, ending: str, plan: Plan) -> str:
    plan, lines = _bare(plan), _lines(text, ending)
    grades = {
        (query, doc): grade for query, doc, grade in plan.replaced["query_id", "doc_id", "grade"].rows()
    }
    for number, line in enumerate(lines if grades else ()):
        if (found := re.match(r"\s*(\S+)\s+\S+\s+(\S+)\s+(\S+)", line)) and found.group(1, 2) in grades:
            lines[number] = (
                f"{line[: found.start(3)]}{as_number(grades[found[1], found[2]])}{line[found.end(3) :]}"
            )
    first = next(line for line in lines if line.strip() and not line.lstrip().startswith("#"))
    if plan.added.filter(pl.any_horizontal(pl.col("query_id", "doc_id").str.contains(r"\s"))).height:
        raise CannotHold("an id with a space")
    grade = as_text(plan.added.select("grade"))
    more = plan.added.select("query_id", pl.lit(first.split()[1]), "doc_id", *grade).write_csv(
        include_header=False,
        separator="\t" if "\t" in first else " ",
        line_terminator=ending,
        quote_style="never",
    )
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


def _records(text: str, ending: str, table: Table, edits: Edits) -> str:
    def changed(item: Cells, cells: Cells) -> Cells:
        return item | {key: value for key, value in cells.items() if value is not None or key in item}

    changes = edits.by_line()
    additions = [changed({}, cells) for cells in edits.additions.iter_rows(named=True)]
    if text.lstrip().startswith("["):
        items = [
            changed(item, changes.get(number, {}))
            for number, item in enumerate(json.loads(text), 1)
            if number not in edits.removals
        ]
        return _as_json(items + additions, text, ending)
    lines, encode = _lines(text, ending), json.JSONEncoder(ensure_ascii=False).encode
    filled = [line for line in lines if line.strip()]
    if len(filled) != table.rows.height or (len(filled) == 1 and table.origin.unit == "row"):
        raise CannotHold("more rows, as it is one JSON object")
    for number, cells in changes.items():
        lines[number - 1] = encode(changed(json.loads(lines[number - 1]), cells)) + ending
    lines = [line for number, line in enumerate(lines, 1) if number not in edits.removals]
    return _joined(lines, "".join(encode(cells) + ending for cells in additions), ending)


def _delimited(text: str, ending: str, header: delimited.Header, edits: Edits) -> str:
    separator, width, changes = header.separator, len(header.names), edits.by_line(as_text)
    columns = [*header.names, *edits.new_columns]
    needs_quotes = re.compile(f'[{re.escape(separator)}"\r\n]')
    # A cell as it is written. One that is not changed keeps its bytes.
    raw_cell = re.compile(rf' *"(?:[^"]++|"")*+"(?=[{separator}\r\n]|\Z)|[^{separator}\r\n]*')

    def quoted(cell: str) -> str:
        return '"{}"'.format(cell.replace('"', '""')) if needs_quotes.search(cell) else cell

    starts = [0, *accumulate(map(len, _lines(text, ending)))]
    numbers = range(header.line, len(starts)) if edits.new_columns else sorted({*changes, *edits.removals})
    kept, done = [], 0
    for number in numbers:
        if (at := starts[number - 1]) < done:  # This line goes on with a cell.
            continue
        kept.append(text[done:at])
        cells, done = _split(text, at, raw_cell, separator)
        record = text[at:done]
        if number in edits.removals:
            continue
        if number in changes or (record.strip() and not (record.startswith("# ") and len(cells) != width)):
            is_header = number == header.line or cells == header.names
            cells += [""] * (width - len(cells))
            cells[width:width] = [name * is_header for name in edits.new_columns]
            for name, cell in changes.get(number, {}).items():
                cells[columns.index(name)] = quoted(cell or "")
            record = separator.join(cells) + record[len(record.rstrip("\r\n")) :]
        kept.append(record)
    additions = as_text(edits.additions)
    more = additions.select(
        (additions[name] if name in additions else pl.lit(None, pl.String)).alias(str(index))
        for index, name in enumerate(columns)
    ).write_csv(include_header=False, separator=separator, line_terminator=ending)
    return _joined([*kept, text[done:]], more, ending)


def _split(text: str, at: int, raw_cell: re.Pattern[str], separator: str) -> tuple[list[str], int]:
    """The cells of the row that starts there, and where the next one does."""
    cells = []
    while found := raw_cell.match(text, at):
        cells.append(found[0])
        at = found.end() + 1
        if not text.startswith(separator, found.end()):
            break
    return cells, at + text.startswith("\r\n", at - 1)
