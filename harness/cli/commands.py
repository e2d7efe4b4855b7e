"""The commands, in the order that help lists them."""

from typing import Annotated

import typer

from harness.cli import gating, scoring

app = typer.Typer(
    help="Score RAG retrieval against frozen, labelled query suites. Start with `harness init demo`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    scoring.init,
    scoring.run,
    scoring.score,
    scoring.compare,
    scoring.freeze,
    gating.accept,
    gating.gate,
    gating.comment,
):
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"retrieval-harness {version('retrieval-harness')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass
