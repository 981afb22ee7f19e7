"""Chaining local derivatives into a tape for the gradient and Hessian, by edge pushing (Gower and Mello, 2012).

The second-order part of the root's change is a quadratic form in the changes of all the variables. Each of its terms
is an edge. A variable's change is a linear form in its arguments', so substituting these, from the root backwards,
leaves a form in the parameters alone. Only the entries that can be other than zero are ever computed.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from choicelang.compiler.graph.interpreter import Integers
from choicelang.compiler.passes.second_order.local_derivatives import DifferentiatedNode, Partials
from choicelang.compiler.passes.second_order.tape import NOTHING, UNIT, Tape
from choicelang.frozen import frozen


@frozen
class Sparse:
    """A sparse matrix, whose values are in the `slots` of a tape."""

    rows: Integers
    columns: Integers
    slots: Integers

    def only(self, wanted: NDArray[np.bool_]) -> "Sparse":
        return Sparse(self.rows[wanted], self.columns[wanted], self.slots[wanted])


class EdgePushing:
    """Writes the derivatives of the last of `steps`, with respect to the first, onto a tape.

    Those by the `held` entries of the first are left out, and with them all that only they would move.
    """

    def __init__(self, steps: Sequence[DifferentiatedNode], tape: Tape, held: Sequence[int] = ()) -> None:
        self._steps = steps
        self._tape = tape
        self._firsts = np.array([step.first for step in steps])
        self._count = steps[-1].first + steps[-1].count
        self._moves = np.arange(self._count) < steps[0].count
        self._moves[list(held)] = False
        self._jacobians = []
        for step in steps:
            self._jacobians.append(self._jacobian(step))
            self._moves[self._jacobians[-1].rows] = True
        self._kept, self._forms = self._linear_forms()

    def gradients(self, rows: Integers, variables: Integers, weights: Integers) -> list[Sparse]:
        """By reverse mode, the adjoints at each step of several sums. Sum `rows[i]` has `variables[i] * weights[i]`."""
        waiting = defaultdict(list)
        waiting[len(self._steps) - 1].append(np.array([variables, rows, weights, np.full_like(rows, UNIT)]))
        adjoints = []
        for at in reversed(range(len(self._steps))):
            adjoint = self._summed(*_joined(waiting.pop(at, []), 4))
            adjoints.append(adjoint)
            picked, columns, slots = _lookup(self._jacobians[at], adjoint.rows)
            self._hand_on(waiting, np.array([columns, adjoint.columns[picked], adjoint.slots[picked], slots]))
        return adjoints[::-1]

    def width(self, variables: Integers) -> int:
        """The most that any one of these reads: parameters directly, and variables at which edges are collected."""
        owners, reached, _ = _lookup(self._forms, variables)
        for at in sorted(self._kept.keys() - {0}, reverse=True):
            picked, columns, _ = _lookup(self._kept[at], reached)
            inner = columns >= self._steps[0].count
            found = np.hstack([(owners, reached), (owners[picked[inner]], columns[inner])])
            owners, reached = np.unique(found, axis=1)
        return int(np.bincount(owners).max(initial=0))

    def edges(self, adjoints: Sequence[Sparse], squared: Integers, weights: Integers) -> Integers:
        """Half the Hessian of the sum with these adjoints, plus the outer products of the gradients of `squared`.

        The rows are two parameters, the later first, and two slots whose product belongs at that place of a matrix M
        such that M + M' is the whole.
        """
        forms = self._forms
        waiting: dict[int, list[Integers]] = defaultdict(list)
        self._push(waiting, Sparse(squared, squared, self._tape.halved(weights)), forms, forms)
        for step, adjoint in zip(self._steps, adjoints, strict=True):
            if step.curvatures:
                self._push(waiting, self._new_edges(step, adjoint), forms, forms)
        for at in sorted(self._kept.keys() - {0}, reverse=True):
            self._push_step(waiting, at)
        return _joined(waiting[0], 4)

    def _push_step(self, waiting: dict[int, list[Integers]], at: int) -> None:
        """Substitute for a step's variables. An edge with both ends here takes two turns.

        Arguments that several entries share, such as the normals under correlated tastes, go first from either end.
        Their products are then added up while they are still few.
        """
        jacobian, edges = self._kept[at], _joined(waiting.pop(at, []), 4)
        inside = edges[1] >= self._steps[at].first
        within = self._summed(*edges[:, inside])
        is_shared = np.bincount(jacobian.columns)[jacobian.columns] > 1
        shared, own = jacobian.only(is_shared), jacobian.only(~is_shared)
        self._push(waiting, within, shared)
        self._push(waiting, Sparse(within.columns, within.rows, within.slots), shared, own)
        self._push(waiting, within, own, own)
        self._push(waiting, self._summed(*_joined([edges[:, ~inside], *waiting.pop(at, [])], 4)), jacobian)

    def _jacobian(self, step: DifferentiatedNode) -> Sparse:
        rows, columns, slots = self._read(step.slopes, 1)
        return self._summed(step.first + rows, columns, slots, np.full_like(slots, UNIT))

    def _read(self, partials: Sequence[Partials], order: int) -> Integers:
        """The rows, columns and slots of derivatives, without those known to be zero."""
        parts = [np.vstack([part.rows, part.columns, self._tape.read(part.values, part.entries)]) for part in partials]
        table = _joined(parts, order + 2)
        return table[:, (table[-1] != NOTHING) & self._moves[table[1:-1]].all(axis=0)]

    def _linear_forms(self) -> tuple[dict[int, Sparse], Sparse]:
        """The Jacobians of the steps at which edges are collected, and the change of every variable, in terms of those.

        Collecting pays at a step that has several arguments and several uses. Through any other, edges pass directly.
        """
        squared = [part.columns[0][part.columns[0] == part.columns[1]] for s in self._steps for part in s.curvatures]
        read = [jacobian.columns for jacobian in self._jacobians]
        uses = np.bincount(np.concatenate([*read, *squared]), minlength=self._count)
        kept = {}
        forms = Sparse(*_joined([], 3))
        for at, (step, jacobian) in enumerate(zip(self._steps, self._jacobians, strict=True)):
            picked, columns, slots = _lookup(forms, jacobian.columns)
            form = self._summed(jacobian.rows[picked], columns, jacobian.slots[picked], slots)
            variables = step.first + np.arange(step.count)
            if not at or len(form.rows) > step.count and uses[variables].max() > 1:
                kept[at] = form
                form = Sparse(variables, variables, np.full_like(variables, UNIT))
            forms = Sparse(
                *np.hstack([(forms.rows, forms.columns, forms.slots), (form.rows, form.columns, form.slots)])
            )
        return kept, forms

    def _new_edges(self, step: DifferentiatedNode, adjoint: Sparse) -> Sparse:
        """A step's own second derivatives, times its adjoint. A square counts half."""
        rows, first, second, slots = self._read(step.curvatures, 2)
        picked, _, weights = _lookup(adjoint, step.first + rows)
        squares = first[picked] == second[picked]
        weights[squares] = self._tape.halved(weights[squares])
        return self._summed(first[picked], second[picked], weights, slots[picked])

    def _push(self, waiting: dict[int, list[Integers]], edges: Sparse, *sides: Sparse) -> None:
        """Substitute linear forms for one end of the edges, or for both in turn, and hand on what results."""
        picked, columns, slots = _lookup(sides[0], edges.rows)
        ends, factors = (edges.columns[picked], columns), (edges.slots[picked], slots)
        if sides[1:]:
            self._push(waiting, self._summed(*ends, *factors), *sides[1:])
        else:
            self._hand_on(waiting, np.array([np.maximum(*ends), np.minimum(*ends), *factors]))

    def _hand_on(self, waiting: dict[int, list[Integers]], terms: Integers) -> None:
        """Leave each term with the step that owns the variable in its first row."""
        owners = np.searchsorted(self._firsts, terms[0], side="right") - 1
        for owner in np.unique(owners).tolist():
            waiting[owner].append(terms[:, owners == owner])

    def _summed(self, rows: Integers, columns: Integers, left: Integers, right: Integers) -> Sparse:
        keys, slots = self._tape.sums(rows * self._count + columns, left, right)
        return Sparse(*np.divmod(keys, self._count), slots)


def _lookup(matrix: Sparse, rows: Integers) -> tuple[Integers, Integers, Integers]:
    """The entries in some rows of a matrix that is sorted by row: which of `rows` each is in, its column, its slot."""
    starts = np.searchsorted(matrix.rows, rows)
    lengths = np.searchsorted(matrix.rows, rows, side="right") - starts
    picked = np.repeat(np.arange(len(rows)), lengths)
    places = np.arange(len(picked)) + (starts - np.cumsum(lengths) + lengths)[picked]
    return picked, matrix.columns[places], matrix.slots[places]


def _joined(tables: Sequence[Integers], rows: int) -> Integers:
    return np.hstack([np.empty((rows, 0), np.int64), *tables])
