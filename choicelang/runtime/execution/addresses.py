"""Where an array lies in memory."""

import math

import numpy as np

from choicelang.compiler.graph.node import Array


def address(values: np.ndarray) -> int:
    return values.__array_interface__["data"][0]


def aligned(*shape: int) -> Array:
    """Room for an array that starts on a cache line. Elsewhere, each read of a whole register would take two."""
    count = math.prod(shape)
    room = np.empty(count + 8)
    return room[-address(room) % 64 // 8 :][:count].reshape(shape)
