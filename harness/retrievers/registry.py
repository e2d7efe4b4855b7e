"""Makes the retriever that a suite's settings describe. Each kind is imported only when it is used."""

from collections.abc import Callable
from typing import Any

from harness.errors import InputError
from harness.retrievers import Retriever, function
from harness.suite import retriever_schema as schema
from harness.suite.suite import Suite


def build(settings: schema.RetrieverSettings, suite: Suite, given: object = None) -> Retriever:
    """`given` is a Python object that stands in for the settings' target."""
    if isinstance(settings, schema.PythonSettings):
        target = function.load(settings.target) if given is None else given
        return function.adapt(target, settings.target, settings.args, settings.batch_size)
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
    try:
        factory: Callable[..., Any] = schema.plugins()[settings.type].load()
        return factory(**(settings.model_extra or {}))
    except Exception as error:
        raise InputError(
            f"the plugin {settings.type} cannot make a retriever: {function.describe_failure(error)}",
            hint="Check its keys under retriever in the suite.",
        ) from error
