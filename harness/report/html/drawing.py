"""Draws with Matplotlib, to SVG that takes its colours and its font from the page."""

import re
from collections.abc import Callable
from io import StringIO

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

_VARIABLES = ("ink", "muted", "rule", "card", "accent", "second", "good", "bad", "faint")
# Matplotlib takes no CSS variables, so each has a colour that stands in for it.
_STAND_INS = {f"#0a0b{number:02x}": name for number, name in enumerate(_VARIABLES)}
INK, MUTED, RULE, CARD, ACCENT, SECOND, GOOD, BAD, FAINT = _STAND_INS
# The template puts the chart's own prefix here, as ids are shared by the whole page.
_ID_PREFIX = "@chart@"
# In points, which the page shows at about a pixel each.
_WIDTH, _HEIGHT, _PER_CHARACTER = 360, 210, 6.9
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "harness",
    "font.size": 11.5,
    "text.color": INK,
    "axes.edgecolor": RULE,
    "axes.labelcolor": MUTED,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "grid.color": RULE,
    "hatch.linewidth": 0.8,
    "lines.markersize": 4.5,
    "lines.linewidth": 2,
    "xtick.color": RULE,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "ytick.left": False,
}


def to_svg(draw: Callable[[Axes], object], *, rows: list[str] | None = None, right: float = 14) -> str:
    """With `rows`, the y axis has a row for each name, from the top down."""
    height = max(_HEIGHT, 50 + 26 * len(rows or ()))
    left = 14 + _PER_CHARACTER * max(map(len, rows)) if rows else 46
    with matplotlib.style.context(["default", _STYLE]):
        figure = Figure(figsize=(_WIDTH / 72, height / 72))
        # Fixed margins, since measuring text would take longer than the rest.
        box = (left / _WIDTH, 40 / height, (_WIDTH - left - right) / _WIDTH, (height - 58) / height)
        axes = figure.add_axes(box)
        axes.grid(axis="x" if rows else "y")
        if rows:
            axes.set_yticks(range(len(rows)), rows, color=INK)
            axes.set_ylim(len(rows) - 0.5, -0.5)
        draw(axes)
        figure.savefig(out := StringIO(), format="svg", transparent=True)
    return _for_a_page(out.getvalue(), height)


def _for_a_page(svg: str, height: float) -> str:
    body = svg[svg.index("</style>") + len("</style>") :]
    body = re.sub(r'<g id="[^"]*"', "<g", body)
    body = re.sub(r'(id="|href="#|url\(#)', rf"\1{_ID_PREFIX}", body)
    body = re.sub("|".join(_STAND_INS), lambda found: f"var(--{_STAND_INS[found[0]]})", body)
    body = re.sub(r"(\.\d\d)\d+(?![^<]*</text>)", r"\1", re.sub(r"\s+", " ", body))
    return f'<svg viewBox="0 0 {_WIDTH} {height}" aria-hidden="true"><defs>{body}'
