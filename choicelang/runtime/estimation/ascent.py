"""From a start to a maximum: with rough points first, then with fine ones."""

from collections.abc import Callable

import numpy as np

from choicelang.compiler.models.parameters import Role
from choicelang.frozen import frozen
from choicelang.runtime.estimation.kinks import along_kinks
from choicelang.runtime.estimation.objective import Objective, Position
from choicelang.runtime.estimation.optimiser import LocalModel, distance, maximise, scaled_gradient
from choicelang.runtime.estimation.spectra import positive, spectrum
from choicelang.runtime.estimation.valleys import valley_end
from choicelang.runtime.integration import AnyPoints, Integration
from choicelang.runtime.integration.sequences import Floats
from choicelang.runtime.integration.transport import MovingPoints

# Tolerances are scaled gradients, in squared standard errors.
ROUGH = 1e-3
ROUGH_WITH_DRAWS = 0.01  # for each parameter
UNCORRELATED = 0.5  # likewise, while correlations wait
NEAR = 0.002
CONVERGED = 1e-6
CONVERGED_OVER_KINKS = 1e-2
NEGLIGIBLE = 0.1  # of what fresh draws may disagree by
AIM = 0.001  # of the tolerance, since Newton's last steps are cheap
AIM_WITH_DRAWS = 0.1

MOST_DISAGREEMENT = 0.15  # for each parameter, between the finest points and the final ones
FEWEST_PARAMETERS = 10  # that the limit above is multiplied by

MOST_ROUNDS = 20
STEPS_PER_ROUND = 10  # after these, points that move are chosen afresh
SETTLED = 2.0  # of log-likelihood: a round that gains less has ended near where its points were chosen
OVERFIT = 0.03  # what a round may gain besides, for each parameter, by fitting its own draws
STRAINED = 0.8  # of the points' reach
MOST_RETURNS = 1  # from Newton's steps to fresh points

MOST_HESSIANS = 12
MOST_CHEAP_HESSIANS, CHEAP_WORK = 150, 2e7  # tasks times parameters, over all Hessians: curved valleys are long
FRUITFUL = 1e-3  # a gain of log-likelihood from one Hessian
STEPS_PER_HESSIAN = 8
MOST_NOISY_HESSIANS = 2
STEPS_PER_NOISY_HESSIAN = 4
SLID = 0.02  # a change in some coordinate's squared scores, as a share of them
HAIR = 1e-6  # a gap to a bound
SADDLE = 1e-4  # upward curvature, relative to the diagonal
# How far a Hessian holds, in squared standard errors: further in a large sample, and where less is asked of it.
REACH_PER_PERSON = 1e-5
LEAST_REACH, MOST_EXACT_REACH, LONGEST_REACH = 3e-4, 0.02, 0.4
REACH_IN_TOLERANCES = 10


@frozen
class Ascent:
    """Where the steps on an `objective` ended. `reported` is the same place on the final points."""

    objective: Objective
    position: Position
    hessian: Floats  # negative
    scaled_gradient: float
    tolerance: float
    reported: Position
    reason: str = ""  # why the final points do not bear the position out


def explore(objective: Objective, integration: Integration, x: Floats, model: LocalModel) -> Position:
    """Go from `x` to near a maximum, with cheap points.

    Correlations that start at zero wait for the rest. Otherwise they take up what belongs to spreads that are still
    too small, and often end at a lower maximum.
    """
    coordinates = objective.coordinates
    tolerance = ROUGH_WITH_DRAWS * len(x) if objective.likelihood.dimensions else ROUGH
    waiting = coordinates.free & (coordinates.roles == Role.CORRELATION)
    if coordinates.rows and not x[waiting].any():
        others = coordinates.free & ~waiting
        x = _in_rounds(objective, integration.rough, integration.moves, x, model, UNCORRELATED * len(x), others)[1].x
    return _in_rounds(objective, integration.rough, integration.moves, x, model, tolerance)[1]


def climb(objective: Objective, integration: Integration, x: Floats, model: LocalModel) -> Floats:
    """Go from `x` to the maximum on a new set of fine points, without a Hessian."""
    return _in_rounds(objective, integration.fine, integration.moves, x, model, NEAR)[1].x


def ascend(
    objective: Objective, integration: Integration, x: Floats, model: LocalModel, progress: Callable[[str], None]
) -> Ascent:
    """Secant steps to near the maximum, and Newton's from there."""
    likelihood = objective.likelihood
    tolerance = CONVERGED if likelihood.differentiable else CONVERGED_OVER_KINKS
    near = _hessian_reach(objective) / 4 if likelihood.dimensions else tolerance * AIM
    for _ in range(1 + MOST_RETURNS):
        fine, position = _in_rounds(objective, integration.fine, integration.moves, x, model, near)
        if not np.isfinite(position.value):
            return Ascent(fine, position, np.zeros((len(x), len(x))), np.inf, tolerance, position)
        progress("standard errors")
        if integration.moves:
            tolerance = max(tolerance, NEGLIGIBLE * integration.disagreement)
        position, hessian = newton(fine, position, model, tolerance)
        x = position.x
        if not _strained(fine, position):
            break
    position = _onto_bounds(fine, position, hessian)
    if likelihood.differentiable:
        slope = scaled_gradient(fine, position, hessian)
    else:
        position, slope = along_kinks(fine, position, positive(hessian), tolerance)
    return Ascent(fine, position, hessian, slope, tolerance, position)


