"""What a suite file may say. Unknown keys and wrong types are errors."""

from dataclasses import replace
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, field_validator

from harness.errors import InputError
from harness.scoring.measures import parse_measures
from harness.suite.retriever_schema import Count, Name, RetrieverSettings, Strict, spelled_out
from harness.traces.reading import Reading, SpanMapping

LATENCY = "latency_p95_ms"


class Limits(Strict):
    max_drop: float | None = Field(
        default=None, ge=0, description="largest fall from the baseline, in the metric's units"
    )
    min: float | None = Field(default=None, description="lowest mean that passes")
    max: float | None = Field(default=None, description="highest mean that passes")


def _known_metric(spelling: str) -> str:
    try:
        parse_measures([spelling] * (spelling != LATENCY))
    except InputError as error:
        latency = f"Latency is {LATENCY}. " * ("latency" in spelling.lower() or "p95" in spelling)
        raise ValueError(latency or error.hint) from None
    return spelling


def _limits_fit(metrics: dict[str, Limits | None]) -> dict[str, Limits | None]:
    for spelling, limits in metrics.items():
        is_cost = spelling == LATENCY or any(
            measure.metric.name in {"repeats", "context_chars"} for measure in parse_measures([spelling])
        )
        if limits and is_cost and limits.max_drop is not None:
            raise ValueError(f"A fall in {spelling} is no harm; limit it with max")
        if limits and limits.min is not None and limits.max is not None and limits.min > limits.max:
            raise ValueError(f"The min of {spelling} is above its max")
    return metrics


MetricLimits = Annotated[
    dict[Annotated[str, AfterValidator(_known_metric)], Limits | None], AfterValidator(_limits_fit)
]


class GateSettings(Strict):
    baseline: Name | None = Field(
        default=None, description="the file that accept writes; by default, in reports/baselines/"
    )
    metrics: MetricLimits = Field(
        default={}, description="limits by metric, such as recall@k or latency_p95_ms"
    )
    tags: dict[str, MetricLimits] = Field(default={}, description="limits on the queries that have a tag")
    must_pass: list[Name] = Field(default=[], description="tags whose queries must each have a hit")
    max_lost: int | None = Field(
        default=None, ge=0, description="most queries that had a hit and now have none"
    )
    max_errors: int = Field(default=0, ge=0, description="most queries that may fail; each still scores 0")
    min_paired: float = Field(
        default=0.5,
        ge=0,
        description="for traces: the share of queries that both sides must have; above 1, their number",
    )
    on_inconclusive: Literal["block", "pass"] = Field(
        default="block", description="what to do with a fall that could be chance"
    )

    @field_validator("must_pass", mode="before", json_schema_input_type=list[Name] | Name)
    @classmethod
    def _listed_tags(cls, given: object) -> object:
        return [given] if isinstance(given, str) else given


class SpanSettings(Strict):
    span: Name = Field(description="the span's name, in which * stands for anything")
    documents: Name = Field(description="the attribute that holds the ranked list")
    query: Name | None = Field(default=None, description="the attribute that holds the query's text")
    top_k: Name | None = Field(default=None, description="the attribute that holds k")


class TraceSettings(Strict):
    id_field: Name | None = Field(default=None, description="dotted path to each document's id")
    doc_id_field: Name | None = Field(default=None, description="dotted path to each document's parent")
    query_id: Name | None = Field(default=None, description="the attribute that names a request's query")
    retriever: SpanSettings | None = Field(default=None, description="your own span for a retrieval")
    reranker: SpanSettings | None = Field(default=None, description="your own span for a reranking")

    def applied_to(self, reading: Reading) -> Reading:
        stages = (("retriever", self.retriever), ("reranker", self.reranker))
        mappings = tuple(SpanMapping(role, **stage.model_dump()) for role, stage in stages if stage)  # type: ignore[arg-type]
        return replace(
            reading,
            id_field=reading.id_field or self.id_field,
            doc_id_field=self.doc_id_field or reading.doc_id_field,
            query_id=self.query_id or reading.query_id,
            mappings=mappings or reading.mappings,
        )


class SuiteFile(Strict):
    version: Literal[1] = Field(default=1, description="the format of this file")
    name: Name | None = Field(default=None, description="shown in reports; by default, the file's name")
    k: Count | None = Field(default=None, description="chunks that the pipeline puts in its prompt")
    depth: Count | None = Field(
        default=None, description="results to ask for in a second call, for cutoffs above k"
    )
    labels: Name = Field(description="a labels file or a BEIR folder; paths start from this file's folder")
    queries: Name | None = Field(
        default=None, description="a file of the queries' text and tags, unless the labels carry them"
    )
    corpus: Name | None = Field(
        default=None, description="the documents, for the built-in retrievers, quotes, lift and check"
    )
    corpus_size: int | None = Field(
        default=None, ge=1, description="the number of documents, for lift without a corpus"
    )
    rubric: str | None = Field(default=None, description="what relevant means, for whoever labels")
    min_grade: float = Field(default=1, ge=0, description="the lowest grade that is relevant")
    min_coverage: float = Field(
        default=0.8, gt=0, le=1, description="the share of a quote that results must hold"
    )
    metrics: list[str] = Field(default=[], description="what to report when the command names no metric")
    retriever: RetrieverSettings | None = Field(
        default=None, description="what to replay; not needed to score saved results"
    )
    gate: GateSettings = Field(default=GateSettings(), description="the rules for pull requests")
    traces: TraceSettings = Field(
        default=TraceSettings(), description="where your spans keep their queries, lists and ids"
    )

    @field_validator("gate", mode="before", json_schema_input_type=GateSettings | None)
    @classmethod
    def _blank_gate(cls, given: object) -> object:
        return {} if given is None else given

    @field_validator("traces", mode="before", json_schema_input_type=TraceSettings | None)
    @classmethod
    def _blank_traces(cls, given: object) -> object:
        return {} if given is None else given

    @field_validator("retriever", mode="before", json_schema_input_type=RetrieverSettings | Name | None)
    @classmethod
    def _short_retriever(cls, given: object) -> object:
        return spelled_out(given)

    @field_validator("metrics", mode="before", json_schema_input_type=list[str | int] | str | None)
    @classmethod
    def _listed_metrics(cls, given: object) -> object:
        # YAML splits [recall@1,5] at the comma, and parse_measures would join it again.
        return [",".join(map(str, given))] if given and isinstance(given, list) else [given] if given else []

    @field_validator("metrics")
    @classmethod
    def _known_metrics(cls, spellings: list[str]) -> list[str]:
        try:
            parse_measures(spellings)
        except InputError as error:
            raise ValueError(f"{error.message.capitalize()}. {error.hint}") from None
        return spellings
