"""`harness labels import`."""

from functools import partial
from pathlib import Path
from typing import Any

from click import Context, Parameter, argument, command, option

from harness.cli import options as opt
from harness.cli.streams import tell
from harness.errors import InputError
from harness.phrases import brief, some


def _once(_: Context, parameter: Parameter, values: tuple[str, ...]) -> str | None:
    """Click would keep the last of several, and drop the others' data."""
    if len(set(values)) > 1:
        raise InputError(
            f"it takes one value, and was given {some(values)}",
            place=parameter.opts[0],
            hint="Put their rows together first, or import each as a suite with its own --name.",
        )
    return values[0] if values else None


def _pairs(_: Context, parameter: Parameter, values: tuple[str, ...]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for pair in values:
        key, equals, value = map(str.strip, pair.partition("="))
        if not equals or key in pairs:
            raise InputError(
                f"{brief(pair)} " + (f"repeats {key}" if equals else "has no ="),
                place=parameter.opts[0],
                hint=f"Write {parameter.opts[0]} {parameter.metavar}, once for each.",
            )
        pairs[key] = value
    return pairs


_single = partial(option, multiple=True, callback=_once)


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
    "columns",
    multiple=True,
    callback=_pairs,
    metavar="ROLE=COLUMN",
    help="Which column is the query, query_id, doc_id, quote, grade, tags, answerable, unanswerable, "
    "group, source, start or end. Repeatable. With no COLUMN, none is.",
)
@option(
    "--grade",
    "grades",
    multiple=True,
    callback=_pairs,
    metavar="WORD=N",
    help="What a word among the grades means, such as ja=1, blank=0 or unsure=skip. Repeatable.",
)
@option("--fill-down", is_flag=True, help="A row with no query belongs to the one above.")
@_single("--sheet", metavar="NAME", help="The workbook's sheet.")
@_single("--split", metavar="NAME", help="The BEIR folder's split. By default, test.")
@_single("--queries", metavar="FILE", help="Text and tags for the labels' queries.")
@_single("--corpus", metavar="PATH", help="The documents, if the source has none.")
@_single(
    "--chunks",
    metavar="FILE",
    help="Turn chunk ids into quotes of these chunks: id, text, and perhaps doc_id, start and end.",
)
@option(
    "--keep-ids",
    is_flag=True,
    help="Label LlamaIndex's chunks or SQuAD's paragraphs by id, and keep ids such as NA.",
)
@option("--keep-scores", is_flag=True, help="Take for grades what looks like a retriever's scores.")
@option("--source", metavar="WHO", help="Who made the labels, such as human or model:gpt-4o.")
@option(
    "--k", "-k", default=5, metavar="N", help="Chunks that the pipeline puts in its prompt. By default, 5."
)
@option("--min-grade", default=1.0, metavar="N", help="The lowest grade that is relevant. By default, 1.")
def import_(test_set: str, output: Path, **options: Any) -> None:
    """Make a suite from a spreadsheet or another tool's test set.

    SOURCE is a LlamaIndex, Ragas, DeepEval or MLflow test set, a BEIR folder, SQuAD, TREC qrels, or any
    table. No file is overwritten.
    """
    from harness.jobs.importing import import_labels

    tell(str(import_labels(test_set, output, **options)))
