"""A chain of the search for a plain logit: the arrays on which `logit_routine.py` works."""

from pathlib import Path

import numpy as np

from choicelang.compiler.graph.interpreter import Integers
from choicelang.compiler.graph.node import Array
from choicelang.compiler.targets.width import LANES
from choicelang.experiments.design.annealing import Goal, Stage
from choicelang.experiments.design.logit_tables import UtilityTerm, strides
from choicelang.runtime.execution.addresses import aligned
from choicelang.runtime.execution.routines import Routine

ROUTINE = Path(__file__).with_name("logit_routine.py")
Arguments = dict[str, int | np.ndarray]

CHAINS = 8
STAGES = 40
USUAL_SWEEPS, MOST_SWEEPS = 3, 8  # in a stage; more only where they are cheap
TRIES_PER_CELL = 2  # in a visit to a task
LEAST_WORK, MOST_WORK = 1e6, 4e7  # of a stage, in operations on vectors
MOVE_WORK = 300


class LogitSearch:
    """What all chains share. `typical` is the information of a random design, at each draw from the prior."""

    chains = CHAINS
    stages = STAGES

    def __init__(self, goal: Goal, terms: list[UtilityTerm], typical: Array) -> None:
        self.goal = goal
        space, n_parameters = goal.constraints.space, typical.shape[-1]
        ridge = goal.ridge * typical
        self.shared: Arguments = {
            "n_tasks": goal.n_tasks,
            "n_cells": len(space.cells),
            "n_alternatives": len(space.labels),
            "n_parameters": n_parameters,
            "n_groups": -(-len(typical) // LANES),
            "n_moves": len(goal.moves),
            "n_tries": max(16, TRIES_PER_CELL * len(space.cells)),
            "n_targets": 0 if goal.criterion.targets is None else len(goal.criterion.targets),
            "largest": int(goal.criterion.largest),
            "distinct": int(goal.distinct),
            "moves": _integers(goal.moves),
            "targets": np.ascontiguousarray(
                np.zeros((1, 1)) if goal.criterion.targets is None else goal.criterion.targets
            ),
            "first_inverse": _vectors(np.linalg.inv(ridge), 0),
            "first_log_determinants": _vectors(np.linalg.slogdet(ridge)[1], 0),
            **_constraints(goal),
            **_tables(goal, terms),
        }
        visit = 5 * len(space.labels) * n_parameters**2 + MOVE_WORK * self.shared["n_tries"]
        sweep = goal.n_tasks * self.shared["n_groups"] * visit
        wanted = np.clip(LEAST_WORK / sweep, USUAL_SWEEPS, MOST_SWEEPS)
        self.shared["n_sweeps"] = max(1, int(min(wanted, MOST_WORK / sweep)))

    def chain(self, tasks: Integers, random: np.random.Generator) -> "LogitChain":
        return LogitChain(self, tasks, random)


class LogitChain:
    def __init__(self, search: LogitSearch, tasks: Integers, random: np.random.Generator) -> None:
        constraints, shared = search.goal.constraints, search.shared
        names = ("n_cells", "n_alternatives", "n_parameters", "n_groups", "n_terms", "n_targets")
        cells, alternatives, parameters, groups, terms, targets = (int(shared[name]) for name in names)
        changes = 2 * terms * parameters
        self.tasks = _integers(tasks).copy()
        self._settings, self._results = np.zeros(2), np.zeros(3)
        self._prices = np.zeros(constraints.space.allowed.shape)
        state = {
            "tasks": self.tasks,
            "keys": constraints.keys(tasks),
            "counts": _integers(constraints.space.counts(tasks)),
            "generator": random.integers(1, 2**32, size=1),
            "settings": self._settings,
            "prices": self._prices,
            "results": self._results,
        }
        integers = {
            "trial": (cells,),
            "rows": (terms,),
            "trial_rows": (terms,),
            "touched": (terms,),
            "changes": (changes, 3),
            "sums": (alternatives + 1,),
        }
        vectors = {
            "steps": (changes,),
            "inverse": (groups, parameters, parameters + targets),
            "log_determinants": (groups,),
            "variances": (groups, targets),
            "utilities": (2, groups, alternatives),
            "products": (2, groups, alternatives, alternatives),
            "projected": (groups, alternatives, parameters + targets),
            "slopes": (alternatives, parameters),
            "chances": (alternatives,),
            "halves": (alternatives, alternatives),
            "system": (alternatives, alternatives + targets),
            "deviations": (2, parameters),
        }
        room: Arguments = {name: np.zeros(shape, np.int64) for name, shape in integers.items()}
        room |= {name: _room(shape) for name, shape in vectors.items()}
        self._routine = Routine(ROUTINE, "anneal", {**shared, **state, **room})

    def step(self, temperature: float, weight: float, prices: Array) -> Stage:
        self._settings[:] = temperature, weight
        self._prices[:] = prices
        self._results[:] = 0
        self._routine()
        energy, rises, count = self._results.tolist()
        return Stage(energy, rises / max(count, 1))


def _constraints(goal: Goal) -> Arguments:
    constraints, space = goal.constraints, goal.constraints.space
    pairs = constraints.pairs
    cells = np.zeros((len(pairs), len(space.attributes), 2), np.int64)
    orders = np.zeros((len(pairs), len(space.attributes), *space.allowed.shape[1:] * 2), np.int64)
    for at, pair in enumerate(pairs):
        cells[at, : len(pair.cells)], orders[at, : len(pair.cells)] = pair.cells, pair.order
    compared = [] if constraints.varying is None else list(space.compared.values())
    return {
        "allowed": _integers(space.allowed),
        "owners": _integers(constraints.owners),
        "hashes": _integers(constraints.hashes),
        "n_pairs": len(pairs),
        "pair_sizes": _integers([len(pair.cells) for pair in pairs]),
        "pair_cells": cells,
        "orders": orders,
        "most_varying": constraints.varying or 0,
        "n_compared": len(compared),
        "compared_ends": _integers(np.cumsum([0, *map(len, compared)])),
        "compared_cells": _integers([at for cells in compared for at in cells]),
    }


def _tables(goal: Goal, terms: list[UtilityTerm]) -> Arguments:
    """The rows of the utilities' terms, and after them those of the conditions, which have no utilities or slopes."""
    constraints = goal.constraints
    broken = [np.ravel(condition.broken) for condition in constraints.conditions if condition.broken is not None]
    cells = [*(term.cells for term in terms), *(condition.cells for condition in constraints.conditions)]
    table = np.concatenate([term.table for term in terms])
    rows, parameters = np.nonzero(table[:, :, 1:].any(axis=1))
    sizes = [*(len(term.table) for term in terms), *map(len, broken)]
    links = sorted(
        (cell, term, stride)
        for term, own in enumerate(cells)
        for cell, stride in zip(own, strides(constraints.experiment, own), strict=True)
    )
    link_cells, link_terms, link_strides = _integers(links).reshape(-1, 3).T
    return {
        "n_terms": len(cells),
        "term_alternatives": _integers([term.alternative for term in terms] + [-1] * len(broken)),
        "first_rows": _integers(np.cumsum([0, *sizes[:-1]])),
        "link_ends": _integers(np.searchsorted(link_cells, np.arange(len(constraints.space.cells) + 1))),
        "link_terms": _integers(link_terms),
        "link_strides": _integers(link_strides),
        "broken": _integers(np.concatenate([np.zeros(len(table)), *broken])),
        "row_utilities": _vectors(table[:, :, 0], 1),
        "entry_ends": _integers(np.searchsorted(rows, np.arange(sum(sizes) + 1))),
        "entry_parameters": _integers(parameters),
        "entry_slopes": _vectors(table[rows, :, 1 + parameters], 1),
    }


def _integers(values: object) -> Integers:
    return np.ascontiguousarray(values, np.int64)


def _room(shape: tuple[int, ...]) -> Array:
    return aligned(int(np.prod(shape)) * LANES).reshape(*shape, LANES)


def _vectors(values: np.ndarray, axis: int) -> Array:
    """Split the axis of prior draws into groups, in its place, and lanes. A single draw fills every lane."""
    filled = np.repeat(values, LANES, axis) if values.shape[axis] == 1 else values
    split = filled.reshape(*values.shape[:axis], filled.shape[axis] // LANES, LANES, *values.shape[axis + 1 :])
    lanes_last = np.moveaxis(split, axis + 1, -1)
    room = _room(lanes_last.shape[:-1])
    room[...] = lanes_last
    return room
