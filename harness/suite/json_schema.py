"""The suite file's JSON Schema, for editors. It comes from the models that read a suite."""

import json

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from harness.suite.retriever_schema import BUILT_IN, IMPLIED_TYPES
from harness.suite.schema import SuiteFile


class _ForEditors(GenerateJsonSchema):
    schema_dialect = "http://json-schema.org/draft-07/schema#"  # The one that editors know best.

    def field_title_should_be_set(self, schema: object) -> bool:
        return False  # It would only repeat the key.

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        """An editor offers a default as the value to type, so only plain ones are worth giving."""
        if isinstance(schema.get("default"), str | int | float):
            return super().default_schema(schema)
        return self.generate_inner(schema["schema"])


def suite_schema() -> str:
    schema = SuiteFile.model_json_schema(schema_generator=_ForEditors)
    for model in schema["$defs"].values():
        if kind := model["properties"].get("type"):
            kind["description"] = "the kind of retriever"
            if IMPLIED_TYPES.keys() & model["required"]:
                model["required"].remove("type")
    # A plugin takes any key, so it would otherwise excuse a typo in a built-in retriever.
    schema["$defs"]["PluginSettings"]["properties"]["type"]["not"] = {"enum": list(BUILT_IN)}
    schema["patternProperties"] = {"^x-": {"description": "ignored: a place for anchors"}}
    head = {"$schema": _ForEditors.schema_dialect, "title": "A retrieval-harness suite"}
    return json.dumps(head | schema | head, indent=2)
