"""The commands. They use Click itself, since Typer would add a quarter to the time of a short run."""

import click

from harness.cli import checking, gating, labelling, schema, scoring, traces


@click.group(
    commands=[
        *(scoring.init, scoring.run, scoring.score, traces.traces, scoring.compare, scoring.freeze),
        *(gating.accept, gating.gate, gating.comment),
        *(checking.check, labelling.labels, schema.schema),
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="retrieval-harness", message="retrieval-harness %(version)s")
def app() -> None:
    """Score RAG retrieval against frozen, labelled query suites. Start with `harness init demo`."""
