"""Checking a simulated Hessian against how the gradient really changes over a standard error, on other draws.

Where people choose almost without error, one draw on an edge can outweigh the sample's second derivatives, and at huge
utilities rounding can. The gradient suffers far less from either.
"""

import numpy as np

from choicelang.runtime.estimation.objective import Objective, Position
from choicelang.runtime.estimation.spectra import spectrum
from choicelang.runtime.integration.sequences import Floats

LENGTH = 0.7  # of a step to either side, in standard errors
PROBES = 2
AGREEMENT = 0.12  # the root mean squared error of the curvatures, as a share of them, that is let pass
WEAK = 1e-3  # an eigenvalue of the Hessian, scaled to a unit diagonal: such a direction may have no standard error
TOO_SHORT = 0.25  # a curvature that falls below this share was measured with too short a step
LEAST_SHARE = 1e-4
MOST_ROUNDS = 3
MOST_HALVINGS = 6
APPROACH = 0.9  # the share of the way to a bound that a step may go


def borne_out(objective: Objective, position: Position, hessian: Floats, inside: np.ndarray) -> Floats:
    """`hessian` itself if a few probes agree with it, and else what secants along all its axes make of it."""
    for attempt in range(MOST_ROUNDS):
        scale, values, vectors = spectrum(hessian[np.ix_(inside, inside)])
        kept = np.abs(values) > (0 if attempt else WEAK * np.median(np.abs(values)))
        roots = np.sqrt(np.abs(values[kept]))
        axes, duals = np.zeros((2, kept.sum(), len(hessian)))  # each axis is a standard error long
        axes[:, inside] = (vectors[:, kept] / roots).T / scale
        duals[:, inside] = (vectors[:, kept] * roots).T * scale
        if not attempt and _probes_agree(objective, position, hessian, axes):
            break
        secants = np.array([axes @ _secant(objective, position, hessian, axis) for axis in axes])
        shares, turn = np.linalg.eigh((secants + secants.T) / 2)
        shares = np.abs(shares).clip(LEAST_SHARE)
        hessian = hessian + duals.T @ (turn * shares @ turn.T - np.diag(np.sign(values[kept]))) @ duals
        if shares.min() > TOO_SHORT:
            break
    return hessian


def _probes_agree(objective: Objective, position: Position, hessian: Floats, axes: Floats) -> bool:
    if not len(axes):
        return True
    steps = np.random.default_rng(0).choice([-1, 1], (PROBES, len(axes))) @ axes / np.sqrt(len(axes))
    misses = [axes @ (_secant(objective, position, hessian, step) - hessian @ step) for step in steps]
    return bool(np.sum(np.square(misses)) < PROBES * AGREEMENT**2)


def _secant(objective: Objective, position: Position, hessian: Floats, axis: Floats) -> Floats:
    """How fast the gradient falls along an axis. Where no step can be taken, the Hessian's answer stands."""
    (forward, ahead), (backward, behind) = (_stepped(objective, position, side) for side in (axis, -axis))
    return (behind.gradient - ahead.gradient) / (forward + backward) if forward + backward else hessian @ axis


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
