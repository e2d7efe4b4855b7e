"""Finds the labelled query that each production request asks."""

from collections.abc import Iterator

import polars as pl

from harness.errors import Notice
from harness.labels import Labels
from harness.phrases import count, some
from harness.traffic import Traffic, as_unscorable

# Curly quotes, invisible marks, and the two letters whose capitals do not lower back to them.
_ALIKE = dict(
    zip("\u2018\u2019\u201c\u201d\u200b\ufeff\u00df\u03c2", [*"''\"\"", "", "", "ss", "\u03c3"], strict=True)
)


def normalised(texts: pl.Series) -> pl.Series:
    """Without differences of case, spacing, Unicode form, or marks at the ends. `C#` and `C++` stay apart."""
    plain = (
        texts.str.normalize("NFKC")
        .str.to_lowercase()
        .str.replace_many(list(_ALIKE), list(_ALIKE.values()))
        .str.replace_all(r"\s{2,}|[^\S ]", " ")
        .str.strip_chars_start(" \"'¿¡")
        .str.strip_chars_end(" \"'?!.。؟")
    )
    return plain.zip_with(plain != "", texts)


def match(traffic: Traffic, labels: Labels) -> pl.DataFrame:
    """The requests with their `wording`, and `q`: their row in the labels' queries, or null."""
    texts = traffic.requests["query"].unique()
    wording = normalised(texts)
    # Labels that are keyed by the query's text have no other.
    known = labels.queries["query"].fill_null(labels.queries["query_id"])
    by_wording = Labels(labels.name, normalised(known).to_frame(), labels.rows).find_by_text(wording)
    by_text = labels.find_by_text(texts)
    found = texts.to_frame().with_columns(
        wording=wording,
        q=pl.coalesce(pl.when(~each["shared"]).then(each["q"]) for each in (by_text, by_wording)),
        is_shared=by_wording["shared"],
    )
    requests = traffic.requests
    found = requests.select("query").join(found, on="query", how="left", maintain_order="left")
    by_id = (
        labels.index.find(requests["query_id"])
        if requests["query_id"].count()
        else found["q"].clear(found.height)
    )
    if by_id.count():
        # An agent's other lookups may inherit the id of the question that one request asks word for word.
        is_exact = pl.lit((by_id == found["q"]).fill_null(False))
        by_id = (
            requests.with_columns(is_exact=is_exact)
            .select(
                pl.when(pl.col("is_exact") | ~pl.col("is_exact").any().over("trace_id", "query_id")).then(
                    by_id
                )
            )
            .to_series()
        )
    requests = requests.with_columns(
        q=by_id.fill_null(found["q"]), wording=found["wording"], is_named=by_id.is_not_null()
    )
    requests = as_unscorable(
        requests,
        pl.col("q").is_null() & pl.lit(found["is_shared"]),
        "ambiguous-query",
        "several labelled queries have this text",
        "Remove the duplicates, or record a query_id attribute.",
    )
    requests = as_unscorable(
        requests,
        pl.col("q").is_null() & pl.col("query").is_null(),
        "no-query",
        "there is no query text, and no label has the query id",
        "Record the text too.",
    )
    return requests.with_columns(is_covered=labels.queries["labelled"].gather(requests["q"]).fill_null(False))


def review_matches(requests: pl.DataFrame, labels: Labels) -> Iterator[Notice]:
    """An application's own query ids could equal the suite's by chance."""
    named = requests.select("q", "wording").filter(requests["is_named"])
    known = labels.queries[named["q"]]
    if len(ids := known["query_id"].filter(normalised(known["query"]) != named["wording"])):
        yield Notice(
            "query-text-differs",
            f"{count(len(ids), 'request')} matched by query id, but worded differently: "
            + some(ids.unique().sort()),
        )
