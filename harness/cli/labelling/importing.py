"""`harness labels import`."""

from pathlib import Path
from typing import Any

from click import argument, command, option

from harness.cli import options as opt
from harness.cli.streams import tell
from harness.errors import InputError
from harness.phrases import brief


@command("import")
@argument("test_set", metavar="SOURCE")
@option(
    "--output",
    "-o",
    type=opt.PATH,
    default=".",
    metavar="PATH",
    help="A project's folder (by default this one), a .yaml suite, or just labels as .csv, .xlsx or .jsonl.",
)
@option("--name", metavar="NAME", help="The suite's name. By default, the source's.")
@option(
    "--column",
    "--map",
    "pairs",
    multiple=True,
    metavar="ROLE=COLUMN",
    help="Which column is the query, query_id, doc_id, quote, grade, tags, unanswerable, group, source, "
    "start or end. Repeatable. With no COLUMN, none is.",
)
@option("--sheet", metavar="NAME", help="The workbook's sheet.")
@option("--split", metavar="NAME", help="The BEIR folder's split. By default, test.")
@option("--queries", metavar="FILE", help="Text and tags for the labels' queries.")
@option("--corpus", metavar="PATH", help="The documents, if the source has none.")
@option(
    "--chunks",
    metavar="FILE",
    help="Turn chunk ids into quotes of these chunks: id, text, and perhaps doc_id, start and end.",
)
@option(
    "--keep-ids", is_flag=True, help="Label LlamaIndex's chunks or SQuAD's paragraphs by id, not by quote."
)
@option("--source", metavar="WHO", help="Who made the labels, such as human or model:gpt-4o.")
@option(
    "--k", "-k", default=5, metavar="N", help="Chunks that the pipeline puts in its prompt. By default, 5."
)
@option("--min-grade", default=1.0, metavar="N", help="The lowest grade that is relevant. By default, 1.")
def import_(test_set: str, output: Path, pairs: tuple[str, ...], **options: Any) -> None:
    """Make a suite from a spreadsheet or another tool's test set.

    SOURCE is a LlamaIndex, Ragas, DeepEval or MLflow test set, a BEIR folder, SQuAD, TREC qrels, or any
    table. No file is overwritten.
    """
    from harness.jobs.importing import import_labels

    columns: dict[str, str] = {}
    for pair in pairs:
        role, equals, name = map(str.strip, pair.partition("="))
        if not equals or role in columns:
            raise InputError(
                f"{brief(pair)} " + ("repeats a role" if equals else "has no ="),
                place="--column",
                hint="Write it once for each role, like --column query=Question.",
            )
        columns[role] = name
    tell(str(import_labels(test_set, output, columns=columns, **options)))
