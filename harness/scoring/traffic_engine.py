"""Scores traffic: each request by itself, then each query as the mean of its requests."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from harness import limits
from harness.errors import InputError, Notice
from harness.labels import Labels
from harness.phrases import brief, count, some
from harness.runs import Run
from harness.scoring import annotated, matching, notices
from harness.scoring.credit import Pieces
from harness.scoring.each_request import EachRequest
from harness.scoring.mismatch import ENOUGH_QUERIES, check_result_ids, matching_field
from harness.scoring.scores import STATUS, Scores
from harness.scoring.settings import Settings
from harness.scoring.slots import Slots
from harness.scoring.traffic_scores import Reranking, TrafficScores, means
from harness.traffic import (
    Traffic,
    as_unscorable,
    has_caveat,
    in_order,
    list_unscorable,
    tag_column,
    trace_name,
)

_LACKS_IDS = pl.col("cause").is_in(["no-ids", "no-id-field"])


def score_traffic(traffic: Traffic, labels: Labels, settings: Settings) -> Scores:
    requests = matching.match(traffic, labels)
    if labels.has_quotes:
        requests = as_unscorable(
            requests,
            pl.lit(labels.queries_with_quotes.gather(requests["q"]))
            & (pl.col("passages").list.drop_nulls().list.len().fill_null(0) < pl.col("ids").list.len()),
            "no-text",
            "the labels are quotes, and the documents' text was not recorded",
            "Record each document's content.",
        )
    requests = _name_the_id_field(_without_short_heads(requests, settings), traffic, labels)
    scorable = _scorable(requests)
    _refuse_if_nothing_to_score(requests, scorable, traffic, labels)
    each = EachRequest(traffic.name, scorable, labels.take(scorable["q"]), settings)
    run = Run(traffic.name, (lambda: [lambda: each.batch],), other_fields=traffic.other_fields)
    answered = scorable["q"].filter(scorable["status"] == "ok").n_unique()
    about_ids = [
        *check_result_ids(run, labels, each.judged, answered),
        *_foreign_ids(each, labels),
        *each.judged.notices,
    ]
    return _by_query(
        traffic, requests, each, each.scores, labels, [*about_ids, *matching.review_matches(requests, labels)]
    )


def score_annotated(traffic: Traffic, settings: Settings, *, has_min_grade: bool) -> Scores:
    requests, labels = annotated.match(traffic)
    if not has_min_grade:
        annotated.check_grades(labels)
    scorable = _scorable(requests)
    # What a reranker dropped is judged only if the retriever's span was annotated.
    is_judged = ~pl.col("earlier_grades").list.head(settings.k or limits.K).list.contains(None)
    scorable = scorable.with_columns(pl.when(is_judged).then(pl.col("earlier_ids", "earlier_grades")))
    settings = replace(settings, no_relevant="zero")  # A list with nothing relevant in it is a miss.
    each = EachRequest(traffic.name, scorable, annotated.labels_by_request(scorable, labels), settings)
    scores = replace(each.scores, rows=each.scores.rows.with_columns(status=pl.lit("ok", STATUS)))
    return _by_query(traffic, requests, each, scores, labels, list(annotated.review(scorable)))


def _without_short_heads(requests: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """A list that lost its end is as good as whole for cutoffs within what is left."""
    depths = {"k": pl.lit(settings.k) if settings.k else pl.col("top_k"), None: pl.lit(limits.K)}
    needed = pl.max_horizontal(
        (pl.lit(each.cutoff) if isinstance(each.cutoff, int) else depths[each.cutoff]).alias(str(place))
        for place, each in enumerate(settings.measures)
    )
    return as_unscorable(
        requests,
        has_caveat("lost-tail") & (pl.col("ids").list.len() < needed),
        "attribute-limit",
        "the SDK's limit on attributes may have cut the list above a metric's cutoff",
        "Set OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT=10000.",
    )


def _scorable(requests: pl.DataFrame) -> pl.DataFrame:
    is_scorable = requests["is_covered"] & (requests["status"] != "unscorable")
    return requests if is_scorable.all() else requests.filter(is_scorable)


def _name_the_id_field(requests: pl.DataFrame, traffic: Traffic, labels: Labels) -> pl.DataFrame:
    if requests.select((_LACKS_IDS & pl.col("is_covered")).any()).item() and (
        hint := matching_field(traffic.other_fields(), labels.rows["doc_id"])
    ):
        return requests.with_columns(remedy=pl.when(_LACKS_IDS).then(pl.lit(hint)).otherwise("remedy"))
    return requests


def _refuse_if_nothing_to_score(
    requests: pl.DataFrame, scorable: pl.DataFrame, traffic: Traffic, labels: Labels
) -> None:
    """Where every list is lost, the empty and failed requests that remain would make a score of 0."""
    if (scorable["status"] == "ok").any():
        return
    could_count = requests.filter(pl.col("is_covered") | pl.col("query").is_null())
    if causes := list_unscorable(could_count) or list_unscorable(requests.filter(cause="ambiguous-query")):
        first = causes[0]
        raise InputError(
            f"nothing to score: in {count(first.requests, 'request')} of {requests.height:,}, "
            + first.problem,
            place=traffic.name,
            hint=first.remedy,
        )
    if scorable.is_empty():
        has_text = labels.queries["query"].null_count() < labels.queries.height
        raise InputError(
            f"none of its {count(requests.height, 'request')} asks a query that is in {labels.name}",
            place=traffic.name,
            hint="`harness traces --unlabelled FILE` lists the queries that are asked, for labelling."
            if has_text
            else "Traces hold a query's text, and these labels have only ids. Add the text with --queries.",
        )


def _foreign_ids(each: EachRequest, labels: Labels) -> Iterator[Notice]:
    """One service or retriever may use other ids than the rest, which would pass for bad retrieval."""
    requests, results = each.requests, each.batch.results
    if labels.has_quotes or requests.select(pl.struct("service", "span").n_unique()).item() == 1:
        return
    is_known = pl.any_horizontal(pl.col("^(doc_)?id$").is_in(labels.rows["doc_id"].drop_nulls().implode()))
    known = results.filter(is_known)["entry"].unique()
    sources = (
        requests.with_row_index("entry")
        .filter(status="ok")
        .group_by("service", "span")
        .agg(pl.col("q").n_unique(), known=pl.col("entry").is_in(known.implode()).any())
    )
    for row in (
        sources.filter(~pl.col("known"), pl.col("q") >= ENOUGH_QUERIES)
        .sort("span")
        .head(1)
        .iter_rows(named=True)
    ):
        service = f" of {brief(row['service'])}" if row["service"] else ""
        yield Notice(
            "ids-unmatched",
            f"No id from {brief(row['span'])}{service} is in the labels, so its requests score 0. "
            "To leave it out, use --where span!=NAME or --service.",
        )


def _by_query(
    traffic: Traffic,
    requests: pl.DataFrame,
    each: EachRequest,
    by_request: Scores,
    labels: Labels,
    told: list[Notice],
) -> Scores:
    settings, measures = by_request.settings, by_request.measures
    about = ["q", "trace_id", "start", "stage", *map(tag_column, traffic.by)]
    scored = by_request.rows.rename({"q": "request"}).with_columns(each.requests.select(about))
    seen = _averaged(scored, by_request, each.trail.causes)
    rows = pl.concat([seen, _not_scored(labels, seen, requests, settings)], how="diagonal").sort("q")
    rows = pl.concat([rows, _strays(requests)], how="diagonal")
    shown = by_request.slots.all().rename({"q": "request"}).join(seen.select("request", "q"), on="request")
    slots = Slots([(seen["q"], lambda: shown)])
    keys = [measure.key for measure in measures]
    summary = TrafficScores(traffic, requests, scored, keys, settings.weight, _reranking(each, scored))
    scores = replace(by_request, rows=rows, labels=labels, slots=slots, trail=each.trail, traffic=summary)
    longest = scored["returned"].to_frame().max().item()
    return replace(
        scores,
        notices=[
            *told,
            *_review(summary),
            *traffic.notices,
            *notices.review_scores(scores, longest, notices.repeats(by_request, each.credit, "request")),
            *labels.notices,
        ],
    )


def _averaged(scored: pl.DataFrame, scores: Scores, causes: pl.DataFrame) -> pl.DataFrame:
    """A query shows its worst list, of those with its most frequent cause of a miss.

    It is `empty` or `error` only if none of its requests has a list.
    """
    cause = pl.col("cause")
    averages = {
        "requests": pl.len(),
        "status": pl.col("status").min(),
        "missed": cause.count(),
        "has_hit": pl.col("has_hit").fill_null(True).any(),
    }
    for measure in scores.measures:
        averages |= {name: pl.col(name).mean() for name in measure.columns if name in scored.columns}
        if measure.metric.weight:
            weight = measure.metric.weight(measure.top()).cast(pl.Float64)
            averages[f"{measure.key}_part"] = (pl.col(measure.key) * weight).mean()
            averages[f"{measure.key}_whole"] = weight.mean()
    causes = causes.select("cause", "has_hit", request="q")
    explained = scored.join(causes, on="request", how="left", maintain_order="left")
    order = {
        "rarity": -cause.count().over("q", "cause").cast(pl.Int64),
        "cause": cause,
        "score": pl.col(scores.lead.key) if scores.lead else pl.lit(0),
        "status": pl.col("status"),
    }
    ranked = explained.select("q", "request", "trace_id", **order).sort(*order, "trace_id", "request")
    shown = ranked.unique("q", keep="first")["request"]
    return scored[shown].drop(averages, strict=False).join(explained.group_by("q").agg(**averages), on="q")


def _not_scored(
    labels: Labels, seen: pl.DataFrame, requests: pl.DataFrame, settings: Settings
) -> pl.DataFrame:
    """The labels' queries that no request with a list asks."""
    is_lost = pl.col("status") == "unscorable"
    asked = requests.group_by("q").agg(pl.col("trace_id").min(), requests=pl.len(), is_lost=is_lost.all())
    status = (
        pl.when("is_lost")
        .then(pl.lit("unscorable"))
        .when("labelled")
        .then(pl.lit("unseen"))
        .otherwise(pl.lit("unlabelled"))
    )
    return (
        labels.queries.with_row_index("q")
        .with_columns(
            relevant=Pieces.of(labels, settings.min_grade).count_relevant() * ~labels.queries["unanswerable"]
        )
        .join(seen.select("q"), on="q", how="anti")
        .join(asked, on="q", how="left")
        .filter(pl.col("labelled") | pl.col("requests").is_not_null())
        .with_columns(pl.col("requests").fill_null(0), status=status.cast(STATUS), counted=False)
        .drop("is_lost")
    )


