"""The vocabulary of generated kernels: numba extension types for vectors of doubles, and maths on them.

A kernel reads as scalar code, but each real number in it is a vector of `LANES` doubles. These names mean something
only inside a kernel that `choicelang.compiler.targets.native` compiles; they cannot be called from Python.
"""

from choicelang.compiler.targets.lanes.arithmetic import (
    absolute,
    any_lane,
    floor,
    lane_max,
    lane_sum,
    maximum,
    minimum,
    multiply_no_nan,
    outside,
    sqrt,
    where,
)
from choicelang.compiler.targets.lanes.arrays import (
    clear,
    gather,
    integers,
    line,
    listed,
    local,
    local_uniform,
    look_up,
    output,
    packed,
    scatter,
    shared,
    text,
)
from choicelang.compiler.targets.lanes.elementary import exp, log, log1p, power
from choicelang.compiler.targets.lanes.normal import normal_density, normal_quantile, normal_tail
from choicelang.compiler.targets.lanes.scalars import run

__all__ = [
    "absolute",
    "any_lane",
    "clear",
    "exp",
    "floor",
    "gather",
    "integers",
    "lane_max",
    "lane_sum",
    "line",
    "listed",
    "local",
    "local_uniform",
    "log",
    "log1p",
    "look_up",
    "maximum",
    "minimum",
    "multiply_no_nan",
    "normal_density",
    "normal_quantile",
    "normal_tail",
    "output",
    "outside",
    "packed",
    "power",
    "run",
    "scatter",
    "shared",
    "sqrt",
    "text",
    "where",
]
