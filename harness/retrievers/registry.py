"""Makes the retriever that a suite's settings describe. Each kind is imported only when it is used."""

from collections.abc import Callable
from typing import Any

from harness.errors import InputError
from harness.redaction import redact
from harness.retrievers import Retriever, function
from harness.retrievers.secrets import expanded, secrets_in
from harness.suite import retriever_schema as schema
from harness.suite.suite import Suite


def build(settings: schema.RetrieverSettings, suite: Suite, given: object = None) -> Retriever:
    """`given` is a Python object that stands in for the settings' target."""
    try:
        return _build(settings, suite, given)
    except InputError as error:
        error.message = redact(error.message, secrets_in(settings.model_dump()))
        raise


def _build(settings: schema.RetrieverSettings, suite: Suite, given: object) -> Retriever:
    if isinstance(settings, schema.PythonSettings):
        target = function.load(settings.target) if given is None else given
        return function.adapt(target, settings.target, expanded(settings.args), settings.batch_size)
    if isinstance(settings, schema.HttpSettings):
        from harness.retrievers import http

        return http.build(settings)
    if isinstance(settings, schema.CommandSettings):
        from harness.retrievers import command

        return command.build(settings)
    if isinstance(settings, schema.Bm25Settings):
        from harness.retrievers import bm25

        return bm25.build(suite.corpus, settings, suite.labels)
    if isinstance(settings, schema.DenseSettings):
        from harness.retrievers import dense

        return dense.build(suite.corpus, settings, suite.labels)
    return function.adapt(_from_plugin(settings), settings.type, {}, None)


def _from_plugin(settings: schema.PluginSettings) -> object:
    options = expanded(settings.model_extra or {})
    try:
        factory: Callable[..., Any] = schema.plugins()[settings.type].load()
        return factory(**options)
    except Exception as error:
        raise InputError(
            f"the plugin {settings.type} cannot make a retriever: {function.describe_failure(error)}",
            hint="Check its keys under retriever in the suite.",
        ) from error
