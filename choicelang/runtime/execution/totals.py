"""Weighted totals of a likelihood without draws, at many sets of inputs at a time."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from choicelang.compiler.graph.node import Array
from choicelang.compiler.passes.signature import score_port
from choicelang.runtime.execution.chain_kernel import ChainKernel
from choicelang.runtime.execution.threads import Pace

if TYPE_CHECKING:
    from choicelang.runtime.likelihood import Likelihood

MOST_THREADS = 4  # the Python between two runs of a short kernel leaves room for no more


class WeightedTotals(NamedTuple):
    value: Array  # set
    gradient: Array  # set, input
    outer_product: Array  # set, input, input; only where it was asked for


class TotalsAtMany:
    """Where the kernel is short, threads share out the sets, each with arrays that stay in place.

    Otherwise the sets are taken in turn, and threads share out the people as usual.
    """

    def __init__(self, likelihood: Likelihood) -> None:
        self._likelihood = likelihood
        threads = min(likelihood.threads, MOST_THREADS) if likelihood.has_short_kernel else 0
        self._kernels = [ChainKernel(likelihood.kernel, 1) for _ in range(threads)]
        self._pace = Pace()

    def arranged(self, weights: Array) -> Array:
        """A number for each person as [block, lane], which is how `at` takes them."""
        return self._likelihood.kernel.in_lanes(weights) if self._kernels else weights[None]

    def at(self, inputs: Array, weights: list[Array], wants_outer: np.ndarray) -> WeightedTotals:
        """The totals for each row of `inputs`, under its own weights."""
        count, size = inputs.shape
        totals = WeightedTotals(np.empty(count), np.empty((count, size)), np.empty((count, size, size)))

        @np.errstate(all="ignore")  # another thread does not inherit the caller's
        def add_up(thread: int, first: int, last: int) -> None:
            for row in range(first, last):
                loglik, scores = self._evaluate(thread, inputs[row])
                totals.value[row] = np.vdot(loglik, weights[row])
                (scores @ weights[row][..., None]).sum(axis=0, out=totals.gradient[row, :, None])
                if wants_outer[row]:
                    scaled = (scores * np.sqrt(weights[row])[:, None]).swapaxes(0, 1).reshape(size, -1)
                    totals.outer_product[row] = scaled @ scaled.T

        threads = self._pace.threads(count, min(len(self._kernels), count))
        ranges = [(count * at // threads, count * (at + 1) // threads) for at in range(threads)]
        self._pace.share_out(add_up, ranges, threads, count)
        return totals

    def _evaluate(self, thread: int, inputs: Array) -> tuple[Array, Array]:
        """Log-likelihoods [block, lane] and scores [block, input, lane]."""
        if not self._kernels:
            loglik, scores = self._likelihood.evaluate(inputs, None)
            return loglik[None], scores.T[None]
        kernel = self._kernels[thread]
        name = kernel.kernel.signature.active[0].detail
        kernel.arrays[name][0] = inputs[:, None]
        kernel.run()
        return kernel.arrays["result0"][0], kernel.arrays[score_port(name)][0]
