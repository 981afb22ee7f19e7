"""Drawing some of each task's slots. Tasks with the same weights share the work of adding those up."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from choicelang.compiler.graph.distinct import DistinctTasks, for_each_task
from choicelang.compiler.graph.interpreter import PIECE, Integers, Panel
from choicelang.compiler.graph.node import Array, Axis, Node

NEARLY_ONE = 1 - 1e-9  # keeps rounding from carrying a draw past the last slot that has any weight


class NestDraws(NamedTuple):
    slots: Array  # task, nest, draw
    counts: Array  # task, nest: its members
    totals: Array  # task, nest: their weights


def draw_slots(weights: Node, panel: Panel, axis: Axis, count: int, random: "np.random.Generator") -> Array:
    """Independent draws [task, draw] of a slot along `axis`, in proportion to the `weights`."""
    drawn = random.random((panel.n_tasks, count))
    for (values,), runs in _by_kind([weights], panel, axis, count):
        ends = _ends(values)
        for tasks, rows in runs:
            targets = np.sort(drawn[tasks], axis=1) * NEARLY_ONE + rows[:, None]
            drawn[tasks] = np.searchsorted(ends, targets, side="right") % axis.size
    return drawn


def largest_nest(nests: Node, panel: Panel, axis: Axis) -> int:
    """The most slots that share a nest in any task. A slot with the nest -1 is in none."""

    def largest(values: Array) -> Integers:
        return np.bincount(_cells(values, int(values.max()) + 1).ravel())[1:].max(initial=1).repeat(len(values))

    return int(for_each_task(largest, nests, panel, axis).max())


def draw_members(
    weights: Node, nests: Node, panel: Panel, axis: Axis, n_nests: int, count: int, random: "np.random.Generator"
) -> NestDraws:
    """From each nest, `count` slots at even steps through their weights. Of a nest with no more, each slot once."""
    shape = panel.n_tasks, n_nests
    found, offsets = NestDraws(np.empty((*shape, count)), np.empty(shape), np.empty(shape)), random.random(shape)
    for (values, nest_of), runs in _by_kind([weights, nests], panel, axis, n_nests * count):
        cells = _cells(nest_of, n_nests).ravel()
        order = np.argsort(cells, kind="stable")[np.count_nonzero(cells == 0) :]
        cells, values = cells[order] - 1, values.ravel()[order]
        counts, totals = (np.bincount(cells, x, len(nest_of) * n_nests) for x in (None, values))
        firsts, ends = counts.cumsum() - counts, np.cumsum(values / totals[cells])
        starts = np.cumsum(counts > 0) - 1  # each nest's weights add up to 1
        for tasks, rows in runs:
            own, steps = rows[:, None] * n_nests + np.arange(n_nests), np.arange(count)
            targets = starts[own, None] + (offsets[tasks, :, None] + steps) / count
            places = np.where(counts[own, None] > count, np.searchsorted(ends, targets) - firsts[own, None], steps)
            places = firsts[own, None] + np.minimum(places.clip(0), counts[own, None] - 1)
            found.slots[tasks] = np.append(order, 0)[places] % axis.size
            found.counts[tasks], found.totals[tasks] = counts[own], totals[own]
    return found


def _cells(nests: Array, n_nests: int) -> Integers:
    """A number from 1 for each row's each nest, and 0 for a slot in none."""
    return np.where(nests < 0, 0, np.arange(len(nests))[:, None] * n_nests + nests + 1).astype(np.int64)


def _ends(weights: Array) -> Array:
    """Where each slot's stretch ends, if each row's weights fill the unit that starts at its number."""
    rows, sums = np.arange(len(weights))[:, None], weights.cumsum(axis=1)
    return (rows + np.divide(sums, sums[:, -1:], out=np.ones_like(sums), where=sums[:, -1:] > 0)).ravel()


def _by_kind(
    roots: Sequence[Node], panel: Panel, axis: Axis, draws_each: int
) -> Iterator[tuple[list[Array], list[tuple[Integers, Integers]]]]:
    """The roots' values for some kinds of task, and runs of those tasks, each with its row of the values."""
    tasks = DistinctTasks(roots, panel)
    order = np.argsort(tasks.kinds, kind="stable")
    kinds, step = tasks.kinds[order], max(1, 4 * PIECE // draws_each)
    for piece, values in tasks.pieces(axis):
        first, last = np.searchsorted(kinds, [piece.start, piece.stop])
        runs = (slice(at, min(at + step, last)) for at in range(first, last, step))
        yield values, [(order[run], kinds[run] - piece.start) for run in runs]
