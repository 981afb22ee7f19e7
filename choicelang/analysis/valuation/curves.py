"""Acceptance curves: the share who would pay each amount, over classes and random coefficients."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from choicelang.analysis.evaluator import PAYMENT, Batch, Cases
from choicelang.analysis.evaluator.cases import CHUNK
from choicelang.analysis.evaluator.vocabulary import Array, Axis, Node, array, substitute
from choicelang.analysis.valuation.amounts import AmountGrid
from choicelang.analysis.valuation.survey import BID
from choicelang.frozen import frozen


@frozen
class Curves:
    """`accepts` and `membership` are the probabilities of paying the BID and of belonging to each class.

    The `cases` are crossed with a grid of tastes.
    """

    cases: Cases
    accepts: Node
    membership: Node
    line: AmountGrid
    within: slice  # the classes that count

    def figures(self, thetas: Array, shown: Array) -> dict[str, Array]:
        """For one case and each row of parameters: the median, the means, and the curve at the amounts `shown`."""
        step, parts = max(1, CHUNK // self.size), []
        membership = Batch(self.cases, [self.membership], step, interpreted=True)
        on_line, on_shown = (self._at_amounts(self.cases, amounts) for amounts in (self.line.amounts, shown))
        on_own = Batch(self.cases, [substitute(self.accepts, {BID: PAYMENT})], step, interpreted=True)
        for run in membership.runs(thetas):
            weights = self._weights(membership, run)
            shares, curve = (self._shares(batch(run)[0], weights)[:, 0] for batch in (on_line, on_shown))
            median = self.line.median(shares, partial(self._at_own_amount, on_own, run, weights))
            parts.append(self.line.means(shares) | {"median": median, "curve": curve, "last": shares[:, -2:]})
        return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}

    def own_means(self, theta: Array, kind: str = "mean") -> Array:
        """The mean WTP that goes with the covariates of each case."""
        return np.concatenate([self.line.means(part)[kind] for part in self._own(theta, self.line.amounts)])

    def own_shares(self, theta: Array) -> Array:
        """The chance of paying half the top bid: a cheap way to put the cases in order of WTP."""
        return np.concatenate([*self._own(theta, np.array([self.line.top / 2]))])[:, 0]

    @property
    def size(self) -> int:
        """How many numbers go into one curve."""
        assert self.cases.grid
        return len(self.line.amounts) * self.cases.grid.axis.size * (len(self.cases.program.model.classes) or 1)

    def _own(self, theta: Array, amounts: Array) -> Iterator[Array]:
        for part in self.cases.chunks(len(amounts)):
            weights = self._weights(Batch(part, [self.membership], interpreted=True), theta[None])
            yield self._shares(self._at_amounts(part, amounts)(theta[None])[0], weights)[0]

    def _at_amounts(self, cases: Cases, amounts: Array) -> Batch:
        along = Axis("amount", len(amounts))
        return Batch(
            cases, [substitute(self.accepts, {BID: array(amounts, (along,))})], along=[along], interpreted=True
        )

    def _at_own_amount(self, batch: Batch, thetas: Array, weights: Array, amounts: Array) -> Array:
        """The share for each row of parameters at an amount of its own, both as [parameters, 1]."""
        accepts = batch(thetas, amounts[..., None])[0][..., None]
        small = (amounts < self.line.top)[..., None, None, None]
        return self._shares(np.where(np.isnan(accepts), small, accepts), weights)[:, 0]

    def _weights(self, membership: Batch, thetas: Array) -> Array:
        assert self.cases.grid
        return membership(thetas)[0][:, :, self.within] * self.cases.grid.weights

    def _shares(self, accepts: Array, weights: Array) -> Array:
        """From [parameters, case, class, point, amount] to [parameters, case, amount]."""
        accepts = accepts[:, :, self.within]
        # Where the index has no value, all pay an amount that is too small for it (the log of a negative bid), and
        # nobody pays one that is too large (the log of income less the bid).
        if (undefined := np.isnan(accepts)).any():
            known_above = np.flip(np.logical_or.accumulate(np.flip(~undefined, -1), -1), -1)
            accepts = np.where(undefined, known_above, accepts)
        paying, refusing = (np.einsum("trcpa,trcp->tra", part, weights) for part in (accepts, 1 - accepts))
        return paying / (paying + refusing)  # exactly 1 where nobody refuses, which the tails depend on
