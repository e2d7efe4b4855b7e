"""The HTML report in a real browser."""

import random
from contextlib import ExitStack
from pathlib import Path

import pytest
from browser import launched, needs_chromium, opened
from conftest import ROOT
from project import answers, make_project
from spans import chain, export, reranker, retriever

import harness

pytestmark = needs_chromium

LABELS = """query_id,query,doc_id,grade,tags
q1,Café opening hours,a,1,shop
q1,Café opening hours,n,0,shop
q2,refund,b,1,billing
q2,refund,c,1,billing
q2,refund,d,1,billing
q10,invoice,e,1,billing
q3,parking,f,1,shop
q4,nothing to find,n,0,shop
"""
BEFORE = {"q1": "axy", "q2": "bcd", "q10": "xye", "q3": "xyz", "q4": "xyz"}
AFTER = {"q1": "nxxya", "q2": "bcx", "q10": "eee", "q3": "xyz", "q4": "xyz"}


@pytest.fixture(scope="module")
def browser():
    with launched() as browser:
        yield browser


@pytest.fixture
def show(browser):
    with ExitStack() as stack:
        yield lambda path="r.html", **options: stack.enter_context(opened(browser, path, **options))


@pytest.fixture
def compared(write, cli):
    for name, run in (("before.jsonl", BEFORE), ("after.jsonl", AFTER)):
        write(name, [{"query_id": q, "results": list(ids)} for q, ids in run.items()])
    labels = write("l.csv", LABELS)
    assert (
        cli("compare", "before.jsonl", "after.jsonl", "--labels", labels, "--k", 3, "-o", "r.html").code == 0
    )


def ids(page):
    return page.locator("td.query .id").all_inner_texts()


def listed(page, title):
    items = page.locator(".sides section", has=page.get_by_role("heading", name=title)).locator(".about")
    return [" ".join(text.split()) for text in items.all_inner_texts()]


def test_filters_and_search(compared, show):
    page = show()
    assert ids(page) == ["q1", "q2", "q10", "q3", "q4"]
    for name, expected in {
        "Lost": ["q1"],
        "Worse": ["q1", "q2"],
        "Better": ["q10"],
        "No hit": ["q1", "q3"],
        "Missed evidence": ["q1", "q2", "q3"],
        "Under a ceiling": ["q1", "q10", "q3"],
        "Unjudged": ["q1", "q2", "q3", "q4"],
        "Not scored": ["q4"],
    }.items():
        box = page.get_by_role("checkbox", name=f"{name} {len(expected)}")
        box.check()
        assert ids(page) == expected, name
        box.uncheck()
    page.get_by_label("Tag", exact=True).select_option("billing")
    assert ids(page) == ["q2", "q10"]
    page.get_by_role("checkbox", name="Lost").check()
    assert page.get_by_role("status").inner_text() == "No query matches."
    page.get_by_role("button", name="Clear filters").click()
    for words, expected in {"HOURS cafe": ["q1"], "q10": ["q10"], "z": ["q3", "q4"]}.items():
        page.get_by_role("searchbox").fill(words)
        assert ids(page) == expected


def test_sorting(compared, show):
    page = show()
    for column, orders in {
        "Query": ["q1 q2 q3 q4 q10", "q10 q4 q3 q2 q1", "q1 q2 q10 q3 q4"],
        "Change": ["q1 q2 q3 q10 q4", "q10 q3 q2 q1 q4"],
    }.items():
        for order in orders:
            page.get_by_role("button", name=column, exact=True).click()
            assert ids(page) == order.split()
    assert page.locator("[aria-sort=descending]").inner_text() == "Change"
    page.get_by_label("Metric", exact=True).select_option(label="precision@3")
    assert page.locator(".line td:last-child").first.inner_text() == "0"
    assert page.get_by_role("checkbox", name="Better 0").is_disabled()


def test_a_row_opens_to_both_lists_and_the_evidence(compared, show):
    page = show()
    page.locator(".line").first.click()
    assert listed(page, "Baseline") == ["✓ Relevant a gone", "? Unjudged x", "? Unjudged y gone"]
    assert listed(page, "Candidate") == ["✕ Not relevant n new", "? Unjudged x", "= Repeat x"]
    assert listed(page, "Evidence") == ["Missed a Found just below k, at rank 5"]
    page.locator(".line").first.click()
    assert not page.locator(".opened").count()


