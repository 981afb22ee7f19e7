"""Weak priors that follow the units of the data, and a start that such priors allow."""

from collections import defaultdict

import numpy as np

from choicelang.compiler.graph.node import Array
from choicelang.compiler.lowering.priors import MatrixPrior, Priors
from choicelang.compiler.models.parameters import Role
from choicelang.compiler.models.priors import Prior
from choicelang.runtime.bayes.density import JointDensity
from choicelang.runtime.estimation import Estimates
from choicelang.runtime.estimation.coordinates import Coordinates
from choicelang.runtime.likelihood import Likelihood

UNITS = 2.5  # a prior's standard deviation, in those that one task would leave: 5 for the constant of an even logit
ROOM = 3.0  # and at least this many times the size of an estimate that the data determine
STEP = 0.01  # standard errors, for differences of the gradient
CONTENT = 0.5  # of log-likelihood, below its limit
SHORTER, LEAST_WAY = 0.7, 1e-6
ROLES_BY_PERSON = (Role.MEMBERSHIP,)


def determined_values(coordinates: Coordinates, found: Estimates) -> Array:
    """The estimates, but for those that run off or that the data leave open, which go back to their starts."""
    doubtful = np.isin(coordinates.parameters.names, [*found.undetermined, *(n for group in found.flat for n in group)])
    values = np.where(doubtful | ~np.isfinite(found.values), coordinates.initial, found.values)
    for group in (*coordinates.parameters.increasing, *coordinates.parameters.shares):
        if doubtful[list(group)].any():
            values[list(group)] = coordinates.initial[list(group)]
    return values


def unit_errors(density: JointDensity, likelihood: Likelihood, values: Array) -> tuple[Array, Array]:
    """Each parameter's standard error with all else known: from the whole sample, and from one task that bears on it.

    People's variables are drawn from the population, alike for any seed, so the seed does not change the priors.
    """
    parameters, state = likelihood.parameters, density.state
    inputs = density.inputs.of(np.tile(values, (density.chains, 1)))
    state.normals[:] = np.random.default_rng(0).standard_normal(state.normals.shape[1:])
    density.evaluate(inputs)
    here = density.totals().scores[0]
    scores = np.zeros((len(density.counts), density.inputs.size, density.counts.shape[1]))
    scores[:, density.inputs.read] = np.nan_to_num(state.scores[0], posinf=0, neginf=0)
    scores = scores[:, : len(values)]
    squares = np.einsum("bl,bql->q", density.counts, scores * scores)
    people, tasks = (
        np.einsum("bl,bql->q", density.counts * density.kernel.in_lanes(each), scores != 0)
        for each in (np.ones(density.n_persons), density.panel.lengths.astype(float))
    )
    steps = STEP / np.sqrt(np.where(squares > 0, squares, 1))
    information = squares.copy()
    probed = [at for at, item in enumerate(parameters.items) if not item.fixed and item.role is not Role.CORRELATION]
    for first in range(0, len(probed), density.chains):
        moved = probed[first : first + density.chains]
        shifted, chains = inputs.copy(), np.arange(len(moved))
        shifted[chains, moved] += steps[moved]
        density.evaluate(shifted)
        curvature = np.abs(density.totals().scores[chains, moved] - here[moved]) / steps[moved]
        # Tasks that a draw from the population fits badly inflate the squared scores, but by no more than their count.
        least = squares[moved] * people[moved] / tasks[moved].clip(1) / 4
        information[moved] = np.fmax(np.where(np.isfinite(curvature), curvature, 0), least)
    state.normals[:] = 0

    cases = np.where([item.role in ROLES_BY_PERSON for item in parameters.items], people, tasks).clip(1)
    pooled = information.copy()
    for members in _alike(likelihood):
        pooled[members] = information[members].sum()
    units = np.sqrt(cases / np.where(pooled > 0, pooled, cases))
    return 1 / np.sqrt(information + 1 / units**2), units


def with_defaults(written: Priors, likelihood: Likelihood, found: Estimates, values: Array, units: Array) -> Priors:
    """Give a prior to every free parameter and matrix that has none.

    Where the data determine an estimate, its prior makes room for it. A constant beside a column of years can be a
    thousand units from zero, and a narrower prior would overrule the data there.
    """
    parameters = likelihood.parameters
    coordinates = Coordinates(parameters)
    low, high = coordinates.lowest, coordinates.highest
    # A change of units shifts the mean of a logarithm, so zero is no special place for it.
    is_logarithm = np.array([name.partition("[")[0].endswith(".mu") for name in parameters.names], bool)
    centres = np.clip(np.where(is_logarithm, values, 0.0), low, high)
    for members in _alike(likelihood):
        centres[members] = centres[members].mean()
    variances = np.zeros(len(values)) if found.covariance is None else found.covariance.diagonal()
    sizes = np.sqrt((values - centres) ** 2 + np.where(values == found.values, variances, 0).clip(0))
    scales = np.max([UNITS * units, ROOM * sizes, _distances_to_limits(likelihood, found, values)], axis=0)
    for members in _alike(likelihood):
        scales[members] = scales[members].max()

    covered = {at for matrix in written.matrices.values() for at in matrix.spreads}
    covered |= {at for tie in parameters.correlations for at in tie.entries}
    priors = {}
    for at in np.flatnonzero(coordinates.free).tolist():
        bounded = np.isfinite(high[at] - low[at])
        family, arguments = ("uniform", (low[at], high[at])) if bounded else ("normal", (centres[at], scales[at]))
        if at not in covered:
            priors[at] = written.parameters.get(at, Prior(family, tuple(map(float, arguments)), default=True))
    uniform = MatrixPrior(Prior("lkj", (1.0,), default=True))
    free = [at for at, tie in enumerate(parameters.correlations) if coordinates.free[list(tie.entries)].any()]
    over_spreads = [at for at, matrix in written.matrices.items() if matrix.spreads]
    return Priors(priors, {at: written.matrices.get(at, uniform) for at in sorted({*free, *over_spreads})})


def _distances_to_limits(likelihood: Likelihood, found: Estimates, values: Array) -> Array:
    """How far each parameter that runs off must go from `values` before the data are nearly content.

    One row can hold thousands of counts, and then a task's standard error is a tiny part of the way. A class that
    follows a rule gains a little all the way out, and is left to its prior.
    """
    way = np.where(np.isin(likelihood.parameters.names, list(found.limits)), found.values - values, 0)
    if not way.any() or likelihood.n_classes > 1:
        return np.zeros_like(values)

    def loglik(share: float) -> float:
        return float(np.average(likelihood.logliks(values + share * way, found.points), weights=likelihood.importance))

    share, floor = 1.0, loglik(1.0) - CONTENT / likelihood.n_persons
    while share > LEAST_WAY and loglik(share * SHORTER) > floor:
        share *= SHORTER
    return np.abs(share * way)


def _alike(likelihood: Likelihood) -> list[list[int]]:
    """Each free parameter with its counterparts in other classes. They share a prior, so that no label is favoured."""
    groups = defaultdict(list)
    for at, item in enumerate(likelihood.parameters.items):
        if item.in_class is not None and not item.fixed:
            groups[item.stem].append(at)
    return list(groups.values())
