import gzip
import json
from pathlib import Path

import openpyxl
import pytest

from harness.formats.labels import read_labels
from harness.jobs.judging import Choice, judge_sheet
from harness.labelling.merge import flat
from harness.labelling.review import Review

HEAD = "query_id,query,doc_id,text,grade,source\n"


def labels_of(path, *columns):
    return set(flat(read_labels(path)).select(columns or ("query_id", "doc_id", "grade", "source")).rows())


@pytest.fixture
def merge(write, cli):
    def merge(rows, labels, *options, head=HEAD):
        return cli("labels", "merge", write("sheet.csv", head + rows), "--labels", labels, *options)

    return merge


def test_a_person_outranks_a_model_and_equals_conflict(write, merge):
    write(
        "l.csv",
        "query_id,doc_id,grade,source\nq,a,1,\nq,b,1,model:x\nq,c,1,ann\nq,d,1,model:x\nq,e,1,gpt-4o\n",
    )
    sheet = (
        "q,,a,,0,model:y\nq,,b,,0,human\nq,,c,,0,bo\nq,,d,,1,\nq,,e,,0,model:y\n"
        "q,,no,,no,model:y\nq,,blank,,,\nq,,split,,1,ann\nq,,split,,0,bo\nq,,both,,1,model:y\nq,,both,,0,ann\n"
    )
    told = merge(sheet, "l.csv").err
    expected = {
        *(("q", "a", 1, None), ("q", "b", 0, "human"), ("q", "c", 1, "ann"), ("q", "d", 1, None)),
        *(("q", "e", 1, "gpt-4o"), ("q", "no", 0, "model:y"), ("q", "both", 0, "ann")),
    }
    assert labels_of("l.csv") == expected
    assert "3 conflicts, not applied" in told
    assert "sheet.csv:4: query 'q' grades 'c' as 0 (bo), but l.csv says 1 (ann)" in told
    assert "grades 'split' as 0 (bo), but sheet.csv:9 says 1 (ann)" in told
    assert "over 2 grades from a model" in told
    assert "2 added (0 relevant, 2 not), 2 replaced, 1 left blank" in told

    once = Path("l.csv").read_bytes()
    assert "Nothing changed" in merge(sheet, "l.csv").err
    assert Path("l.csv").read_bytes() == once
    merge(sheet, "l.csv", "--overwrite")
    assert labels_of("l.csv") - expected == {("q", "c", 0, "bo"), ("q", "e", 0, "model:y")}


BEIR = "query-id\tcorpus-id\tscore\nq\ta\t1\n"
KEPT = {
    "semicolons.csv": (
        '\ufeffGolden set\r\nQID;Note;Document;Relevant\r\n# by hand\r\nq;"x;\r\ny";b;yes\r\n\r\nq;"";a;yes',
        '\ufeffGolden set\r\nQID;Note;Document;Relevant;source\r\n# by hand\r\nq;"x;\r\ny";b;yes;\r\n\r\n'
        'q;"";a;2;human\r\nq;;007;0;human\r\n',
    ),
    "no-grades.tsv": (
        'query_id\tdoc_id\tnote\nq\tb\t5" wide\nq\ta\n',
        'query_id\tdoc_id\tnote\tgrade\tsource\nq\tb\t5" wide\t1\t\nq\ta\t\t2\thuman\nq\t007\t\t0\thuman\n',
    ),
    "l.qrels": ("# note\nq Q0 b 1\nq  Q0 a  1\n", "# note\nq Q0 b 1\nq  Q0 a  2\nq Q0 007 0\n"),
    "beir.tsv": (BEIR, "query-id\tcorpus-id\tscore\nq\ta\t2\nq\t007\t0\n"),
    "l.jsonl": (
        '{"qid":"q","doc_id":"b","rel":1}\n\n{"qid":"q","doc_id":"a","rel":1,"why":{"x":[1]}}\n',
        '{"qid":"q","doc_id":"b","rel":1}\n\n'
        '{"qid": "q", "doc_id": "a", "rel": 2, "why": {"x": [1]}, "source": "human"}\n'
        '{"qid": "q", "doc_id": "007", "rel": 0, "source": "human"}\n',
    ),
    "keyed.json": ('{"q": ["b", "a"]}', '{"q": {"b": 1, "a": 2, "007": 0}}\n'),
    "array.json": (
        '[{"query_id": "q", "doc_id": "a"}]',
        '[{"query_id": "q", "doc_id": "a", "grade": 2, "source": "human"}, '
        '{"query_id": "q", "doc_id": "007", "grade": 0, "source": "human"}]\n',
    ),
}
SHEET = "q,,a,,2,human\nq,,007,,0,human\n"


