"""What the Python API returns."""

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.errors import InputError, Notice
from harness.formats.frames import to_pandas
from harness.formats.output import check_writable, write_whole
from harness.inventory import Inventory
from harness.jobs.reading import Results
from harness.labels import Labels
from harness.report import reports, rows
from harness.report.reports import Detail, Report
from harness.report.terminal import Screen
from harness.report.traffic_data import of_traffic
from harness.scoring.measures import parse_measures
from harness.scoring.scores import Scores, Slice, Summary
from harness.traces.reading import SAMPLE, Reading
from harness.variation import Repeats

if TYPE_CHECKING:
    import pandas as pd

    from harness.comparison import Change, Comparison
    from harness.gating.verdict import Verdict
    from harness.labelling.agreement import Agreement
    from harness.labelling.checks.findings import Checked, Finding


class _Reported(ABC):
    @abstractmethod
    def _report(self, detail: Detail) -> Report: ...

    @property
    def warnings(self) -> list[Notice]:
        return list(self._report(Detail()).notices)

    def to_dict(self, *, per_query: bool = False) -> dict[str, Any]:
        """The JSON report."""
        return dict(json.loads(self._report(Detail(per_query)).render("json")))

    def to_markdown(self) -> str:
        return self._report(Detail()).render("markdown")

    def __repr__(self) -> str:
        return self._report(Detail()).render("table", Screen(100)).rstrip()

    def _repr_html_(self) -> str:
        return self._report(Detail()).render("notebook")


@dataclass(frozen=True)
class _Frame:
    html: str = field(repr=False)
    height: int

    def _repr_html_(self) -> str:
        style = f"width: 100%; height: {int(self.height)}px; border: 0"
        return (
            f'<iframe title="Retrieval report" sandbox="allow-scripts" style="{style}" '
            f'srcdoc="{escape(self.html)}"></iframe>'
        )


class _WithHtml(_Reported):
    def to_html(self, path: str | os.PathLike[str] | None = None) -> str | None:
        """Write the HTML report to `path`; without one, return it."""
        if path is not None:
            if not str(path).lower().endswith((".html", ".htm", ".html.gz")):
                raise InputError("the report is HTML", place=str(path), hint="End the name in .html.")
            check_writable([Path(path)], ())
        html = self._report(Detail()).render("html")
        if path is None:
            return html
        write_whole(Path(path), html.encode(errors="replace"))
        return None

    def show(self, height: int = 800) -> _Frame:
        """The HTML report in a frame, as the last value of a notebook's cell."""
        return _Frame(self._report(Detail()).render("html"), height)


class Evaluation(_WithHtml):
    """The scores of one run. Printing it gives the terminal report."""

    def __init__(self, scores: Scores, repeats: Repeats | None = None) -> None:
        self._scores = scores
        # With `repeat`: each metric's spread over the runs, and the queries whose results varied.
        self.repeats = repeats

    @property
    def k(self) -> int | None:
        """None where it was not needed, or varies by query."""
        return self._scores.settings.k

    @property
    def means(self) -> dict[str, float | None]:
        return {key: summary.mean for key, summary in self.metrics.items()}

    @property
    def metrics(self) -> dict[str, Summary]:
        """Each metric's mean, ceiling, 95% interval and micro mean."""
        return dict(self._scores.metrics)

    @property
    def slices(self) -> dict[str, Slice]:
        """The same for each tag."""
        return dict(self._scores.slices)

    @property
    def queries(self) -> dict[str, int]:
        """How many queries there are in total, and with each status."""
        return dict(self._scores.counts)

    @property
    def causes(self) -> dict[str, int]:
        """How many queries missed evidence for each likely cause, the most frequent first."""
        return self._scores.count_causes()

    @property
    def traffic(self) -> dict[str, Any] | None:
        """For traces: requests, coverage, latency, reranking and groups, as in the JSON report."""
        return of_traffic(self._scores.traffic) if self._scores.traffic else None

    @cached_property
    def per_query(self) -> "pd.DataFrame":
        """A row for each query, with its status, scores, ceilings, and the ids expected and got."""
        return to_pandas(rows.per_query(self._scores))

    def __getitem__(self, metric: str) -> float:
        """A metric's mean, by any of its spellings."""
        key = parse_measures([metric])[0].at(self.k).key
        if key not in self.metrics:
            raise KeyError(f"{key} was not computed; there are {', '.join(self.metrics)}")
        if (mean := self.metrics[key].mean) is None:
            raise KeyError(f"{key} is undefined with quote labels")
        return mean

    def _report(self, detail: Detail) -> Report:
        return reports.of_scores(self._scores, detail, self.repeats)


