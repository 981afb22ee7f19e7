"""From a start to a maximum: with rough points first, then with fine ones, and last a check on points never seen."""

from collections.abc import Callable

import numpy as np

from choicelang.frozen import frozen
from choicelang.runtime.estimation.kinks import along_kinks
from choicelang.runtime.estimation.objective import Objective, Position
from choicelang.runtime.estimation.optimiser import LocalModel, distance, maximise, scaled_gradient
from choicelang.runtime.estimation.spectra import positive, spectrum
from choicelang.runtime.integration import AnyPoints, Integration
from choicelang.runtime.integration.sequences import Floats
from choicelang.runtime.integration.transport import MovingPoints

# Tolerances are scaled gradients, in squared standard errors.
ROUGH = 1e-3
ROUGH_WITH_DRAWS = 0.01  # for each parameter
CONVERGED = 1e-6
CONVERGED_OVER_KINKS = 1e-2
NEGLIGIBLE = 0.1  # of what fresh draws may disagree by
AIM = 0.001  # of the tolerance, since Newton's last steps are cheap

MOST_ROUNDS = 20
STEPS_PER_ROUND = 10  # after these, points that move are chosen afresh
SETTLED = 2.0  # of log-likelihood: a round that gains less has ended near where its points were chosen
OVERFIT = 0.03  # what a round may gain besides, for each parameter, by fitting its own draws
MOST_DISAGREEMENT = 0.1  # for each parameter, between the finest points and the final ones
SADDLE = 1e-4  # upward curvature, relative to the diagonal
STRAINED = 0.8
MOST_RETURNS = 4  # from Newton's steps to fresh points
MOST_HESSIANS = 12
STEPS_PER_HESSIAN = 8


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
    """Go from `x` to near a maximum, with cheap points."""
    tolerance = ROUGH_WITH_DRAWS * len(x) if objective.likelihood.dimensions else ROUGH
    return _in_rounds(objective, integration.rough, integration.moves, x, model, tolerance)[1]


def refine(
    objective: Objective, integration: Integration, x: Floats, model: LocalModel, progress: Callable[[str], None]
) -> Ascent:
    """Go from near a maximum to it. If the final points put it elsewhere, go on with finer ones."""
    likelihood = objective.likelihood
    tolerance = CONVERGED if likelihood.differentiable else CONVERGED_OVER_KINKS
    tolerance = max(tolerance, integration.disagreement * NEGLIGIBLE) if integration.moves else tolerance
    returns = 0
    while True:
        near = _hessian_reach(objective) / 4 if likelihood.dimensions else tolerance * AIM
        fine, position = _in_rounds(objective, integration.fine, integration.moves, x, model, near)
        if not np.isfinite(position.value):
            return Ascent(fine, position, np.zeros((len(x), len(x))), np.inf, tolerance, position)
        progress("standard errors")
        position, hessian = newton(fine, position, model, tolerance)
        if _strained(fine, position) and (returns := returns + 1) <= MOST_RETURNS:
            x = position.x
            continue
        if likelihood.differentiable:
            slope = scaled_gradient(fine, position, hessian)
        else:
            position, slope = along_kinks(fine, position, positive(hessian), tolerance)
        if not integration.moves:
            return Ascent(fine, position, hessian, slope, tolerance, position)
        x = position.x
        progress("checking on fresh draws")
        reported = objective.over(integration.final(position.inputs)).at(x)
        gap = scaled_gradient(objective, reported, hessian)
        progress(f"log-likelihood {reported.value:.3f} on fresh draws")
        if gap < integration.disagreement or not integration.sharpen():
            return Ascent(fine, position, hessian, slope, tolerance, reported, disagreement(gap, len(x)))


def disagreement(gap: float, count: int) -> str:
    if gap < max(1.0, MOST_DISAGREEMENT * count):
        return ""
    return f"fresh draws put the maximum {np.sqrt(gap):.1f} standard errors away, so more are needed"


def newton(objective: Objective, position: Position, model: LocalModel, tolerance: float) -> tuple[Position, Floats]:
    """Take steps from a Hessian until they end so near to it that it still holds. Returns that Hessian too."""
    reach = max(_hessian_reach(objective), min(10 * tolerance, 0.4))  # a rougher likelihood asks for less
    noisy = isinstance(objective.points, MovingPoints)
    for _ in range(MOST_HESSIANS):
        before, hessian = position, model.measure(objective, position)
        if noisy:  # following an upward curve would mostly fit the draws
            model.hessian = positive(hessian)
        position = maximise(
            objective,
            before,
            min(tolerance * AIM, CONVERGED),
            model=model,
            iterations=STEPS_PER_HESSIAN // (2 if noisy else 1),
        )
        step, inside = position.x - before.x, np.ix_(*[is_interior(objective, position.x)] * 2)
        expected = float(step @ positive(hessian) @ step) / objective.mean_importance
        left_a_saddle = not noisy and spectrum(hessian[inside])[1].min(initial=0) < -SADDLE
        holds = max(expected, distance(objective, before, position)) < reach and not left_a_saddle
        sloping = objective.likelihood.differentiable and scaled_gradient(objective, position, hessian) > tolerance
        if position is before or holds and not sloping or _strained(objective, position):
            return position, hessian
    return position, model.measure(objective, position)


def is_interior(objective: Objective, x: Floats) -> np.ndarray:
    coordinates = objective.coordinates
    return coordinates.free & (coordinates.low < x) & (x < coordinates.high)


def _strained(objective: Objective, position: Position) -> bool:
    """Whether the position is near the end of the points' reach, so that they must be chosen afresh."""
    return objective.strain(position.inputs) > STRAINED


def _hessian_reach(objective: Objective) -> float:
    """The step, in squared standard errors, over which a Hessian changes by a few tenths of a percent."""
    return float(np.clip(1e-5 * objective.likelihood.n_persons, 3e-4, 0.02))


def _in_rounds(
    objective: Objective,
    points_at: Callable[[Floats], AnyPoints],
    moves: bool,
    x: Floats,
    model: LocalModel,
    tolerance: float,
) -> tuple[Objective, Position]:
    """Maximise on the points for `x`. If they move, choose them afresh until that gains little."""
    highest = -np.inf
    for _ in range(MOST_ROUNDS):
        local = objective.over(points_at(objective.coordinates.inputs(x)))
        first = local.at(x)
        if not moves:
            return local, maximise(local, first, tolerance, model=model)
        position = maximise(local, first, tolerance, model=model, iterations=STEPS_PER_ROUND)
        settled = (SETTLED + OVERFIT * len(x)) * objective.mean_importance
        if not _strained(local, position) and (position.value - first.value < settled or not first.value > highest):
            break
        x, highest = position.x, first.value
    return local, position
