"""`harness labels agree`."""

import sys
from collections.abc import Sequence
from pathlib import Path

from click import argument, command, option

from harness.cli import options as opt
from harness.cli.against import Against
from harness.cli.reporting import Reporting
from harness.cli.streams import tell
from harness.jobs.options import Options
from harness.jobs.reading import Results
from harness.phrases import some
from harness.traces.reading import Reading


@command()
@argument("first", metavar="LABELS")
@argument("second", metavar="LABELS")
@option("--run", "runs", multiple=True, metavar="FILE", help="See if both rank these runs alike. Repeatable.")
@option("--suite", type=opt.PATH, metavar="SUITE", help="Take min_grade and k from this suite.")
@option(
    "--min-grade",
    "min_grades",
    type=float,
    multiple=True,
    metavar="N",
    help="Lowest grade that is relevant. Give it twice if the scales differ. Default: 1.",
)
@option("--metric", "-m", "metrics", multiple=True, metavar="METRIC", help="For the runs. Default: ndcg@k.")
@option("--k", "-k", type=int, metavar="N", help="For the runs. Default: the suite's, or 10.")
@opt.id_field
@opt.scheduler
@option("--record", is_flag=True, help="Keep each model's agreement with people, for reports to quote.")
@opt.reporting(details=False)
def agree(
    first: str,
    second: str,
    runs: Sequence[str],
    suite: Path | None,
    min_grades: Sequence[float],
    metrics: Sequence[str],
    k: int | None,
    id_field: str | None,
    scheduler: str | None,
    record: bool,
    reporting: Reporting,
) -> None:
    """Measure how far two sets of labels agree, such as a person's and a model's."""
    from harness.jobs.agreeing import agree_on, record_agreement
    from harness.report.agreement_report import check_replaceable, of_agreement

    against = Against(suite, None, None)
    against.check([first, second, *runs], needs_labels=False)
    reporting.check([Path(first), Path(second), *against.files(runs)])
    for file in reporting.files:
        check_replaceable(file)
    results = [(run, Results([run], Reading(id_field, scheduler=scheduler))) for run in runs]
    agreement = agree_on(first, second, results, against.opened_suite, min_grades, Options(k, metrics))
    path = record_agreement(agreement, first, second, against.opened_suite) if record else None
    reporting.write(of_agreement(agreement), sys.stdout)
    if path:
        tell(f"Recorded the agreement of {some(agreement.measured())} in {path}. Commit it with the labels.")
    elif reporting.format == "table" and agreement.measured():
        tell("With --record --suite SUITE, that suite's reports quote the model's agreement.")
