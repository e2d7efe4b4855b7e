"""Who made a label, as its `source` says. A label with no source counts as a person's."""

import polars as pl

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
