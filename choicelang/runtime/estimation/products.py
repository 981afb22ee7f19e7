"""A coefficient that runs off while a spread shrinks, so that only their product matters.

The way to the other sign of that product then leads through infinity, and no step can take it.
"""

import numpy as np

from choicelang.compiler.models.parameters import Role
from choicelang.runtime.estimation.objective import Objective, Position
from choicelang.runtime.estimation.spectra import NIL, spectrum
from choicelang.runtime.integration.sequences import Floats

ALIKE = 0.5  # the gap between the scores for two parameters' logs, as a share of them
NEAR_ZERO = 2.0  # in standard errors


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
    are_alike = (gaps < ALIKE) & np.outer(inside & unbounded & (coordinates.roles == Role.COEFFICIENT), spreads)
    if not are_alike.any():
        return None
    scale, values, vectors = spectrum(information[np.ix_(inside, inside)] / objective.mean_importance)
    is_near_zero = np.zeros_like(inside)  # a latent variable's spread is also alike to its loading, but well known
    is_near_zero[inside] = vectors**2 @ (1 / values.clip(NIL)) / scale**2 > 1 / NEAR_ZERO**2
    if not len(pairs := np.argwhere(are_alike & is_near_zero)):
        return None
    coefficient, spread = pairs[0]
    gap = gaps[coefficient, spread]  # it shrinks with the spread, so it says how far back the two come apart
    start = np.where(coordinates.scaled_by(spread), x / gap, x)
    start[coefficient] *= -gap
    return start
