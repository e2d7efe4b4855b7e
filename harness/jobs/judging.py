"""`labels judge`: a model fills in a sheet's blank grades."""

from collections.abc import Callable, Sequence
from contextlib import chdir, closing
from dataclasses import dataclass, field
from math import ceil, isfinite
from pathlib import Path

import polars as pl

from harness.errors import InputError, Interrupted
from harness.formats.output import check_new_table, check_writable
from harness.jobs.options import Replaying
from harness.jobs.replaying import changed
from harness.labelling.judges import Judge, Pair, Task, function
from harness.labelling.judges.asking import Asking
from harness.labelling.sheet import read_sheet, write_sheet
from harness.labelling.sheet_file import SheetFile
from harness.phrases import brief, count, some
from harness.provenance import is_from_model, model_source
from harness.suite.retriever_schema import PACE, Paced
from harness.suite.suite import Suite

CROSS_ENCODER = "cross-encoder"
JUDGES = f"Give --judge a function as module:name, {CROSS_ENCODER}, or an OpenAI-compatible endpoint's URL."
_HIGHEST_USUAL_GRADE = 10
_PLAIN_COPY = "Write a copy in another format with -o, such as a .jsonl file."


@dataclass(frozen=True)
class Choice:
    """Who judges, and by what. None leaves a choice to the suite or the judge."""

    # A callable, `module:name`, `cross-encoder` or a URL.
    judge: object
    model: str | None = None
    key_env: str | None = None
    threshold: float | None = None
    rubric: str | None = None
    grades: Sequence[float] = ()
    min_grade: float | None = None


@dataclass(frozen=True)
class Judged:
    """Counts of rows."""

    path: Path
    source: str
    graded: int
    relevant: int
    cached: int
    # Those that had a grade, and those that lack a query or a text.
    kept: int
    textless: int
    # For each kind of failure, its rows and the first one's whole message.
    failures: dict[str, tuple[int, str]] = field(default_factory=dict)
    remarks: Sequence[str] = ()


def judge_sheet(
    sheet: Path,
    choice: Choice,
    suite: Suite | None = None,
    output: Path | None = None,
    how: Replaying | None = None,
    *,
    everything: bool = False,
    uses_cache: bool = True,
) -> Judged:
    """`everything` sets the sheet's own grades aside, and so needs another `output`."""
    how, file = how or Replaying(), SheetFile(sheet, _PLAIN_COPY)
    rows = _to_judge(file, everything)
    earlier: set[str] = set()
    if (
        output
        and output.resolve() != sheet.resolve()
        and (copy := _unfinished_copy(output, rows)) is not None
    ):
        earlier = set(copy.filter(pl.col("grade").ne_missing(rows["grade"]))["source"])
        sheet, output, everything = output, None, False
        rows = _to_judge(file := SheetFile(sheet, _PLAIN_COPY), everything)
    target = _check_target(sheet, output, suite, everything)
    # A copy in the sheet's own format keeps its title and formatting too.
    if is_edited := target.suffix.lower() == sheet.suffix.lower():
        file.check_editable()
    changes = {name: value for name in PACE if (value := getattr(how, name)) is not None}
    pace, task = changed(Paced(), changes), _task(choice, suite)
    blank = rows.filter(pl.col("grade").is_null())
    pairs: list[Pair] = _shown(blank).drop_nulls().unique(maintain_order=True).rows()
    if not pairs and blank.height == rows.height:
        raise InputError(
            "no row has both a query and a text",
            place=str(sheet),
            hint="Pool results that carry their text, or with a suite that has a corpus.",
        )
    home = Path.cwd()  # A user's function may leave it.
    with chdir(home), closing((judge := _build(choice, task, pace)).service):
        source = model_source(judge.service.name)
        if others := sorted(earlier - {source}):
            raise InputError(
                f"this file has grades from {some(others)}, and the judge is {brief(source)}",
                place=str(target),
                hint="Name a new file with -o.",
            )
        asking = Asking(judge, pace, has_worked=source in rows["source"], uses_cache=uses_cache)

        def save() -> pl.DataFrame:
            """The sheet is read again, as a person may have gone on with it meanwhile."""
            with chdir(home):
                now = _to_judge(file := SheetFile(sheet, _PLAIN_COPY), everything)
                if asking.grades or (output and not asking.errors):
                    _check_target(sheet, output, suite, everything)
                    if is_edited:
                        file.save(_filled(now, asking, source), target)
                    else:
                        write_sheet(target, _filled(now, asking, source))
            return now

        _saving_on_a_stop(lambda: asking.ask_all(pairs, how.progress), save, asking)
        rows = save()
    if asking.errors and not asking.grades:
        raise InputError(
            f"every judgment failed, first: {next(iter(asking.errors.values()))}",
            place=judge.service.name,
            hint=f"Mend that and run this again, or grade the {count(len(pairs), 'row')} with labels review.",
        )
    return _summary(rows, asking, task, target, source, judge.remarks(pairs) if pairs else [])


def _saving_on_a_stop(work: Callable[[], None], save: Callable[[], object], asking: Asking) -> None:
    try:
        work()
    except InputError:
        save()
        raise
    except KeyboardInterrupt:
        save()
        raise Interrupted(
            f"Stopped, and kept {count(len(asking.grades), 'grade')}. Run this again to go on."
        ) from None


