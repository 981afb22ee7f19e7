"""A coefficient that runs off while a spread shrinks, so that only their product matters.

The way to the other sign of that product then leads through infinity, and no step can take it.
"""

import numpy as np

from choicelang.compiler.models.parameters import Role
from choicelang.runtime.estimation.objective import Objective, Position
from choicelang.runtime.estimation.spectra import NIL
from choicelang.runtime.integration.sequences import Floats

ALIKE = 0.5  # the gap between the scores for two parameters' logs, as a share of them


def beyond_infinity(objective: Objective, position: Position) -> Floats | None:
    """A start with the other sign of such a product, if there is one. It takes no evaluation.

    A draw is as likely as its negative, so far out both signs fit alike, and what gained on one side goes on gaining.
    """
    coordinates, x = objective.coordinates, position.x
    inside = coordinates.is_interior(x)
    spreads = inside & (coordinates.roles == Role.SPREAD) & np.isinf(coordinates.high)
    if not spreads.any():
        return None
    unbounded = np.isinf(coordinates.low) & np.isinf(coordinates.high)
    information = objective.outer_product(position) * np.outer(x, x)
    own = information.diagonal()
    gaps = np.sqrt(((own[:, None] + own - 2 * information) / own).clip(NIL))
    pairs = np.argwhere(
        (gaps < ALIKE) & np.outer(inside & unbounded & (coordinates.roles == Role.COEFFICIENT), spreads)
    )
    if not len(pairs):
        return None
    coefficient, spread = pairs[0]
    gap = gaps[coefficient, spread]  # it shrinks with the spread, so it says how far back the two come apart
    start = np.where(coordinates.scaled_by(spread), x / gap, x)
    start[coefficient] *= -gap
    return start
