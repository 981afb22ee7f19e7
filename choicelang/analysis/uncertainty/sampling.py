"""Krinsky-Robb draws that are valid sets of parameters."""

import numpy as np

from choicelang.analysis.evaluator.vocabulary import Array
from choicelang.dsl.diagnostics import error
from choicelang.runtime.results.constraints import ranges
from choicelang.runtime.results.result import Constraints, Result

REDRAWS = 50  # of a draw that is not valid, before it is moved to the bounds instead
MARGIN = 1e-6  # how far inside its range such a draw is put, as a share of the way to the estimate
LEAST_EIGENVALUE = 1e-8  # of a drawn matrix of correlations
ROUNDING = 1e-7  # by which a tie that the estimates meet exactly may seem to be broken


def valid_draws(result: Result, covariance: Array, count: int, random: np.random.Generator) -> Array:
    """Draw from the normal distribution of the estimates, or their Student's t, truncated to valid parameters.

    A whole draw is rejected at once. Reflecting or cutting one parameter would break its tie with the others: a
    small lambda belongs with small coefficients. Only where many bounds leave almost no draw whole is that done.
    """
    root = _symmetric_root(covariance)
    values = result.values
    low, high = ranges(result)
    # A fixed correlation must stay as it is, so its group is not mended.
    groups = [group for group in result.constraints.correlations if group and root[:, group].any(axis=0).all()]
    mended = np.isin(np.arange(len(values)), [at for group in groups for at in group])
    draws = np.empty((count, len(values)))
    due = np.arange(count)
    for attempt in range(2 * REDRAWS):
        steps = random.standard_normal((len(due), len(values))) @ root
        if freedom := result.degrees_of_freedom:
            steps /= np.sqrt(random.chisquare(freedom, (len(due), 1)) / freedom)
        fresh = values + steps
        if attempt >= REDRAWS:
            cut = fresh.clip(low, high)
            fresh = np.where(cut == fresh, fresh, cut + MARGIN * (values - cut))
        # Matrices are costly, so only those of draws that pass the other bounds are looked at.
        passed = np.flatnonzero((mended | (fresh >= low) & (fresh <= high)).all(axis=1))
        fresh = fresh[passed]
        for group in groups:
            fresh[:, group] = _nearest_correlations(fresh[:, group])
        valid = ((fresh >= low) & (fresh <= high)).all(axis=1) & _keeps_ties(fresh, result.constraints)
        draws[due[passed[valid]]] = fresh[valid]
        due = np.delete(due, passed[valid])
        if not len(due):
            return draws
    kept = np.delete(draws, due, axis=0)
    if len(kept) < count / 2:
        raise error("no-intervals", None, "almost no Krinsky-Robb draw keeps the parameters valid", "use the bootstrap")
    draws[due] = random.choice(kept, len(due))
    return draws


def _keeps_ties(draws: Array, ties: Constraints) -> np.ndarray:
    """Whether each draw has its thresholds in order, shares that sum to at most 1, and possible correlations."""
    kept = np.ones(len(draws), bool)
    for group in ties.increasing:
        kept &= (np.diff(draws[:, group], axis=1) >= -ROUNDING).all(axis=1)
    for group in ties.shares:
        kept &= draws[:, group].sum(axis=1) <= 1 + ROUNDING
    for group in filter(None, ties.correlations):
        kept &= np.linalg.eigvalsh(_matrices(draws[:, group]))[:, 0] > 0
    return kept


def _nearest_correlations(correlations: Array) -> Array:
    """Raise the negative eigenvalues of each row's matrix. With many variables, hardly any draw is free of them."""
    values, vectors = np.linalg.eigh(_matrices(correlations))
    mended = (vectors * np.maximum(values, LEAST_EIGENVALUE)[:, None, :]) @ vectors.mT
    spreads = np.sqrt(np.diagonal(mended, axis1=1, axis2=2))
    rows, columns = np.tril_indices(values.shape[1], -1)
    return mended[:, rows, columns] / (spreads[:, rows] * spreads[:, columns])


def _matrices(correlations: Array) -> Array:
    """Make a symmetric matrix of each row, which lists a lower triangle row by row."""
    size = round((1 + (1 + 8 * correlations.shape[1]) ** 0.5) / 2)
    rows, columns = np.tril_indices(size, -1)
    matrices = np.tile(np.eye(size), (len(correlations), 1, 1))
    matrices[:, rows, columns] = correlations
    matrices[:, columns, rows] = correlations
    return matrices


def _symmetric_root(covariance: Array) -> Array:
    """The symmetric root of the correlations, scaled back. It is unique, so a seed fixes the draws."""
    spreads = np.sqrt(np.maximum(np.diag(covariance), 0))
    scale = np.where(spreads > 0, spreads, 1)
    values, vectors = np.linalg.eigh(covariance / np.outer(scale, scale))
    return (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T * spreads
