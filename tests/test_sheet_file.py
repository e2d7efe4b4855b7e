"""`review` and `judge` change a sheet's grades and sources, and nothing else."""

import gzip
from pathlib import Path
from zipfile import ZipFile

import openpyxl
import pytest
import xlsxwriter

from harness.errors import InputError
from harness.jobs.judging import Choice, judge_sheet
from harness.labelling.review import Review
from harness.labelling.sheet import read_sheet


def review(path):
    Review.of_blanks(Path(path), "x").grade(1)
    return "human:x"


def judge(path, output=None):
    judge_sheet(Path(path), Choice(lambda query, text: 1, "x"), output=output, uses_cache=False)
    return "model:x"


graders = pytest.mark.parametrize("grade", [review, judge])
TEXTS = {
    "titled.csv": (
        "\ufeffRound 2\r\nQID;Question;Document;text;Relevance;Note\r\n# by hand\r\n"
        'q;why;a;"x;\r\ny";Yes;1,50\r\n\r\nq;why;"007";b;;"mine"',
        "\ufeffRound 2\r\nQID;Question;Document;text;Relevance;Note;source\r\n# by hand\r\n"
        'q;why;a;"x;\r\ny";Yes;1,50;\r\n\r\nq;why;"007";b;1;"mine";WHO',
    ),
    "returns.csv.gz": (
        'query_id,query,doc_id,text,grade,source\nq,why,a,"x\ry",0.0,ann\nq,why,b,"x\ny",NA,\n',
        'query_id,query,doc_id,text,grade,source\nq,why,a,"x\ry",0.0,ann\nq,why,b,"x\ny",1,WHO\n',
    ),
    "nested.jsonl": (
        '{"qid":1,"query":"why","doc_id":2,"text":"a","grade":true}\n\n'
        '{"qid":1,"query":"why","doc_id":3,"text":"b","metadata":{"page":[4]}}\n',
        '{"qid":1,"query":"why","doc_id":2,"text":"a","grade":true}\n\n{"qid": 1, "query": "why", '
        '"doc_id": 3, "text": "b", "metadata": {"page": [4]}, "grade": 1, "source": "WHO"}\n',
    ),
}


@graders
@pytest.mark.parametrize("name", TEXTS)
def test_a_text_file_keeps_all_its_other_bytes(write, grade, name):
    pack, unpack = (gzip.compress, gzip.decompress) if name.endswith(".gz") else (bytes, bytes)
    before, after = TEXTS[name]
    source = grade(write(name, pack(before.encode())))
    assert unpack(Path(name).read_bytes()).decode() == after.replace("WHO", source)


def test_a_copy_keeps_them_too(write):
    before, after = TEXTS["titled.csv"]
    judge(write("p.csv", before), Path("copy.csv"))
    assert Path("copy.csv").read_bytes().decode() == after.replace("WHO", "model:x")
    assert Path("p.csv").read_bytes().decode() == before


@pytest.fixture
def workbook(write):
    def workbook(finish=lambda sheet: None):
        with xlsxwriter.Workbook("p.xlsx") as book:
            book.add_worksheet("Notes").write(0, 0, "Ask first")
            sheet = book.add_worksheet("Rows")
            sheet.merge_range("B1:E1", "Round 2", book.add_format({"bold": True}))
            sheet.set_column("F:F", 30, book.add_format({"italic": True}))
            sheet.write_row("B3", ["query_id", "query", "doc_id", "text", "grade", "size"])
            sheet.write_row("B4", ["q", "why", "a", "<a> & b", 0])
            sheet.write_row("B5", ["q", "why", "b", "two"])
            sheet.write_formula("G5", "=LEN(E5)", None, 3)
            sheet.write_comment("E5", "Is it?")
            chart = book.add_chart({"type": "bar"})
            chart.add_series({"values": "=Rows!$F$4:$F$5"})
            sheet.insert_chart("K1", chart)
            finish(sheet)
        return "p.xlsx"

    return workbook


def parts_of(path):
    with ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@graders
def test_a_workbook_keeps_its_title_styles_formulas_charts_and_other_sheets(workbook, grade):
    before = parts_of(workbook())
    source = grade("p.xlsx")
    after = parts_of("p.xlsx")
    assert [name for name in before if before[name] != after[name]] == ["xl/worksheets/sheet2.xml"]
    sheet = openpyxl.load_workbook("p.xlsx")["Rows"]
    assert (sheet["B1"].value, sheet["B1"].font.bold, sheet["F5"].font.italic) == ("Round 2", True, True)
    assert [cell.value for cell in sheet[5]] == [None, "q", "why", "b", "two", 1, "=LEN(E5)", source]
    assert read_sheet(Path("p.xlsx")).rows["grade", "size"].rows() == [(0, None), (1, "3")]


def test_a_formula_is_not_overwritten(workbook):
    workbook(lambda sheet: sheet.write_formula("F5", '=IF(G5>9,1,"NA")', None, "NA"))
    for grade in (review, judge):
        with pytest.raises(InputError, match="formula in F5"):
            grade("p.xlsx")


def test_a_grade_that_would_not_read_back_is_not_saved(workbook):
    def merge_two_grades(sheet):
        sheet.write_row("B6", ["q", "why", "c", "three"])
        sheet.merge_range("F5:F6", "")

    before = Path(workbook(merge_two_grades)).read_bytes()
    with pytest.raises(InputError, match="merged"):
        review("p.xlsx")
    assert Path("p.xlsx").read_bytes() == before


@pytest.mark.parametrize("name", ["mine.csv", "mine.xlsx", "mine.jsonl"])
def test_a_recheck_goes_on_in_its_file_and_undoes_there(write, name):
    texts = ["=1+1", " a\x0b<b> & _x0041_", "'007", "two\nlines"]
    rows = [
        {"query_id": "q", "query": "why", "doc_id": f"0{n}", "text": text} for n, text in enumerate(texts)
    ]
    sheet = Path(write("p.jsonl", [row | {"grade": 1, "source": "model:x"} for row in rows]))
    Review.of_models_rows(sheet, Path(name)).grade(0)
    if name == "mine.csv":
        write(name, "My sample\n" + Path(name).read_text("utf-8-sig"))
    again = Review.of_models_rows(sheet, Path(name))
    again.grade(3), again.undo()
    assert read_sheet(Path(name)).rows.height == 1
    again.grade(1), again.grade(2), again.grade(0.5)
    found = read_sheet(Path(name)).rows
    assert (found["grade"].to_list(), set(found["text"])) == ([0, 1, 2, 0.5], set(texts))
    assert name != "mine.csv" or Path(name).read_text().startswith("My sample\n")
