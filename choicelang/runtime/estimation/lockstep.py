"""Many starts going uphill in step, for a model without draws.

On a small model, Python takes longer over one step than the kernel does. Here each NumPy call serves all the starts.
Steps are Levenberg-Marquardt ones on BHHH and then BFGS, and they only need to find which start ends highest.
"""

from collections import deque
from dataclasses import replace
from time import perf_counter

import numpy as np

from choicelang.runtime.estimation.objective import Objective, Tally
from choicelang.runtime.estimation.optimiser import GOOD, POOR
from choicelang.runtime.estimation.trust_region import APPROACH
from choicelang.runtime.execution.totals import TotalsAtMany
from choicelang.runtime.integration.sequences import Floats

MOST_TRIALS = 300
BHHH_STEPS = 4  # far from a maximum, the scores are a better guide than secants
FIRST_DAMPING, LEAST_DAMPING = 0.01, 1e-14
RIDGE = 1e-10  # of each diagonal entry
LEAST_BEND = 0.2  # Powell's: a secant may take no more off the curvature than leaves this share
GROWTH = 10.0  # the longest step of a coordinate, over its own size and its natural step together
HOPELESS = -3.0  # a trial that gains less than this multiple of its promise teaches nothing
PACE_TRIALS = 7  # over which a start's pace is measured
LEVEL = 0.005  # of log-likelihood: a start with a lower pace has ended
HORIZON = 6  # a start is dropped if this many times its pace would leave it under its bar
REPORT_SECONDS = 0.5