def test_the_summary_leads_to_the_table(compared, show):
    page = show()
    page.get_by_role("button", name="Never retrieved").first.click()
    assert ids(page) == ["q2"]  # q3 was never retrieved either, but did not fall.
    page.get_by_role("button", name="shop", exact=True).click()
    assert ids(page) == ["q1", "q3", "q4"]
    page.locator(".pointers").get_by_role("button", name="refund").click()
    assert listed(page, "Evidence") == ["Missed d Never retrieved", "Found b At rank 1", "Found c At rank 2"]


def test_it_works_by_keyboard_alone(compared, show):
    page = show()

    def tab_to(selector):
        for _ in range(60):
            page.keyboard.press("Tab")
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                assert page.evaluate("getComputedStyle(document.activeElement).outlineStyle") == "solid"
                return
        pytest.fail(f"Tab never reaches {selector}")

    tab_to("a[href^='#queries']")
    page.keyboard.press("Enter")
    page.keyboard.press("Tab")
    page.keyboard.type("billing")
    tab_to("[name=Unjudged]")
    assert ids(page) == ["q2", "q10"]
    tab_to("th button")
    page.keyboard.press("Enter"), page.keyboard.press("Space")
    assert ids(page) == ["q10", "q2"]
    tab_to("td button")
    page.keyboard.press("Enter")
    assert page.locator(":focus").get_attribute("aria-expanded") == "true"
    assert listed(page, "Candidate") == ["✓ Relevant e", "= Repeat e", "= Repeat e"]


HOSTILE = (
    "</script><script>alert(1)</script><img src=//example.invalid onerror=alert(2)><!-- \"'&amp; $x$ {{7*7}}"
)


def test_users_text_stays_text(write, cli, show):
    def labelled(n):
        return {
            "query_id": f"{n}{HOSTILE}",
            "query": f"q{HOSTILE}",
            "doc_id": f"d{HOSTILE}",
            "tags": ["<b>'&"],
        }

    results = [
        {"query_id": f"0{HOSTILE}", "results": [{"id": f"x{HOSTILE}", "text": f"c{HOSTILE}"}]},
        {"query_id": f"1{HOSTILE}", "error": f"e{HOSTILE}"},
        {"query_id": f"2{HOSTILE}", "results": [f"d{HOSTILE}"]},
    ]
    name, labels = write("<i>r.jsonl", results), write("l.jsonl", list(map(labelled, range(3))))
    assert cli("score", name, "--labels", labels, "--k", 1, "-o", "r.html").code == 0
    page = show()
    page.get_by_role("button", name="<b>'&", exact=True).click()
    for line in page.locator(".line").all():
        line.click()
    text = page.locator("body").inner_text()
    assert all(f"{prefix}{HOSTILE}" in text for prefix in "012qdxce")
    assert "<i>r.jsonl" in text
    assert page.locator("script").count() == 2
    assert not page.locator("img, b, i").count()


def test_traces_show_the_trend_and_reranking_but_no_production_text(write, cli, show):
    def request(query, kept):
        content = {"retrieval__documents__0__document__content": "private passage"}
        return chain(retriever(query, "bxy", **content), reranker(query, "bxy", kept))

    write("t.jsonl", export(request("refund", "bx"), request("private words", "x")))
    write("u.jsonl", export(request("REFUND", "xy"), day=2))
    assert (
        cli("score", "t.jsonl", "u.jsonl", "--labels", write("l.csv", LABELS), "--k", 2, "-o", "r.html").code
        == 0
    )
    assert not any(
        secret in Path("r.html").read_text() for secret in ("private words", "private pass", "REFUND")
    )
    page = show()
    assert page.get_by_role(
        "img", name="precision@2 went from 0.50 on 2027-01-01 to 0.00 on 2027-01-03"
    ).is_visible()
    assert page.get_by_role("img", name="Before and after reranking").is_visible()
    page.locator(".line").first.click()
    assert "one of 2 requests" in page.locator(".facts").inner_text()
    assert listed(page, "Evidence")[0] == "Missed b Dropped by the reranker (rank 1 before reranking)"