class Traces(_Reported):
    """Production requests. Printing it says what they hold; `requests` and `to_dict` have their text."""

    def __init__(self, exports: Sequence[object], reading: Reading, labels: Labels | None) -> None:
        self.given = exports, reading
        self._labels = labels

    @cached_property
    def _inventory(self) -> Inventory:
        exports, reading = self.given
        results = Results(exports, replace(reading, survey=SAMPLE))
        return Inventory(results.read_traces(annotated=not results.inputs.exports), self._labels)

    @cached_property
    def requests(self) -> "pd.DataFrame":
        """A row for each request, with its query, status, and the ids that reached the caller."""
        return to_pandas(self._inventory.listing())

    def unlabelled(self, most: int = 100) -> "pd.DataFrame":
        """The most frequent queries that the suite lacks, ready for labelling."""
        return to_pandas(self._inventory.unlabelled(most))

    def _report(self, detail: Detail) -> Report:
        return reports.of_inventory(self._inventory)


class Comparisons(_WithHtml):
    """Each candidate against the baseline."""

    def __init__(self, comparisons: "list[Comparison]") -> None:
        self._comparisons = comparisons

    @property
    def changes(self) -> "dict[str, dict[str, Change]]":
        """By candidate, then by metric: the change, its interval, p values, and wins, losses and ties."""
        return {
            each.pair.candidate.name: {change.metric: change for change in each.changes}
            for each in self._comparisons
        }

    def _report(self, detail: Detail) -> Report:
        return reports.of_comparisons(self._comparisons, detail)


class GateResult(_WithHtml):
    """The gate's verdict. It is true unless it blocks, so `assert harness.gate(...)` does what it says."""

    def __init__(self, verdict: "Verdict") -> None:
        self._verdict = verdict

    @property
    def verdict(self) -> str:
        """pass, fail, invalid or inconclusive."""
        return self._verdict.status

    @property
    def exit_code(self) -> int:
        return self._verdict.exit_code

    def __bool__(self) -> bool:
        return self.exit_code == 0

    def _report(self, detail: Detail) -> Report:
        return reports.of_verdict(self._verdict, detail)


class CheckResult(_Reported):
    """It is true if the check passed, so `assert harness.check(...)` does what it says."""

    def __init__(self, checked: "Checked") -> None:
        self._checked = checked

    @property
    def findings(self) -> "list[Finding]":
        """The most severe first."""
        return list(self._checked.findings)

    def __bool__(self) -> bool:
        return self._checked.passed

    def _report(self, detail: Detail) -> Report:
        from harness.report.check_page import of_check

        return of_check(self._checked)


class LabelAgreement(_Reported):
    """Two sets of labels, side by side."""

    def __init__(self, agreement: "Agreement") -> None:
        self._agreement = agreement

    @property
    def kappa(self) -> float | None:
        """Cohen's, unweighted, on the grades as given. None if both sides give one grade throughout."""
        return self._agreement.graded.kappa

    @property
    def disagreements(self) -> "pd.DataFrame":
        return to_pandas(self._agreement.disagreements)

    def _report(self, detail: Detail) -> Report:
        from harness.report.agreement_report import of_agreement

        return of_agreement(self._agreement)
