"""A population as a list of cases, each a task with one set of tastes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from choicelang.analysis.population.normals import at_normals, dimensions_read
from choicelang.compiler.graph.interpreter import Integers, Panel, evaluate
from choicelang.compiler.graph.node import PERSON, TASK, Array, Axis, Node, array, leaf, nodes, rewrite
from choicelang.compiler.graph.node import in_order as ordered
from choicelang.compiler.lowering.program import Program, lower
from choicelang.compiler.lowering.variables import Standard
from choicelang.dsl.model import CheckedModel
from choicelang.runtime.data.sample import Sample
from choicelang.runtime.data.weights import importance
from choicelang.runtime.integration import standard_normals
from choicelang.runtime.integration.sequences import mixed

FINE = 2**16  # cases behind an estimate, if tastes vary
MOST_TASKS = 24  # that stand for all of one person's, in a spread over people
FEWEST_PEOPLE = 256

_normals = lru_cache(maxsize=4)(standard_normals)  # one attribute after another asks for the same

# Graphs may read these: the number of a case's part, its weight, and a sum of money given with each run.
PART, WEIGHT, PAYMENT = (leaf("input", name) for name in ("part", "weight", "payment"))


def open_program(model: CheckedModel, sample: Sample) -> Program:
    """A program whose random variables wait for the tastes of cases."""

    def waiting(dimensions: Axis, classes: Axis | None) -> Standard:
        return Standard(dimensions, leaf("input", "z", (dimensions,)))

    return lower(model, sample, waiting, waiting)


@dataclass(frozen=True)
class Cases:
    """With `slot_axes`, a case is one alternative of its task. `z` holds standard normals for `dimensions`."""

    program: Program
    slot_axes: Collection[Axis]
    dimensions: list[int]
    tasks: Integers
    slots: Integers
    parts: Integers
    weights: Array
    z: Array
    size: int = 1  # so many cases in a row are the tasks of one person

    def __len__(self) -> int:
        return len(self.tasks)

    def taking(self, rows: Integers, weights: Array, z: Array) -> "Cases":
        picked = {name: getattr(self, name)[rows] for name in ("tasks", "slots", "parts")}
        return replace(self, **picked, weights=weights / weights.sum(), z=z)

    def fine(self) -> "Cases":
        """Every task, with enough tastes for an estimate."""
        return self.about(max(FINE, len(self)))

    def about(self, count: int, sizes: Array | None = None) -> "Cases":
        """At most `count` cases that stand for these, with tastes drawn.

        If some must go, half are picked by the `sizes` of their effects, so that a change to few tasks is not missed.
        """
        if len(self) <= count:
            rows = np.repeat(np.arange(len(self)), count // len(self) if self.dimensions else 1)
            weights = self.weights[rows]
        else:
            if sizes is not None and 0 < (mean := sizes @ self.weights) < np.inf:
                order, emphasis = np.argsort(sizes), (1 + sizes / mean) / 2
            else:  # shuffled, since even steps could keep time with the design
                order, emphasis = np.random.default_rng(0).permutation(len(self)), np.ones(len(self))
            rows = order[np.searchsorted(np.cumsum((self.weights * emphasis)[order]), (np.arange(count) + 0.5) / count)]
            weights = 1 / emphasis[rows]
        if not self.dimensions:
            return self.taking(rows, weights, self.z[rows])
        z = _normals(len(rows), len(self.dimensions), self.program.model.settings.seed)
        if len(rows) >= 4096 * len(self):  # there are enough to spare some for the tails, where lognormal means lie
            wider = 1 + 0.8 / len(self.dimensions)
            z, weights = z * wider, weights * np.exp((1 - wider**2) / 2 * (z * z).sum(axis=1))
        return self.taking(rows, weights, z)

    def people(self, count: int) -> "Cases":
        """About `count` cases, in which all of a person's tasks share one set of tastes. Short records are padded."""
        owners = self.program.data.panel.owners[self.tasks]
        order = np.argsort(owners, kind="stable")
        _, starts, lengths = np.unique(owners[order], return_index=True, return_counts=True)
        each = self.taking(order[starts], np.add.reduceat(self.weights[order], starts), self.z[starts])
        size = min(int(lengths.max()), MOST_TASKS)
        heads = replace(each, tasks=np.arange(len(each))).about(max(count // size, FEWEST_PEOPLE))
        starts, lengths = starts[heads.tasks, None], lengths[heads.tasks, None]
        rows = order[starts + np.arange(size) * np.maximum(lengths, size) // size % lengths]
        shares = (np.arange(size) < lengths) / np.minimum(lengths, size)
        found = self.taking(rows.ravel(), (heads.weights[:, None] * shares).ravel(), heads.z.repeat(size, axis=0))
        return replace(found, size=size)

    def placed(self, root: Node, case: Axis, given: dict[Node, Node]) -> Node:
        """The graph with the data and tastes of these cases, along `case`."""
        panel = self.program.data.panel
        given = given | at_normals(self.program, self.dimensions, self.z, case)
        given |= {PART: array(self.parts, (case,)), WEIGHT: array(self.weights, (case,))}
        places = {TASK: self.tasks, PERSON: panel.owners[self.tasks]}
        places |= {axis: np.minimum(self.slots, axis.size - 1) for axis in self.slot_axes}

        def picked(node: Node) -> Node | None:
            if not node.known:
                return given.get(node)
            if not (by_case := [axis for axis in node.axes if axis in places]):
                return node
            if node.args and not self.slot_axes:  # whole tasks can be picked before anything is computed from them
                return None
            values = np.moveaxis(evaluate(node, panel), [*map(node.axes.index, by_case)], range(len(by_case)))
            others = [axis for axis in node.axes if axis not in places]
            return array(values[tuple(places[axis] for axis in by_case)], (case, *others))

        return rewrite(root, picked)


def cases_for(program: Program, roots: Sequence[Node], masks: Sequence[Node], axes: Sequence[Axis] = ()) -> Cases:
    """The tasks under each part's mask. Given each part's axis, their alternatives; those that are alike count once."""
    panel, found = program.data.panel, []
    for part, mask in enumerate(masks):
        over = (TASK, axes[part]) if axes else (TASK,)
        weights = importance(program, TASK)[:, None] * evaluate(mask, panel, over).reshape(panel.n_tasks, -1)
        tasks, slots, weights = _merged(_keys(roots, panel, axes[part]), weights) if axes else _counted(weights)
        found.append((tasks, slots, np.full(len(tasks), part), weights))
    tasks, slots, parts, weights = map(np.concatenate, zip(*found, strict=True))
    dimensions = dimensions_read(program, roots)
    z = np.zeros((len(tasks), len(dimensions)))
    return Cases(program, set(axes), dimensions, tasks, slots, parts, weights / (weights.sum() or 1), z)


def _counted(weights: Array) -> tuple[Integers, Integers, Array]:
    tasks, slots = np.nonzero(weights > 0)
    return tasks, slots, weights[tasks, slots]


def _keys(roots: Sequence[Node], panel: Panel, slots: Axis) -> np.ndarray:
    """A hash of the data that the graphs read, to broadcast over [task, slot]."""
    keys = np.zeros((1, 1), np.uint64)
    for node in nodes(*roots, enter=lambda node: not node.known):
        if node.known and {PERSON, TASK, slots} & {*node.axes}:
            axes = ordered({TASK, slots, *node.axes})
            bits = np.moveaxis(panel.align(evaluate(node, panel), node.axes, axes), axes.index(slots), 1).view(
                np.uint64
            )
            bits = bits.reshape(*bits.shape[:2], -1)
            keys = mixed(keys, 1) + mixed(bits, np.arange(bits.shape[2])).sum(axis=2)
    return keys


def _merged(keys: np.ndarray, weights: Array) -> tuple[Integers, Integers, Array]:
    if len(keys) == 1:
        _, slots, sums = _counted(weights.sum(axis=0, keepdims=True))
        tasks = weights.argmax(axis=0)[slots]
    else:
        tasks, slots, sums = _counted(weights)
    _, firsts, groups = np.unique(np.broadcast_to(keys, weights.shape)[tasks, slots], True, True)
    return tasks[firsts], slots[firsts], np.bincount(groups, sums).astype(float)
