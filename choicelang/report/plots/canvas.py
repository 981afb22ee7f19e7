"""Making matplotlib figures, without pyplot and its global state."""

import io
import re
import textwrap
import warnings
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import matplotlib
from matplotlib import font_manager, rcsetup
from matplotlib.figure import Figure

from choicelang.report.escaping import one_line

# Okabe and Ito's colours, which stay apart for colour-blind readers. Markers keep series apart in grey print too.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "osD^vPX*"
GREY = "#8793a2"
WIDTH = 6.5  # inches, that of the text on a page
ACROSS = 3
MOST_PANELS = 24
MOST_LINES = 4  # of a label
# Fonts for the scripts that matplotlib's own lacks
OTHER_FONTS = ("Noto Sans CJK JP", "Hiragino Sans", "PingFang SC", "Microsoft YaHei", "Yu Gothic", "Malgun Gothic")

STYLE: dict[str, Any] = {
    "font.size": 9,
    "axes.titlesize": "medium",
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.prop_cycle": rcsetup.cycler(color=COLOURS),
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": [-4, 6],
    "legend.frameon": False,
    "savefig.dpi": 300,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "ps.fonttype": 42,
    "svg.fonttype": "none",  # text stays text, which can be edited, in any script
}
PLAIN_TEXT = {"text.parse_math": False, "text.usetex": False}  # a label is never read as a formula


class Plot(Figure):
    """A matplotlib figure. Its `title` and `caption` are not drawn, since a paper sets them itself."""

    title = ""
    caption = ""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with _styled():
            super().savefig(*arguments, **options)

    def inline_svg(self) -> str:
        """The plot as an element of a web page."""
        text = io.StringIO()
        with matplotlib.rc_context({"svg.hashsalt": self.title}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser has fonts of its own
            self.savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
        svg = text.getvalue()
        # Groups are numbered alike in every figure, and its style sheet would apply to the whole page.
        return re.sub(r'(?<=<g) id="[^"]*"|<style.*?</style>', "", svg[svg.index("<svg") :])

    def _repr_html_(self) -> str:
        return self.inline_svg()


def _styled(**always: Any) -> AbstractContextManager[None]:
    """Our style, wherever the user's own settings are still matplotlib's."""
    own: Any = matplotlib.rcParams
    defaults: Any = matplotlib.rcParamsDefault
    style = STYLE | {"font.family": ["sans-serif", *_other_fonts()]}
    return matplotlib.rc_context({key: value for key, value in style.items() if own[key] == defaults[key]} | always)  # type: ignore[arg-type]


@cache
def _other_fonts() -> list[str]:
    installed = set(font_manager.get_font_names())
    return [name for name in OTHER_FONTS if name in installed]


def drawn(title: str, caption: str, height: float, draw: Callable[[Any], None], width: float = WIDTH) -> Plot:
    """Make a plot. `draw` is given the empty figure."""
    with _styled(**PLAIN_TEXT):
        plot = Plot(figsize=(width, height), layout="constrained")
        plot.title, plot.caption = title, caption
        draw(plot)
    return plot


def panels(
    title: str,
    caption: str,
    names: Sequence[str],
    draw: Callable[[Any, str], None],
    height: float,
    axis_labels: tuple[str, str] = ("", ""),
) -> Plot:
    """One small plot for each name. They share the labels of the horizontal and vertical axes."""
    shown = names[:MOST_PANELS]
    across = 2 if len(names) == 4 else min(len(names), ACROSS)
    rows = -(-len(shown) // across)

    def draw_all(plot: Any) -> None:
        for at, name in enumerate(shown, 1):
            axes = plot.add_subplot(rows, across, at)
            axes.set_title(label(name, 75 // max(across, 2)))
            axes.locator_params(nbins=4)
            draw(axes, name)
        for add_label, text in zip((plot.supxlabel, plot.supylabel), axis_labels, strict=True):
            if text:
                add_label(text, size="medium")

    cut = f" Only the first {MOST_PANELS} of {len(names)} are shown." * (len(names) > MOST_PANELS)
    return drawn(title, caption + cut, rows * height + 0.25, draw_all, WIDTH if across > 1 else 0.7 * WIDTH)


def label(text: str, width: int = 32) -> str:
    """A user's text, wrapped."""
    return textwrap.fill(one_line(text), width, max_lines=MOST_LINES, placeholder="…")


def list_rows(axes: Any, names: Sequence[str]) -> None:
    """Names down the side, the first on top."""
    axes.set_yticks(range(len(names)), [label(name) for name in names])
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)


def add_legend(plot: Any, handles: dict[str, Any]) -> None:
    """Name several series under the plot."""
    if len(handles) > 1:
        names = [label(name) for name in handles]
        plot.legend(list(handles.values()), names, loc="outside lower center", ncols=legend_columns(names))


def legend_columns(names: Sequence[str]) -> int:
    return max(1, min(len(names), 95 // (min(32, max(map(len, names))) + 7)))
