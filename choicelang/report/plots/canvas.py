"""Drawing with matplotlib into inline SVG, without pyplot and its global figures."""

import io
import re
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from matplotlib import style
from matplotlib.figure import Figure as Canvas

from choicelang.report.document import Figure
from choicelang.report.escaping import one_line

BLUE, ORANGE, GREY = "#17508a", "#d2691e", "#8793a2"
WIDTH = 8.0  # inches
ACROSS = 3
MOST_PANELS = 24

_STYLE = {
    "text.parse_math": False,
    "svg.fonttype": "none",  # text stays text, which the browser sets in any script
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-4, 6),
    "legend.frameon": False,
}


def drawn(title: str, caption: str, height: float, draw: Callable[[Any], None]) -> Figure:
    """Make a plot. `draw` is given an empty matplotlib figure."""
    text = io.StringIO()
    with style.context(["default", _STYLE | {"svg.hashsalt": title}]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        canvas = Canvas(figsize=(WIDTH, height), layout="constrained")
        draw(canvas)
        canvas.savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    svg = text.getvalue()
    # Groups are numbered alike in every figure, and its style sheet would apply to the whole page.
    svg = re.sub(r'(?<=<g) id="[^"]*"|<style.*?</style>', "", svg[svg.index("<svg") :])
    return Figure(title, caption, svg, canvas)


def panels(
    title: str, caption: str, names: Sequence[str], draw: Callable[[Any, str], None], height: float = 2
) -> Figure:
    """One small plot for each name."""
    shown, across = names[:MOST_PANELS], 2 if len(names) in (1, 2, 4) else ACROSS
    rows = -(-len(shown) // across)

    def draw_all(canvas: Any) -> None:
        for at, name in enumerate(shown, 1):
            axes = canvas.add_subplot(rows, across, at)
            axes.set_title(label(name))
            axes.locator_params(nbins=5)
            draw(axes, name)

    cut = f" Only the first {MOST_PANELS} of {len(names)} are shown." * (len(names) > MOST_PANELS)
    return drawn(title, caption + cut, rows * height, draw_all)


def label(text: str, most: int = 36) -> str:
    text = one_line(text)
    return text if len(text) <= most else text[: most - 1] + "…"


def list_rows(axes: Any, names: Sequence[str]) -> None:
    """Names down the side, the first on top."""
    axes.set_yticks(range(len(names)), [label(name) for name in names])
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