@pytest.mark.parametrize("name", KEPT)
def test_the_file_keeps_its_form(write, merge, name):
    before, after = KEPT[name]
    done = merge(SHEET, write(name, before), "--overwrite")
    assert Path(name).read_bytes().decode() == after, done.err
    assert "Nothing changed" in merge(SHEET, name).err


def test_a_beir_folder_a_zipped_file_and_a_workbook_are_edited_in_place(write, merge):
    write("beir/qrels/test.tsv", BEIR), write("beir/queries.jsonl", [{"_id": "q", "text": "why"}])
    write("l.csv.gz", gzip.compress(b"query_id,doc_id\nq,a\n"))
    book = openpyxl.Workbook()
    for row in (["Golden set"], [None, "query_id", "doc_id", "note"], [None, "q", "a", "mine"]):
        book.active.append(row)
    book.active["D3"].font = openpyxl.styles.Font(bold=True)
    book.create_sheet("About")["A1"] = "Read me"
    book.save("l.xlsx")
    for labels in ("beir", "l.csv.gz", "l.xlsx"):
        done = merge(SHEET + "q,,=1+1,,1,human\n", labels, "--overwrite")
        assert labels_of(labels, "doc_id", "grade") == {("a", 2), ("007", 0), ("=1+1", 1)}, done.err
    book = openpyxl.load_workbook("l.xlsx")
    assert (book.active["D3"].value, book.active["D3"].font.bold) == ("mine", True)
    assert book["About"]["A1"].value == "Read me"


@pytest.mark.parametrize(
    ("name", "before", "added"),
    [
        ("l.csv", "query_id,doc_id,grade\n1,5,1.0\n", "1,6,1.0\n1,7,0.5\n"),
        ("l.csv", "query_id,doc_id,grade\n1,5,yes\n", "1,6,yes\n1,7,0.5\n"),
        ("l.qrels", "1\t0\t5\t1\r\n", "1\t0\t6\t1\r\n1\t0\t7\t0.5\r\n"),
    ],
)
def test_new_grades_are_spelled_like_the_files_own(write, merge, name, before, added):
    done = merge("1,,6,,1,\n1,,7,,0.5,\n", write(name, before))
    assert Path(name).read_bytes().decode() == before + added, done.err


def test_lists_in_cells_and_queries_that_go_by_their_text(write, merge):
    write("l.csv", "question,relevant_docs\nwhy so,a;b\n")
    done = merge("why so,why so,c,,0,\np-1,=new one,d,,1,\n", "l.csv")
    assert labels_of("l.csv", "query_id", "doc_id", "grade") == {
        *(("why so", "a", 1), ("why so", "b", 1), ("why so", "c", 0), ("=new one", "d", 1))
    }, done.err
    assert "\n'=new one," in Path("l.csv").read_text()
    merge("why so,why so,a,,0,\n", "l.csv", "--overwrite").refused("one id of a list", "-o NEW")


@pytest.mark.parametrize(
    ("row", "lack"),
    [("q,,b,,1,model:x", "source"), ("q,,b c,,1,", "space"), ("p-1,new one,b,,1,", "text of a new query")],
)
def test_what_a_format_cannot_hold_goes_to_a_new_file(write, merge, row, lack):
    merge(row, write("l.qrels", "q 0 a 1\n")).refused(lack, "-o NEW")
    assert merge(row, "l.qrels", "-o", "new.csv").code == 0
    assert Path("l.qrels").read_text() == "q 0 a 1\n"
    query, _, doc, _, _, source = row.split(",")
    assert labels_of("new.csv") == {("q", "a", 1, None), (query, doc, 1, source or None)}


