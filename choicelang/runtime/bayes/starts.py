"""From estimates, which may lie on a bound, to a point where chains can start."""

import numpy as np

from choicelang.compiler.graph.node import Array
from choicelang.compiler.models.parameters import Role
from choicelang.runtime.bayes.density import JointDensity
from choicelang.runtime.bayes.space import Space
from choicelang.runtime.estimation.coordinates import Coordinates

SHRINKING = 0.9  # of correlations towards their starts, so that no matrix is singular
MOST_SHARE = 0.99  # that the shares of one group start with in all
LEAST_SPREAD = 0.5  # in the standard errors that one person's answers leave
HALVINGS = 6


def inside_bounds(space: Space, values: Array, errors: Array) -> Array:
    """Values a standard error inside their bounds, and with some room between thresholds and beside shares."""
    inside, single = values.copy(), space.single
    margins = np.minimum(errors, (space.high - space.low) / 10)
    inside[single] = values.clip(space.low + margins, space.high - margins)[single]
    for matrix in space.matrices:
        members = matrix.triangle.members
        starts = 0 if matrix.free else Coordinates(space.parameters).initial[members]
        inside[members] += (1 - SHRINKING) * (starts - inside[members])
    for group in map(np.array, space.parameters.increasing):
        for earlier, later in zip(group[:-1], group[1:], strict=True):
            if later in single:
                inside[later] = max(inside[later], inside[earlier] + errors[later] / 10)
    for group in map(np.array, space.parameters.shares):
        if (excess := inside[group].sum() - MOST_SHARE) > 0 and len(free := np.intersect1d(group, single)):
            inside[free] *= max(1 - excess / inside[free].sum(), 0.5)
    return inside


def widened(space: Space, density: JointDensity, values: Array, errors: Array) -> Array:
    """The values with no spread near zero, where a fit with few draws leaves many, and which chains are slow to leave.

    The least spread is halved while it costs people from the population more than a normal coefficient's would.
    """
    spreads = [at for at in space.single if space.parameters.items[at].role is Role.SPREAD and values[at] >= 0]
    normals, people = density.state.normals, density.total_count

    def log_density(at: Array) -> float:
        density.evaluate(density.inputs.of(np.tile(at, (density.chains, 1))))
        return float(density.totals().log_density[0])

    normals[:] = np.random.default_rng(0).standard_normal(normals.shape[1:])
    lowest = log_density(values) - people * len(spreads) * LEAST_SPREAD**2
    for halvings in range(HALVINGS):
        wider = values.copy()
        wider[spreads] = np.maximum(values, LEAST_SPREAD / 2**halvings * errors * people**0.5)[spreads]
        if log_density(wider := inside_bounds(space, wider, errors)) > lowest:
            break
    else:
        wider = values
    normals[:] = 0
    return wider


def jittered(space: Space, values: Array, errors: Array) -> Array:
    """Valid values close to these, of which no two are equal."""
    steps = np.random.default_rng(0).uniform(-0.02, 0.02, space.size) * space.errors_of(values, errors)
    return space.values(space.at((space.of(values) + steps)[None]).inputs)[0]
