"""The HTML reports of `run` and `score`."""

from dataclasses import replace

from harness.report import scores_page, variation_page
from harness.report.html import run_part
from harness.report.html.table import MOST_BYTES
from harness.report.html.view import Headline, View, figure
from harness.report.page import Heading
from harness.scoring.scores import Scores
from harness.variation import Repeats, Sweep


def of_scores(scores: Scores, repeats: Repeats | None) -> View:
    closing = variation_page.of_repeats(repeats) if repeats else []
    body = [run_part.of_scores(scores, MOST_BYTES)]
    return View(scores_page.title(scores), _of_run(scores), body, scores.notices, closing=closing)


def of_sweep(sweep: Sweep) -> View:
    best = sweep.best or sweep.variants[0]
    title, *grid = variation_page.summary(sweep)
    assert isinstance(title, Heading)
    own = _of_run(best.scores)
    lead = f" by {sweep.lead.key}" if sweep.lead else ""
    headline = replace(
        own,
        label=f"Best{lead}" if sweep.best else "First run",
        title=best.name,
        details=[own.title, *own.details, "The charts and queries below are this run's."],
    )
    return View(title.detail, headline, [run_part.of_scores(best.scores, MOST_BYTES)], sweep.notices, grid)


def _of_run(scores: Scores) -> Headline:
    gap = run_part.gap(scores)
    key = gap.metric if gap else (scores.lead or scores.measures[0]).key
    title = f"{key} is {figure(scores.metrics[key].mean)}" + (
        f", and the labels allow {figure(gap.ceiling)}" if gap else ""
    )
    details = [f"Scored {scores_page.accounts(scores)}"]
    if unanswered := run_part.unanswered(scores):
        return Headline("doubtful", "Incomplete", title, [unanswered, *details])
    return Headline("plain", "Scores", title, details)
