"""Fills the templates. They escape all text, and the page's policy lets only its own script run."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from harness.phrases import printable
from harness.report.html.view import View
from harness.report.page import Page
from harness.scoring.causes import CAUSES

# A longer table or list is of no use to a reader, and the JSON report has it all.
_MOST_ROWS = 400


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    templates.filters["kind"] = lambda block: type(block).__name__
    templates.globals |= {"causes": CAUSES, "most_rows": _MOST_ROWS, "asset": _asset}
    return templates


def _asset(name: str) -> Markup:
    return Markup((files(__package__) / "templates" / name).read_text(encoding="utf-8"))


def render(view: View) -> str:
    digest = b64encode(sha256(_asset("table.js").encode()).digest()).decode()
    return _templates().get_template("report.html").render(view=view, script_digest=digest) + "\n"


def for_notebook(page: Page, *, has_more: bool) -> str:
    """A fragment with no script, which shows in an untrusted notebook and takes on its theme."""
    return _templates().get_template("notebook.html").render(page=page, has_more=has_more)
