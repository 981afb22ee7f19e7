"""A kernel without draws, run many times for each of several chains on arrays that stay in place."""

import math
from collections.abc import Mapping

import numpy as np

from choicelang.compiler.graph.node import PERSON, Array
from choicelang.compiler.targets.width import LANES
from choicelang.runtime.execution.kernel import Kernel, address, aligned
from choicelang.runtime.execution.threads import share_out

THREAD_NUMBERS = 2**20  # a run over fewer numbers than this is not worth waking a thread for


class ChainKernel:
    """A sampler calls a kernel so often that laying out its arguments would cost more than running it.

    `arrays` has each input and output as [chain, ..., lane], with people as [chain, block, ..., lane]. Spare lanes
    repeat a real person's data, and `is_person` [block, lane] is 0 there. Arrays that are `given` are used in place.
    """

    def __init__(self, kernel: Kernel, chains: int, given: Mapping[str, Array] | None = None) -> None:
        assert not kernel.signature.draws
        self.kernel = kernel
        self.is_person = kernel.in_lanes(np.ones(kernel.n_persons))
        self.arrays = dict(given or {})
        for name, port in kernel.signature.ports.items():
            if name not in kernel.data_arrays and name not in self.arrays:
                sizes = (kernel.units.n_persons if axis is PERSON else axis.size for axis in port.axes)
                self.arrays[name] = zeros((chains, *sizes, LANES))
        self._scratch = [kernel.buffers() for _ in range(chains)]
        self._arguments = [
            kernel.arguments({name: values[chain] for name, values in self.arrays.items()}, self._scratch[chain])
            for chain in range(chains)
        ]
        self._addresses = [address(arguments) for arguments in self._arguments]
        size = sum(values.size for values in (*kernel.data_arrays.values(), *self.arrays.values()))
        self._threads = min(kernel.threads, chains) if size > THREAD_NUMBERS else 1
        self._blocks = kernel.units.n_persons

    def run(self) -> None:
        if self._threads == 1:
            self._run_chains(0, 0, len(self._addresses))
        else:
            share_out(self._run_chains, [(at, at + 1) for at in range(len(self._addresses))], self._threads)

    def _run_chains(self, _: int, first: int, last: int) -> None:
        for arguments in self._addresses[first:last]:
            self.kernel.compiled.run(arguments, 0, self._blocks)


def zeros(shape: tuple[int, ...]) -> Array:
    """An array that a kernel may read and write."""
    values = aligned(math.prod(shape)).reshape(shape)
    values.fill(0)
    return values
