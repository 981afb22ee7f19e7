"""How much each person or task counts in a sum over the sample."""

from choicelang.compiler.graph.node import TASK, Array, Axis
from choicelang.compiler.lowering.program import Program


def importance(program: Program, level: Axis) -> Array:
    """Weight times frequency, for each person or task."""
    weights = program.weights
    if level is TASK:
        return weights.tasks * weights.frequencies[program.data.panel.owners]
    return weights.people * weights.frequencies
