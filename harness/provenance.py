"""Who made a label, as its `source` says. A label with no source counts as a person's."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import polars as pl

from harness.errors import Notice
from harness.phrases import brief, count, some

UNMEASURED = "Agreement with people is not measured."

# The tools write `model:NAME`; people write `LLM` or the model's own name.
_MODEL = (
    r"(?i)(^|[^a-z])(model|llm|synthetic|generated|cross.encoder|chatgpt|gpt|claude.(\d|opus|sonnet|haiku)"
    r"|gemini|llama|mistral|qwen)([^a-z]|$)"
)
# `human, after gpt-4o` is a person's.
_PERSON = r"(?i)^(person|human|manual)"


def model_source(name: str) -> str:
    return f"model:{name}"


def is_from_model(column: str = "source") -> pl.Expr:
    source = pl.col(column).cast(pl.String)
    return (source.str.contains(_MODEL) & ~source.str.contains(_PERSON)).fill_null(False)


@dataclass(frozen=True)
class Measured:
    """How far one model's labels agreed with people's."""

    kappa: float
    interval: tuple[float, float] | None
    # On relevant or not, where the model's labels are relevant from `min_grade`.
    binary_kappa: float | None
    min_grade: float
    pairs: int
    queries: int
    against: str

    def __str__(self) -> str:
        interval = " (95%: {:z.2f} to {:z.2f})".format(*self.interval) if self.interval else ""
        text = f"kappa {self.kappa:z.2f}{interval} on {count(self.pairs, 'pair')}"
        if self.binary_kappa in (None, self.kappa):
            return text
        return f"{text}, and {self.binary_kappa:z.2f} split at grade {self.min_grade:g}"


def note_on_models(labels: pl.DataFrame, measured: Mapping[str, Measured]) -> Iterator[Notice]:
    """`labels` has a `source`. An agreement is quoted only for the very source that was measured."""
    if labels["source"].null_count() == labels.height:
        return
    models = labels.group_by("source").len().filter(is_from_model()).sort("source")
    if models.is_empty():
        return
    sentences = [f"Model-labelled: {models['len'].sum():,} of {count(labels.height, 'label')}."]
    sentences += [
        f"{brief(source)} against people ({measured[source].against}): {measured[source]}."
        for source in models["source"]
        if source in measured
    ]
    if others := [source for source in models["source"] if source not in measured]:
        sentences.append(f"It is not measured for {some(others)}." if sentences[1:] else UNMEASURED)
    yield Notice("model-labels", " ".join(sentences))
