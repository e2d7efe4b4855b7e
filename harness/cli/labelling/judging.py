"""`harness labels judge`."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from click import argument, command, option

from harness.cli import options as opt
from harness.cli.streams import progress_line, tell
from harness.errors import InputError
from harness.jobs.options import Replaying
from harness.phrases import brief, count

if TYPE_CHECKING:
    from harness.jobs.judging import Judged

_MOST_CAUSES = 5


@command()
@argument("sheet", type=opt.PATH)
@option(
    "--judge",
    metavar="MODULE:NAME|cross-encoder|URL",
    help="A function judge(query, text), a local cross-encoder, or an OpenAI-compatible endpoint.",
)
@option("--model", metavar="NAME", help="The endpoint's or cross-encoder's model; or a name for a function.")
@option("--suite", type=opt.PATH, metavar="SUITE", help="Take the rubric and the grades from this suite.")
@option("--rubric", metavar="TEXT", help="What makes a passage relevant, in place of the suite's.")
@option("--grades", metavar="0,1,2,3", help="The scale. Default: that of the suite's labels, or 0,1.")
@option("--min-grade", type=float, metavar="N", help="Lowest relevant grade. Default: the suite's, or 1.")
@option(
    "--key-env",
    metavar="NAME",
    help="The variable with the endpoint's key. OpenAI's own gets OPENAI_API_KEY.",
)
@option("--threshold", type=float, metavar="P", help="A cross-encoder's lowest relevant score. Default: 0.5.")
@option("--output", "-o", type=opt.PATH, metavar="FILE", help="Write a copy, and leave the sheet as it is.")
@option("--all", "everything", is_flag=True, help="With -o, judge graded rows too, for labels agree.")
@option("--no-cache", is_flag=True, help="Ask again for grades that the cache has.")
@option("--concurrency", type=int, metavar="N", help="Calls at once. Default: 1, or 8 for an endpoint.")
@option("--timeout", type=float, metavar="SECONDS", help="For one call. Default: 60.")
@option("--rate", type=float, metavar="N", help="Most calls a second.")
@option("--retries", type=int, metavar="N", help="Further tries after a 429 or a 5xx. Default: 3.")
@option("--resume", is_flag=True, hidden=True, expose_value=False)  # It always does.
def judge(
    sheet: Path,
    suite: Path | None,
    grades: str | None,
    output: Path | None,
    everything: bool,
    no_cache: bool,
    **given: Any,
) -> None:
    """Have a model fill in a sheet's blank grades.

    If it is stopped, run it again: it goes on where it was.
    """
    from harness.jobs.judging import JUDGES, Choice, judge_sheet
    from harness.suite.retriever_schema import PACE
    from harness.suite.suite import Suite

    if not given["judge"]:
        raise InputError("there is no judge", hint=JUDGES)
    pace = {name: given.pop(name) for name in PACE}
    choice, opened = Choice(grades=_scale(grades), **given), Suite.read(suite) if suite else None
    with progress_line("passages") as progress:
        how = Replaying(progress=progress, **pace)
        done = judge_sheet(sheet, choice, opened, output, how, everything=everything, uses_cache=not no_cache)
    tell("\n".join(_account(done, sheet, suite, everything)))


def _scale(grades: str | None) -> list[float]:
    try:
        return list(map(float, grades.split(","))) if grades else []
    except ValueError:
        raise InputError(f"the grades are {brief(grades)}", hint="List them, like 0,1,2,3.") from None


def _account(done: "Judged", sheet: Path, suite: Path | None, everything: bool) -> Iterator[str]:
    relevant = f"{done.relevant:,} relevant"
    cached = f" ({done.cached:,} from the cache)" * bool(done.cached)
    yield (
        f"{done.source} graded {count(done.graded, 'row')}{cached} in {done.path}: {relevant}."
        if done.graded
        else f"There is nothing to judge in {done.path}."
    )
    yield from done.remarks
    if done.kept:
        advice = " With --all -o FILE, it judges those in a copy." * (not everything)
        yield f"Kept the grade of {count(done.kept, 'row')}.{advice}"
    if done.textless:
        yield f"Unjudged, for lack of a query or a text: {count(done.textless, 'row')}."
    if failures := list(done.failures.values()):
        yield f"Unjudged, until this is run again: {count(sum(number for number, _ in failures), 'row')}."
        yield from (f"  {number:,} like this: {error}" for number, error in failures[:_MOST_CAUSES])
    if done.graded:
        path, option = shlex.quote(str(done.path)), f" --suite {shlex.quote(str(suite))}" if suite else ""
        yield (
            f"Next: harness labels agree {shlex.quote(str(sheet))} {path}{option}"
            if everything
            else f"Next: harness labels merge {path}{option or ' --labels LABELS.csv'}"
        )
