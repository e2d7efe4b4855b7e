"""xlsx, text on its way through a sheet, and files as people save them."""

import csv
import shutil
import subprocess
from datetime import date
from pathlib import Path

import openpyxl
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import harness
from harness.errors import InputError
from harness.formats import detect
from harness.formats.cells import parse_container
from harness.formats.corpus import read_corpus
from harness.formats.guards import protect, restore
from harness.formats.labels import read_labels
from harness.formats.sheets import write_table

SURVIVORS = [
    *("=1+1", "'=1", "''=1", "{=A1}", "@a", "+a", "\tx", " x ", "#1", "# x", '"q"', "NA", "<r>a&</r>"),
    *("'tis", "'--force' flag", "--force' flag", "''--force' x", "a\nb", "a\n\ufeffb", "a\x1bb\x0b"),
    *("007", "'007", "-5", "-123456789012345678901", "123456789012", "1e3", "1.10", "1.5", "4.37E+18"),
    *("3/4", "Mar 5", "SEPT2", "true", "50%", "2024-01-02", "12:30", "(5)", "_x000D_"),
    *("x" * 40_000, "\U0001f600" * 20_000, "=" * 50_000),
]
TEXTS = [*SURVIVORS, "a\r\nb", "\rx", "a\x00b", "_x005F_x000D_", "_x0041_x0042_"]


