"""The options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from harness.scoring.metrics import METRICS


class Format(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"
    markdown = "markdown"


class NoRelevant(StrEnum):
    skip = "skip"
    zero = "zero"


SuitePath = Annotated[Path, Argument(metavar="SUITE", help="The suite's YAML file.")]
SuiteOption = Annotated[
    Path | None, Option("--suite", metavar="SUITE", help="Take labels and k from this suite.")
]
LabelsOption = Annotated[
    str | None, Option(metavar="FILE", help="TREC qrels, a BEIR folder, a table or JSON.")
]
QueriesOption = Annotated[str | None, Option(metavar="FILE", help="Text and tags for the labels' queries.")]
RetrieverOption = Annotated[
    str | None,
    Option(metavar="MODULE:NAME", help="A function search(query, k), in place of the suite's retriever."),
]
Save = Annotated[Path | None, Option(metavar="FILE", help="Keep the results as JSON Lines, to score again.")]
K = Annotated[
    int | None, Option("--k", "-k", metavar="N", help="Chunks that the pipeline puts in its prompt.")
]
Metrics = Annotated[
    list[str] | None,
    Option(
        "--metric",
        "-m",
        metavar="METRIC",
        help="Repeatable: precision@k, recall@1,5,10, or mrr for the whole list. "
        f"Default: precision, recall, mrr and ndcg at k. Choose from {', '.join(METRICS)}.",
    ),
]
MinGrade = Annotated[float | None, Option(metavar="N", help="Lowest grade that is relevant. Default: 1.")]
NoRelevantOption = Annotated[
    NoRelevant, Option(help="Queries with nothing relevant: skip them, or count them as trec_eval -c does.")
]
CorpusSize = Annotated[int | None, Option(metavar="N", help="Documents in the corpus, for lift.")]
IdField = Annotated[
    str | None, Option(metavar="PATH", help="Where a result's id is, such as metadata.chunk_id.")
]
PerQuery = Annotated[
    bool, Option("--per-query", help="List every query; in a comparison, every changed one.")
]
ByTag = Annotated[bool, Option("--by-tag", help="Add a row for each tag to the table.")]
FormatOption = Annotated[Format, Option(help="What to print.")]
Outputs = Annotated[
    list[Path] | None,
    Option(
        "--output", "-o", metavar="FILE", help="Also write a report, in the format of its suffix. Repeatable."
    ),
]
