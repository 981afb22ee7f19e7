"""Traces and densities of a Bayesian fit's draws."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from choicelang.report.labels import printed
from choicelang.report.plots.canvas import MOST_PANELS, Plot, panels
from choicelang.runtime.results.result import Result

TRACE_POINTS = 250  # of each chain
DENSITY_POINTS = 80


def chain_plots(result: Result) -> Iterator[Plot]:
    """Where there are too many parameters to show, those that mixed worst are shown."""
    if not (posterior := result.posterior):
        return
    sampled = [(at, name, found) for at, (name, found) in enumerate(result.parameters.items()) if found.ess is not None]
    crowded = len(sampled) > MOST_PANELS
    if crowded:
        sampled.sort(key=lambda entry: entry[2].ess or 0)
    draws = {printed(name, result): posterior.draws[..., at] for at, name, _ in sampled}
    order = " Those with the fewest effective draws come first." * crowded
    step = max(1, posterior.draws.shape[1] // TRACE_POINTS)

    def trace(axes: Any, name: str) -> None:
        for at, chain in enumerate(draws[name]):
            iterations = posterior.thinning * np.arange(len(chain))
            axes.plot(iterations[::step], chain[::step], color=f"C{at}", linewidth=0.4, alpha=0.8)

    def density(axes: Any, name: str) -> None:
        values = draws[name]
        low, high = np.quantile(values, [0.001, 0.999]).tolist()
        grid = np.linspace(low, high, DENSITY_POINTS)
        width = (values.std() or 1) * values.shape[1] ** -0.2  # Scott's rule
        for at, chain in enumerate(values):
            heights = np.exp(-(((grid[:, None] - chain) / width) ** 2) / 2).mean(axis=1)
            axes.plot(grid, heights, color=f"C{at}", linewidth=1)
        axes.set_ylim(bottom=0)
        axes.set_yticks([])
        axes.spines["left"].set_visible(False)

    yield panels(
        "Traces",
        f"Each chain after its warm-up. They should overlap, and not drift.{order}",
        [*draws],
        trace,
        1.5,
        ("Iteration", ""),
    )
    yield panels(
        "Posterior densities",
        f"A line for each chain. They should nearly agree.{order}",
        [*draws],
        density,
        1.5,
        ("", "Density"),
    )
