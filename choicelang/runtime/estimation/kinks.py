"""The last steps to a maximum on a kink, where no gradient vanishes but a blend of those on its sides does."""

from dataclasses import replace

import numpy as np

from choicelang.runtime.estimation.objective import Objective, Position
from choicelang.runtime.estimation.optimiser import newton_step
from choicelang.runtime.integration.sequences import Floats

MOST_BLENDS = 100


def along_kinks(
    objective: Objective, position: Position, information: Floats, tolerance: float
) -> tuple[Position, float]:
    """The highest position that small steps find, and the least scaled gradient of a blend of gradients around it."""
    blend, share = position.gradient, 1.0
    for tries_left in reversed(range(MOST_BLENDS)):
        step = newton_step(objective, replace(position, gradient=blend), information)
        slope = float(blend @ step) / objective.mean_importance
        if slope < tolerance or not tries_left:
            break
        aside = objective.moved(position, step * share * min(1.0, np.sqrt(tolerance / slope) / 2))
        if not np.isfinite(aside.value):
            break
        if aside.value > position.value:
            position, blend = aside, aside.gradient
            continue
        if aside.gradient @ step > (blend @ step) / 2:  # lower, yet rising again: the ridge lies nearer
            share /= 2
            continue
        other = newton_step(objective, replace(position, gradient=aside.gradient), information)
        change = aside.gradient - blend
        blend = blend + np.clip(np.nan_to_num(-change @ step / (change @ (other - step))), 0, 1) * change
    return position, slope
