"""Each kind of result in each format."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from harness.errors import Notice
from harness.formats.sheets import spreadsheet_safe
from harness.report import (
    csv_report,
    json_report,
    markdown,
    scores_page,
    traffic_data,
    traffic_page,
    variation_page,
)
from harness.report.page import Page
from harness.report.terminal import Screen
from harness.scoring.scores import Scores
from harness.variation import Repeats, Sweep

if TYPE_CHECKING:
    from harness.comparison import Comparison
    from harness.gating.verdict import Verdict
    from harness.inventory import Inventory

# How many queries a report for people shows.
_ON_SCREEN, _IN_NOTEBOOK, _IN_MARKDOWN = 2, 5, 10


@dataclass(frozen=True)
class Detail:
    per_query: bool = False
    by_tag: bool = False


@dataclass(frozen=True)
class Report:
    # Takes the number of queries to show.
    page: Callable[[int], Page]
    # The formats that are not laid out from the page.
    formats: Mapping[str, Callable[[], str]]
    notices: Sequence[Notice]

    def render(self, format: str, screen: Screen | None = None) -> str:
        if format == "table":
            return (screen or Screen(120)).render(self.page(_ON_SCREEN))
        if format == "notebook":
            from harness.report.html.document import for_notebook

            return for_notebook(self.page(_IN_NOTEBOOK), has_more="html" in self.formats)
        return markdown.render(self.page(_IN_MARKDOWN)) if format == "markdown" else self.formats[format]()


def of_scores(scores: Scores, detail: Detail, repeats: Repeats | None = None) -> Report:
    def page(most: int) -> Page:
        own = scores_page.of_scores(scores, most, per_query=detail.per_query, by_tag=detail.by_tag)
        return own + variation_page.of_repeats(repeats) if repeats else own

    def html() -> str:
        from harness.report.html import document, run_views

        return document.render(run_views.of_scores(scores, repeats))

    more = {"repeats": asdict(repeats)} if repeats else None
    return Report(
        page,
        {
            "json": lambda: json_report.render(scores, per_query=detail.per_query, more=more),
            "csv": lambda: csv_report.render(scores, per_query=detail.per_query),
            "html": html,
        },
        scores.notices,
    )


def of_sweep(sweep: Sweep) -> Report:
    from harness.report import comparison_data as data

    def html() -> str:
        from harness.report.html import document, run_views

        return document.render(run_views.of_sweep(sweep))

    return Report(
        lambda _: variation_page.of_sweep(sweep),
        {
            "json": lambda: data.as_json(variation_page.sweep_data(sweep)),
            "csv": lambda: data.as_csv(variation_page.sweep_rows(sweep)),
            "html": html,
        },
        sweep.notices,
    )


def of_inventory(inventory: "Inventory") -> Report:
    def json() -> str:
        report = {"schema": json_report.SCHEMA, **traffic_data.of_inventory(inventory)}
        return json_report.with_lists(report, {"requests": inventory.listing()})

    return Report(
        lambda _: traffic_page.of_inventory(inventory),
        {"json": json, "csv": lambda: spreadsheet_safe(inventory.listing()).write_csv()},
        inventory.notices,
    )


def of_comparisons(comparisons: Sequence["Comparison"], detail: Detail) -> Report:
    from harness.comparison import review
    from harness.report import comparison_data as data
    from harness.report import comparison_page

    def csv() -> str:
        report = data.of_comparisons(comparisons, per_query=detail.per_query)
        return data.as_csv(report["moved"] if detail.per_query else report["comparisons"] + report["slices"])

    def html() -> str:
        from harness.report.html import change_views, document

        return document.render(change_views.of_comparisons(comparisons))

    return Report(
        lambda most: comparison_page.of_comparisons(comparisons, _shown(most, detail), by_tag=detail.by_tag),
        {
            "json": lambda: data.as_json(data.of_comparisons(comparisons, per_query=detail.per_query)),
            "csv": csv,
            "html": html,
        },
        list(review([comparison.pair for comparison in comparisons])),
    )


def of_verdict(verdict: "Verdict", detail: Detail) -> Report:
    from harness.report import comparison_data as data
    from harness.report import comparison_page

    def csv() -> str:
        rules = data.of_verdict(verdict, per_query=False)["rules"]
        return data.as_csv(rules or [{"rule": "valid", "status": "invalid", "message": str(verdict.problem)}])

    def html() -> str:
        from harness.report.html import change_views, document

        return document.render(change_views.of_verdict(verdict))

    return Report(
        lambda most: comparison_page.of_verdict(verdict, _shown(most, detail), by_tag=detail.by_tag),
        {
            "json": lambda: data.as_json(data.of_verdict(verdict, per_query=detail.per_query)),
            "csv": csv,
            "junit": lambda: data.as_junit(verdict),
            "html": html,
        },
        verdict.notices,
    )


def _shown(most: int, detail: Detail) -> int:
    return 2**31 if detail.per_query else most
