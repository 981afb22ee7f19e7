"""The null space of the information, split into the smallest groups of parameters that can offset each other."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Literal

import numpy as np

from choicelang.compiler.graph.node import Array
from choicelang.fitting.checks.scores import ScoreMatrix
from choicelang.frozen import frozen

ROUNDING = 1e-13  # what rounding leaves of a score that is zero, in natural units
QUADRATURE = 5e-9  # and what a rule that integrates numerically leaves
WEAK = 3e-5  # a singular value under which a Hessian is singular in practice
GAP = 1e3  # between the singular values that count as zero and the next, for an exact invariance
PART = 1e-5  # of a flat direction, for a parameter to be named
WEAK_PART = 0.01  # and of one that is only nearly flat
PIVOT_SHARE = 0.1  # of the largest entry, for a later parameter to be the pivot instead
CANCELLATION = 1e-7  # what is left of the largest term when the terms of a flat direction are summed
DISTINCT_DIGITS = 11  # in which the scores of two records must differ

Evidence = Literal["exact", "weak", "few records"]

PART_OVER_NOISE = 1e5  # how far above the noise a part of a direction must stand
ZERO_SCORE = 1e3 * ROUNDING


@frozen
class FlatDirection:
    """`step` changes the parameters in `members`, and no record's likelihood."""

    members: tuple[int, ...]
    step: Array
    matrix: ScoreMatrix
    evidence: Evidence = "exact"
    linear: bool = False  # the same step works at all values
    integrated: bool = False  # it shows only in the mean over the draws

    @property
    def alone(self) -> bool:
        """Whether one parameter does it, with no other to offset it."""
        return np.count_nonzero(self.step) == 1


def has_full_rank(scores: Array, floor: float = WEAK) -> bool:
    """Whether the columns are clearly independent. This is quick, and settles most models."""
    product = scores.T @ scores
    sizes = np.sqrt(product.diagonal())
    if (sizes <= 10 * QUADRATURE * np.sqrt(len(scores))).any():
        return False
    return bool(np.linalg.eigvalsh(product / sizes / sizes[:, None])[0] > floor**2)


def null_space(scores: Array, tolerance: float) -> Array:
    """Rows that span the null space of `scores`. QR keeps the digits that a cross product would lose."""
    _, values, vectors = np.linalg.svd(np.linalg.qr(scores, mode="r"))
    return vectors[np.count_nonzero(values > tolerance) :]


def circuits(basis: Array, part: float) -> list[Array]:
    """A basis in reduced echelon form, in which no direction has a member that it could do without."""
    rows = basis.copy()
    for at in range(len(rows)):
        sizes = np.abs(rows[at:]).max(axis=0)
        column = np.flatnonzero(sizes > PIVOT_SHARE * sizes.max())[-1]
        best = at + int(np.abs(rows[at:, column]).argmax())
        rows[[at, best]] = rows[[best, at]]
        pivot = rows[at] / rows[at, column]
        rows -= np.outer(rows[:, column], pivot)
        rows[at] = pivot
    return [np.where(np.abs(row) > part * np.abs(row).max(), row, 0) / np.abs(row).max() for row in rows]


def normalised_circuits(scores: Array, tolerance: float, part: float) -> list[Array]:
    """The circuits of the null space, judged by the angles between columns, whatever their lengths."""
    sizes = np.linalg.norm(scores, axis=0)
    sizes[sizes == 0] = 1
    return [row / sizes for row in circuits(null_space(scores / sizes, tolerance), part)]


def has_enough_records(scores: Array, direction: Array) -> bool:
    """Whether a direction rests on as many distinct records as it has parameters.

    Any k scores offset each other in fewer than k records, although the likelihood may have a single maximum.
    """
    rows = scores[:, direction != 0]
    rows = rows[np.abs(rows).max(axis=1) > ZERO_SCORE]
    return len(np.unique(rows.round(DISTINCT_DIGITS), axis=0)) >= rows.shape[1]


def flat(matrix: ScoreMatrix, direction: Array, evidence: Evidence = "exact") -> FlatDirection:
    """A direction among the columns of `matrix`, as a change in the parameters."""
    return FlatDirection(
        tuple(np.flatnonzero(matrix.examined)[direction != 0].tolist()), matrix.step(direction), matrix, evidence
    )


def flats_in(matrices: list[ScoreMatrix]) -> list[FlatDirection]:
    """Find the directions that are flat, or else nearly so, in every score matrix."""
    exact = _common([_exact(matrix, matrices) for matrix in matrices])
    return exact or _common(
        [[flat(p, row, "weak") for row in normalised_circuits(p.scores, WEAK, WEAK_PART)] for p in matrices]
    )


def _exact(matrix: ScoreMatrix, matrices: list[ScoreMatrix]) -> list[FlatDirection]:
    """The null space of one matrix, with the evidence that the others give for each direction."""
    found, basis = [], null_space(matrix.scores, _tolerance(matrix))
    # The singular values of a mixture of many classes fade away by degrees. An invariance leaves a gap.
    gap = len(basis) > 0 and len(basis) == len(null_space(matrix.scores, GAP * _tolerance(matrix)))
    for direction in circuits(basis, max(PART, PART_OVER_NOISE * _noise(matrix))):
        one = flat(matrix, direction)
        linear = len(matrices) > 1 and all(_is_null(other, one.step) for other in matrices)
        enough = has_enough_records(matrix.scores, direction)
        evidence: Evidence = "exact" if linear or enough and gap else "weak" if enough else "few records"
        found.append(replace(one, linear=linear, evidence=evidence))
    return found


def _noise(matrix: ScoreMatrix) -> float:
    inexact = any(axis.open for axis in matrix.subsample.problem.likelihood.kernel.signature.axes)
    return QUADRATURE if inexact else ROUNDING


def _tolerance(matrix: ScoreMatrix) -> float:
    return _noise(matrix) * float(np.sqrt(matrix.subsample.panel.n_tasks))


def _is_null(matrix: ScoreMatrix, step: Array) -> bool:
    """Whether a step changes no record's likelihood, to first order."""
    direction = step[matrix.examined] / matrix.units
    terms = matrix.scores[:, direction != 0] * direction[direction != 0]
    allowed = CANCELLATION * np.linalg.norm(terms, axis=0).max() + _tolerance(matrix) * np.abs(direction).max()
    return bool(np.linalg.norm(terms.sum(axis=1)) <= allowed)


def _common(findings: list[list[FlatDirection]]) -> list[FlatDirection]:
    """The directions found at every set of values. Unlucky values can only add to what is flat."""
    everywhere = set.intersection(*map(members_of, findings))
    fewest = min(findings, key=len)
    return sorted((one for one in fewest if len(everywhere & {*one.members}) >= min(2, len(one.members))), key=_first)


def members_of(flats: Iterable[FlatDirection]) -> set[int]:
    return {at for one in flats for at in one.members}


def _first(one: FlatDirection) -> tuple[int, ...]:
    return one.members