def _to_judge(file: SheetFile, everything: bool) -> pl.DataFrame:
    rows = file.sheet.rows
    return rows.with_columns(rows.select("grade", "source").clear(rows.height)) if everything else rows


def _shown(rows: pl.DataFrame) -> pl.DataFrame:
    """The query and the passage, which has its title as it does for a person."""
    titled = [pl.concat_str("title", "text", separator="\n\n")] * ("title" in rows.columns)
    return rows.select("query", text=pl.coalesce(*titled, "text"))


def _check_target(sheet: Path, output: Path | None, suite: Suite | None, everything: bool) -> Path:
    inputs = suite.inputs if suite else []
    if output is None or output.resolve() == sheet.resolve():
        if everything:
            raise InputError("--all would replace the sheet's grades", hint="Name another file with -o.")
        check_writable([sheet], inputs)
        return sheet
    check_writable([output], [sheet, *inputs])
    check_new_table(output)
    return output


def _unfinished_copy(output: Path, rows: pl.DataFrame) -> pl.DataFrame | None:
    """As an earlier run left it: these rows and their grades, with some of the blanks filled by a model."""
    try:
        copy = read_sheet(output).rows
    except InputError:
        return None
    if not (copy.select("query", "text").equals(rows.select("query", "text")) and copy["grade"].has_nulls()):
        return None
    differing = copy.filter(pl.col("grade").ne_missing(rows["grade"]))
    return copy if differing.filter(~is_from_model()).is_empty() else None


def _task(choice: Choice, suite: Suite | None) -> Task:
    min_grade = choice.min_grade if choice.min_grade is not None else suite.file.min_grade if suite else 1
    if not (isfinite(min_grade) and min_grade > 0):
        raise InputError(
            f"min_grade is {min_grade:g}", hint="Give the lowest relevant grade, such as 1 or 2."
        )
    grades = set(choice.grades)
    if not grades:
        grades = {0, min_grade, *(suite.labels.rows["grade"].clip(0).unique() if suite else ())}
        # A function brings its own scale, unless a suite has one.
        top = max(grades) if suite or not _is_function(choice.judge) else _HIGHEST_USUAL_GRADE
        grades |= set(range(ceil(top) + 1)) if top <= _HIGHEST_USUAL_GRADE and top == ceil(top) else set()
    task = Task(
        (choice.rubric or (suite and suite.file.rubric) or "").strip() or None,
        tuple(sorted(map(float, grades))),
        float(min_grade),
    )
    if not (all(map(isfinite, grades)) and min(grades) < min_grade <= max(grades)):
        raise InputError(
            f"the grades are {task.scale}, and relevant starts at {min_grade:g}",
            hint="Give --grades on both sides of --min-grade, such as 0,1,2,3.",
        )
    return task


def _is_function(judge: object) -> bool:
    return not (isinstance(judge, str) and ("://" in judge or judge.startswith(CROSS_ENCODER)))


def _build(choice: Choice, task: Task, pace: Paced) -> Judge:
    given = choice.judge
    is_endpoint = isinstance(given, str) and "://" in given
    if choice.threshold is not None and (is_endpoint or _is_function(given)):
        raise InputError("only a cross-encoder has a threshold", hint="Remove --threshold.")
    if is_endpoint:
        from harness.labelling.judges import chat

        return chat.build(str(given), choice.model, choice.key_env, pace.timeout, task)
    if not _is_function(given):
        from harness.labelling.judges import cross_encoder

        model = choice.model or (None if given == CROSS_ENCODER else str(given))
        return cross_encoder.build(model, choice.threshold, task)
    if isinstance(given, str) and ":" not in given:
        raise InputError("the judge is none of the three kinds", hint=JUDGES)
    return function.build(given, choice.model, task)


def _filled(rows: pl.DataFrame, asking: Asking, source: str) -> pl.DataFrame:
    given = pl.Series(list(map(asking.grades.get, _shown(rows).rows())), dtype=pl.Float64)
    is_new = rows["grade"].is_null() & given.is_not_null()
    return rows.with_columns(
        grade=rows["grade"].fill_null(given), source=pl.when(is_new).then(pl.lit(source)).otherwise("source")
    )


def _summary(
    rows: pl.DataFrame, asking: Asking, task: Task, path: Path, source: str, remarks: list[str]
) -> Judged:
    blank = _shown(rows.filter(pl.col("grade").is_null()))
    pairs: list[Pair] = blank.drop_nulls().rows()
    grades = [asking.grades[pair] for pair in pairs if pair in asking.grades]
    failures: dict[str, tuple[int, str]] = {}
    for error in filter(None, map(asking.errors.get, pairs)):
        number, first = failures.get(kind := error.partition(":")[0], (0, error))
        failures[kind] = number + 1, first
    return Judged(
        path,
        source,
        graded=len(grades),
        relevant=sum(grade >= task.min_grade for grade in grades),
        cached=sum(pair in asking.cached for pair in pairs),
        kept=rows.height - blank.height,
        textless=blank.height - len(pairs),
        failures=dict(sorted(failures.items(), key=lambda each: -each[1][0])),
        remarks=remarks,
    )
