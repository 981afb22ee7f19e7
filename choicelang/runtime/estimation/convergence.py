"""Whether the place where a search ended is a maximum, and if not, what is wrong with it."""

from dataclasses import dataclass, field, replace

import numpy as np

from choicelang.compiler.models.parameters import Role
from choicelang.dsl.diagnostics import listed
from choicelang.runtime.estimation.ascent import Ascent, disagreement
from choicelang.runtime.estimation.directions import PROBE, Directions, directions_at, lost_directions
from choicelang.runtime.estimation.limits import Plateau
from choicelang.runtime.estimation.objective import Objective
from choicelang.runtime.estimation.singular import idle_correlations
from choicelang.runtime.estimation.spectra import NIL, spectrum
from choicelang.runtime.estimation.valleys import LEVEL
from choicelang.runtime.integration.sequences import Floats
from choicelang.runtime.integration.transport import MovingPoints

RISE_WITH_DRAWS = 0.25  # half of what an upward curve gives over one standard error
SWAMPING = 10.0  # the least simulation error that counts as such, however few the people
JUMP_STEP = 0.5  # in standard errors, the other parameters being known
JUMP = 0.1  # a rise of the log-likelihood that its slope does not account for


@dataclass(frozen=True)
class Verdict:
    """Parameters are known by their positions. At a maximum there is no `reason`, and there is a `root`."""

    reason: str = ""
    root: Floats | None = None  # times its transpose, the inverse of the Hessian on the directions that have one
    flat: list[list[int]] = field(default_factory=list)
    limits: dict[int, float] = field(default_factory=dict)  # what each parameter that runs off tends to
    undetermined: list[int] = field(default_factory=list)  # those, and the others that the data then leave open
    open_steps: Floats | None = None  # step, parameter: changes of the values that the data do not resist


def judge(ascent: Ascent) -> Verdict:
    """A maximum has no slope, and curves down in every direction but those that lead to a limit."""
    verdict = _verdict(ascent)
    return verdict if verdict.reason else _with_idle_correlations(ascent, verdict)


def unless_unmeasured(verdict: Verdict, error: float, objective: Objective) -> Verdict:
    """No maximum stands on a log-likelihood whose simulation `error` swamps what people's answers say."""
    if not error > max(objective.likelihood.n_persons, SWAMPING) * objective.mean_importance:
        return verdict
    return Verdict(f"the draws cannot measure the log-likelihood here: its error is about {error:,.0f}")


def _verdict(ascent: Ascent) -> Verdict:
    objective = ascent.objective
    if not objective.likelihood.differentiable and (jumping := _names(ascent, _jumping(ascent))):
        return Verdict(f"the log-likelihood changes with {jumping} in jumps, as draws or data cross a condition")
    if not ascent.scaled_gradient < max(ascent.tolerance, LEVEL):
        return _on_a_slope(ascent)
    directions = directions_at(ascent)
    lost = lost_directions(ascent, directions)
    while (plateau := Plateau(ascent, directions, lost)).members.any():
        if flat := plateau.flat_groups():
            return _flat(ascent, flat)
        limits = plateau.limits()
        on_bound = objective.coordinates.free & ~objective.coordinates.is_interior(ascent.position.x)
        if limits or limits is not None and on_bound.any():
            objection = _objection(ascent, directions.steps[:, ~lost])
            return objection or _at_limit(ascent, directions, lost, plateau, limits)
        if not lost.any() or limits is not None and not isinstance(objective.points, MovingPoints):
            return _flat(ascent, plateau.groups())
        lost[np.flatnonzero(lost)[-1]] = False  # the best informed of them may be merely weak
    if not ascent.scaled_gradient < ascent.tolerance:
        return _on_a_slope(ascent)
    return _objection(ascent, directions.steps) or Verdict(root=directions.steps)


def _at_limit(
    ascent: Ascent, directions: Directions, lost: np.ndarray, plateau: Plateau, limits: dict[int, float]
) -> Verdict:
    """Turn what is known of the coordinates into what is known of the parameters' values."""
    coordinates, x = ascent.objective.coordinates, ascent.position.x
    jacobian = coordinates.jacobian(x)
    undetermined = directions.undetermined(lost, jacobian)
    is_own = np.isclose(jacobian.diagonal(), 1) & undetermined
    ends = {at: end for at, end in limits.items() if is_own[at] and (np.isinf(end) or jacobian[at].sum() == 1)}
    for row in coordinates.rows:  # its entries are no values, but its length is the spread
        heading = [abs(limits[at]) for at in row.members if at in limits]
        ends = {at: end for at, end in ends.items() if at not in row.members}
        ends |= {row.spread: max(heading)} if heading and undetermined[row.spread] else {}
    steps, ends = plateau.open_steps() @ jacobian.T * undetermined, dict(sorted(ends.items()))
    return Verdict("", directions.steps[:, ~lost], [], ends, np.flatnonzero(undetermined).tolist(), steps)