def allowed_disagreement(count: int) -> float:
    """How far fresh draws may put the maximum of so many parameters, once no more draws are to be had."""
    return MOST_DISAGREEMENT * max(count, FEWEST_PARAMETERS)


def disagreement(gap: float, count: int) -> str:
    """Why a maximum is not borne out by fresh draws that put it `gap` away, if it is not."""
    if gap < allowed_disagreement(count):
        return ""
    return f"fresh draws put the maximum {np.sqrt(gap):.1f} standard errors away, so more are needed"


def newton(objective: Objective, position: Position, model: LocalModel, tolerance: float) -> tuple[Position, Floats]:
    """Take steps from a Hessian until they end so near to it that it still holds. Returns that Hessian too.

    On moving points the steps are few, and follow no upward curve, since more would mostly fit the draws.
    """
    noisy = isinstance(objective.points, MovingPoints)
    hessians, steps = (MOST_NOISY_HESSIANS, STEPS_PER_NOISY_HESSIAN) if noisy else (MOST_HESSIANS, STEPS_PER_HESSIAN)
    if not objective.points and objective.likelihood.differentiable:
        affordable = CHEAP_WORK / (1 + objective.likelihood.n_tasks * len(position.x))
        hessians = int(np.clip(affordable, hessians, MOST_CHEAP_HESSIANS))
    reach = max(_hessian_reach(objective), min(REACH_IN_TOLERANCES * tolerance, LONGEST_REACH))
    aim = AIM_WITH_DRAWS if objective.has_still_draws else AIM
    fruitless = 0
    for _ in range(hessians):
        before, hessian = position, model.measure(objective, position)
        if objective.has_still_draws and (end := valley_end(objective, position, hessian)):
            position = end
            continue
        concave = positive(hessian)
        model.hessian = concave if noisy else hessian
        position = maximise(objective, before, min(tolerance * aim, CONVERGED), model=model, iterations=steps)
        if position is before or _strained(objective, position):
            return position, hessian
        step, inside = position.x - before.x, np.ix_(*[objective.coordinates.is_interior(position.x)] * 2)
        moved = max(float(step @ concave @ step) / objective.mean_importance, distance(objective, before, position))
        left_a_saddle = not noisy and spectrum(hessian[inside])[1].min(initial=0) < -SADDLE
        sloping = objective.likelihood.differentiable and scaled_gradient(objective, position, concave) > tolerance
        if moved < reach and not left_a_saddle and not sloping:
            if objective.points or not _has_slid(objective, before, position):
                return position, hessian
            break
        fruitless += position.value < before.value + FRUITFUL * objective.mean_importance
        if fruitless == MOST_HESSIANS:  # towards a limit, more steps would lead on to where the Hessian is rounding
            break
    return position, model.measure(objective, position)


def _has_slid(objective: Objective, before: Position, after: Position) -> bool:
    """Along a valley towards a limit, a step of next to no standard errors can go far enough to outdate the Hessian."""
    changes = np.abs(after.effects - before.effects) > SLID * before.effects
    return bool(changes[objective.coordinates.is_interior(after.x)].any())


def _onto_bounds(objective: Objective, position: Position, hessian: Floats) -> Position:
    """Close any gap to a bound that the slope presses on, but that is too slight to have been worth a step."""
    coordinates, x = objective.coordinates, position.x
    gaps = np.where(position.gradient > 0, coordinates.high, coordinates.low) - x
    pressed = coordinates.is_interior(x) & ~coordinates.vanishing & (np.abs(gaps) < HAIR * np.maximum(np.abs(x), 1))
    pressed &= np.abs(position.gradient) > np.abs(hessian.diagonal() * gaps)
    if not pressed.any():
        return position
    landed = objective.moved(position, np.where(pressed, gaps, 0))
    return landed if landed.value > position.value - CONVERGED else position


def _strained(objective: Objective, position: Position) -> bool:
    """Whether the position is near the end of the points' reach, so that they must be chosen afresh."""
    return objective.strain(position.inputs) > STRAINED


def _hessian_reach(objective: Objective) -> float:
    """The step, in squared standard errors, over which a Hessian changes by a few tenths of a percent."""
    return float(np.clip(REACH_PER_PERSON * objective.likelihood.n_persons, LEAST_REACH, MOST_EXACT_REACH))


def _in_rounds(
    objective: Objective,
    points_at: Callable[[Floats], AnyPoints],
    moves: bool,
    x: Floats,
    model: LocalModel,
    tolerance: float,
    moving: np.ndarray | None = None,
) -> tuple[Objective, Position]:
    """Maximise on the points for `x`. If they move, choose them afresh until that gains little."""
    highest = -np.inf
    for _ in range(MOST_ROUNDS):
        local = objective.over(points_at(objective.coordinates.inputs(x)))
        first = local.at(x)
        if not moves:
            return local, maximise(local, first, tolerance, moving, model)
        position = maximise(local, first, tolerance, moving, model, STEPS_PER_ROUND)
        settled = (SETTLED + OVERFIT * len(x)) * objective.mean_importance
        if not _strained(local, position) and (position.value - first.value < settled or not first.value > highest):
            break
        x, highest = position.x, first.value
    return local, position