def _strays(requests: pl.DataFrame) -> pl.DataFrame:
    """Queries that the labels lack go by the trace that first asked them, since their text is private."""
    strays = in_order(
        requests.select("start", "trace_id", "span_id", "status", "wording").filter(requests["q"].is_null())
    )
    is_lost = (pl.col("status") == "unscorable").all()
    return (
        strays.with_row_index()
        .group_by(pl.coalesce("wording", pl.col("index").cast(pl.String) + "\0"), maintain_order=True)
        .agg(pl.col("trace_id", "span_id").first(), requests=pl.len(), is_lost=is_lost)
        .select(
            "trace_id",
            "requests",
            query_id=trace_name(),
            status=pl.when("is_lost").then(pl.lit("unscorable")).otherwise(pl.lit("unlabelled")).cast(STATUS),
            relevant=pl.lit(0, pl.UInt32),
            counted=False,
        )
    )


def _reranking(each: EachRequest, scored: pl.DataFrame) -> Reranking | None:
    if not (found := each.before_reranking):
        return None
    places, earlier = found
    keys = [measure.key for measure in each.scores.measures if measure.metric.is_quality]
    # Where k varies, it may not among these requests, and then their keys have it filled in.
    own_keys = [
        measure.at(earlier.settings.k).key for measure in each.scores.measures if measure.metric.is_quality
    ]
    final = scored[places]
    before, after = (
        means(rows.with_columns(all=True), keys, each.settings.weight, "all").row(0, named=True)
        for rows in (
            final.with_columns(earlier.rows[own].alias(key) for own, key in zip(own_keys, keys, strict=True)),
            final,
        )
    )
    return Reranking(
        after["scored"], after["queries"], *({key: side[key] for key in keys} for side in (before, after))
    )


def _review(summary: TrafficScores) -> Iterator[Notice]:
    total = count(summary.counts["total"], "request")
    for each in summary.unscorable:
        yield Notice("unscorable", f"Unscorable: {each.requests:,} of {total}; {each.problem}. {each.remedy}")
    if failed := summary.counts["error"]:
        kinds = summary.scored["error"].drop_nulls().unique().sort()
        yield Notice("query-errors", f"{count(failed, 'request')} failed, scored as 0: {some(kinds)}")