def test_a_file_that_would_read_back_otherwise_is_left_alone(write, merge):
    before = "query_id,doc_id\nq,a\n"
    merge('q,,"[1, 2]",,1,\n', write("l.csv", before)).refused("would not read back", "-o NEW")
    assert Path("l.csv").read_text() == before


def test_a_new_query_brings_its_text_into_a_suite(write, cli):
    (
        write("l.csv", "query_id,doc_id\nq,a\n"),
        write("q.csv", "query_id,query,unanswerable\nq,why,\nu,who,yes\n"),
    )
    write("s.yaml", "k: 1\nlabels: l.csv\nqueries: q.csv\n")
    write("one.csv", f"{HEAD}q,why,b,,1,\nu,who,b,,1,\n"), write("two.csv", f"{HEAD}p-1,how so,c,,1,\n")
    done = cli("labels", "merge", "one.csv", "two.csv", "--suite", "s.yaml")
    assert Path("l.csv").read_text() == "query_id,doc_id,query\nq,a,\nq,b,\np-1,c,how so\n", done.err
    assert "marked unanswerable" in done.err


def test_quotes_may_be_cut_down_to_the_words_that_answer(write, merge):
    write("l.jsonl", [{"query_id": "q", "doc_id": "d", "quote": "old words", "source": "model"}])
    head = "query_id,doc_id,text,grade,quote,parent_id,chunk_start,chunk_end\n"
    rows = "q,e#2,One. Two.,1,Two.,e,10,19\nq,e#9,Two. Six.,1,Two.,e,15,24\n"
    rows += "q,f#1,Noise,0,,f,,\nq,d#1,OLD words,0,,d,,\n"
    done = merge(rows, "l.jsonl", head=head)
    assert labels_of("l.jsonl", "doc_id", "quote", "start", "end", "grade", "source") == {
        *(
            ("d", "old words", None, None, 0, None),
            ("e", "Two.", 15, 19, 1, None),
            ("f", "Noise", None, None, 0, None),
        )
    }, done.err
    assert len(list(map(json.loads, Path("l.jsonl").read_text().splitlines()))) == 3
    merge("q,e#2,One.,1,Uno,e,,\n", "l.jsonl", head=head).refused("sheet.csv:2", "not in this row's text")
    merge("q,e#2,,1,,e,,\n", "l.jsonl", head=head).refused("no text")


def test_a_models_chunk_does_not_get_around_a_persons_document(write, merge):
    write("l.csv", "query_id,doc_id,grade\nq,d,0\n")
    done = merge("q,d#1,1,model:x,d\n", "l.csv", head="query_id,doc_id,grade,source,parent_id\n")
    assert "Kept a person's label" in done.err
    assert labels_of("l.csv") == {("q", "d", 0, None)}


def test_a_sheet_that_is_not_right_is_refused(write, merge, cli):
    write("l.csv", "query_id,query,doc_id\nq,why,a\n")
    merge("q,why,b,,,\n", "l.csv").refused("no row has a grade")
    merge("q,why,b,,maybe,\n", "l.csv").refused("sheet.csv:2", "maybe")
    merge("q,another question,b,,1,\n", "l.csv").refused("the labels say 'why'")
    merge("q,why,,,1,\n", "l.csv").refused("lacks its query or doc_id")
    merge("q,b,0.7\n", "l.csv", head="query_id,doc_id,score\n").refused("no row has a grade")
    merge("q,why,b,,1,\n", "sheet.csv").refused("also an input")
    merge("q,why,b,,1,\n", "l.qrels").refused("no such file")
    rows = [{"query_id": "q", "doc_id": each} for each in "ac"]
    for shape in ({"labels": rows}, {"query_id": ["q"], "doc_id": ["a"]}):
        merge("q,why,b,,0,\n", write("l.json", json.dumps(shape))).refused("cannot hold", "-o NEW")
    cli("labels", "merge", "sheet.csv").refused("no labels to merge into")


