"""The README and the manual do what they say. The rules for a page are in docs/contributing.md."""

import inspect
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest
import yaml
from conftest import ROOT
from jsonschema import Draft7Validator
from pages import Page
from server import serving

import harness
from harness.cli.commands import app
from harness.scoring.metrics import METRICS
from harness.starter import copy_example
from harness.suite.schema import SuiteFile

PAGES = {
    path.relative_to(ROOT).as_posix(): Page(path)
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
SCHEMA = json.loads((ROOT / "suites/suite.schema.json").read_text())
RUNNABLE = {"sh", "python"}
# What a reader types into `labels review`.
KEYS = "yn" * 10 + "q"
each_page = pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)


def runs():
    """A page with heavy blocks runs twice: without them, and whole."""
    for name, page in PAGES.items():
        marks = {block.mark for block in page.blocks if block.language in RUNNABLE}
        if None in marks:
            yield pytest.param(page, {None}, id=name)
        if "heavy" in marks:
            yield pytest.param(page, {None, "heavy"}, id=f"{name}, whole", marks=pytest.mark.heavy)


def stand_in(request):
    """Answers for whatever a page has at localhost: a chat model, an OTLP collector or a retriever."""
    if request.path.endswith("/chat/completions"):
        grade = len(request.content) % 2
        return {"choices": [{"message": {"content": f'{{"grade": {grade}}}'}, "finish_reason": "stop"}]}
    return b"" if request.path.endswith("/v1/traces") else {"results": ["plans", "billing"]}


def as_shell(block):
    if block.file:
        return f"mkdir -p {Path(block.file).parent}\ncat > {block.file} <<'BLOCK'\n{block.text}BLOCK\n"
    if block.language == "python":
        return f"python - <<'BLOCK'\n{block.text}BLOCK\n"
    return re.sub(r"(?m) # exits ([1-9])\b.*", r" && exit 99 || test $? = \1", block.text)


def shows(excerpt, output):
    """White space is ignored, and `...` stands for anything."""
    parts = "".join(excerpt.split()).split("...")
    return re.search(".*?".join(map(re.escape, parts)), "".join(output.split())) is not None


def run_page(page, marks, outputs):
    """Runs the blocks in one shell, as a reader would paste them, and checks the output that is shown."""
    steps = [
        block for block in page.blocks if block.mark in marks and (block.language in RUNNABLE or block.file)
    ]
    folder = shlex.quote(str(outputs))
    script = "".join(f"{{\n{as_shell(step)}}} <<< {KEYS} > {folder}/{step.line} 2>&1\n" for step in steps)
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "COLUMNS": "120",
        "MPLCONFIGDIR": str(outputs.parent / "matplotlib"),  # Pages share its slow list of fonts.
        "GIT_CONFIG_GLOBAL": os.devnull,
        **{f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")},
        "HAYSTACK_TELEMETRY_ENABLED": "False",
        "HF_HUB_DISABLE_TELEMETRY": "1",
    }
    with serving(stand_in) as (url, _):
        script = re.sub(r"http://localhost:\d+", url, script)
        code = subprocess.call(["bash", "-eo", "pipefail", "-c", script], env=environment)
    printed = {int(file.name): file.read_text() for file in outputs.iterdir()}
    last = max(printed)
    assert code == 0, f"{page.path}:{last}: an exit code is not as shown\n{printed[last]}"
    output = None
    for block in page.blocks:
        if block.language in RUNNABLE:
            output = printed.get(block.line)
        elif block.language == "text" and block.mark in marks and output is not None:
            assert shows(block.text, output), f"{page.path}:{block.line}: the output is\n{output}"


@pytest.mark.parametrize(("page", "marks"), list(runs()))
def test_examples_run_and_print_what_is_shown(page, marks, write, tmp_path_factory):
    copy_example(Path())
    run_page(page, marks, tmp_path_factory.mktemp("outputs"))


@pytest.mark.parametrize(
    "fault",
    [
        "```sh\nfalse\ntrue\n```",
        "```sh\ntrue  # exits 1\n```",
        "```sh\nsh -c 'exit 2'  # exits 1\n```",
        "```python\nassert 1 == 2\n```",
        "```sh\necho recall 0.5\n```\n```text\nrecall 0.6\n```",
        "<!-- not run: -->\n```sh\nfalse\n```",
    ],
)
def test_a_wrong_page_is_caught(fault, write, tmp_path_factory):
    page = Page(Path(write("page.md", f"# Title\n\n{fault}\n")))
    with pytest.raises(AssertionError, match=r"page\.md:\d"):
        run_page(page, {None}, tmp_path_factory.mktemp("outputs"))


def command_of(words):
    """The command that these words name, and the rest of them."""
    command = app
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        command = command.get_command(click.Context(command), words[0])
        assert command, f"there is no command {words[0]}"
        words = words[1:]
    return command, words


@each_page
def test_what_is_not_run_still_parses(page):
    for block in page.blocks:
        assert block.language, f"line {block.line}: name the block's language, so that it is checked"
        if block.language == "python":
            compile(block.text, f"{page.path}:{block.line}", "exec")
        elif block.language == "json":
            json.loads(block.text)
        elif block.language == "yaml" or (block.language == "sh" and block.mark):
            calls = re.findall(r"(?m)^\s*(?:- |uv run )?harness ([^|>\n]*)", block.text.replace("\\\n", " "))
            for call in calls:
                command, arguments = command_of(shlex.split(call, comments=True))
                command.make_context(call, arguments)
    for span in page.code_spans:
        if span.startswith("harness "):
            command, words = command_of(span.split()[1:])
            known = {name for each in command.get_params(click.Context(command)) for name in each.opts}
            assert {word for word in words if re.fullmatch(r"--?[a-z][\w-]*", word)} <= known, span


@each_page
def test_suites_fit_the_schema(page):
    for block in page.blocks:
        if block.language == "yaml" and (block.file or "suites/").startswith("suites/"):
            suite = {"labels": "labels.csv"} | yaml.safe_load(block.text)
            Draft7Validator(SCHEMA).validate(suite)
            SuiteFile.model_validate(suite)


@each_page
def test_links_lead_somewhere(page):
    def is_broken(link):
        name, _, anchor = link.partition("#")
        target = page.path.parent / name if name else page.path
        return not target.exists() or (anchor and anchor not in Page(target).anchors)

    assert list(filter(is_broken, page.links)) == []


def test_the_index_lists_every_page():
    listed = {link.partition("#")[0] for link in PAGES["docs/README.md"].links}
    assert {path.name for path in ROOT.glob("docs/*.md")} - listed == {"README.md"}


def unmentioned(names, *pages):
    code = " ".join(span for page in pages for span in PAGES[f"docs/{page}.md"].code_spans)
    return set(names) - set(re.findall(r"\w+", code))


def test_the_reference_is_complete():
    keys = [key for model in (SCHEMA, *SCHEMA["$defs"].values()) for key in model["properties"]]
    assert unmentioned(keys, "suites", "retrievers", "rules", "traces") == set()
    assert unmentioned(METRICS, "metrics") == set()
    functions = filter(inspect.isfunction, (getattr(harness, name) for name in harness.__all__))
    keywords = [name for function in functions for name in inspect.signature(function).parameters]
    assert unmentioned([*harness.__all__, *keywords], "python") == set()
