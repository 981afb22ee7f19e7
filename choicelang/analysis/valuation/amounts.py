"""The median and the means of WTP, from the share who would pay each amount."""

from collections.abc import Callable

import numpy as np

from choicelang.analysis.evaluator.vocabulary import Array
from choicelang.frozen import frozen

# From amounts, as [amount] or [curve, amount], to the share who would pay, as [curve, amount].
Shares = Callable[[Array], Array]

NODES = 6  # of Gauss-Legendre, in each panel
FARTHEST, NEAREST = 60.0, 20.0  # how far the panels reach beyond the bids and towards zero, in logs
FIRST_STEP = (0.01, 0.2)  # its least and its greatest, in the log of the amount
INTEGRABLE_POWER = 1 + 1e-9  # a tail that falls more slowly has no integral
STEP_GROWTH = 1.35
LAST_INNER_STEP = 0.8  # as a share of the reach


@frozen
class AmountGrid:
    """A quadrature over all amounts of money, dense among the bids and ever sparser away from them."""

    amounts: Array  # increasing
    weights: Array
    top: float

    @classmethod
    def around(cls, bids: Array) -> "AmountGrid":
        sizes = np.abs(bids[bids != 0]) if bids.any() else np.ones(1)
        least, most = sizes.min(), sizes.max()
        first = float(np.clip(np.log(most / least) / 4, *FIRST_STEP))
        below, above = _widening(first, NEAREST), _widening(first, FARTHEST)
        among = np.log(np.r_[np.linspace(least, most, 13), np.geomspace(least, most, 9), max(bids.max(), least)])
        positive = _panels(np.r_[np.log(least) - below, among, np.log(most) + above])
        negative = _panels(np.log(most) + np.r_[-below, 0, above])
        return cls(np.r_[-negative[0][::-1], positive[0]], np.r_[negative[1][::-1], positive[1]], float(bids.max()))

    def means(self, shares: Array) -> dict[str, Array]:
        """Integrate the shares who would pay, for each kind of mean.

        `shares` are at `amounts`. An integral that diverges is infinite, with the upper tail's sign if both do.
        """
        amounts, positive = self.amounts, self.amounts > 0
        mean = shares @ (self.weights * positive) + _tail(amounts[-2:], shares[:, -2:])
        losses = (1 - shares) @ (self.weights * ~positive) + _tail(-amounts[1::-1], 1 - shares[:, 1::-1])
        signed = mean - np.where(np.isinf(mean), 0, losses)
        truncated = shares @ (self.weights * (positive & (amounts < self.top)))
        return {"mean": mean, "mean_truncated": truncated, "mean_signed": signed}

    def median(self, shares: Array, curve: Shares) -> Array:
        """Where each curve first falls through one half above zero, or else last does so below it."""
        amounts, half = self.amounts, shares >= 0.5
        falls = half[:, :-1] & ~half[:, 1:]
        preference = np.where(
            amounts[1:] > 0, 3 * len(amounts) - np.arange(len(amounts) - 1), np.arange(1, len(amounts))
        )
        at = (falls * preference).argmax(axis=1)
        low, high = amounts[at], amounts[at + 1]
        for _ in range(32):
            middle = (low + high) / 2
            pays = curve(middle[:, None])[:, 0] >= 0.5
            low, high = np.where(pays, middle, low), np.where(pays, high, middle)
        found = np.where((amounts[at] < 0) & (amounts[at + 1] > 0), 0, (low + high) / 2)
        found = np.where(falls.any(axis=1), found, np.where(half[:, -1], np.inf, -np.inf))
        return np.where(np.isnan(shares).any(axis=1), np.nan, found)


def decay(amounts: Array, shares: Array) -> Array:
    """The power of the amount with which the shares fall, between two amounts."""
    with np.errstate(all="ignore"):
        return -np.log(shares[..., 1] / shares[..., 0]) / np.log(amounts[1] / amounts[0])


def _tail(amounts: Array, shares: Array) -> Array:
    """The integral beyond the last amount, for shares that go on falling as a power of it."""
    power = decay(amounts, shares)
    with np.errstate(all="ignore"):
        rest = np.where(power > INTEGRABLE_POWER, shares[:, 1] * amounts[1] / (power - 1), np.inf)
    return np.where(shares[:, 1] <= 0, 0, rest)


def _widening(first: float, reach: float) -> Array:
    steps = np.cumsum(first * STEP_GROWTH ** np.arange(40))
    return np.r_[steps[steps < LAST_INNER_STEP * reach], reach]


def _panels(edges: Array) -> tuple[Array, Array]:
    """Nodes and weights for an integral over the amount, between edges that are its logs."""
    edges = np.unique(edges.round(12))
    nodes, weights = np.polynomial.legendre.leggauss(NODES)
    halves = np.diff(edges)[:, None] / 2
    amounts = np.exp(edges[:-1, None] + halves * (1 + nodes))
    # A last node without weight marks where the tail begins.
    return np.r_[amounts.ravel(), np.exp(edges[-1])], np.r_[(amounts * halves * weights).ravel(), 0]
