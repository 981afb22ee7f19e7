"""The exact Hessian of a simulated log-likelihood, with its points held still."""

import threading
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from choicelang.compiler.graph.cholesky import factored_outside
from choicelang.compiler.graph.interpreter import Integers, Panel
from choicelang.compiler.graph.node import TASK, Array, Axis, Node
from choicelang.compiler.passes.second_order import second_order
from choicelang.compiler.passes.second_order.entries import entry_count
from choicelang.runtime.execution.kernel import Kernel
from choicelang.runtime.execution.points import Points
from choicelang.runtime.execution.tape_player import TapePlayer
from choicelang.runtime.execution.threads import available_cores, share_out

BATCH_VALUES = 2**15  # blocks times the values written for each: a few megabytes, which stay in the processor's cache
LEAST_BATCH = 64  # blocks, so that adding up the batches' matrices takes little of the time
DATA_PER_VALUE = 8  # reading this many data takes as long as a value that is written
NEGLIGIBLE = 1e-24  # a block of draws with no greater posterior probability adds less than rounding does


class Derivatives(NamedTuple):
    loglik: Array  # person
    scores: Array  # person, parameter
    hessian: Array  # parameter, parameter; the weighted sum over people


class Hessian:
    """People are taken in batches that are added up in order, so any number of threads gives the same bits."""

    def __init__(self, log_integrand: Node, classes: Axis | None, panel: Panel, threads: int | None = None) -> None:
        self._plan = plan = second_order(log_integrand, classes, panel)
        self._input = "factored" if factored_outside(log_integrand)[1] else "theta"
        self._kernel = Kernel(plan.outputs, panel, threads=1, regroup=False)
        self._player = TapePlayer(plan, self._kernel.signature.draws)
        self._classes = classes.size if classes else 1
        self._threads = threads or available_cores()

    def evaluate(self, values: Array, points: Points | None, weights: Array) -> Derivatives:
        """`values` are the parameters, or `factored` if there are correlations. No weight may be negative."""
        kernel, plan = self._kernel, self._plan
        inputs = {self._input: values, **plan.inputs}
        unit_weights = kernel.in_lanes(weights)
        bounds = self._batches(points)
        parts: dict[int, tuple[Array, Array]] = {}
        totals = _OrderedSum()

        def run(thread: int, first: int, last: int) -> None:
            with np.errstate(all="ignore"):
                terms, *sources = kernel.run_units(inputs, points, first, last)
                blocks = points.blocks[first:last] if points and kernel.signature.draws else None
                loglik, posterior = self._posterior(terms, blocks)
                scale = np.sqrt(posterior * unit_weights[first:last, None, None])
                counted = np.flatnonzero(~(posterior.max(axis=(2, 3)) < NEGLIGIBLE))
                played = self._player.play([posterior, scale, *sources], counted, unit_weights[first:last])
            scores, *sums = played
            parts[first] = (loglik, scores) if blocks is None else (loglik[:, 0], scores.sum(axis=-1))
            totals.add(bounds.index(first), sums)

        share_out(run, list(pairwise(bounds)), self._threads)
        loglik, found = (kernel.by_person(np.concatenate([parts[first][at] for first in bounds[:-1]])) for at in (0, 1))
        scores = np.zeros((len(loglik), len(values)))
        scores[:, plan.score.rows] = found
        return Derivatives(loglik, scores, self._assembled(totals.sums, scores, weights))

    def _batches(self, points: Points | None) -> list[int]:
        """Where each batch begins, and the last ends."""
        kernel = self._kernel
        data = sum(entry_count(node.axes) for node in kernel.signature.data.values() if TASK in node.axes)
        written = sum(entry_count(output.axes) for output in self._plan.outputs) + len(self._plan.class_scores.rows)
        tasks = kernel.units.lengths
        blocks = points.blocks if points and kernel.signature.draws else np.ones_like(tasks)
        cost = np.cumsum(blocks * (min(written, BATCH_VALUES / LEAST_BATCH) + tasks * data / DATA_PER_VALUE))
        cuts = np.searchsorted(cost, np.linspace(0, cost[-1], int(cost[-1] / BATCH_VALUES) + 2), side="right")
        return list(np.unique([0, *cuts, len(tasks)]).tolist())

    def _posterior(self, terms: Array, blocks: Integers | None) -> tuple[Array, Array]:
        """Log-likelihoods [unit, lane], and each term's share [unit, block, class, lane]. Draws leave one lane."""
        terms = terms.reshape(len(terms), terms.shape[1] if blocks is not None else 1, -1, terms.shape[-1])
        terms = np.repeat(terms, self._classes, axis=2) if terms.shape[2] < self._classes else terms
        summed: tuple[int, ...] = (1, 2)
        if blocks is not None:
            terms[np.arange(terms.shape[1]) >= blocks[:, None]] = -np.inf
            summed = (1, 2, 3)
        top = np.nan_to_num(terms.max(axis=summed, keepdims=True), neginf=0)
        shares = np.exp(terms - top)
        total = shares.sum(axis=summed, keepdims=True)
        shares /= total
        return (top + np.log(total))[:, 0, 0], shares

    def _assembled(self, sums: list[Array], scores: Array, weights: Array) -> Array:
        entries, *outer_products = sums
        half = np.zeros((scores.shape[1],) * 2)
        half[self._plan.curvature.places] = entries
        hessian = half + half.T
        for parameters, product in zip(self._player.class_parameters, outer_products, strict=True):
            hessian[np.ix_(parameters, parameters)] += product
        if outer_products:
            scaled = np.where(weights[:, None] > 0, scores, 0) * np.sqrt(weights)[:, None]
            hessian -= scaled.T @ scaled
        return hessian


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
