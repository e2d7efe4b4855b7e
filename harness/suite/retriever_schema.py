"""What a suite may say under `retriever`."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag, model_validator

from harness import limits

ENTRY_POINTS = "retrieval_harness.retrievers"
# These change how fast a replay goes, and not what it returns.
PACE = {"concurrency", "timeout", "rate", "retries"}

Count = Annotated[int, Field(ge=1, le=limits.K)]
Name = Annotated[str, Field(min_length=1)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False, defer_build=True)


class Paced(Strict):
    concurrency: int | None = Field(default=None, ge=1, le=1024, description="most queries under way at once")
    timeout: float = Field(default=60, gt=0, le=10**6, description="seconds for one call")
    rate: float | None = Field(default=None, ge=0.001, description="most calls a second")
    retries: int = Field(
        default=3, ge=0, le=20, description="further tries after a 429, a 5xx or a lost connection"
    )


class Outside(Paced):
    """A retriever whose results have a shape of their own."""

    id_field: Name | None = Field(default=None, description="dotted path to each result's id")
    doc_id_field: Name | None = Field(
        default=None, description="dotted path to each result's parent document"
    )
    text_field: Name | None = Field(default=None, description="dotted path to each result's text")


class PythonSettings(Outside):
    type: Literal["python", "langchain", "llamaindex", "haystack"]
    target: Name = Field(description="module:name of a function, a factory, or a framework's retriever")
    args: dict[str, Any] = Field(default={}, description="keyword arguments for it")
    batch_size: Count | None = Field(default=None, description="for a function that takes a list of queries")


class HttpSettings(Outside):
    type: Literal["http"]
    url: Name = Field(description="{query}, {k} and ${VARIABLE} are filled in, here and in params and body")
    method: Literal["GET", "POST", "PUT"] | None = Field(default=None, description="POST if there is a body")
    params: dict[str, Any] = Field(default={}, description="the URL's query string")
    body: Any = Field(default=None, description="sent as JSON")
    headers: dict[str, str] = Field(default={}, description="${NAME} is an environment variable")
    hits: str | None = Field(default=None, description="dotted path to the list of results in the reply")
    embed: Name | None = Field(
        default=None, description="module:name of a function from a query to its {vector}"
    )


class CommandSettings(Outside):
    type: Literal["command"]
    command: Name | Annotated[list[str | int | float], Field(min_length=1)] = Field(
        description="a program that answers each line of JSON with one; run with no shell"
    )


class Chunked(Paced):
    chunk_size: Count | None = Field(
        default=None, description="most characters in a chunk; without it, whole documents"
    )
    chunk_overlap: int = Field(
        default=0, ge=0, description="most characters that a chunk shares with the one before"
    )

    @model_validator(mode="after")
    def _overlap_fits(self) -> Self:
        if self.chunk_overlap and self.chunk_overlap >= (self.chunk_size or 0):
            raise ValueError("Set chunk_size larger than chunk_overlap")
        return self


class Bm25Settings(Chunked):
    type: Literal["bm25"]
    k1: float = Field(default=1.2, ge=0, description="how far a repeated word adds to the score")
    b: float = Field(default=0.75, ge=0, le=1, description="how far a long chunk is marked down")


class DenseSettings(Chunked):
    type: Literal["dense"]
    model: Name = Field(
        default="sentence-transformers/all-MiniLM-L6-v2", description="on Hugging Face, or a folder"
    )
    query_prefix: str | None = Field(
        default=None, description="put before each query, for models that need it"
    )
    text_prefix: str | None = Field(
        default=None, description="put before each chunk, for models that need it"
    )


class PluginSettings(Outside):
    """Its other keys go to the plugin."""

    model_config = ConfigDict(extra="allow")
    type: str


# A retriever with one of these keys needs no `type`.
IMPLIED_TYPES = {"target": "python", "url": "http", "command": "command"}
BUILT_IN = {
    name: get_args(model.model_fields["type"].annotation)[0]
    for model in (PythonSettings, HttpSettings, CommandSettings, Bm25Settings, DenseSettings)
    for name in get_args(model.model_fields["type"].annotation)
}


def plugins() -> dict[str, Any]:
    from importlib.metadata import entry_points

    return {point.name: point for point in entry_points(group=ENTRY_POINTS)}


def spelled_out(given: object) -> object:
    """A bare target, URL or type stands for its settings, and `type` may go unsaid where a key implies it."""
    if isinstance(given, str):
        given = {"url" if "://" in given else "target" if ":" in given else "type": given}
    if not isinstance(given, dict):
        return given
    implied = [kind for key, kind in IMPLIED_TYPES.items() if key in given]
    given = {"type": implied[0]} | given if implied else given
    if "type" in given and (
        not isinstance(kind := given["type"], str) or (kind not in BUILT_IN and kind not in plugins())
    ):
        raise ValueError(f"The type is one of {', '.join(map(repr, [*BUILT_IN, *plugins()]))}")
    return given


def _tag(given: Any) -> str | None:
    kind = given.get("type") if isinstance(given, dict) else getattr(given, "type", None)
    return None if kind is None else BUILT_IN.get(kind, "plugin")


RetrieverSettings = Annotated[
    Annotated[PythonSettings, Tag("python")]
    | Annotated[HttpSettings, Tag("http")]
    | Annotated[CommandSettings, Tag("command")]
    | Annotated[Bm25Settings, Tag("bm25")]
    | Annotated[DenseSettings, Tag("dense")]
    | Annotated[PluginSettings, Tag("plugin")],
    Discriminator(_tag),
]
