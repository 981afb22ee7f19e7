"""Checking a simulated Hessian against how the gradient really changes over a standard error, on other draws.

Where people choose almost without error, one draw on an edge can outweigh the sample's second derivatives, and at huge
utilities rounding can. The gradient suffers far less from either.
"""

from collections.abc import Callable, Sequence

import numpy as np

from choicelang.runtime.estimation.objective import Objective, Position, silent
from choicelang.runtime.estimation.spectra import spectrum
from choicelang.runtime.integration.sequences import Floats

LENGTH = 0.5  # of a step to either side, in standard errors
MOST_HALVINGS = 6
APPROACH = 0.9  # the share of the way to a bound that a step may go
WEAK = 1e-6  # an eigenvalue of the Hessian, scaled to a unit diagonal: such a direction may have no standard error
LEAP = 0.08  # of one person's score, in standard errors
LOPSIDED = 3.0  # times the change on the other side

PROBES = 2
AGREEMENT = 0.12  # the root mean squared error of the curvatures, as a share of them, that is let pass
POORLY_SCORED = 0.3  # the scores' information over the Hessian's
MOST_SUSPECTS = 3
PLAUSIBLE = 0.15, 3.0  # the same ratio
CAUTION = 1.5  # times BHHH, since a step that is too long misleads more than a short one
LEAST_SCORED = 0.05  # the share of a curvature that BHHH must leave, since the scores miss a spread near zero

MOST_ROUNDS = 4
LEAST_SHARE, MOST_SHARE = 0.25, 16.0  # of its curvature that one round may leave to an axis
FAR_OFF = 3.0  # a curvature that changes by more was measured with a step of the wrong length
NOISY = 0.005  # the variance of the slope along an axis, above which it is measured on every set
MOST_NOISY_AXES = 3

Place = tuple[Objective, Position]  # on one set of points


def principal_axes(hessian: Floats, inside: np.ndarray) -> tuple[Floats, Floats, Floats]:
    """Steps one standard error long, but for weak ones, as rows. Also their duals, and their curvatures' signs."""
    scale, values, vectors = spectrum(hessian[np.ix_(inside, inside)])
    kept = np.abs(values) > WEAK * np.median(np.abs(values) if len(values) else 0)
    roots = np.sqrt(np.abs(values[kept]))
    axes, duals = np.zeros((2, kept.sum(), len(hessian)))
    axes[:, inside] = (vectors[:, kept] / roots).T / scale
    duals[:, inside] = (vectors[:, kept] * roots).T * scale
    return axes, duals, np.sign(values[kept])


def scored_shares(objective: Objective, position: Position, axes: Floats) -> tuple[Floats, Floats]:
    """The scores' information over the Hessian's, in rising order, and its directions among the `axes`, as columns."""
    return np.linalg.eigh(axes @ objective.outer_product(position) @ axes.T)


def is_borne_out(objective: Objective, position: Position, hessian: Floats, inside: np.ndarray) -> bool:
    """Whether probes agree with the Hessian.

    Where the scores show much less information, only a lower curvature counts against it. A higher one is usual
    there, as near a spread of zero or a singular correlation, where the log-likelihood is no parabola.
    """
    axes = principal_axes(hessian, inside)[0]
    shares, turn = scored_shares(objective, position, axes)
    poor = (shares < POORLY_SCORED) & objective.has_enough_people
    suspects, others = turn.T[poor][:MOST_SUSPECTS] @ axes, turn.T[~poor] @ axes

    def miss(step: Floats) -> Floats:
        return _secant((objective, position), hessian, step, axes) - hessian @ step

    if any(step @ miss(step) < -2 * AGREEMENT for step in suspects):
        return False
    steps = np.random.default_rng(0).choice([-1, 1], (PROBES, len(others))) @ others / np.sqrt(len(others))
    return not len(others) or bool(np.sum(np.square([others @ miss(step) for step in steps])) < PROBES * AGREEMENT**2)