def _with_idle_correlations(ascent: Ascent, verdict: Verdict) -> Verdict:
    """Leave open the correlations of a variable that does not vary. With draws, noise lends them some information."""
    coordinates, x = ascent.objective.coordinates, ascent.position.x
    without_effect = coordinates.values(x) == 0
    without_effect[[at for at in verdict.undetermined if verdict.limits.get(at, 0) == 0]] = True
    if not (groups := idle_correlations(coordinates.parameters, without_effect)):
        return verdict
    entries = {at for group in groups for at in group}
    # A variable's correlations can all shrink together, and the matrix stays valid.
    shrinking = [-coordinates.values(x) * np.isin(np.arange(len(x)), group) for group in groups]
    earlier = np.zeros((0, len(x))) if verdict.open_steps is None else verdict.open_steps.copy()
    earlier[:, list(entries)] = 0
    undetermined = sorted(entries.union(verdict.undetermined))
    return replace(verdict, undetermined=undetermined, open_steps=np.array([*earlier, *shrinking]))


def _flat(ascent: Ascent, groups: list[list[int]]) -> Verdict:
    return Verdict(f"the log-likelihood is flat along {'; '.join(_names(ascent, one) for one in groups)}", flat=groups)


def _on_a_slope(ascent: Ascent) -> Verdict:
    position = ascent.position
    steepness = position.gradient / spectrum(ascent.hessian)[0] * ascent.objective.coordinates.is_interior(position.x)
    steepest = _names(ascent, [int(np.abs(np.nan_to_num(steepness)).argmax())])
    return Verdict(
        f"the search stopped on a slope (scaled gradient {ascent.scaled_gradient:.2g}), steepest in {steepest}"
    )


def _objection(ascent: Ascent, steps: Floats) -> Verdict | None:
    """What keeps a level place from being a maximum, in the directions that have information."""
    gap = float(((ascent.reported.gradient @ steps) ** 2).sum()) / ascent.objective.mean_importance
    if ascent.reason and (reason := disagreement(gap, len(steps))):
        return Verdict(reason)
    return _not_concave(ascent, steps)


def _not_concave(ascent: Ascent, steps: Floats) -> Verdict | None:
    """The verdict if the log-likelihood curves upward, and its values confirm that.

    It may do so among these `steps`, or as a spread leaves zero, where it never has a slope.
    """
    objective, position = ascent.objective, ascent.position
    coordinates, own_bends = objective.coordinates, ascent.hessian.diagonal()
    bends, axes = np.linalg.eigh(steps.T @ ascent.hessian @ steps)
    at_zero = (coordinates.roles == Role.SPREAD) & (position.x == 0) & (own_bends < 0)
    upward = np.vstack([(steps @ axes[:, bends < NIL**0.5]).T, np.diag(np.abs(own_bends) ** -0.5)[at_zero]])
    length, rise = (1, RISE_WITH_DRAWS) if isinstance(objective.points, MovingPoints) else (PROBE, LEVEL)
    ceiling = position.value + rise * objective.mean_importance
    for step in upward * length * np.sqrt(objective.mean_importance):
        if max(objective.moved(position, side).value for side in (step, -step)) > ceiling:
            return Verdict("the search stopped where the Hessian is not that of a maximum")
    return None


def _jumping(ascent: Ascent) -> list[int]:
    """Parameters along which the values rise though the gradient, which cannot see a jump, says that they do not."""
    objective, position = ascent.objective, ascent.position
    unit, jumping = objective.mean_importance, []
    for at in np.flatnonzero(objective.coordinates.is_interior(position.x)).tolist():
        bend = ascent.hessian[at, at]
        step = np.zeros_like(position.x)
        step[at] = JUMP_STEP * np.sqrt(unit / bend) if bend > 0 else max(abs(position.x[at]), 1) / 10
        highest = max(objective.moved(position, side).value for side in (step, -step))
        if highest - position.value > abs(position.gradient @ step) + JUMP * unit:
            jumping.append(at)
    return jumping


def _names(ascent: Ascent, positions: list[int]) -> str:
    names = ascent.objective.coordinates.parameters.names
    return listed(names[at] for at in positions) if positions else ""
