"""Whether one model is a special case of another.

Names cannot tell: one coefficient may become two, or the mean of a distribution. So this looks for values of the larger
model's parameters that give every person the likelihood that the smaller one gives them.
"""

import numpy as np
from scipy.optimize import least_squares

from choicelang.analysis.comparison.pairs import NamedFit, coarsest, gathered, units
from choicelang.analysis.evaluator.vocabulary import Array, Parameter, Role
from choicelang.frozen import frozen
from choicelang.runtime.execution.points import Points
from choicelang.runtime.integration import integration_for

EXACT = 1e-4  # the sum over people of squared differences in log-likelihood, which is on the scale of a chi-squared
NOISE = 4  # times the variance that simulation adds
ROUNDS, STEPS = 3, 40
LEAST_PROGRESS = 1e-4  # the share of the squared differences that a step must remove


@frozen
class Restriction:
    """The larger model's `values` that give the smaller one. Those `at_bound` are at an end of their range."""

    values: Array
    at_bound: list[str]


def restriction(small: NamedFit, large: NamedFit) -> Restriction | None:
    """Find the values at which `large` reproduces `small`, if there are any."""
    search = _RestrictionSearch(small, large)
    for start in (search.by_name(), large.fitted.result.values):
        theta, previous = start, np.inf
        for _ in range(ROUNDS):
            points = search.integration.accurate(theta)
            if not (gap := search.gap(theta, points)) < previous / 2:
                break
            if gap > search.tolerance:
                theta, previous = search.closest(theta, points), gap
            if search.gap(theta, points) <= search.tolerance:
                return Restriction(theta, search.at_bound(theta, points))
    return None


class _RestrictionSearch:
    def __init__(self, small: NamedFit, large: NamedFit) -> None:
        self.small, self.large = small.fitted.result, large.fitted.result
        leader = coarsest([small, large])
        self.likelihood, self.owners = large.problem.likelihood, units(large, leader)
        self.target = gathered(small.logliks, units(small, leader))
        self.weights = np.sqrt(leader.problem.likelihood.frequencies)
        self.integration = integration_for(self.likelihood, self.large.settings)
        self.items = self.likelihood.parameters.items
        errors = [result.simulation.loglik_error for result in (self.small, self.large) if result.simulation]
        self.tolerance: float = EXACT + NOISE * sum(error**2 for error in errors)

    def by_name(self) -> Array:
        """The smaller model's estimates where the names suggest them, and otherwise values without effect."""

        def value(item: Parameter) -> float:
            owner, _, slot = item.name.rpartition(".")
            found = self.small.parameters.get(item.name) or slot == "mean" and self.small.parameters.get(owner)
            neutral = 1 if item.role is Role.SCALE else item.value if item.role is Role.THRESHOLD else 0
            return (
                item.value if item.fixed else float(np.clip(found.estimate if found else neutral, item.low, item.high))
            )

        return np.array([value(item) for item in self.items])

    def _differences(self, theta: Array, points: Points | None) -> tuple[Array, Array]:
        with np.errstate(all="ignore"):
            logliks, scores = (gathered(part, self.owners) for part in self.likelihood.evaluate(theta, points))
        return self.weights * (logliks - self.target), self.weights[:, None] * np.nan_to_num(scores, posinf=0, neginf=0)

    def gap(self, theta: Array, points: Points | None) -> float:
        return float(np.square(self._differences(theta, points)[0]).sum())

    def closest(self, start: Array, points: Points | None) -> Array:
        free = [at for at, item in enumerate(self.items) if not item.fixed]
        errors = np.array([found.se or 1.0 for found in self.large.parameters.values()])[free]
        low, high = (np.array([(item.low, item.high) for item in self.items]) - start[:, None])[free].T / errors

        def placed(steps: Array) -> Array:
            theta = start.copy()
            theta[free] += steps * errors
            return theta

        def differences(steps: Array) -> Array:
            return self._differences(placed(steps), points)[0]

        def slopes(steps: Array) -> Array:
            return self._differences(placed(steps), points)[1][:, free] * errors

        found = least_squares(
            differences, np.zeros(len(free)), slopes, (low, high), "dogbox", ftol=LEAST_PROGRESS, max_nfev=STEPS
        )
        return placed(found.x)

    def at_bound(self, theta: Array, points: Points | None) -> list[str]:
        """A spread's range ends at zero, even if it is declared as an ordinary parameter."""
        spreads = {mirror.parameters[0] for mirror in self.likelihood.parameters.mirrors if len(mirror.parameters) == 1}
        found = []
        for at, item in enumerate(self.items):
            end = 0 if at in spreads else min(item.low, item.high, key=lambda end: abs(end - theta[at]))
            shared = item.name in self.small.parameters and not self.small.parameters[item.name].fixed
            if np.isfinite(end) and not item.fixed and not shared:
                moved = np.where(np.arange(len(theta)) == at, end, theta)
                found += [item.name] * (self.gap(moved, points) <= 2 * self.tolerance)
        return found
