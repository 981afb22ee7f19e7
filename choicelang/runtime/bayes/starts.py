"""From estimates, which may lie on a bound, to a point where chains can start."""

import numpy as np

from choicelang.compiler.graph.node import Array
from choicelang.runtime.bayes.space import Space

SHRINKING = 0.9  # of correlations, so that no matrix is singular
MOST_SHARE = 0.99  # that the shares of one group start with in all


def inside_bounds(space: Space, values: Array, errors: Array) -> Array:
    """Values a standard error inside their bounds, and with some room between thresholds and beside shares."""
    inside, single = values.copy(), space.single
    margins = np.minimum(errors, (space.high - space.low) / 10)
    inside[single] = values.clip(space.low + margins, space.high - margins)[single]
    for factor in space.factors:
        inside[factor.members] *= SHRINKING
    for group in map(np.array, space.parameters.increasing):
        for earlier, later in zip(group[:-1], group[1:], strict=True):
            if later in single:
                inside[later] = max(inside[later], inside[earlier] + errors[later] / 10)
    for group in map(np.array, space.parameters.shares):
        if (excess := inside[group].sum() - MOST_SHARE) > 0 and len(free := np.intersect1d(group, single)):
            inside[free] *= max(1 - excess / inside[free].sum(), 0.5)
    return inside


def jittered(space: Space, values: Array, errors: Array) -> Array:
    """Valid values close to these, of which no two are equal."""
    steps = np.random.default_rng(0).uniform(-0.02, 0.02, space.size) * space.errors_of(values, errors)
    return space.values(space.at((space.of(values) + steps)[None]).inputs)[0]
