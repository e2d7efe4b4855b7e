"""A local cross-encoder as the judge. It reads no rubric, and says only yes or no."""

from collections.abc import Sequence
from math import isfinite
from pathlib import Path

from harness.errors import InputError
from harness.labelling.judges import Judge, Pair, Task
from harness.phrases import brief, count
from harness.retrievers import Failure, Retriever
from harness.retrievers.dense import load_model

MODEL = "cross-encoder/ms-marco-MiniLM-L6-v2"
# The middle of the model's own scale. It is fitted to no labels.
THRESHOLD = 0.5
_BATCH = 16


def build(name: str | None, threshold: float | None, task: Task) -> Judge:
    name, threshold = name or MODEL, THRESHOLD if threshold is None else threshold
    if not 0 < threshold < 1:
        raise InputError(f"the threshold is {threshold:g}", hint="Give a number between 0 and 1.")
    model = load_model(name, "CrossEncoder", "the cross-encoder judge", "judge")
    kinds = model.config.architectures or []
    # Any other model would be given a scoring layer of random weights.
    if model.num_labels != 1 or not any(kind.endswith(("Classification", "CausalLM")) for kind in kinds):
        raise InputError(f"{brief(name)} is no reranker", hint=f"Name one with a single score, like {MODEL}.")

    def predict(pairs: list[Pair], _: int) -> list[float]:
        # Some models give logits unless they are told.
        scores = model.predict(pairs, activation_fn=lambda logits: logits.sigmoid(), show_progress_bar=False)
        return list(map(float, scores))

    def read(scores: list[float]) -> list[float]:
        if not all(map(isfinite, scores)):
            raise Failure("the model's score is not a number")
        return [task.grade_for(is_relevant=score >= threshold) for score in scores]

    def remarks(pairs: Sequence[Pair]) -> list[str]:
        limit, (no, yes) = model.tokenizer.model_max_length, read([0, 1])
        long = [pair for pair in pairs if len("".join(pair).encode()) > limit - 4]
        cut = sum(len(model.tokenizer(*pair, verbose=False)["input_ids"]) > limit for pair in long)
        return [
            f"A cross-encoder reads no rubric. It gives {yes:g} from a score of {threshold:g}, else {no:g}.",
            *[f"It reads {limit} tokens, so it misses the end of {count(cut, 'passage')}."] * bool(cut),
        ]

    # A model in a folder may be trained again under the same name.
    files = sorted((str(file.resolve()), file.stat().st_mtime_ns) for file in Path(name).glob("*.*"))
    identity = ("cross-encoder", name, files, threshold, read([0, 1]))
    shown = Path(name).resolve().name if files else name
    return Judge(Retriever(shown, predict, _BATCH), read, identity, remarks=remarks)
