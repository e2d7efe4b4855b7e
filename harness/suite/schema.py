"""What a suite file may say. Unknown keys and wrong types are errors."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from harness.errors import InputError
from harness.scoring.measures import MAX_K, parse_measures

Count = Annotated[int, Field(ge=1, le=MAX_K)]
Name = Annotated[str, Field(min_length=1)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


class PythonSettings(Strict):
    type: Literal["python"]
    target: Name = Field(description="module:name of a function search(query, k)")
    id_field: Name | None = Field(None, description="dotted path to each result's id")


class Bm25Settings(Strict):
    type: Literal["bm25"]
    chunk_size: Count | None = Field(
        None, description="most characters in a chunk; without it, whole documents"
    )
    chunk_overlap: int = Field(0, ge=0)
    k1: float = Field(1.2, ge=0)
    b: float = Field(0.75, ge=0, le=1)

    @model_validator(mode="after")
    def _overlap_fits(self) -> Self:
        if self.chunk_overlap and self.chunk_overlap >= (self.chunk_size or 0):
            raise ValueError("Set chunk_size larger than chunk_overlap")
        return self


RetrieverSettings = PythonSettings | Bm25Settings


class SuiteFile(Strict):
    version: Literal[1] = 1
    name: Name | None = None
    k: Count | None = Field(None, description="chunks that the pipeline puts in its prompt")
    depth: Count | None = Field(None, description="results to ask for in a second call, for cutoffs above k")
    labels: Name
    queries: Name | None = None
    corpus: Name | None = None
    corpus_size: int | None = Field(None, ge=1)
    rubric: str | None = None
    min_grade: float = Field(1, ge=0)
    min_coverage: float = Field(0.8, gt=0, le=1)
    metrics: list[str] = Field([], description="what to report when the command names no metric")
    retriever: RetrieverSettings | None = Field(None, discriminator="type")
    gate: dict[str, Any] | None = Field(None, description="reserved for the pull-request gate")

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
