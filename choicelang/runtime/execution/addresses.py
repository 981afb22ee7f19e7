"""Where an array lies in memory."""

import ctypes
import math

import numpy as np

from choicelang.compiler.graph.node import Array


def address(values: np.ndarray) -> int:
    try:
        return ctypes.addressof(ctypes.c_char.from_buffer(values.data))  # three times as fast, and a run needs dozens
    except (TypeError, ValueError):  # it is read-only, scattered or empty
        return values.ctypes.data


def aligned(*shape: int) -> Array:
    """Room for an array that starts on a cache line. Elsewhere, each read of a whole register would take two."""
    count = math.prod(shape)
    room = np.empty(count + 8)
    return room[-address(room) % 64 // 8 :][:count].reshape(shape)
