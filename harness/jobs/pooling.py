"""`labels pool`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from harness.chunk_ids import BUILT_IN
from harness.errors import InputError, Notice
from harness.formats import beir
from harness.formats.corpus import read_corpus
from harness.formats.labels import read_labels
from harness.inventory import Inventory
from harness.jobs.reading import Results, read_each
from harness.labelling.pool import make_pool, shuffled_by_query
from harness.labelling.sheet import PARENT
from harness.labelling.unjudged import top_results
from harness.labels import Labels
from harness.phrases import count, some
from harness.runs import Run
from harness.scoring.settings import Settings
from harness.traces.reading import Needs
from harness.traffic import Traffic, list_unscorable

if TYPE_CHECKING:
    from harness.suite.suite import Suite


@dataclass(frozen=True)
class Pool:
    sheet: pl.DataFrame
    # How many rows there would be with no limit.
    unjudged: int
    notices: list[Notice]


def pool(
    given: Sequence[Results],
    *,
    suite: "Suite | None" = None,
    labels: object = None,
    queries: object = None,
    k: int | None = None,
    corpus: Path | None = None,
    limit: int | None = None,
    sample: int | None = None,
    seed: int = 0,
) -> Pool:
    """Each of `given` is one run. With `sample` they are exports, and the labels are optional.

    The suite's lock is not checked, so that one round of labelling can follow another.
    """
    if sample and limit:
        raise InputError(
            "a limit would cut the sample's lists short", hint="Give a smaller --sample instead."
        )
    k, suite_k = Settings([], k).k, suite.file.k if suite else None
    known = suite.fitted(suite.labels) if suite else None if labels is None else read_labels(labels, queries)
    runs = read_each(given, suite, replace(Needs.of((), known), passages=True))
    notices: list[Notice] = []
    if sample:
        traffic = _as_one(runs)
        known, notices = _sampled(traffic, known, sample, seed)
        runs = [traffic]
    if known is None:
        raise InputError(
            "there are no labels to say what is judged",
            hint="Pass --suite SUITE or --labels FILE; or, for traces that have no labels, --sample N.",
        )
    tops = [top_results(run, known, k, suite_k) for run in runs]
    documents = _corpus(corpus, suite, labels)
    sheet, reused = make_pool(
        tops,
        known,
        suite.file.min_grade if suite else 1,
        documents,
        suite.chunking if suite else None,
    )
    kept = sheet.head(limit or sheet.height)
    notices += [*(notice for top in tops for notice in top.notices), *_gaps(kept, documents)]
    if len(reused):
        message = (
            f"Left out {count(len(reused), 'id')} ({some(reused)}) whose passage differs between the runs, "
            "the corpus or the suite's retriever, as when chunk sizes differ. A label on a chunk's id holds "
            "for one way of chunking. To compare several, label with quotes (see docs/quotes.md)."
        )
        notices.append(Notice("reused-ids", message))
    return Pool(
        kept if len(runs) > 1 else shuffled_by_query(kept), sheet.height, list(dict.fromkeys(notices))
    )


def _corpus(path: Path | None, suite: "Suite | None", labels: object) -> pl.DataFrame | None:
    folder = beir.as_folder(labels)
    if path := path or (folder and beir.part(folder, "corpus.jsonl")):
        return read_corpus(path)
    return suite.corpus if suite and suite.has_corpus else None


def _as_one(runs: list[Run | Traffic]) -> Traffic:
    exports = [run for run in runs if isinstance(run, Traffic)]
    for run in (run for run in runs if isinstance(run, Run)):
        raise InputError(
            "--sample draws production queries, and these results are not traces",
            place=run.name,
            hint="Remove --sample. To take fewer rows, use --limit.",
        )
    return replace(
        exports[0],
        name=", ".join(each.name for each in exports),
        requests=pl.concat(each.requests for each in exports),
        notices=[notice for each in exports for notice in each.notices],
    )


def _sampled(traffic: Traffic, labels: Labels | None, size: int, seed: int) -> tuple[Labels, list[Notice]]:
    """Queries that have no labels, each as likely as any other, as `Labels` with no rows."""
    answered = replace(traffic, requests=traffic.requests.filter(status="ok"))
    lacking = (
        Inventory(answered, labels).unlabelled(traffic.requests.height) if answered.requests.height else None
    )
    if lacking is None or lacking.is_empty():
        for cause in list_unscorable(traffic.requests)[:1] if lacking is None else ():
            raise InputError(f"nothing to sample: {cause.problem}", place=traffic.name, hint=cause.remedy)
        raise InputError(
            "it has no unlabelled query with results",
            place=traffic.name,
            hint="Remove --sample, to pool the unjudged results of labelled queries.",
        )
    lots = pl.Series([sha256(f"{seed} {each}".encode()).hexdigest() for each in lacking["query_id"]])
    drawn = lacking.sort(lots).head(size).select("query_id", "query", unanswerable=False, labelled=False)
    rows = {"q": pl.UInt32, "doc_id": pl.String, "grade": pl.Float64, "group": pl.String}
    notices = []
    if silent := traffic.requests["status"].is_in(["empty", "error"]).sum():
        message = f"{count(int(silent), 'request')} failed or returned nothing, which the sample leaves out."
        notices.append(Notice("left-out", message))
    return Labels("the sample", drawn, pl.DataFrame(schema=rows)), notices


def _gaps(sheet: pl.DataFrame, corpus: pl.DataFrame | None) -> list[Notice]:
    notices, textless = [], sheet.filter(pl.col("text").is_null())
    ids = textless["doc_id"]
    if corpus is None:
        remedies = {"Give the documents or chunks with --corpus FILE.": ids}
    else:
        parents = textless.get_column(PARENT, default=ids.clear(len(ids))).fill_null(
            ids.str.replace(BUILT_IN, "$1")
        )
        is_known = parents.is_in(corpus["id"].implode())
        remedies = {
            "They were cut with other chunk settings, or from older text. In their place, pool a run that "
            "was saved with the old settings (harness run SUITE --save FILE).": ids.filter(is_known),
            "The corpus lacks them. Give one that has them with --corpus FILE.": ids.filter(~is_known),
        }
    for remedy, ids in remedies.items():
        if len(ids):
            message = f"No text for {count(len(ids), 'result')} ({some(ids.unique(maintain_order=True))})."
            notices.append(Notice("no-text", f"{message} {remedy}"))
    if len(ids := sheet["query_id"].filter(sheet["query"].is_null()).unique(maintain_order=True)):
        message = f"No text for {count(len(ids), 'query')} ({some(ids)}). Give it with --queries FILE."
        notices.append(Notice("no-query-text", message))
    return notices