def as_scored(objective: Objective, position: Position, hessian: Floats, inside: np.ndarray) -> Floats:
    """The Hessian, but BHHH where the two are far apart. That has little noise, and gives steps of a fair length."""
    if not objective.has_enough_people:
        return hessian
    axes, duals, signs = principal_axes(hessian, inside)
    shares, turn = scored_shares(objective, position, axes)
    low, high = PLAUSIBLE
    shares = np.where((low < shares) & (shares < high), 1, (CAUTION * shares).clip(LEAST_SCORED))
    return np.asarray(hessian + duals.T @ (turn * shares @ turn.T - np.diag(signs)) @ duals)


def by_secants(
    places: Sequence[Place],
    noise: Floats,
    hessian: Floats,
    inside: np.ndarray,
    only_noisy: bool = False,
    progress: Callable[[str], None] = silent,
) -> Floats:
    """What secants along its axes make of a Hessian. Those that were far from a standard error long are taken again.

    `noise` is the covariance of the gradient. The noisiest axes get the median over all the `places`, and the rest only
    the first, or none with `only_noisy`.
    """
    axes, duals, signs = principal_axes(hessian, inside)
    weak_part = hessian - duals.T * signs @ duals
    turn = np.linalg.eigh(axes @ noise @ axes.T)[1]
    doubtful = np.arange(len(axes)) >= (len(axes) - MOST_NOISY_AXES if only_noisy else 0)
    axes, duals = turn.T @ axes, turn.T @ duals
    for _ in range(MOST_ROUNDS):
        if not doubtful.any():
            break
        found, variances = np.eye(len(axes)), np.vecdot(axes @ noise, axes)
        is_noisy = variances >= max(NOISY, np.sort(variances)[-MOST_NOISY_AXES:][0])
        for at in np.flatnonzero(doubtful):
            progress(f"standard errors, direction {at + 1} of {len(axes)}")
            used = places if is_noisy[at] else places[:1]
            found[at] = np.median([axes @ _secant(place, hessian, axes[at], axes) for place in used], axis=0)
        found[~doubtful] = found.T[~doubtful]
        shares, turn = np.linalg.eigh((found + found.T) / 2)
        roots = np.sqrt(shares.clip(LEAST_SHARE, MOST_SHARE))[:, None]
        axes, duals = turn.T @ axes / roots, turn.T @ duals * roots
        doubtful = (shares < 1 / FAR_OFF) | (shares > FAR_OFF)
    return np.asarray(weak_part + duals.T @ duals)


def _secant(place: Place, hessian: Floats, axis: Floats, axes: Floats) -> Floats:
    """How fast the gradient falls along an axis. Where no step can be taken, the Hessian's answer stands.

    A person whose score leaps on one side only has a point on an edge there, and is judged by the other side.
    """
    objective, position = place
    (forward, ahead), (backward, behind) = (_stepped(objective, position, side) for side in (axis, -axis))
    if not forward + backward:
        return hessian @ axis
    change = behind.gradient - ahead.gradient
    if forward and backward:
        falls = np.array([(position.scores - ahead.scores) / forward, (behind.scores - position.scores) / backward])
        falls *= objective.importance[:, None]
        sizes = np.linalg.norm(falls @ axes.T, axis=2) / np.sqrt(objective.mean_importance)
        for side, length in enumerate((forward, backward)):
            leaps = (sizes[side] * length > LEAP) & (sizes[side] > LOPSIDED * sizes[1 - side])
            change = change + length * (falls[1 - side] - falls[side])[leaps].sum(axis=0)
    return change / (forward + backward)


def _stepped(objective: Objective, position: Position, axis: Floats) -> tuple[float, Position]:
    """The longest step, up to `LENGTH`, that stays within the bounds and the points' reach."""
    coordinates = objective.coordinates
    room = np.where(axis > 0, coordinates.high, coordinates.low) - position.x
    length = min(LENGTH * np.sqrt(objective.mean_importance), APPROACH * (room / axis)[axis != 0].min())
    for _ in range(MOST_HALVINGS):
        if np.isfinite((trial := objective.moved(position, length * axis)).value):
            return length, trial
        length /= 2
    return 0.0, position
