"""Several replays side by side, for people and for programs."""

from dataclasses import asdict
from typing import Any

from harness.phrases import count, some
from harness.report.json_report import SCHEMA, summaries
from harness.report.page import Grid, Heading, Page, Prose, number, warnings
from harness.variation import Repeats, Sweep, Variant


def of_sweep(sweep: Sweep) -> Page:
    return summary(sweep) + warnings(sweep.notices)


def summary(sweep: Sweep) -> Page:
    first = sweep.variants[0]
    against = first.scores.suite.name if first.scores.suite else first.scores.labels.name

    size = count(first.scores.counted.height, "query")

    def row(variant: Variant) -> list[str]:
        p, errors = sweep.p_against_best(variant), variant.scores.counts["error"]
        return [
            *map(str, variant.settings.values()),
            *(number(variant.mean(measure)) for measure in sweep.measures),
            f"{errors:,}" if errors else "",
            "best" if variant is sweep.best else "" if p is None else f"{p:.3f}" if p >= 0.001 else "<0.001",
        ]

    header = [*first.settings, *(measure.key for measure in sweep.measures), "errors", "p"]
    page: Page = [
        Heading(
            "",
            f"{count(len(sweep.variants), 'run')} on {against}, {size}",
        ),
        Grid([header, *map(row, sweep.variants)]),
    ]
    if sweep.lead and len(sweep.variants) > 1:
        page.append(Prose(f"p: a paired t test of {sweep.lead.key} against the best, with no correction."))
    return page


def sweep_data(sweep: Sweep) -> dict[str, Any]:
    return {
        "schema": SCHEMA,
        "lead": sweep.lead.key if sweep.lead else None,
        "variants": [
            {
                "settings": dict(variant.settings),
                "k": variant.scores.settings.k,
                "metrics": summaries(variant.scores.metrics),
                "queries": variant.scores.counts,
                "latency_ms": asdict(latency) if (latency := variant.scores.latency_ms) else None,
                "is_best": variant is sweep.best,
                "p": sweep.p_against_best(variant),
            }
            for variant in sweep.variants
        ],
        "warnings": list(map(asdict, sweep.notices)),
    }


def sweep_rows(sweep: Sweep) -> list[dict[str, Any]]:
    return [
        {name: str(value) for name, value in variant.settings.items()}
        | {measure.key: variant.mean(measure) for measure in sweep.measures}
        | {"errors": variant.scores.counts["error"], "p": sweep.p_against_best(variant)}
        for variant in sweep.variants
    ]


def of_repeats(repeats: Repeats) -> Page:
    rows = [[key, *map(number, asdict(spread).values())] for key, spread in repeats.metrics.items()]
    return [
        Heading(f"Over {repeats.runs} runs, of which the above is the first"),
        Grid([["metric", "mean", "lowest", "highest", "deviation"], *rows]),
        Prose(f"{repeats.summary}" + f": {some(repeats.unsteady, 5)}" * bool(repeats.unsteady)),
    ]
