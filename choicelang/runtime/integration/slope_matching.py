"""Fitting a normal to each person's posterior by its slopes, which serves in many dimensions.

There a posterior's mean lies far from its mode, and to match its moments would take many thousands of points. A normal
fits best where the log posterior's mean slope under it is zero, and its mean curvature is the normal's precision. By
Stein's identity both follow from the slopes at a few points for each dimension.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from choicelang.runtime.execution.blocks import capacity
from choicelang.runtime.execution.points import Points
from choicelang.runtime.integration.modes import each_trace
from choicelang.runtime.integration.sequences import Floats, Integers

if TYPE_CHECKING:
    from choicelang.runtime.likelihood import Likelihood


def mean_slope_and_precision(likelihood: Likelihood, theta: Floats, points: Points) -> tuple[Floats, Floats]:
    """Those of the log posterior, under the normal that places the points, for the people who have any."""
    assert points.factor is not None
    people = points.blocks > 0
    found = likelihood.slopes(theta, _weighted_as_drawn(likelihood, theta, points))
    curvature = found.by_factor[people] @ np.linalg.inv(points.factor[people])
    return found.by_centre[people], -(curvature + curvature.mT) / 2


def _weighted_as_drawn(likelihood: Likelihood, theta: Floats, points: Points) -> Points:
    """The same points, with weights that cancel the posterior's. The kernel's mean slopes are then the normal's."""
    blocks = int(points.blocks.max())
    first = np.cumsum(points.blocks) - points.blocks
    pool = np.empty((points.blocks.sum(), *points.pool.shape[1:]))

    def reweight(people: Integers, trace: Floats) -> None:
        own = points.pool[points.first[people, None] + np.arange(blocks)]
        log_weights = own[:, :, -1]
        as_drawn = log_weights - np.einsum("pbdl,pbdl->pbl", own[:, :, :-1], own[:, :, :-1]) / 2
        log_weights += np.where(np.isfinite(as_drawn), as_drawn - trace.reshape(-1, blocks, capacity(1)), 0)
        pool[first[people, None] + np.arange(blocks)] = own

    each_trace(likelihood, theta, points, reweight)
    return replace(points, pool=pool, first=first)
