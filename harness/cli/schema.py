"""The command that describes the suite file to an editor."""

import sys

from click import command

from harness.cli.streams import emit


@command()
def schema() -> None:
    """Print the suite file's JSON Schema, for an editor.

    Save it as suites/suite.schema.json, and start each suite with this line:

    \b
    # yaml-language-server: $schema=suite.schema.json
    """
    from harness.suite.json_schema import suite_schema

    emit(f"{suite_schema()}\n", sys.stdout, "utf-8")
