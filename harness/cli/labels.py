"""The commands that work on labels."""

from pathlib import Path

from click import argument, group, option

from harness.cli import options as opt
from harness.cli.streams import tell
from harness.formats.output import check_new_table
from harness.phrases import count


@group()
def labels() -> None:
    """Work on labels."""


@labels.command("import")
@argument("source", metavar="LABELS")
@option(
    "--chunks",
    type=opt.PATH,
    required=True,
    metavar="FILE",
    help="The chunks that the labels name: id, text, and perhaps doc_id, start and end.",
)
@option("--queries", metavar="FILE", help="Text and tags for the labels' queries.")
@option("--output", "-o", type=opt.PATH, required=True, metavar="FILE", help="A new CSV or JSON Lines file.")
def import_(source: str, chunks: Path, queries: str | None, output: Path) -> None:
    """Turn chunk-id labels into quote labels, which survive re-chunking."""
    from harness.formats.labels import read_labels
    from harness.jobs.importing import as_quotes
    from harness.report.csv_report import write_table

    check_new_table(output)
    rows, quoted = as_quotes(read_labels(source, queries), chunks)
    write_table(output, rows)
    tell(
        f"Wrote {count(rows.height, 'row')} to {output}; {count(quoted, 'chunk id')} became quotes.\n"
        "Each quotes a whole chunk. Cut it down to the words that answer, so that small chunks can supply it."
    )