PLACED, UNPLACED = {"start": 0, "end": 11}, {"chunk_start": None, "chunk_end": None}


@pytest.mark.parametrize(("offsets", "is_lost"), [({}, False), (PLACED, False), (PLACED, True)])
def test_new_quotes_warn_only_where_the_baseline_cannot_be_held_against_them(
    write, cli, process, offsets, is_lost
):
    write("l.csv", "query_id,doc_id,quote\nq,d,right words\n"), write("s.yaml", "k: 2\nlabels: l.csv\n")
    results = [
        {"id": f"{doc}#1", "doc_id": doc, "text": text} | offsets
        for doc, text in (("d", "right words"), ("e", "other words"))
    ]
    write("r.jsonl", [{"query_id": "q", "results": results}])
    cli("freeze", "s.yaml"), cli("accept", "s.yaml", "--results", "r.jsonl", "--reason", "first")
    cli("labels", "pool", "r.jsonl", "--suite", "s.yaml", "-o", "p.jsonl")
    write("p.jsonl", [json.loads(Path("p.jsonl").read_text()) | {"grade": 1} | (UNPLACED if is_lost else {})])
    told = cli("labels", "merge", "p.jsonl", "--suite", "s.yaml").err
    cli("freeze", "s.yaml")
    assert ("renew it" in told) == is_lost
    assert process("gate", "s.yaml", "--results", "r.jsonl").code == (2 if is_lost else 0)


QUOTING = "query_id,doc_id,text,grade,quote,source,parent_id,chunk_start,chunk_end\n"
GOLD = ("gold", 1, None)


def row_of(grade, quote, source):
    return f"q,d#1,One. Two.,{grade},{quote},{source},d,10,19\n"


@pytest.fixture
def merge_quotes(write, cli):
    def merge_quotes(labels, *rounds):
        write("gold.csv", "query_id,doc_id,quote,grade\nq,d,gold,1\n")
        told = ""
        for number, sheets in enumerate(rounds):
            names = [write(f"{n}.csv", QUOTING + rows) for n, rows in enumerate(sheets)]
            target = ["--labels", labels] if number else ["--labels", "gold.csv", "-o", labels]
            done = cli("labels", "merge", *names, *target)
            assert done.code == 0, done.err
            told += done.err
        return labels_of(labels, "quote", "grade", "source") - {GOLD}, told

    return merge_quotes


@pytest.mark.parametrize(
    ("grade", "persons", "models"), [(0, "Two.", ""), (1, "Two.", ""), (0, "", "One."), (1, "Two.", "One.")]
)
def test_a_person_wins_a_row_whatever_is_quoted_in_any_order(merge_quotes, grade, persons, models):
    person, model = row_of(grade, persons, "ann"), row_of(1, models, "model:x")
    orders = [[[model, person]], [[person], [model]], [[model], [person], [model, person]]]
    for number, rounds in enumerate(orders):
        found, _ = merge_quotes(f"l{number}.csv", *rounds)
        assert found == {(persons or "One. Two.", grade, "ann")}


@pytest.mark.parametrize("labels", ["l.csv", "l.jsonl", "l.xlsx"])
def test_only_the_models_quotes_of_that_passage_are_removed(merge_quotes, labels):
    others = (
        "q,d#2,Two. Six.,1,,model:x,d,15,24\nq,d#9,Ten. Two.,1,,model:x,d,90,99\nq,e#1,Two.,1,,model:x,e,,\n"
    )
    found, told = merge_quotes(labels, [row_of(1, "", "model:x") + others], [row_of(1, "Two.", "ann")])
    assert found == {("Two.", 1, "ann"), ("Ten. Two.", 1, "model:x"), ("Two.", 1, "model:x")}
    assert "2 removed" in told


