"""The built-in dense retriever: exact cosine search over the suite's corpus, with sentence-transformers."""

import sys
from contextlib import suppress
from functools import cache
from hashlib import sha256
from io import BytesIO
from typing import Any

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from harness.errors import InputError, Notice
from harness.formats.output import cache_folder, write_whole
from harness.labels import Labels
from harness.phrases import brief, count
from harness.retrievers import Retriever
from harness.retrievers.chunks import Chunks, named
from harness.retrievers.function import describe_failure
from harness.suite.retriever_schema import DenseSettings


@cache
def load_model(name: str, kind: str, user: str, extra: str) -> Any:
    """`kind` is a class of sentence-transformers, which `extra` installs for `user`."""
    try:
        import sentence_transformers
    except ModuleNotFoundError:
        raise InputError(
            f"{user} is not installed", hint=f"Run: pip install 'retrieval-harness[{extra}]'"
        ) from None
    try:
        return getattr(sentence_transformers, kind)(name)
    except Exception as error:
        raise InputError(
            f"cannot load the model {brief(name)}: {describe_failure(error)[:300]}",
            hint="Name a sentence-transformers model on Hugging Face, or a folder that holds one.",
        ) from None


def build(corpus: pl.DataFrame, settings: DenseSettings, labels: Labels) -> Retriever:
    model = load_model(settings.model, "SentenceTransformer", "the dense retriever", "dense")
    chunks = Chunks.of(corpus, settings)
    vectors = _embedded(model, chunks.texts, settings)

    def search(query: str, k: int) -> list[dict[str, Any]]:
        vector = model.encode_query(
            query, prompt=settings.query_prefix, normalize_embeddings=True, show_progress_bar=False
        )
        return chunks.best(vectors @ vector, k, above=-np.inf)

    name = named(settings.model.rstrip("/").rpartition("/")[2], settings)
    return Retriever(
        name, search, notices=(*chunks.absent(labels, chunks.texts), *_cut_off(model, chunks.texts))
    )


def _embedded(model: Any, texts: list[str], settings: DenseSettings) -> NDArray[np.float32]:
    """They are kept on disk. One is worked out afresh, in case the model has changed under its name."""

    def embed(some: list[str]) -> NDArray[np.float32]:
        show = len(some) > 100 and sys.stderr.isatty()
        return np.asarray(
            model.encode_document(
                some, prompt=settings.text_prefix, normalize_embeddings=True, show_progress_bar=show
            )
        )

    key = sha256(msgspec.json.encode([settings.model, settings.text_prefix, texts])).hexdigest()[:32]
    path = cache_folder() / f"vectors-{key}.npy"
    with suppress(OSError, ValueError, EOFError):
        kept: NDArray[np.float32] = np.load(path)
        if np.allclose(kept[:1], embed(texts[:1]), atol=1e-4):
            return kept
    vectors, stored = embed(texts), BytesIO()
    np.save(stored, vectors)
    with suppress(InputError):  # A cache is no reason to fail.
        write_whole(path, stored.getvalue())
    return vectors


def _cut_off(model: Any, texts: list[str]) -> tuple[Notice, ...]:
    limit = model.max_seq_length or np.inf
    long = [text for text in texts if len(text.encode()) > limit - 2]
    cut = sum(len(ids) > limit for ids in model.tokenizer(long, verbose=False)["input_ids"]) if long else 0
    message = (
        f"The model reads {limit} tokens, so it misses the end of {count(cut, 'text')}. Lower chunk_size."
    )
    return (Notice("texts-cut-off", message),) if cut else ()
