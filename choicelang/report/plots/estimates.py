"""Plots of coefficients, of class profiles and of predicted shares."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from choicelang.analysis.fitted import Fitted
from choicelang.analysis.terms.parameters import scaled
from choicelang.analysis.terms.term import TermKind
from choicelang.report.journal import notes
from choicelang.report.journal.options import RowSelection
from choicelang.report.journal.rows import ColumnKey, TermRow, class_label, subtracting_models, term_rows
from choicelang.report.plots.canvas import Plot, add_legend, drawn, list_rows, panels
from choicelang.report.plots.intervals import FILLED, MOST_ROWS, Series, draw_intervals, interval_plot

CLASS_ROW = 0.19  # inches


def coefficients(fits: Mapping[str, Fitted], selection: RowSelection) -> Iterator[Plot]:
    """Coefficients and means on the left, and standard deviations on an axis of their own."""
    every, turned = _signed_rows(fits, selection)
    means, spreads = (
        {row.names[0]: row for row in every.get(kind, ()) if not row.is_fixed}
        for kind in (TermKind.COEFFICIENT, TermKind.SPREAD)
    )
    renamed = {name: key for key, row in means.items() for name in row.names}
    spreads = {renamed.get(key, key): row for key, row in spreads.items()}
    rows = means | {key: row for key, row in spreads.items() if key not in means}

    def series(side: Mapping[str, TermRow]) -> Series:
        used = {key for row in side.values() for key in row.terms}
        keys = [(model, label) for model, fitted in fits.items() for label in (None, *fitted.model.classes)]
        terms = {
            key: [side[row].terms.get(key) if row in side else None for row in rows] for key in keys if key in used
        }
        return {
            series_name(key, fits, selection): [term.value if term else None for term in own]
            for key, own in terms.items()
        }

    sides = {"Coefficient, or its mean" if spreads else "Coefficient": means, "Standard deviation": spreads}
    if rows:
        caption = f"Estimates with 95% intervals, each in its own units. {FILLED}{about_turned(turned)}"
        labels = [row.label for row in rows.values()]
        yield interval_plot(
            "Coefficients", caption, labels, {axis: series(side) for axis, side in sides.items() if side}
        )


def _signed_rows(
    fits: Mapping[str, Fitted], selection: RowSelection
) -> tuple[dict[TermKind, list[TermRow]], list[str]]:
    """The rows, with the minus sign of a size that the utility subtracts, and the labels of those that got one."""
    every = term_rows(fits, selection)
    rows = every.get(TermKind.COEFFICIENT, ())
    turned = subtracting_models(rows, fits)
    for row in rows:
        for key, term in row.terms.items():
            if key[0] in turned.get(row.label, ()):
                row.terms[key] = replace(term, value=scaled(term.value, -1))
    return every, list(turned)


def about_turned(labels: Sequence[str]) -> str:
    """The end of a caption, if any of these were drawn with the other sign."""
    return f" The utility subtracts {notes.joined(labels)}, and the plot includes that minus sign." * bool(labels)


def series_name(key: ColumnKey, fits: Mapping[str, Fitted], selection: RowSelection) -> str:
    """What a legend calls a model or one of its classes."""
    model, label = key
    if label is None:
        return "All classes" if len(fits) == 1 and fits[model].model.classes else model
    return f"{model}: " * (len(fits) > 1) + class_label(label, fits[model].result, selection)


def class_profiles(model: str, fitted: Fitted, selection: RowSelection) -> Iterator[Plot]:
    """A small plot, with its own scale, for the shares and for each coefficient that differs by class."""
    if not (classes := fitted.model.classes):
        return
    every, turned = _signed_rows({model: fitted}, selection)
    rows = {row.label: row for row in every.get(TermKind.MEMBERSHIP, ()) if row.names[0] == "class share"}
    rows |= {row.label: row for row in every.get(TermKind.COEFFICIENT, ())}
    rows |= {f"{row.label}, standard deviation": row for row in every.get(TermKind.SPREAD, ())}
    rows = {name: row for name, row in rows.items() if (model, None) not in row.terms and not row.is_fixed}

    def draw(axes: Any, name: str) -> None:
        terms = [rows[name].terms.get((model, label)) for label in classes]
        labels = [class_label(label, fitted.result, selection) for label in classes]
        draw_intervals(axes, labels, {model: [term.value if term else None for term in terms]}, [model])
        axes.locator_params(axis="x", nbins=3)
        axes.tick_params(labelleft=axes.get_subplotspec().is_first_col())

    if rows:
        caption = f"A row for each class, with 95% intervals. {FILLED}{about_turned(turned)}"
        yield panels("Class profiles", caption, list(rows), draw, 0.65 + CLASS_ROW * len(classes))


def shares(found: Mapping[str, Mapping[str, float]]) -> Iterator[Plot]:
    names = list(found)[:MOST_ROWS]

    def draw(plot: Any) -> None:
        axes, handles = plot.subplots(), {}
        for offset, kind, colour in ((-0.19, "observed", "C0"), (0.19, "predicted", "C1")):
            values = [100 * found[name][kind] for name in names]
            bars = handles[kind.capitalize()] = axes.barh(np.arange(len(names)) + offset, values, 0.36, color=colour)
            axes.bar_label(bars, fmt="%.1f", padding=3, size="small")
        list_rows(axes, names)
        axes.set_xlabel("Per cent of tasks")
        add_legend(plot, handles)

    if names:
        caption = "The share of tasks with each answer, in the data and as predicted at the estimates."
        caption += " In a logit with a constant for each alternative, the two agree by construction."
        caption += f" Only the first {MOST_ROWS} of {len(found)} are shown." * (len(found) > MOST_ROWS)
        yield drawn("Predicted and observed shares", caption, 0.9 + 0.38 * len(names), draw)
