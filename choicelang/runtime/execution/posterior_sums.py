"""The first and second derivatives of a log integrand, averaged over each person's posterior."""

import threading
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from choicelang.compiler.graph.interpreter import Integers, Panel
from choicelang.compiler.graph.node import TASK, Array, Axis, Node
from choicelang.compiler.passes.second_order.entries import entry_count
from choicelang.runtime.execution.blocks import capacity
from choicelang.runtime.execution.hessian_plans import hessian_plan
from choicelang.runtime.execution.points import Points
from choicelang.runtime.execution.tape_player import TapePlayer
from choicelang.runtime.execution.threads import available_cores, share_out

BATCH_VALUES = 2**16  # blocks times the values written for each: about a millisecond's work
LEAST_BATCH = 8  # blocks
DATA_PER_VALUE = 8  # reading this many data takes as long as a value that is written


class Sums(NamedTuple):
    loglik: Array  # person
    scores: Array  # person, parameter; zero for a person without weight
    second: Array  # the weighted sum over people of the posterior mean of d2l + dl dl', or of d2l if there is one term
    chained: Array | None  # the sum of what became of people's own rows


class PosteriorSums:
    """People are taken in batches that are added up in order, so any number of threads gives the same bits."""

    def __init__(
        self,
        root: Node,
        classes: Axis | None,
        panel: Panel,
        threads: int | None,
        held: tuple[int, ...],
        first_own: int | None = None,
    ) -> None:
        self.plan, self.kernel, self._tables = hessian_plan(root, classes, panel, threads, first_own, held)
        self._threads = threads or available_cores()

    def run(
        self,
        name: str,
        values: Array,
        points: Points | None,
        weights: Array,
        chain: Callable[[slice, Array], Array] | None = None,
    ) -> Sums:
        """Add up the derivatives over all people.

        `chain` takes some people and the entries of their own rows, so that these are never held for everyone.
        """
        kernel, plan = self.kernel, self.plan
        inputs = {name: values, **plan.inputs}
        n_units, draws = kernel.units.n_persons, self._tables.draws
        blocks = np.ascontiguousarray(points.blocks if points and draws else np.ones(n_units), np.int64)
        numbers = {batch: number for number, batch in enumerate(self._batches(blocks, len(values)))}
        firsts, lasts = np.array(list(numbers)).T
        sizes = int((lasts - firsts).max()), int(np.add.reduceat(blocks, firsts).max())
        unit_weights, lanes = kernel.in_lanes(weights), () if draws else (capacity(1),)
        logliks, scores = (np.zeros((n_units, *shape, *lanes)) for shape in ((), (len(values),)))
        totals, players = _OrderedSum(), dict[int, TapePlayer]()

        @np.errstate(all="ignore")
        def run_batch(thread: int, first: int, last: int) -> None:
            if thread not in players:
                call = kernel.unit_call(inputs, points)
                players[thread] = TapePlayer(self._tables, call, blocks, unit_weights, *sizes)
            played = players[thread].play(first, last)
            chained = [chain(slice(first, last), played.own_rows)] if chain else []
            logliks[first:last], scores[first:last, plan.score.rows] = played.loglik, played.scores
            totals.add(numbers[first, last], [played.entries, *played.outer_products, *chained])

        share_out(run_batch, list(numbers), self._threads)
        chained = totals.sums.pop() if chain else None
        entries, *outer_products = totals.sums
        second = np.zeros((len(values), len(values)))
        second[*plan.places] = entries
        second = second + second.T
        for parameters, product in zip(self._tables.class_parameters, outer_products, strict=True):
            second[np.ix_(parameters, parameters)] += product
        scores = kernel.by_person(scores, in_place=True)
        np.divide(scores, weights[:, None], out=scores, where=weights[:, None] > 0)  # the tape's are weighted
        return Sums(kernel.by_person(logliks), scores, second, chained)

    def _batches(self, blocks: Integers, parameters: int) -> list[tuple[int, int]]:
        """Ranges of the kernel's units, long enough that adding up their matrices takes little of the time."""
        signature, tasks = self.kernel.signature, self.kernel.units.lengths
        data = sum(entry_count(node.axes) for node in signature.data.values() if TASK in node.axes)
        written = sum(entry_count(output.axes) for output in signature.outputs) + len(self.plan.class_scores.rows)
        size = max(BATCH_VALUES, LEAST_BATCH * written, parameters**2)
        each = written + tasks * data / DATA_PER_VALUE
        cost = np.cumsum(each * blocks)
        cuts = np.searchsorted(cost, np.linspace(0, cost[-1], int(cost[-1] / size) + 2), side="right")
        return list(pairwise(np.unique([0, *cuts, len(tasks)]).tolist()))


class _OrderedSum:
    """Adds up numbered lists of arrays in the order of their numbers, whatever the order in which they come."""

    def __init__(self) -> None:
        self.sums: list[Array] = []
        self._added = 0
        self._early: dict[int, list[Array]] = {}
        self._lock = threading.Lock()

    def add(self, number: int, arrays: list[Array]) -> None:
        with self._lock:
            self._early[number] = arrays
            while (ready := self._early.pop(self._added, None)) is not None:
                self.sums = [np.add(*pair, out=pair[0]) for pair in zip(self.sums, ready, strict=False)] or ready
                self._added += 1