def book(name, **sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(name)
    return name


def pairs(given):
    labels = read_labels(given)
    return [(labels.queries["query_id"][q], *rest) for q, *rest in labels.rows["q", "doc_id", "grade"].rows()]


def cells(path):
    return detect.load(path, "sheet", ["query_id"]).rows["query_id", "text"].to_dict(as_series=False)


@pytest.mark.parametrize("name", ["s.csv", "s.tsv", "s.xlsx", "s.csv.gz"])
def test_text_comes_back_unchanged(name, tmp_path):
    columns = {"query_id": TEXTS, "text": TEXTS[::-1]}
    write_table(tmp_path / name, pl.DataFrame(columns))
    assert cells(tmp_path / name) == columns


@given(st.lists(st.text("'=-#01.e/ \tx", min_size=1, max_size=6), min_size=50, max_size=50), st.booleans())
def test_guards_are_reversible(texts, typed):
    rows = pl.DataFrame({"=text": texts, "doc_id": texts})
    assert restore(protect(rows, typed=typed)).equals(rows)


@pytest.mark.heavy
@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
@pytest.mark.parametrize("written", ["csv", "xlsx"])
@pytest.mark.parametrize("saved", ["csv:Text - txt - csv (StarCalc):44,34,76", "xlsx"])
def test_text_survives_a_spreadsheet(written, saved, tmp_path):
    columns = {"query_id": SURVIVORS, "text": SURVIVORS[::-1]}
    write_table(path := tmp_path / f"s.{written}", pl.DataFrame(columns))
    options = ["--infilter=CSV:44,34,76,1,,0,false,true"] * (written == "csv")
    options += [f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}", "--outdir", tmp_path / "out"]
    subprocess.run(["soffice", "--headless", "--convert-to", saved, *options, path], check=True)
    assert cells(tmp_path / "out" / f"s.{saved.partition(':')[0]}") == columns


def test_no_cell_is_a_formula_and_the_sheet_is_laid_out(write):
    rows = pl.DataFrame({"query": ["=1+1", "007"], "text": ["word " * 100, "x"], "grade": [None, 2]})
    write_table(Path("s.xlsx"), rows)
    write_table(Path("s.csv"), rows)
    sheet = openpyxl.load_workbook("s.xlsx").active
    assert [(cell.value, cell.data_type) for cell in sheet["A"][1:]] == [("=1+1", "s"), ("007", "s")]
    assert (sheet.freeze_panes, sheet["B2"].alignment.wrap_text, sheet["C3"].value) == ("A2", True, 2)
    assert sheet.column_dimensions["B"].width > 60 and sheet.row_dimensions[2].height > 90
    assert [row[0] for row in csv.reader(Path("s.csv").read_text().splitlines()[1:])] == ["'=1+1", "'007"]


def test_a_persons_quotation_marks_stay(write):
    labels = read_labels(write("l.csv", "query,doc_id\n'--force' flag?,a\n'tis so,b\n'90s music,c\n"))
    assert labels.queries["query"].to_list() == ["'--force' flag?", "'tis so", "'90s music"]


CLEAN = [("1", "7", 1), ("1", "b", 0), ("2", "007", 1)]
SAVED = {
    "bom-crlf": "\ufeffquery_id,doc_id,grade\r\n1,7,1\r\n1,b,0\r\n2,007,1\r\n",
    "mixed-ends": 'query_id,doc_id,grade\n1,"7",1\r\n1,b,"0"\r\n2,007,1\r\n',
    "semicolons": "sep=;\nQuery ID;Document ID;Relevance (0-1)\n1;7;1,0\n;;\n1;b;0,0\n2;007;1,0\n",
    "title": "Query,,\n,,\nQID,Expected Doc,Relevant?\n1,7,Yes\n1,b,no\n\n2,007,TRUE\n",
    "tabs": "Golden set\nqueryId\tgold_doc_id\tLabel\n1\t7\t1.0\n1\tb\tFALSE\n2\t007\ty\n",
}


@pytest.mark.parametrize("name", SAVED)
def test_saved_files_equal_the_clean_one(name, write):
    assert pairs(write("l.csv", SAVED[name])) == CLEAN


def test_a_workbook_equals_the_clean_file(write):
    rows = [["Golden set"], [], [None, "Query ID", "Doc ID", "Relevant"], [None, 1.0, 7.0, True]]
    rows += [[None, None, "b", "no"], [], [None, 2, "007", 1]]
    workbook = openpyxl.load_workbook(book("l.xlsx", Empty=[], Labels=rows, Notes=[["Ask first"]]))
    workbook["Labels"].merge_cells("B4:B5")
    workbook.save("l.xlsx")
    assert pairs("l.xlsx") == CLEAN
    assert "not 'Notes'" in read_labels("l.xlsx").notices[0].message


def test_every_reader_takes_xlsx(write, score):
    book("l.xlsx", S=[["query_id", "doc_id"], [1, 7]])
    book("q.xlsx", S=[["id", "text", "tags"], [1, "why", "a;b"]])
    book("r.xlsx", S=[["query_id", "doc_id", "score"], [1, 7, 0.25], [1, 8, 0.5]])
    assert score("r.xlsx", "l.xlsx", "--queries", "q.xlsx", "-m", "mrr@2").means == {"mrr@2": 0.5}
    book("c.xlsx", S=[["doc_id", "text"], [7, " Seven"]])
    assert read_corpus(Path("c.xlsx"))["id", "text"].rows() == [("7", " Seven")]


HEADER = ["query_id", "doc_id", "grade"]


@pytest.mark.parametrize(
    ("sheets", "phrase"),
    [
        ({"A": [HEADER, [1, "a", 1]], "B": [HEADER, [2, "b", 1]]}, "several sheets hold data: 'A', 'B'"),
        ({"A": [HEADER, [1, "a", 1]], "B": [[2, "b", 1]]}, "--sheet"),
        ({"A": [HEADER, [4371964269871290494, "a", 1]]}, "row 2: query_id is '4.37"),
        ({"A": [HEADER, [1, date(2024, 3, 4), 1]]}, "row 2: doc_id is the date"),
        ({"A": [HEADER, [1, "a", "#N/A"]]}, "cell C2"),
        ({"A": [HEADER, [1, "a", 1], [1, "b", "=1-1"]]}, "cell C3"),
        ({"A": [["Frage", "Datei"], ["a", "b"]]}, "'Frage', 'Datei'"),
        ({"A": []}, "empty"),
    ],
)
def test_a_workbook_never_loses_data_silently(sheets, phrase, write):
    with pytest.raises(InputError, match=phrase):
        read_labels(book("l.xlsx", **sheets))


@pytest.mark.parametrize(
    ("cell", "items"),
    [
        ("['a\\nb' \"it's\"\n 'c\\'\"']", ["a\nb", "it's", "c'\""]),
        ("['a' 'b', 'c']", ["a", "b", "c"]),
        ("['a \" \"b']", ['a " "b']),
        ("array(['a', 'b'], dtype='<U1')", ["a", "b"]),
        ("[np.str_('a'), np.int64(7)]", ["a", 7]),
        ("[{'id': 'a'}\n {'id': 'b'}]", [{"id": "a"}, {"id": "b"}]),
        ("[ 7 10]", ["7", "10"]),
        ("['wait ...' '...']", ["wait ...", "..."]),
    ],
)
def test_lists_as_numpy_prints_them(cell, items):
    assert parse_container(cell) == items


@pytest.mark.parametrize(
    "cell", ["['a' 'b' ... 'z']", "['a', ..., 'z']", "[1 2 ... 9]", "[a, b, ...]", "['a', 'b", "[1. 2.]"]
)
@pytest.mark.parametrize("column", ["doc_id", "doc_ids"])
def test_a_list_that_lost_items_is_refused(cell, column, write):
    with pytest.raises(InputError, match=r"l\.csv:2: cannot read"):
        read_labels(write("l.csv", f'query_id,{column}\nq1,"{cell}"\n'))


def test_doubtful_cells_are_named(write):
    notices = read_labels(write("l.csv", "query_id,doc_id\nq1,a;b\n")).notices
    assert "call the column doc_ids" in notices[0].message
    with pytest.raises(InputError, match="rounded"):
        read_labels(write("l.csv", "query_id,doc_id\n4.37196E+18,a\n"))
    with pytest.raises(InputError, match="labels merge"):
        harness.evaluate({"q1": ["a"]}, write("l.csv", "query_id,doc_id,text,grade,source\nq1,a,x,,\n"), 1)
