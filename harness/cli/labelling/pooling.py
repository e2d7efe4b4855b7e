"""`harness labels pool`, `review` and `merge`."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from click import IntRange, argument, command, option

from harness.cli import options as opt
from harness.cli.against import Against
from harness.cli.streams import tell
from harness.formats.output import check_new_table, check_writable
from harness.jobs.reading import Results
from harness.phrases import count
from harness.traces.reading import Reading

if TYPE_CHECKING:
    from harness.jobs.merging import Merged
    from harness.suite.suite import Suite


@command()
@argument("results", nargs=-1, required=True, metavar="RESULTS...")
@opt.labels_or_suite
@opt.k
@option("--corpus", type=opt.PATH, metavar="FILE", help="Documents or chunks, for results that have no text.")
@option("--limit", type=IntRange(1), metavar="N", help="Keep only the N rows that matter most.")
@option("--sample", type=IntRange(1), metavar="N", help="Draw N queries that have no labels from traces.")
@option("--seed", type=int, default=0, metavar="S", help="Another seed draws another sample. Default: 0.")
@opt.reading()
@option("--output", "-o", type=opt.PATH, required=True, metavar="SHEET", help="A new .csv, .xlsx or .jsonl.")
def pool(
    results: Sequence[str],
    against: Against,
    k: int | None,
    corpus: Path | None,
    limit: int | None,
    sample: int | None,
    seed: int,
    reading: Reading,
    output: Path,
) -> None:
    """List the top results that nobody has judged, as a sheet to grade.

    Each of RESULTS is a run, a baseline or a trace export. The rows that could move their comparison
    most come first, and the sheet does not say whose they are.
    """
    check_new_table(output)
    against.check(results, needs_labels=False)
    check_writable([output], against.files(results))

    from harness.jobs import pooling
    from harness.labelling.sheet import write_sheet

    found = pooling.pool(
        [Results([each], reading) for each in results],
        suite=against.opened_suite,
        labels=against.labels,
        queries=against.queries,
        k=k,
        corpus=corpus,
        limit=limit,
        sample=sample,
        seed=seed,
    )
    for notice in found.notices:
        tell(f"warning: {notice.message}")
    sheet = found.sheet
    if sheet.is_empty():
        other = "other " * any(notice.code == "reused-ids" for notice in found.notices)
        tell(f"Every {other}top result has a label, so there is no sheet to write.")
        return
    write_sheet(output, sheet)
    rows = f"{sheet.height:,} of " * (sheet.height < found.unjudged) + count(
        found.unjudged, "unjudged result"
    )
    tell(
        f"Wrote {rows} for {count(sheet['query_id'].n_unique(), 'query')} to {output}.\n"
        f"Grade them in a spreadsheet, with `harness labels judge`, or with: "
        f"{_command('review', output, suite=against.suite)}\n"
        f"Then: {_merge_command(output, against)}"
    )


@command()
@argument("sheet", type=opt.PATH)
@option("--suite", type=opt.PATH, metavar="SUITE", help="Show this suite's rubric, and use its scale.")
@option("--name", metavar="NAME", help="Record your grades as human:NAME. Default: human.")
@option(
    "--recheck",
    type=opt.PATH,
    metavar="FILE",
    help="Grade the rows that a model has graded, into this other file, for `labels agree`.",
)
def review(sheet: Path, suite: Path | None, name: str | None, recheck: Path | None) -> None:
    """Grade a sheet's blank rows in the terminal, a key each.

    Each grade is saved at once. Run it again to go on where you stopped.
    """
    from harness.cli.labelling.keys import pressed_keys
    from harness.cli.labelling.screen import ReviewScreen
    from harness.labelling.review import Review

    against = Against(suite, None, None)
    opened = against.opened_suite
    grades = _grade_keys(opened)
    work = Review.of_models_rows(sheet, recheck, name) if recheck else Review.of_blanks(sheet, name)
    if work.current:
        with pressed_keys() as keys:
            ReviewScreen(work, opened.file.rubric if opened else None, grades).run(keys)
    elif not recheck:
        tell("No row is blank. To check a model's grades, add --recheck FILE.")
    tell(f"{work.graded:,} of {count(work.total, 'row')} graded in {work.path}.")
    if work.graded:
        agree = _command("agree", work.path, sheet, suite=suite)
        tell(f"Next: {agree if recheck else _merge_command(sheet, against)}")


def _grade_keys(suite: "Suite | None") -> dict[str, float]:
    from harness.labelling.sheet import USUAL_TOP_GRADE, grade_of_yes

    if suite:
        yes = grade_of_yes(suite.file.min_grade)
        top = min(9, int(max(yes, *suite.labels.rows["grade"].unique(), 1)))
    else:
        yes, top = 1, USUAL_TOP_GRADE
    return {"y": yes, "n": 0} | {str(grade): grade for grade in range(top + 1)}


@command()
@argument("sheets", type=opt.PATH, nargs=-1, required=True, metavar="SHEET...")
@opt.labels_or_suite
@option(
    "--overwrite", is_flag=True, help="Let a sheet win a conflict with a label. A model never beats a person."
)
@option("--output", "-o", type=opt.PATH, metavar="NEW", help="Write all the labels to a new file instead.")
def merge(sheets: Sequence[Path], against: Against, overwrite: bool, output: Path | None) -> None:
    """Add a sheet's grades to the labels, negatives too. Blank grades stay unjudged.

    A person's label replaces a model's, and never the reverse. Other disagreements are listed.
    """
    from harness.jobs import merging

    against.check((), needs_labels=False)
    suite = against.opened_suite
    labels, queries = (Path(each) if each else None for each in (against.labels, against.queries))
    merged = merging.merge(
        sheets, suite=suite, labels=labels, queries=queries, output=output, overwrite=overwrite
    )
    plan = merged.plan
    _list(plan.overruled, f"Kept a person's label over {count(len(plan.overruled), 'grade')} from a model:")
    _list(plan.conflicts, f"{count(len(plan.conflicts), 'conflict')}, not applied:")
    if plan.conflicts:
        tell(
            "Correct the sheet or the labels. If the sheet is right and the labels are not, add --overwrite."
        )
    tell(_summary(merged, suite.file.min_grade if suite else 1))
    if merged.guessed_yes:
        tell("warning: yes became grade 1. If min_grade is higher, merge again with --suite and --overwrite.")
    if merged.nothing_relevant:
        tell(
            f"Nothing is relevant for {count(merged.nothing_relevant, 'new query')}. "
            "Scores skip such queries; to count them as misses, add --no-relevant zero."
        )
    if suite and merged.outgrows_baseline:
        tell(
            "warning: the baseline lacks the text of results that the new quotes could be in, so the gate "
            f"cannot score it. After freezing, renew it with the old retriever: {suite.accept_command}"
        )
    if suite and output:
        tell(f"Next: set labels to that file in {suite.path}, and run: {suite.command('freeze')}")
    elif suite and not plan.is_empty:
        tell(f"Next: {suite.command('freeze')}")


def _summary(merged: "Merged", min_grade: float) -> str:
    plan = merged.plan
    relevant = int((plan.added["grade"] >= min_grade).sum())
    parts = {
        f"added ({relevant:,} relevant, {plan.added.height - relevant:,} not)": plan.added.height,
        "replaced": plan.replaced.height,
        "removed (the same passage, in other words)": plan.removed.height,
        "already there": plan.unchanged,
        "left blank": merged.blank,
    }
    done = ", ".join(f"{number:,} {what}" for what, number in parts.items() if number)
    if merged.is_new and merged.path.exists():
        return f"Made {merged.path}: {done or 'nothing added'}."
    outcome = "Nothing changed in" if plan.is_empty else "Merged into"
    return f"{outcome} {merged.path}{': ' * bool(done)}{done}."


def _list(lines: list[str], heading: str) -> None:
    if lines:
        tell("\n  ".join([heading, *(" ".join(line.split("\n")) for line in lines)]))


def _command(name: str, *sheets: Path, suite: Path | None = None) -> str:
    return shlex.join(["harness", "labels", name, *map(str, sheets), *["--suite", str(suite)] * bool(suite)])


def _merge_command(sheet: Path, against: Against) -> str:
    if against.suite:
        return _command("merge", sheet, suite=against.suite)
    queries = ["--queries", against.queries] if against.queries else []
    labels = ["--labels", against.labels or "LABELS.csv"]
    return f"{_command('merge', sheet)} {shlex.join([*labels, *queries])}"