@pytest.mark.parametrize("persons", ["", "One.", "Two."])
def test_a_models_no_to_a_part_of_a_row_gives_way_to_a_persons_yes(merge_quotes, persons):
    person, model = row_of(1, persons, "ann"), row_of(0, "One.", "model:x")
    for number, rounds in enumerate([[[model], [person]], [[person], [model]], [[model, person]]]):
        assert merge_quotes(f"l{number}.csv", *rounds)[0] == {(persons or "One. Two.", 1, "ann")}


@pytest.mark.parametrize(("persons", "kept"), [("", set()), ("Two.", {("One.", 0, "model:x")})])
def test_a_models_no_to_a_smaller_chunk_stands_only_outside_a_persons_words(merge_quotes, persons, kept):
    person, model = row_of(1, persons, "ann"), "q,d#7,One.,0,,model:x,d,10,14\n"
    for number, rounds in enumerate([[[model], [person]], [[person], [model]]]):
        assert merge_quotes(f"l{number}.csv", *rounds)[0] == {(persons or "One. Two.", 1, "ann"), *kept}


def test_equals_who_quote_one_row_differently_count_once_or_conflict(merge_quotes):
    short, whole, against = row_of(1, "Two.", "ann"), row_of(1, "", "bo"), row_of(0, "", "bo")
    for number, rounds in enumerate([[[whole, short]], [[whole], [short]], [[short], [whole]]]):
        assert merge_quotes(f"l{number}.csv", *rounds)[0] == {("Two.", 1, "ann")}
    for number, rounds in enumerate([[[against, short]], [[against], [short]], [[short], [against]]]):
        found, told = merge_quotes(f"m{number}.csv", *rounds)
        assert "1 conflict" in told
        assert len(found) == len(rounds) - 1


@pytest.mark.parametrize("name", ["p.csv", "p.jsonl"])
def test_yes_is_the_lowest_relevant_grade_even_after_a_rewrite(write, cli, name):
    write("l.csv", "query_id,doc_id,grade\nq,a,3\n"), write("s.yaml", "labels: l.csv\nmin_grade: 2\n")
    rows = [{"query_id": "q", "query": "why", "doc_id": doc, "text": doc} for doc in "bcde"]
    write(
        "p.jsonl",
        [row | {"grade": grade} for row, grade in zip(rows, [True, False, None, None], strict=True)],
    )
    write("p.csv", f"{HEAD}q,why,b,b,Yes,\nq,why,c,c,no,\nq,why,d,d,,\nq,why,e,e,,\n")
    Review.of_blanks(Path(name)).grade(1)
    judge_sheet(Path(name), Choice(lambda query, text: 1), uses_cache=False)
    assert "yes became grade 1" in cli("labels", "merge", name, "--labels", "l.csv", "-o", "n.csv").err
    cli("labels", "merge", name, "--suite", "s.yaml")
    assert dict(labels_of("l.csv", "doc_id", "grade")) == {"a": 3, "b": 2, "c": 0, "d": 1, "e": 1}


def test_a_grade_off_the_scale_is_listed_and_not_applied(write, merge):
    told = merge("q,,b,,11,\nq,,c,,2,\n", write("l.csv", "query_id,doc_id,grade\nq,a,3\n")).err
    assert "sheet.csv:2: query 'q' grades 'b' as 11, but grades go from 0 to 3" in told
    assert labels_of("l.csv", "doc_id") == {("a",), ("c",)}
    merge("q,,b,,11,\n", "l.csv", "--overwrite")
    assert ("b", 11) in labels_of("l.csv", "doc_id", "grade")


@pytest.mark.parametrize("options", [(), ("-o", "new.csv")])
def test_the_row_that_would_not_read_back_is_named(write, merge, options):
    write("l.csv", "query_id,doc_id\nq,a\n")
    merge("q,,b,,1,\nq,,[x],,1,\n", "l.csv", *options).refused("sheet.csv:3", "[x]")
    assert not Path("new.csv").exists()
