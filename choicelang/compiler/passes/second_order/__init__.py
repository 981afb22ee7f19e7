"""Exact second derivatives. A kernel writes out local derivatives, and a tape of sparse products chains them.

For a person with terms l at their draws and classes, whose posterior probabilities are q, Louis's identity gives

    score = sum q dl        Hessian = sum q d2l + sum q dl dl' - score score'
"""

import numpy as np

from choicelang.compiler.graph.interpreter import Integers, Panel
from choicelang.compiler.graph.node import DRAW, PERSON, Axis, Node, in_order, leaf
from choicelang.compiler.passes.second_order.edge_pushing import EdgePushing, Sparse
from choicelang.compiler.passes.second_order.entries import entry_count, grid
from choicelang.compiler.passes.second_order.local_derivatives import LocalDerivatives
from choicelang.compiler.passes.second_order.tape import ProductSums, Tape, grouped
from choicelang.compiler.passes.signature import Output
from choicelang.frozen import frozen

# The outer product of dl is pushed as an edge if it reads no more variables than the tasks do, give or take these.
# Over more, as with many indicators, it would fill every step on the way, and one dense product is faster.
SPARE_WIDTH = 32


@frozen
class SecondOrder:
    """How to find the derivatives of a log integrand at any point. In `Sparse` matrices, rows are parameters.

    The tape's first sources are the caller's to supply, by point and class: q times the person's weight w, and the
    square root of that. So `score` is weighted too. The kernel writes out `terms`, which add up to l, and `sources`.

    The Hessian's sums over draws and classes are M + M' plus the outer products of the class scores. Row i of
    `entries` is at `places[:, i]` of M. Rows of M that are kept apart for each person are in `own_rows` instead.
    """

    terms: list[Output]
    sources: list[Output]
    inputs: dict[str, Integers]  # for the kernel, beside the model's own
    tape: Tape
    mixture: list[Axis]  # draws and classes
    score: Sparse
    class_scores: Sparse  # columns are classes
    own_rows: Sparse
    places: Integers
    entries: ProductSums


def second_order(
    root: Node, classes: Axis | None, panel: Panel, first_own: int | None = None, held: tuple[int, ...] = ()
) -> SecondOrder:
    """Differentiate a `prepared` log integrand by its one active input.

    Entries from `first_own` on are each person's own, and derivatives by the `held` ones are left at zero. The result
    does not depend on the numbers in people's data.
    """
    local = LocalDerivatives(root, panel)
    count = local.steps[0].count
    first_own = count if first_own is None else first_own
    mixture = [axis for axis in (DRAW if DRAW in root.axes else None, classes) if axis]
    labels = np.arange(entry_count(mixture) if root.active else 0)
    terms = local.variables(local.root, grid(mixture))[labels]
    tape = Tape(panel)

    supplied = [Output(leaf("input", name, in_order([PERSON, *mixture]))) for name in ("weighted", "scale")]
    weighted, scale = (tape.read(source, labels) for source in supplied)
    pushing = EdgePushing(local.steps, tape, held if root.active else ())
    adjoints = pushing.gradients(np.zeros_like(labels), terms, weighted)

    # Each class's dl dl' is either a dense product of its `scaled` gradient, or an edge that is `squared`.
    dense = bool(mixture) and pushing.width(terms) > local.n_coefficients + SPARE_WIDTH
    scaled = labels if dense else labels[:0]
    squared = labels if mixture and not dense else labels[:0]
    class_scores = pushing.gradients(scaled, terms[scaled], scale[scaled])[0]

    edges = pushing.edges(adjoints, terms[squared], weighted[squared])
    edges = np.hstack([edges, _own_products(class_scores, first_own, tape)])
    own = edges[0] >= first_own
    own_keys, own_slots = tape.sums(edges[0, own] * count + edges[1, own], *edges[2:, own])
    keys, lengths, factors = grouped(edges[0, ~own] * count + edges[1, ~own], *edges[2:, ~own])
    return SecondOrder(
        local.terms,
        list(tape.sources)[len(supplied) :],
        local.inputs,
        tape,
        mixture,
        adjoints[0],
        class_scores.only(class_scores.rows < first_own),
        Sparse(*np.divmod(own_keys, count), own_slots),
        np.array(np.divmod(keys, count)),
        ProductSums(np.repeat(np.arange(len(keys)), lengths), factors),
    )


def _own_products(scores: Sparse, first_own: int, tape: Tape) -> Integers:
    """As edges, the rows of the class scores' outer products that are kept apart for each person."""
    own = np.flatnonzero(scores.rows >= first_own)
    high, low = np.nonzero((scores.columns[own, None] == scores.columns) & (scores.rows[own, None] >= scores.rows))
    left = scores.slots[own[high]]
    left[own[high] == low] = tape.halved(scores.slots[own])
    return np.array([scores.rows[own[high]], scores.rows[low], left, scores.slots[low]])
