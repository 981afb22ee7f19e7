"""Estimates on the edge of what a covariance matrix can be: a spread of zero, or correlations that are singular."""

from dataclasses import replace

import numpy as np

from choicelang.compiler.models.parameters import Parameter, Parameters, Role
from choicelang.runtime.estimation.ascent import Ascent
from choicelang.runtime.estimation.estimates import SingularMatrix
from choicelang.runtime.estimation.valleys import LEVEL
from choicelang.runtime.integration.sequences import Floats
from choicelang.runtime.integration.transport import MovingPoints

NEAR_ZERO = 0.1  # in squared standard errors: a spread that is worth trying at zero
NOISE_IN_TOLERANCES = 25  # the gain that simulation noise may give a spread whose best value is zero
SINGULAR = 1e-6  # an eigenvalue of a correlation matrix that is zero
NEARLY_SINGULAR = 0.02  # one that is taken for zero if it is less than its standard error
FAINT = 3.0  # in standard errors: a spread that may be zero
OVERSTATED = 4.0  # the ratio of two variances that chance does not explain
INVOLVED = 0.1  # a variable's part in a combination that has no variance


def with_spreads_at_zero(ascent: Ascent, allowed: np.ndarray) -> Ascent:
    """Set to zero the `allowed` spreads that only noise keeps from it. The ascent itself, if there are none."""
    objective, position = ascent.objective, ascent.position
    coordinates, unit = objective.coordinates, objective.mean_importance
    if not isinstance(objective.points, MovingPoints):
        return ascent
    spreads = allowed & coordinates.free & (coordinates.roles == Role.SPREAD) & (coordinates.lowest == 0)
    sizes = position.x**2 * np.abs(ascent.hessian.diagonal())
    floor = position.value - min(LEVEL, NOISE_IN_TOLERANCES * ascent.tolerance) * unit
    for own in map(coordinates.scaled_by, np.flatnonzero(spreads).tolist()):
        if position.x[own].any() and sizes[own].sum() < NEAR_ZERO * unit:
            trial = objective.at(np.where(own, 0, position.x))
            position = trial if trial.value > floor else position
    if position is ascent.position:
        return ascent
    reported = objective.over(ascent.reported.points).at(position.x)
    return replace(ascent, position=position, reported=replace(reported, scores=ascent.reported.scores))


def idle_correlations(parameters: Parameters, idle_spreads: np.ndarray) -> list[list[int]]:
    """For each variable whose spread is zero or has no effect, its estimated correlations, which then have none."""
    items = parameters.items
    idle = [item for item, flag in zip(items, idle_spreads, strict=True) if flag and item.role is Role.SPREAD]
    entries = [at for tie in parameters.correlations for at in tie.entries if not items[at].fixed]
    variables = (item.name.rpartition(".")[0] for item in idle)
    return list(filter(None, ([at for at in entries if name in correlated(items[at])] for name in variables)))


def with_open_correlations(parameters: Parameters, values: Floats, covariance: Floats, bhhh: Floats) -> Floats:
    """Widen the variances of a faint variable's correlations to the scores', where those are far greater.

    Later rows of the factor can turn about such a variable at almost no loss. That valley is curved, so the Hessian
    mistakes its walls for information. The scores do not depend on the coordinates.
    """
    own, scored = covariance.diagonal(), bhhh.diagonal().clip(max=1)
    faint = [at for group in idle_correlations(parameters, values**2 < FAINT**2 * own) for at in group]
    widened = np.isin(np.arange(len(values)), faint) & (scored > OVERSTATED * own)
    return covariance + np.diag(np.where(widened, scored - own, 0))


def correlated(item: Parameter) -> list[str]:
    """The two variables of a correlation."""
    return item.name.partition("corr[")[2].removesuffix("]").split(",")


def singular_matrices(
    parameters: Parameters, values: Floats, covariance: Floats, undetermined: list[int]
) -> list[SingularMatrix]:
    """The estimated correlation matrices that the data cannot tell from singular ones."""
    found = []
    for tie in parameters.correlations:
        entries, size = np.array(tie.entries, int), len(tie.dimensions)
        if all(parameters.items[at].fixed for at in entries):
            continue
        rows, columns = np.tril_indices(size, -1)
        matrix = np.eye(size)
        matrix[rows, columns] = matrix[columns, rows] = values[entries]
        is_open = np.eye(size, dtype=bool)
        is_open[rows, columns] = is_open[columns, rows] = np.isin(entries, undetermined)
        idle = is_open.all(axis=1)
        matrix[idle] = matrix[:, idle] = 0  # such a variable may as well be independent
        variances, axes = np.linalg.eigh(matrix + np.diag(idle))
        slopes = 2 * axes[rows] * axes[columns]
        own = covariance[np.ix_(entries, entries)]
        vanished = _is_zero(variances, np.einsum("ea,ef,fa->a", slopes, own, slopes))
        if vanished.any():
            perfect = entries[_is_zero(1 - np.abs(values[entries]), own.diagonal()) & ~is_open[rows, columns]]
            involved = np.linalg.norm(axes[:, vanished], axis=1) > INVOLVED
            among = entries[involved[rows] & involved[columns]]
            found.append(SingularMatrix(size, size - int(vanished.sum()), among.tolist(), perfect.tolist()))
    return found


def _is_zero(estimates: Floats, variances: Floats) -> np.ndarray:
    return np.asarray((estimates < SINGULAR) | (estimates < NEARLY_SINGULAR) & (estimates**2 < variances))
