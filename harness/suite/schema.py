"""What a suite file may say. Unknown keys and wrong types are errors."""

from dataclasses import replace
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator, model_validator

from harness.errors import InputError
from harness.scoring.measures import MAX_K, parse_measures
from harness.traces.reading import Reading, SpanMapping

LATENCY = "latency_p95_ms"

Count = Annotated[int, Field(ge=1, le=MAX_K)]
Name = Annotated[str, Field(min_length=1)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


class PythonSettings(Strict):
    type: Literal["python"]
    target: Name = Field(description="module:name of a function search(query, k)")
    id_field: Name | None = Field(default=None, description="dotted path to each result's id")


class Bm25Settings(Strict):
    type: Literal["bm25"]
    chunk_size: Count | None = Field(
        default=None, description="most characters in a chunk; without it, whole documents"
    )
    chunk_overlap: int = Field(default=0, ge=0)
    k1: float = Field(default=1.2, ge=0)
    b: float = Field(default=0.75, ge=0, le=1)

    @model_validator(mode="after")
    def _overlap_fits(self) -> Self:
        if self.chunk_overlap and self.chunk_overlap >= (self.chunk_size or 0):
            raise ValueError("Set chunk_size larger than chunk_overlap")
        return self


RetrieverSettings = PythonSettings | Bm25Settings


class Limits(Strict):
    max_drop: float | None = Field(
        default=None, ge=0, description="largest fall from the baseline, in the metric's units"
    )
    min: float | None = None
    max: float | None = None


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
    baseline: Name | None = Field(default=None, description="by default, in reports/baselines/")
    metrics: MetricLimits = {}
    tags: dict[str, MetricLimits] = Field(default={}, description="limits on the queries that have a tag")
    must_pass: list[Name] = Field(default=[], description="tags whose queries must each have a hit")
    max_lost: int | None = Field(
        default=None, ge=0, description="most queries that had a hit and now have none"
    )
    max_errors: int = Field(default=0, ge=0)
    min_paired: float = Field(
        default=0.5,
        ge=0,
        description="for traces: the share of queries that both sides must have; above 1, their number",
    )
    on_inconclusive: Literal["block", "pass"] = "block"

    @field_validator("must_pass", mode="before")
    @classmethod
    def _listed_tags(cls, given: object) -> object:
        return [given] if isinstance(given, str) else given


class SpanSettings(Strict):
    span: Name = Field(description="the span's name, in which * stands for anything")
    documents: Name = Field(description="the attribute that holds the ranked list")
    query: Name | None = None
    top_k: Name | None = None


class TraceSettings(Strict):
    id_field: Name | None = Field(default=None, description="dotted path to each document's id")
    query_id: Name | None = Field(default=None, description="the attribute that names a request's query")
    retriever: SpanSettings | None = None
    reranker: SpanSettings | None = None

    def applied_to(self, reading: Reading) -> Reading:
        stages = (("retriever", self.retriever), ("reranker", self.reranker))
        mappings = tuple(SpanMapping(role, **stage.model_dump()) for role, stage in stages if stage)  # type: ignore[arg-type]
        return replace(
            reading,
            id_field=reading.id_field or self.id_field,
            query_id=self.query_id or reading.query_id,
            mappings=mappings or reading.mappings,
        )


class SuiteFile(Strict):
    version: Literal[1] = 1
    name: Name | None = None
    k: Count | None = Field(default=None, description="chunks that the pipeline puts in its prompt")
    depth: Count | None = Field(
        default=None, description="results to ask for in a second call, for cutoffs above k"
    )
    labels: Name
    queries: Name | None = None
    corpus: Name | None = None
    corpus_size: int | None = Field(default=None, ge=1)
    rubric: str | None = None
    min_grade: float = Field(default=1, ge=0)
    min_coverage: float = Field(default=0.8, gt=0, le=1)
    metrics: list[str] = Field(default=[], description="what to report when the command names no metric")
    retriever: RetrieverSettings | None = Field(default=None, discriminator="type")
    gate: GateSettings = GateSettings()
    traces: TraceSettings = TraceSettings()

    @field_validator("gate", "traces", mode="before")
    @classmethod
    def _blank_section(cls, given: object) -> object:
        return {} if given is None else given

    @field_validator("retriever", mode="before")
    @classmethod
    def _short_retriever(cls, given: object) -> object:
        if isinstance(given, str):
            return {"type": "python", "target": given} if ":" in given else {"type": given}
        return given

    @field_validator("metrics", mode="before")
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
