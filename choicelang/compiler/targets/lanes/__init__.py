"""The vocabulary of generated kernels: numba extension types for vectors of doubles, and maths on them.

A kernel reads as scalar code, but each real number in it is a vector of `LANES` doubles. These names mean something
only inside a kernel that `choicelang.compiler.targets.native` compiles; they cannot be called from Python.
"""

from choicelang.compiler.targets.lanes import scalars as scalars
from choicelang.compiler.targets.lanes.arithmetic import (
    absolute,
    across,
    anywhere,
    floor,
    highest,
    maximum,
    minimum,
    outside,
    splat,
    sqrt,
    times,
    where,
)
from choicelang.compiler.targets.lanes.elementary import exp, log, log1p, power
from choicelang.compiler.targets.lanes.grids import (
    clear,
    gather,
    integers,
    line,
    local,
    output,
    packed,
    scatter,
    shared,
)
from choicelang.compiler.targets.lanes.normal import normal_density, normal_tail

__all__ = [
    "absolute",
    "across",
    "anywhere",
    "normal_density",
    "clear",
    "exp",
    "floor",
    "gather",
    "highest",
    "integers",
    "line",
    "local",
    "log",
    "log1p",
    "maximum",
    "minimum",
    "output",
    "outside",
    "packed",
    "power",
    "scatter",
    "shared",
    "splat",
    "sqrt",
    "normal_tail",
    "times",
    "where",
]
