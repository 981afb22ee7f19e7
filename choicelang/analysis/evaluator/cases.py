"""A population as a weighted list of cases: the rows and tastes at which a quantity is computed."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from choicelang.analysis.evaluator.tastes import Grid, at_normals, dimensions_read, with_unknowns
from choicelang.compiler.graph.interpreter import Integers, Panel, evaluate
from choicelang.compiler.graph.node import PERSON, TASK, Array, Axis, Node, array, in_order, leaf, nodes, rewrite
from choicelang.compiler.lowering.program import Program
from choicelang.frozen import frozen
from choicelang.runtime.integration import standard_normals
from choicelang.runtime.integration.sequences import mixed

FINE = 2**16  # cases behind an estimate, if tastes vary
MOST_TASKS = 24  # that stand for all of one person's, in a spread over people
FEWEST_PEOPLE = 256
MANY_DRAWS = 4096  # for one task: enough to spare some for the tails, where lognormal means lie
CHUNK = 500_000  # numbers in one array, so that temporaries stay small

_normals = lru_cache(maxsize=4)(standard_normals)  # one attribute after another asks for the same

# A quantity may read these: the number of a case's mask, its weight, and a sum of money given with each run.
PART = leaf("input", "part")
WEIGHT = leaf("input", "weight")
PAYMENT = leaf("input", "payment")
WIDENING = 0.8  # added to the spread of the draws, shared among their dimensions, to reach the tails


@frozen
class Cases:
    """A case is a task, or with `slot_axes` one of its alternatives.

    It has tastes of its own, standard normals `z` for the `dimensions`, unless all cases are crossed with a `grid`.
    """

    program: Program
    slot_axes: Collection[Axis]
    dimensions: list[int]
    tasks: Integers
    slots: Integers
    parts: Integers
    weights: Array
    z: Array
    grid: Grid | None = None
    size: int = 1  # so many cases in a row are the tasks of one person
    threads: int | None = None

    def __len__(self) -> int:
        return len(self.tasks)

    def taking(self, rows: Integers | slice, weights: Array, z: Array | None = None) -> "Cases":
        """Some of the cases, with new weights and perhaps new tastes."""
        z = self.z[rows] if z is None else z
        return replace(
            self, tasks=self.tasks[rows], slots=self.slots[rows], parts=self.parts[rows], weights=weights, z=z
        )

    def crossed(self, grid: Grid) -> "Cases":
        """Each case at every point of a grid."""
        return replace(self, grid=grid)

    def chunks(self, numbers_each: int = 1) -> list["Cases"]:
        """Runs of cases that are small enough for numpy, if each case and point takes so many numbers."""
        points = self.grid.axis.size if self.grid else 1
        step = max(1, CHUNK // (numbers_each * points * (len(self.program.model.classes) or 1)))
        runs = (slice(first, first + step) for first in range(0, len(self), step))
        return [self.taking(run, self.weights[run]) for run in runs]

    def thinned(self, keys: Array, most: int) -> "Cases":
        """At most so many cases, evenly spaced in the weighted order of their `keys`."""
        if len(self) <= most:
            return self
        return self.taking(_evenly(np.argsort(keys, kind="stable"), self.weights, most), np.full(most, 1 / most))

    def fine(self) -> "Cases":
        """Every task, with enough tastes for an estimate."""
        return self.about(max(FINE, len(self)))

    def about(self, count: int, sizes: Array | None = None, order: Integers | None = None) -> "Cases":
        """At most `count` cases that stand for these, with tastes drawn.

        If some must go, half are picked by the `sizes` of their effects, so that a change to few tasks is not missed.
        Their `order` by size may be given, to spare sorting them again.
        """
        if len(self) <= count:
            rows = np.repeat(np.arange(len(self)), count // len(self) if self.dimensions else 1)
            weights = self.weights[rows]
        else:
            if sizes is not None and 0 < (mean := sizes @ self.weights) < np.inf:
                order, emphasis = np.argsort(sizes) if order is None else order, (1 + sizes / mean) / 2
            else:  # shuffled, since even steps could keep time with the design
                order, emphasis = np.random.default_rng(0).permutation(len(self)), np.ones(len(self))
            rows = _evenly(order, self.weights * emphasis, count)
            weights = 1 / emphasis[rows]
        if not self.dimensions:
            return self.taking(rows, weights / weights.sum())
        z = _normals(len(rows), len(self.dimensions), self.program.model.settings.seed)
        if len(rows) >= MANY_DRAWS * len(self):
            wider = 1 + WIDENING / len(self.dimensions)
            weights = weights * np.exp((1 - wider**2) / 2 * (z * z).sum(axis=1))
            z = z * wider
        weights = weights / weights.sum()
        # Centred draws give whatever is linear in them its exact mean, as WTP is in WTP space.
        return self.taking(rows, weights, z - weights @ z)

    def people(self, count: int = FINE) -> "Cases":
        """About `count` cases, in which all of a person's tasks share one set of tastes. Short records are padded."""
        owners = self.program.data.panel.owners[self.tasks]
        order = np.argsort(owners, kind="stable")
        _, starts, lengths = np.unique(owners[order], return_index=True, return_counts=True)
        each = self.taking(order[starts], np.add.reduceat(self.weights[order], starts))
        size = min(int(lengths.max()), MOST_TASKS)
        heads = replace(each, tasks=np.arange(len(each))).about(max(count // size, FEWEST_PEOPLE))
        starts, lengths = starts[heads.tasks, None], lengths[heads.tasks, None]
        rows = order[starts + np.arange(size) * np.maximum(lengths, size) // size % lengths]
        shares = (np.arange(size) < lengths) / np.minimum(lengths, size)
        found = self.taking(rows.ravel(), (heads.weights[:, None] * shares).ravel(), heads.z.repeat(size, axis=0))
        return replace(found, size=size)

    def placed(self, quantity: Node, case: Axis, given: Mapping[Node, Node]) -> Node:
        """The quantity with the data and tastes of these cases along `case`, and with the `given` nodes replaced."""
        panel = self.program.data.panel
        weight = array(self.weights, (case,))
        if self.grid:
            draws = self.grid.known
            weight *= array(self.grid.weights, (self.grid.axis,))
        else:
            draws = at_normals(self.program, self.dimensions, self.z, case)
        if any(node.known for node in draws):  # as the points of variables drawn in each task are
            quantity, draws = with_unknowns(quantity, draws)
        given = {**given, **draws, PART: array(self.parts, (case,)), WEIGHT: weight}
        places = {TASK: self.tasks, PERSON: panel.owners[self.tasks]}
        places |= {axis: np.minimum(self.slots, axis.size - 1) for axis in self.slot_axes}

        def picked(node: Node) -> Node | None:
            if not node.known:
                return given.get(node)
            if not (by_case := [axis for axis in node.axes if axis in places]):
                return node
            if node.args and not self.slot_axes and node.detail is not TASK:
                return None  # whole tasks can be picked before anything is computed from them
            values = np.moveaxis(evaluate(node, panel), [*map(node.axes.index, by_case)], range(len(by_case)))
            others = [axis for axis in node.axes if axis not in places]
            return array(values[tuple(places[axis] for axis in by_case)], (case, *others))

        return rewrite(quantity, picked)


def cases_under(
    program: Program,
    quantities: Sequence[Node],
    masks: Sequence[Node],
    slot_axes: Sequence[Axis],
    task_weights: Array,
    distinct: bool,
) -> Cases:
    """See `Evaluator.cases`."""
    panel, found = program.data.panel, []
    inner = program.variables.task
    readers = [with_unknowns(one, {inner.z: inner.z})[0] for one in quantities] if inner.axis else quantities
    for part, mask in enumerate(masks):
        axis = slot_axes[part] if slot_axes else Axis("whole_task", 1)
        weights = task_weights[:, None] * evaluate(mask, panel, (TASK, axis))
        tasks, slots, weights = _merged(_keys(readers, panel, axis), weights) if distinct else _counted(weights)
        found.append((tasks, slots, np.full(len(tasks), part), weights))
    tasks, slots, parts, weights = map(np.concatenate, zip(*found, strict=True))
    dimensions = dimensions_read(program, quantities)
    z = np.zeros((len(tasks), len(dimensions)))
    return Cases(program, set(slot_axes), dimensions, tasks, slots, parts, weights / (weights.sum() or 1), z)


def _evenly(order: Integers, weights: Array, count: int) -> Integers:
    """A systematic sample: `count` rows at even steps through their cumulative weight, in this order."""
    cumulative = np.cumsum(weights[order])
    return order[np.searchsorted(cumulative, (np.arange(count) + 0.5) / count * cumulative[-1])]


def _counted(weights: Array) -> tuple[Integers, Integers, Array]:
    tasks, slots = np.nonzero(weights > 0)
    return tasks, slots, weights[tasks, slots]


def _keys(quantities: Sequence[Node], panel: Panel, slots: Axis) -> np.ndarray:
    """A hash of the data that the quantities read, to broadcast over [task, slot]."""
    keys = np.zeros((1, 1), np.uint64)
    for node in nodes(*quantities, enter=lambda node: not node.known):
        if node.known and {PERSON, TASK, slots} & {*node.axes}:
            axes = in_order({TASK, slots, *node.axes})
            values = np.moveaxis(panel.align(evaluate(node, panel), node.axes, axes), axes.index(slots), 1)
            bits = values.view(np.uint64).reshape(*values.shape[:2], -1)
            keys = mixed(keys, 1) + mixed(bits, np.arange(bits.shape[2])).sum(axis=2)
    return keys


def _merged(keys: np.ndarray, weights: Array) -> tuple[Integers, Integers, Array]:
    """One cell of [task, slot] for each key, with the weight of them all."""
    if len(keys) == 1:
        _, slots, sums = _counted(weights.sum(axis=0, keepdims=True))
        tasks = weights.argmax(axis=0)[slots]
    else:
        tasks, slots, sums = _counted(weights)
    _, firsts, groups = np.unique(np.broadcast_to(keys, weights.shape)[tasks, slots], True, True)
    return tasks[firsts], slots[firsts], np.bincount(groups, sums).astype(float)
