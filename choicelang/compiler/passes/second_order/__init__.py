"""Exact second derivatives. A kernel writes out local derivatives, and a tape of sparse products chains them.

For a person with terms l at their draws and classes, whose posterior probabilities are q, Louis's identity gives

    score = sum q dl        Hessian = sum q d2l + sum q dl dl' - score score'
"""

from dataclasses import dataclass

import numpy as np

from choicelang.compiler.graph.cholesky import factored_outside
from choicelang.compiler.graph.interpreter import Integers, Panel
from choicelang.compiler.graph.node import DRAW, PERSON, Axis, Node, in_order, leaf
from choicelang.compiler.passes.regrouping import gather_terms
from choicelang.compiler.passes.second_order.edge_pushing import EdgePushing, HalfHessian, Sparse
from choicelang.compiler.passes.second_order.entries import entry_count, grid
from choicelang.compiler.passes.second_order.local_derivatives import LocalDerivatives
from choicelang.compiler.passes.second_order.tape import Tape
from choicelang.compiler.passes.signature import Output


@dataclass(frozen=True)
class SecondOrder:
    """How to find the derivatives of a log integrand at any point. In both matrices, rows are parameters.

    The tape's first two sources are the caller's to supply, by point and class: q, and a scale for dl. The kernel's
    `outputs` are l itself, and then the other sources.
    """

    outputs: list[Output]
    inputs: dict[str, Integers]  # for the kernel, beside the model's own
    tape: Tape
    score: Sparse  # the sum of q dl over the classes
    class_scores: Sparse  # each class's scaled dl. It is empty if there is only one term.
    curvature: HalfHessian  # the sum of q d2l over the classes


def second_order(log_integrand: Node, classes: Axis | None, panel: Panel) -> SecondOrder:
    """Derivatives are by the input `factored` if the model has correlations, and otherwise by `theta`."""
    (root,), _ = factored_outside(log_integrand)
    local = LocalDerivatives(gather_terms(root)[0], panel)
    tape = Tape(panel)
    mixture = [axis for axis in (DRAW if DRAW in root.axes else None, classes) if axis]
    each_class = np.arange(entry_count(mixture))
    posterior, scale = (
        tape.read(Output(leaf("input", name, in_order([PERSON, *mixture]))), each_class) for name in ("q", "scale")
    )
    terms = local.variables(local.root, grid(mixture))
    pushing = EdgePushing(local.steps, tape)
    seeded = each_class if root.active else each_class[:0]
    adjoints = pushing.gradients(np.zeros_like(seeded), terms[seeded], posterior[seeded])
    seeded = seeded if mixture else seeded[:0]
    class_scores = pushing.gradients(seeded, terms[seeded], scale[seeded])[0]
    curvature = pushing.hessian(adjoints)
    outputs = [Output(local.root), *list(tape.sources)[2:]]
    return SecondOrder(outputs, local.inputs, tape, adjoints[0], class_scores, curvature)