def test_the_gate_leads_with_its_verdict(write, cli, process, show):
    make_project(write, cli)
    outcome = process(
        "gate", "suites/s.yaml", "--results", write("new.jsonl", answers(lost=12)), "--format", "html"
    )
    assert outcome.code == 1
    page = show(write("r.html", outcome.out))
    assert page.locator("h1").inner_text().split()[:3] == ["✕", "Fail", "3"]
    assert "breaks max_drop 0.02" in page.locator(".cards li").first.inner_text()
    assert page.get_by_role("checkbox", name="Lost 12").is_enabled()
    assert page.get_by_role("status").inner_text() == "25 of 40 queries"
    page.get_by_role("button", name="Show more").click()
    assert len(ids(page)) == 40


def test_each_candidate_has_its_own_table(write, show):
    runs = {
        name: {q: list(ids) for q, ids in run.items()}
        for name, run in zip("abc", (BEFORE, BEFORE, AFTER), strict=True)
    }
    harness.compare(runs, labels=write("l.csv", LABELS), k=3).to_html("r.html")
    page = show()
    worse, same = page.locator(".part").all()
    assert worse.get_by_role("checkbox", name="Lost 1").is_visible()
    same.locator("summary").first.click()
    assert same.get_by_role("checkbox", name="Lost 0").is_disabled()
    assert (
        page.evaluate(
            "(ids => ids.length - new Set(ids).size)([...document.querySelectorAll('[id]')].map(e => e.id))"
        )
        == 0
    )


@pytest.mark.parametrize("scheme", ["light", "dark"])
@pytest.mark.parametrize("width", [340, 800, 1400])
def test_the_sample_fits_the_screen_in_both_schemes(show, scheme, width):
    page = show(ROOT / "reports/sample.html", color_scheme=scheme, viewport={"width": width, "height": 800})
    page.locator(".line").first.click()
    assert page.evaluate("document.documentElement.scrollWidth") == width
    ink = page.evaluate("getComputedStyle(document.body).color")
    assert (
        page.locator("svg text", has_text="k = 4").first.evaluate("text => getComputedStyle(text).fill")
        == ink
    )
    assert (int(ink[4:].split(",")[0]) > 128) == (scheme == "dark")


def test_without_scripts_the_summary_still_shows(compared, show):
    page = show(java_script_enabled=False)
    assert page.get_by_role("img").count() == 5
    assert page.get_by_text("The query table needs JavaScript").is_visible()


def test_ten_thousand_queries_all_fit(write, show):
    seeded = random.Random(1)

    def run():
        return {
            f"q{n}": [
                {"id": f"doc-{seeded.randrange(n, n + 30)}#{rank}", "text": f"{seeded.random()} " * 40}
                for rank in range(10)
            ]
            for n in range(10_000)
        }

    labels = {f"q{n}": [f"doc-{n + rank}#{rank}" for rank in range(3)] for n in range(10_000)}
    harness.compare({"a": run(), "b": run()}, labels=labels, k=10).to_html("r.html")
    assert Path("r.html").stat().st_size < 10_000_000
    page = show()
    assert page.get_by_role("status").inner_text() == "25 of 10,000 queries"
    assert "show passages" in page.locator(".note").inner_text()
    page.get_by_role("searchbox").fill("q9999")
    page.locator(".line").click()
    assert len(listed(page, "Baseline")) == len(listed(page, "Candidate")) == 10


def test_in_a_notebook(write, show):
    scores = harness.evaluate({HOSTILE: ["x", "a"], "q": ["a"]}, {HOSTILE: ["a"], "q": ["a"]}, k=1)
    page = show(write("n.html", f"<meta charset=utf-8>{scores._repr_html_()}{scores.show()._repr_html_()}"))
    assert page.get_by_role("row", name="precision@1").inner_text().split()[:3] == [
        "precision@1",
        "0.5000",
        "1.0000",
    ]
    assert HOSTILE in page.locator("pre").inner_text()
    frame = page.frame_locator("iframe")
    frame.get_by_role("link", name="Queries").click()
    frame.get_by_role("checkbox", name="No hit 1").check()
    assert frame.locator("td.query .text").all_inner_texts() == [HOSTILE]
