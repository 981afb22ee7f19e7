"""Points in blocks, the form in which a kernel reads them. Other code counts and packs points only through here."""

import numpy as np

from choicelang.compiler.graph.node import Array
from choicelang.compiler.targets.width import LANES


def blocks_for(count: int) -> int:
    """How many blocks hold `count` points."""
    return -(-count // LANES)


def capacity(blocks: int) -> int:
    """How many points fit in `blocks` blocks. A kernel takes as long over a block that is partly empty."""
    return blocks * LANES


def in_blocks(values: Array) -> Array:
    """A number for each point of some whole blocks, [..., point], as [..., block, lane]."""
    return values.reshape(*values.shape[:-1], -1, LANES)


def packed(points: Array, log_weights: Array | float) -> Array:
    """Sets of points, [set, dimension, point], as [set, block, dimension + 1, lane].

    The extra row holds the log weights, which are -inf where the last block is padded.
    """
    sets, dimensions, count = points.shape
    padded = np.zeros((sets, dimensions + 1, capacity(blocks_for(count))))
    padded[:, :-1, :count] = points
    padded[:, -1, :count] = log_weights
    padded[:, -1, count:] = -np.inf
    return np.ascontiguousarray(in_blocks(padded).swapaxes(1, 2))


def packed_shape(dimensions: int, count: int) -> tuple[int, int, int]:
    """The shape of one packed set of `count` points."""
    return blocks_for(count), dimensions + 1, LANES


def pooled(sets: Array) -> Array:
    """Packed sets, one after another, as the `pool` of a `Points`."""
    return sets.reshape(-1, *sets.shape[2:])
