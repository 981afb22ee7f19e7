"""The pieces of numba that the definitions of operations use."""

from numba.core.cgutils import alloca_once, alloca_once_value, for_range, pack_array, pack_struct, unpack_tuple
from numba.core.errors import TypingError
from numba.core.types import Pair, Type, UniTuple

__all__ = [
    "Pair",
    "Type",
    "TypingError",
    "UniTuple",
    "alloca_once",
    "alloca_once_value",
    "for_range",
    "pack_array",
    "pack_struct",
    "unpack_tuple",
]
