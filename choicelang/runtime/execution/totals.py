"""Weighted totals of a likelihood without draws, at many sets of inputs at a time."""

from __future__ import annotations

from copy import copy
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from choicelang.compiler.graph.node import Array
from choicelang.compiler.passes.signature import score_port
from choicelang.runtime.execution.addresses import aligned
from choicelang.runtime.execution.chain_kernel import ChainKernel
from choicelang.runtime.execution.kernel import Kernel
from choicelang.runtime.execution.routines import Routine
from choicelang.runtime.execution.threads import in_parts

if TYPE_CHECKING:
    from choicelang.runtime.likelihood import Likelihood

ROUTINE = Path(__file__).with_name("totals_routine.py")
CACHED_NUMBERS = 2**19  # of data, which stay in the cache that cores share
NOTHING, GRADIENT, OUTER_PRODUCT = 0, 1, 2  # each order includes those before it


def gradients_in_one_pass(kernel: Kernel, thetas: Array, weights: Array) -> Array:
    """The gradient of the total at each row of `thetas`. Each part of the data serves them all while it is cached."""
    in_lanes, one_thread = kernel.in_lanes(weights), copy(kernel)
    one_thread.threads = 1

    def of_part(blocks: slice) -> list[Array]:
        scores = (one_thread.run_units({"theta": theta}, None, blocks.start, blocks.stop)[-1] for theta in thetas)
        return [np.einsum("bl,bql->q", in_lanes[blocks], each) for each in scores]

    step = max(1, CACHED_NUMBERS * len(in_lanes) // sum(values.size for values in kernel.data_arrays.values()))
    return np.sum(in_parts(of_part, len(in_lanes), step, kernel.threads), axis=0)


class TotalsAtMany:
    """Each set of inputs has its own `weights` [set, person]. Its results stay in place until it is asked for again.

    A short kernel runs on the caller's thread alone. A long one shares out the people as usual.
    """

    def __init__(self, likelihood: Likelihood, weights: Array, n_inputs: int) -> None:
        count = len(weights)
        self.value = np.zeros(count)
        self.gradient = np.zeros((count, n_inputs))
        self.outer_product = np.zeros((count, n_inputs, n_inputs))
        self._likelihood = likelihood
        self._weights = weights
        self._inputs = np.zeros((count, n_inputs))
        self._orders = np.zeros(count, np.int64)
        self._kernel = ChainKernel(likelihood.kernel, 1) if likelihood.has_short_kernel else None
        self._routine = self._kernel and self._bound(self._kernel)

    def update(self, inputs: Array, orders: np.ndarray) -> None:
        """Work out as much for each row of `inputs` as its order says."""
        if self._routine:
            self._inputs[:], self._orders[:] = inputs, orders
            self._routine(0, len(inputs))
            return
        for at in np.flatnonzero(orders):
            loglik, scores = self._likelihood.evaluate(inputs[at], None)
            self.value[at], self.gradient[at] = self._weights[at] @ loglik, self._weights[at] @ scores
            if orders[at] == OUTER_PRODUCT:
                scaled = scores * np.sqrt(self._weights[at])[:, None]
                self.outer_product[at] = scaled.T @ scaled

    def _bound(self, chain: ChainKernel) -> Routine:
        kernel = chain.kernel
        name = kernel.signature.active[0].detail
        in_lanes = aligned(len(self._weights), *chain.is_person.shape)
        people: np.ndarray = kernel.in_lanes(np.arange(kernel.n_persons, dtype=float)).astype(int)
        in_lanes[:] = self._weights[:, people] * chain.is_person
        arguments: dict[str, int | np.ndarray] = {
            "n_inputs": self._inputs.shape[1],
            "n_blocks": kernel.units.n_persons,
            "code": kernel.compiled.run.address,
            "ports": chain.first_arguments,
            "kernel_inputs": chain.arrays[name][0],
            "loglik": chain.arrays["result0"][0],
            "scores": chain.arrays[score_port(name)][0],
            "inputs": self._inputs,
            "weights": in_lanes,
            "orders": self._orders,
            "value": self.value,
            "gradient": self.gradient,
            "outer_product": self.outer_product,
        }
        return Routine(ROUTINE, "add_up", arguments)
