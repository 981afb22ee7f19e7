"""The words in which the rest of `analysis` writes quantities, and the parts of a program that it may name."""

from choicelang.compiler.graph.algebra import (
    absolute,
    at_most,
    both,
    equal,
    exp,
    largest,
    less,
    log,
    logsumexp,
    missing,
    negation,
    position,
    stack,
    take,
    total,
    where,
)
from choicelang.compiler.graph.interpreter import PIECE, Integers, Panel, evaluate, unrepeated
from choicelang.compiler.graph.node import (
    ONE,
    PERSON,
    TASK,
    ZERO,
    Array,
    Axis,
    Node,
    add,
    array,
    constant,
    in_order,
    leaf,
    make,
    nodes,
    rewrite,
    spans_tasks,
    substitute,
)
from choicelang.compiler.lowering.amounts import AmountBlock
from choicelang.compiler.lowering.answers import Answer
from choicelang.compiler.lowering.choices import Block
from choicelang.compiler.lowering.dataset import at_level, first_where
from choicelang.compiler.lowering.expressions import MARK, PLAIN, Change, Context
from choicelang.compiler.lowering.family_levels import each_level
from choicelang.compiler.lowering.program import Program
from choicelang.compiler.lowering.registry import Index, entry_name
from choicelang.compiler.lowering.splines import Spline
from choicelang.compiler.models.families import Response
from choicelang.compiler.models.families.counts import CountDistribution
from choicelang.compiler.models.parameters import Parameter, Role
from choicelang.compiler.models.situation import Nest
from choicelang.compiler.passes.tangent import difference, tangent

__all__ = [
    "MARK",
    "ONE",
    "PERSON",
    "PIECE",
    "PLAIN",
    "TASK",
    "ZERO",
    "AmountBlock",
    "Answer",
    "Array",
    "Axis",
    "Block",
    "Change",
    "Context",
    "CountDistribution",
    "Index",
    "Integers",
    "Nest",
    "Node",
    "Panel",
    "Parameter",
    "Program",
    "Response",
    "Role",
    "Spline",
    "absolute",
    "add",
    "array",
    "at_level",
    "at_most",
    "both",
    "constant",
    "difference",
    "each_level",
    "entry_name",
    "equal",
    "evaluate",
    "exp",
    "first_where",
    "in_order",
    "largest",
    "leaf",
    "less",
    "log",
    "logsumexp",
    "make",
    "missing",
    "negation",
    "nodes",
    "position",
    "rewrite",
    "spans_tasks",
    "stack",
    "substitute",
    "take",
    "tangent",
    "total",
    "unrepeated",
    "where",
]
