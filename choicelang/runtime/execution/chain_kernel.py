"""A kernel without draws, run many times for each of several chains on arrays that stay in place."""

from collections.abc import Mapping

import numpy as np

from choicelang.compiler.graph.node import PERSON, Array
from choicelang.compiler.targets.width import LANES
from choicelang.runtime.execution.addresses import address, aligned
from choicelang.runtime.execution.kernel import Kernel
from choicelang.runtime.execution.threads import Pace

CACHED_NUMBERS = 2**16  # of data, which stay in a core's own cache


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
        blocks = kernel.units.n_persons
        data = sum(values.size for values in kernel.data_arrays.values())
        step = max(1, CACHED_NUMBERS * blocks // data)
        self._ranges = [(first, min(first + step, blocks)) for first in range(0, blocks, step)]
        self._threads = min(kernel.threads, len(self._ranges))
        self._pace = Pace()
        self._scratch = [kernel.buffers() for _ in range(self._threads)]
        by_chain = [{name: values[chain] for name, values in self.arrays.items()} for chain in range(chains)]
        self._arguments = [[kernel.arguments(arrays, scratch) for arrays in by_chain] for scratch in self._scratch]
        self._addresses = [[*map(address, arguments)] for arguments in self._arguments]

    @property
    def first_arguments(self) -> int:
        """The address that the kernel's code takes, to run the first chain."""
        return self._addresses[0][0]

    def run(self) -> None:
        if self._threads > 1:
            self._pace.share_out(self._run_range, self._ranges, self._pace.threads(1, self._threads), size=1)
        else:
            for first, last in self._ranges:
                self._run_range(0, first, last)

    def _run_range(self, thread: int, first: int, last: int) -> None:
        """All chains take one range of people in turn, so their data are read from memory only once."""
        for arguments in self._addresses[thread]:
            self.kernel.compiled.run(arguments, first, last)


def zeros(shape: tuple[int, ...]) -> Array:
    """An array that a kernel may read and write."""
    values = aligned(*shape)
    values.fill(0)
    return values
