"""`run`: once, several times, or for each combination of some settings."""

import re
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from itertools import product
from math import prod
from typing import Any

from harness.chunk_ids import BUILT_IN
from harness.errors import InputError
from harness.jobs.options import Options
from harness.jobs.replaying import Candidate, Setup, changed
from harness.jobs.scoring import Scorer, for_suite
from harness.phrases import brief, did_you_mean, some
from harness.runs import Run
from harness.scoring.calculate import NoSize
from harness.scoring.measures import parse_measures
from harness.scoring.scores import Scores
from harness.suite.retriever_schema import Chunked, PluginSettings, PythonSettings, RetrieverSettings
from harness.suite.suite import Suite
from harness.suite.yaml_file import read_value
from harness.variation import Repeats, Sweep, Variant

_MOST_VARIANTS = 200


def run(
    suite: Suite, candidate: Candidate, options: Options, repeat: int = 1
) -> tuple[Scores, Repeats | None]:
    """The first run's scores, and how the others differ."""
    scorer = for_suite(suite, options)
    runs = candidate.replay(suite, [Setup(candidate.settings(suite), scorer, suite.file.depth)] * repeat)
    scores = list(map(scorer.score, runs))
    return scores[0], Repeats.of(scores) if repeat > 1 else None


def parse_choices(given: Sequence[str]) -> dict[str, list[Any]]:
    choices: dict[str, list[Any]] = {}
    for text in given:
        name, _, values = map(str.strip, text.partition("="))
        if not (name and values.strip(", ")):
            raise InputError(
                f"{brief(text)} gives no values to try", hint="Write it like chunk_size=200,500,1000."
            )
        listed = choices.setdefault(name.removeprefix("retriever.").replace("-", "_"), [])
        for value in (read_value(each.strip()) for each in values.split(",") if each.strip()):
            listed += [value] * (value not in listed)
    return choices


def sweep(
    suite: Suite, candidate: Candidate, options: Options, choices: Mapping[str, Sequence[Any]]
) -> Sweep:
    if candidate.how.save or candidate.how.spans:
        raise InputError("--save and --spans are for one run", hint="Leave them out, or leave out --vary.")
    if (size := prod(map(len, choices.values()))) > _MOST_VARIANTS:
        raise InputError(f"that makes {size:,} runs", hint=f"The most is {_MOST_VARIANTS}.")
    scorer, base = for_suite(suite, options), candidate.settings(suite)
    if isinstance(base, Chunked) and not choices.keys().isdisjoint({"chunk_size", "chunk_overlap"}):
        _refuse_chunk_labels(suite)
    # k varies fastest, so that one index serves all of its values.
    names = sorted(choices, key=lambda name: name == "k")
    combinations = [
        dict(zip(names, values, strict=True)) for values in product(*(choices[name] for name in names))
    ]
    setups = [Setup(_retriever(base, each), _at_k(scorer, each), suite.file.depth) for each in combinations]
    [sizes] = parse_measures(["context_chars@k"])
    variants = []
    for settings, setup, replayed in zip(combinations, setups, candidate.replay(suite, setups), strict=True):
        variants.append(Variant(settings, _score(setup.scorer, replayed, [*scorer.settings.measures, sizes])))
    return Sweep(variants, [*scorer.settings.measures, sizes])


def _score(scorer: Scorer, replayed: Run, measures: list[Any]) -> Scores:
    try:
        return scorer.score(replayed, measures=measures)
    except NoSize:
        return scorer.score(replayed)


def _at_k(scorer: Scorer, settings: Mapping[str, Any]) -> Scorer:
    return (
        replace(scorer, settings=replace(scorer.settings, k=settings["k"], k_source="--vary"))
        if "k" in settings
        else scorer
    )


def _retriever(base: RetrieverSettings, settings: Mapping[str, Any]) -> RetrieverSettings:
    """A dotted name goes into a setting, like `body.params.ef`. A Python retriever's own go to its `args`."""
    known, changes = type(base).model_fields, dict[str, Any]()
    for name, value in settings.items():
        if name == "k":
            continue
        first, *inner = name.split(".")
        if first not in known and isinstance(base, PythonSettings):
            first, inner = "args", [first, *inner]
        elif (first not in known and not isinstance(base, PluginSettings)) or first == "type":
            keys = [each for each in ("k", *known) if each != "type"]
            raise InputError(
                f"the retriever has no setting {brief(first)}",
                hint=f"{did_you_mean(first, keys)}It has {', '.join(keys)}.",
            )
        holder = changes
        holder.setdefault(first, deepcopy(getattr(base, first, None)))
        *steps, last = first, *inner
        for step in steps:
            if not isinstance(holder := holder.get(step), dict):  # type: ignore[assignment]
                raise InputError(
                    f"the retriever has no setting {brief(name)}", hint="Add it to the suite first."
                )
        holder[last] = value
    return changed(base, changes)


def _refuse_chunk_labels(suite: Suite) -> None:
    """`faq#2` would name other text at each size, and still match."""
    labels, documents = suite.labels, set(suite.corpus["id"])
    ids = labels.rows["doc_id"].filter(~labels.is_quote).unique(maintain_order=True)
    if chunks := [
        each for each in ids if each not in documents and re.sub(BUILT_IN, r"\1", each) in documents
    ]:
        raise InputError(
            f"some labels name chunks, which change with their size: {some(chunks)}",
            place=labels.name,
            hint="Turn them into quotes with `harness labels import`, or label documents.",
        )
