"""Acceptance curves: the share who would pay each amount, over classes and random coefficients."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from choicelang.analysis.population.points import Drawn
from choicelang.analysis.population.rows import at_parameters, at_tasks, chunks, tabulated
from choicelang.analysis.valuation.amounts import Line
from choicelang.analysis.valuation.survey import BID
from choicelang.compiler.graph.interpreter import Integers
from choicelang.compiler.graph.node import Array, Axis, Node, array, substitute
from choicelang.compiler.lowering.program import Program


@dataclass(frozen=True)
class Curves:
    """The nodes of `points` are the probabilities of paying the bid and of belonging to each class."""

    program: Program
    points: Drawn
    line: Line
    within: slice  # the classes that count

    def figures(self, thetas: Array, shown: Array) -> dict[str, Array]:
        """For each row of parameters: the median, the means, and the curve at the amounts to be `shown`."""
        parts = []
        for part in chunks(len(thetas), self.size):
            samples = Axis("sample", len(thetas[part]))
            known = at_parameters(self.program, thetas[part], samples)
            curve = partial(self._shares, [substitute(node, known) for node in self.points.nodes], samples)
            shares = curve(self.line.amounts)
            further = {"median": self.line.median(shares, curve), "curve": curve(shown), "last": shares[:, -2:]}
            parts.append(self.line.means(shares) | further)
        return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}

    def own_means(self, theta: Array, tasks: Integers, kind: str = "mean") -> Array:
        """The mean WTP that goes with the covariates of each task."""
        return np.concatenate([self.line.means(part)[kind] for part in self._own(theta, tasks, self.line.amounts)])

    def own_shares(self, theta: Array, tasks: Integers) -> Array:
        """The chance of paying half the top bid: a cheap way to put the tasks in order of WTP."""
        return np.concatenate([*self._own(theta, tasks, np.array([self.line.top / 2]))])[:, 0]

    def _own(self, theta: Array, tasks: Integers, amounts: Array) -> Iterator[Array]:
        known = [substitute(node, at_parameters(self.program, theta)) for node in self.points.nodes]
        for part in chunks(len(tasks), self.size // len(self.line.amounts) * len(amounts)):
            rows = Axis("row", len(tasks[part]))
            some = [at_tasks(self.program, node, tasks[part], rows) for node in known]
            yield self._shares(some, rows, amounts)

    @property
    def size(self) -> int:
        """How many numbers go into one curve."""
        return len(self.line.amounts) * self.points.axis.size * (len(self.program.model.classes) or 1)

    def _shares(self, nodes: list[Node], curves: Axis, amounts: Array) -> Array:
        program, along = self.program, Axis("amount", amounts.shape[-1])
        axes = curves, along, program.classes or Axis("everyone", 1), self.points.axis
        bid = {BID: array(amounts, (curves, along)[-amounts.ndim :])}
        accepts, membership = (tabulated(program, substitute(node, bid), *axes)[:, :, self.within] for node in nodes)
        # Where the index has no value, all pay an amount that is too small for it (the log of a negative bid), and
        # nobody pays one that is too large (the log of income less the bid).
        if (undefined := np.isnan(accepts)).any():
            known_above = np.flip(np.logical_or.accumulate(np.flip(~undefined, 1), 1), 1)
            filling = known_above if amounts.ndim == 1 else (amounts < self.line.top)[..., None, None]
            accepts = np.where(undefined, filling, accepts)
        weights = membership[:, :1] * self.points.weights
        paying, refusing = ((part * weights).sum(axis=(2, 3)) for part in (accepts, 1 - accepts))
        return paying / (paying + refusing)  # exactly 1 where nobody refuses, which the tails depend on
