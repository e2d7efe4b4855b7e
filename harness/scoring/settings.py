"""The choices that decide how a run is scored."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Integral, Real
from sys import float_info

from harness import limits
from harness.errors import InputError
from harness.phrases import brief
from harness.provenance import Measured
from harness.scoring.measures import Measure


@dataclass(frozen=True)
class Settings:
    measures: list[Measure]
    k: int | None = None
    # Who set k, as the report says it: "--k", "the suite"...
    k_source: str | None = None
    min_grade: float = 1
    no_relevant: str = "skip"
    corpus_size: int | None = None
    # In traces, whether each query counts once or each request does.
    weight: str = "query"
    # By source, for the note on a model's labels.
    agreements: Mapping[str, Measured] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, value, meaning in (
            ("k", self.k, "chunks that the pipeline puts in its prompt"),
            ("corpus_size", self.corpus_size, "documents that the retriever searches"),
        ):
            if value is not None and (
                not isinstance(value, Integral) or isinstance(value, bool) or value < 1
            ):
                raise InputError(
                    f"{name} is {brief(value)}", hint=f"Give the number of {meaning}: a whole number from 1."
                )
            object.__setattr__(self, name, value and int(value))  # NumPy's integers are no `int`
        if self.k and self.k > limits.K:
            raise InputError(
                f"k is {brief(self.k)}",
                hint=f"The largest k is {limits.K:,}. A metric with no cutoff reads the whole list.",
            )
        if not isinstance(self.min_grade, Real) or not 0 <= self.min_grade <= float_info.max:
            raise InputError(
                f"min_grade is {brief(self.min_grade)}",
                hint="Give the lowest grade that is relevant, such as 1 or 2.",
            )
        object.__setattr__(self, "min_grade", float(self.min_grade))
        if self.no_relevant not in ("skip", "zero"):
            raise InputError(f"no_relevant is {brief(self.no_relevant)}", hint="Choose skip or zero.")
        if self.weight not in ("query", "traffic"):
            raise InputError(f"weight is {brief(self.weight)}", hint="Choose query or traffic.")
        if self.corpus_size is None and any(measure.metric.name == "lift" for measure in self.measures):
            raise InputError(
                "lift needs the size of the corpus", hint="Pass --corpus-size, or set corpus in the suite."
            )