class Lockstep:
    """Each start's path depends on no other's. `scale` is the least effect to suppose for each coordinate."""

    def __init__(self, objective: Objective, scale: Floats) -> None:
        self._objective = objective
        self._scale = scale
        self._totals = TotalsAtMany(objective.likelihood)
        self._reported_at = perf_counter()

    def climb(self, x: Floats, bars: Floats, emphases: Floats | None = None, trials: int = MOST_TRIALS) -> Floats:
        """The ends that the rows of `x` lead to. `emphases` [start, person] multiply people's importance."""
        objective, x, active = self._objective, x.copy(), np.arange(len(x))
        if emphases is None:
            weights = [self._totals.arranged(objective.importance)] * len(x)
        else:
            weights = [self._totals.arranged(objective.importance * emphasis) for emphasis in emphases]
        value, gradient, information = self._at(x, weights, np.ones(len(x), bool))
        scale = np.maximum(self._scale**2, _diagonals(information))
        damping, steps = np.full(len(x), FIRST_DAMPING), np.zeros(len(x), int)
        earlier = deque([value.copy()], maxlen=PACE_TRIALS)
        active = active[np.isfinite(value)]
        for _ in range(trials):
            if not len(active):
                break
            matrix, slope = information[active], gradient[active]
            step = self._step(x[active], slope, matrix, damping[active, None] * scale[active])
            expected = np.vecdot(matrix, step[:, None])
            bend = np.vecdot(step, expected)
            is_early = steps[active] < BHHH_STEPS
            reached, new_slope, outer = self._at(x[active] + step, [weights[at] for at in active], is_early)
            share = (reached - value[active]) / (np.vecdot(step, slope) - bend / 2)

            learns, rose = (share > HOPELESS) & (bend > 0), share > 0
            matrix[learns] += _bfgs_change(step[learns], (slope - new_slope)[learns], expected[learns])
            matrix[rose & is_early] = outer[rose & is_early]
            information[active] = matrix
            scale[active] = np.maximum(scale[active], _diagonals(matrix) * (rose & is_early)[:, None])
            damping[active] = _next_damping(damping[active], share, bend / np.vecdot(step**2, scale[active]))
            moved = active[rose]
            x[moved] += step[rose]
            value[moved], gradient[moved] = reached[rose], new_slope[rose]
            steps[moved] += 1

            if len(earlier) == PACE_TRIALS:
                pace = value[active] - earlier[0][active]
                hopeful = value[active] + HORIZON * pace > bars[active]
                active = active[hopeful & (pace > LEVEL * objective.mean_importance)]
            earlier.append(value.copy())
            self._report(x[value.argmax()])
        objective.tally.iterations += int(steps.sum())
        return x

    def _step(self, x: Floats, gradient: Floats, information: Floats, damping: Floats) -> Floats:
        """A coordinate that heads for a near bound is damped so that its step would just reach it."""
        coordinates = self._objective.coordinates
        down, up = np.minimum(coordinates.floor - x, 0), coordinates.high - x
        pull = np.abs(gradient) / np.where(gradient > 0, up, -down).clip(np.finfo(float).tiny ** 0.25)
        extra = damping + pull + RIDGE * _diagonals(information)
        matrix = information.copy()
        _diagonals(matrix)[:] += np.where(extra > 0, extra, 1)
        step = np.clip(np.linalg.solve(matrix, gradient[..., None])[..., 0], APPROACH * down, APPROACH * up)
        # A leap to where a parameter has lost its effect could end so far out that rounding passes for a gain.
        longest = GROWTH * (np.abs(x) + self._objective.natural_step / self._scale)
        return np.asarray(step / (np.abs(step) / longest).max(axis=1, keepdims=True).clip(1))

    def _at(self, x: Floats, weights: list[Floats], wants_outer: np.ndarray) -> tuple[Floats, Floats, Floats]:
        """The objective's value, gradient and BHHH information, with zeros for what is not free."""
        objective, coordinates = self._objective, self._objective.coordinates
        value, gradient, outer = self._totals.at(coordinates.inputs(x), weights, wants_outer)
        objective.tally.evaluations += len(x)
        if coordinates.charts:
            by_inputs, outer = outer, np.empty((*x.shape, x.shape[1]))
            gradient = np.array([*map(coordinates.chained, x, gradient)])
            for at in np.flatnonzero(wants_outer):
                outer[at] = coordinates.chained(x[at], coordinates.chained(x[at], by_inputs[at]).T)
        if objective.penalty is not None:
            pull = np.vecdot(objective.penalty, x[:, None])
            value, gradient, outer = value - np.vecdot(x, pull) / 2, gradient - pull, outer + objective.penalty
        gradient = np.where(coordinates.free, gradient, 0)
        outer[wants_outer] = np.where(np.outer(coordinates.free, coordinates.free), outer[wants_outer], 0)
        is_defined = np.isfinite(value + np.vecdot(gradient, gradient)) & [*map(coordinates.allows, x)]
        return np.where(is_defined, value, -np.inf), gradient, outer

    def _report(self, x: Floats) -> None:
        """Show a point now and then, so that progress does not stall. No result depends on it."""
        if perf_counter() > self._reported_at + REPORT_SECONDS:
            self._objective.report(replace(self._objective, tally=Tally()).at(x))
            self._reported_at = perf_counter()


def _bfgs_change(step: Floats, change: Floats, expected: Floats) -> Floats:
    """What to add to each information, whose product with the `step` was `expected` to be the gradient's `change`."""
    bend, found = np.vecdot(step, expected)[:, None], np.vecdot(step, change)[:, None]
    trust = np.where(found < LEAST_BEND * bend, (1 - LEAST_BEND) * bend / (bend - found), 1)
    change = trust * change + (1 - trust) * expected
    gained, lost = change / np.sqrt(np.vecdot(step, change)[:, None]), expected / np.sqrt(bend)
    return np.stack([gained, lost], axis=2) @ np.stack([gained, -lost], axis=1)


def _next_damping(damping: Floats, share: Floats, curvature: Floats) -> Floats:
    """By the `share` of its promise that a step kept. After a loss it must tell beside the step's `curvature`."""
    after_gain = np.where(share > GOOD, damping / 3, np.where(share > POOR, damping, 2 * damping))
    return np.where(share > 0, after_gain, np.fmax(4 * damping, curvature / 10)).clip(LEAST_DAMPING)


def _diagonals(matrices: Floats) -> Floats:
    return np.asarray(np.einsum("sii->si", matrices))
