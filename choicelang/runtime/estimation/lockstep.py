"""Many starts going uphill in step, for a model without draws.

On a small model, Python takes longer over one step than the kernel does. Here lanes hold the starts, so that each call
serves them all. The steps only need to find which start ends highest.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from time import perf_counter

import numpy as np

from choicelang.runtime.estimation.objective import Objective, Tally, silent
from choicelang.runtime.execution.blocks import blocks_for, capacity
from choicelang.runtime.execution.chain_kernel import zeros
from choicelang.runtime.execution.routines import Routine
from choicelang.runtime.execution.threads import share_out
from choicelang.runtime.execution.totals import OUTER_PRODUCT, TotalsAtMany
from choicelang.runtime.integration.sequences import Floats

ROUTINES = Path(__file__).with_name("lockstep_routines.py")
MOST_TRIALS = 300
BHHH_STEPS = 4  # far from a maximum, the scores are a better guide than secants
FIRST_DAMPING = 0.01
PACE_TRIALS = 7  # over which a start's pace is measured
LEVEL = 0.005  # of log-likelihood: a start with a lower pace has ended
HORIZON = 6  # a start is dropped if this many times its pace would leave it under its bar
FEWEST_FOR_A_THREAD = 4  # starts
REPORT_SECONDS = 0.5


class Lockstep:
    """Each start's path depends on no other's. `scale` is the least effect to suppose for each coordinate.

    Where the kernel is short, threads share out the starts.
    """

    def __init__(self, objective: Objective, scale: Floats) -> None:
        self._objective = objective
        self._scale = scale
        self._reported_at = perf_counter()

    def climb(self, x: Floats, bars: Floats, emphases: Floats | None = None, trials: int = MOST_TRIALS) -> Floats:
        """The ends that the rows of `x` lead to. `emphases` [start, person] multiply people's importance."""
        objective, ends = self._objective, x.copy()
        weights = objective.importance * (np.ones((len(x), 1)) if emphases is None else emphases)
        most_threads = objective.likelihood.threads if objective.likelihood.has_short_kernel else 1
        threads = max(1, min(most_threads, len(x) // FEWEST_FOR_A_THREAD))
        count = threads * blocks_for(-(-len(x) // threads))
        tallies = []

        @np.errstate(all="ignore")  # another thread does not inherit the caller's
        def climb_group(thread: int, first: int, last: int) -> None:
            group = _Group(objective, self._scale, x[first:last], weights[first:last])
            ends[first:last] = group.climb(bars[first:last], trials, silent if thread else self._report)
            tallies.append(group.tally)

        share_out(climb_group, list(pairwise(len(x) * at // count for at in range(count + 1))), threads)
        for tally in tallies:
            objective.tally.add(tally)
        return ends

    def _report(self, group: "_Group") -> None:
        """Show a point now and then, so that progress does not stall. No result depends on it."""
        if perf_counter() > self._reported_at + REPORT_SECONDS:
            self._objective.report(replace(self._objective, tally=Tally()).at(group.highest))
            self._reported_at = perf_counter()


class _Group:
    """As many starts as there are lanes, at most. Each array is held in lanes, and also seen as [start, ...]."""

    def __init__(self, objective: Objective, scale: Floats, x: Floats, weights: Floats) -> None:
        coordinates, (count, size) = objective.coordinates, x.shape
        self.tally = Tally()
        self._objective = objective
        self._totals = TotalsAtMany(objective.likelihood, weights, coordinates.n_inputs)
        numbers = ("value", "damping", "steps_taken", "is_active", "is_early", "trial_value")
        vectors = ("x", "gradient", "scale", "step", "trial_gradient", "expected", "fall")
        matrices = ("information", "trial_information", "root")
        shapes = dict.fromkeys(numbers, (1,)) | dict.fromkeys(vectors, (size,)) | dict.fromkeys(matrices, (size, size))
        lanes = {name: zeros((*shape, capacity(1))) for name, shape in shapes.items()}
        self._state = {name: (lanes[name][0] if name in numbers else lanes[name]).T[:count] for name in lanes}
        steps = objective.natural_step / scale
        bounds = {"floor": coordinates.floor, "ceiling": coordinates.ceiling, "natural_steps": steps}
        self._propose = Routine(ROUTINES, "propose", {"size": size, **bounds, **lanes})
        self._learn = Routine(ROUTINES, "learn", {"size": size, **lanes})

        state = self._state
        self._try(x, np.full(count, OUTER_PRODUCT))
        state["x"][:] = x
        for name in ("value", "gradient", "information"):
            state[name][:] = state[f"trial_{name}"]
        state["scale"][:] = np.maximum(scale**2, np.einsum("sii->si", state["information"]))
        state["damping"][:] = FIRST_DAMPING
        state["is_active"][:] = np.isfinite(state["value"])

    def climb(self, bars: Floats, trials: int, report: Callable[["_Group"], None]) -> Floats:
        state, level = self._state, LEVEL * self._objective.mean_importance
        value, is_active = state["value"], state["is_active"]
        earlier = deque([value.copy()], maxlen=PACE_TRIALS)
        for _ in range(trials):
            if not is_active.any():
                break
            self._propose()
            state["is_early"][:] = state["steps_taken"] < BHHH_STEPS
            self._try(state["x"] + state["step"], is_active * (1 + state["is_early"]))
            self._learn()
            if len(earlier) == PACE_TRIALS:
                is_active *= value - earlier[0] > np.maximum((bars - value) / HORIZON, level)
            earlier.append(value.copy())
            report(self)
        self.tally.iterations += int(state["steps_taken"].sum())
        return state["x"]

    @property
    def highest(self) -> Floats:
        return np.array(self._state["x"][self._state["value"].argmax()])

    def _try(self, x: Floats, orders: Floats) -> None:
        """Put in the objective's value, gradient and BHHH information, with zeros for what is not free."""
        objective, coordinates, totals = self._objective, self._objective.coordinates, self._totals
        totals.update(coordinates.inputs(x), orders)
        self.tally.evaluations += int(np.count_nonzero(orders))
        value, gradient = totals.value, totals.gradient
        if coordinates.charts:
            gradient = np.array([*map(coordinates.chained, x, gradient)])
        if coordinates.has_guards:
            value = np.where([*map(coordinates.allows, x)], value, -np.inf)
        if objective.penalty is not None:
            pull = np.vecdot(objective.penalty, x[:, None])
            value, gradient = value - np.vecdot(x, pull) / 2, gradient - pull
        gradient = np.where(coordinates.free, gradient, 0)
        self._state["trial_gradient"][:] = gradient
        self._state["trial_value"][:] = np.where(np.isfinite(value + np.vecdot(gradient, gradient)), value, -np.inf)
        if len(early := (orders == OUTER_PRODUCT).nonzero()[0]):
            outer = totals.outer_product[early]
            if coordinates.charts:
                for _ in ("rows", "columns"):
                    outer = np.array([*map(coordinates.chained, x[early], outer)]).mT
            outer = outer if objective.penalty is None else outer + objective.penalty
            self._state["trial_information"][early] = np.where(coordinates.free & coordinates.free[:, None], outer, 0)
