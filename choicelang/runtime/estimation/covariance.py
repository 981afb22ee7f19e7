"""Covariances of the estimates, from the inverse Hessian and people's scores. All is by the reported parameters.

A parameter that is fixed or at a bound has zeros in the inverse Hessian, and so has no variance of any kind.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from choicelang.frozen import frozen

Floats = NDArray[np.float64]

NO_VARIANCE = 1e-14  # an eigenvalue of the estimates' correlations that is only rounding
NO_INFORMATION = 1e-9  # the outer product's information in some direction, as a share of the Hessian's
STEP = 1e-3  # in standard errors, for the differences that give each cluster's Hessian
MOST_LEVERAGE = 0.9  # the share of the information in any direction that one cluster is taken to hold
PEOPLE_AT_ONCE = 2048  # so that no second copy of all the scores is made


@frozen
class SamplingDesign:
    """Each person's weight, frequency and cluster. Without `clusters`, a frequency stands for independent people."""

    weights: Floats
    frequencies: Floats
    clusters: NDArray[np.int64] | None = None

    def cluster_totals(self, by_person: Floats) -> tuple[Floats, Floats]:
        """Sum the weighted rows of each cluster. Also return how many independent copies each cluster stands for."""
        if self.clusters is None:
            present = self.frequencies > 0
            return (by_person * self.weights[:, None])[present], self.frequencies[present]
        totals = np.zeros((self.clusters.max() + 1, by_person.shape[1]))
        np.add.at(totals, self.clusters, by_person * (self.weights * self.frequencies)[:, None])
        return totals, np.ones(len(totals))


def bhhh_covariance(
    inverse_hessian: Floats, scores: Floats, design: SamplingDesign, penalty: Floats | None = None
) -> Floats | None:
    """Invert the outer product of the scores, plus any penalty's Hessian. None with too few people to do so."""
    root = square_root(inverse_hessian)
    if len(scores) <= root.shape[1]:
        return None
    information = outer_product_along(root, scores, design.weights * design.frequencies)
    if penalty is not None:
        information += root.T @ penalty @ root
    if (np.linalg.eigvalsh(information) < NO_INFORMATION).any():
        return None
    return root @ np.linalg.solve(information, root.T)


def robust_covariance(inverse_hessian: Floats, scores: Floats, design: SamplingDesign) -> Floats | None:
    """The sandwich over clusters, with no small-sample factor. None with a single cluster."""
    if design.clusters is None:
        totals, weights = scores, design.weights**2 * design.frequencies
        count = int(np.count_nonzero(design.frequencies))
    else:
        totals, weights = design.cluster_totals(_finite(scores, inverse_hessian))
        count = len(totals)
    return outer_product_along(inverse_hessian, totals, weights) if count > 1 else None


def outer_product_along(steps: Floats, scores: Floats, weights: Floats) -> Floats:
    """The weighted outer product of people's slopes along each of the `steps` [parameter, step].

    A person without weight, or a parameter that no step moves, may have scores that are not finite.
    """
    moved, total = steps.any(axis=1), np.zeros((steps.shape[1],) * 2)
    for first in range(0, len(scores), PEOPLE_AT_ONCE):
        own, counts = scores[first : first + PEOPLE_AT_ONCE], weights[first : first + PEOPLE_AT_ONCE, None]
        slopes = (own if moved.all() and counts.all() else np.where(moved & (counts != 0), own, 0)) @ steps
        total += slopes.T @ (slopes * counts)
    return total


def jackknife_covariance(
    inverse_hessian: Floats, scores_after: Callable[[Floats], Floats], design: SamplingDesign
) -> tuple[Floats, float]:
    """The covariance from leaving out each cluster in turn, by one Newton step, and the greatest leverage of any.

    `scores_after(step)` gives people's scores at the estimates plus `step`. The sandwich is too small with few
    clusters, because the estimates lean towards each of them. This undoes that by each cluster's own leverage, so it
    also serves where clusters differ in size, or where few of them inform a parameter.
    """
    root = square_root(inverse_hessian)

    def totals_after(step: Floats) -> tuple[Floats, Floats]:
        return design.cluster_totals(_finite(scores_after(step), inverse_hessian) @ root)

    totals, copies = totals_after(np.zeros(len(root)))
    # In these units the whole sample's information is the identity, and a cluster's is its leverage.
    leverages = np.stack([(totals - totals_after(STEP * direction)[0]) / STEP for direction in root.T], axis=-1)
    leverages = np.nan_to_num(leverages + leverages.mT) / 2
    shares, axes = np.linalg.eigh(leverages)
    along_axes = np.einsum("gka,gk->ga", axes, totals) / (1 - np.minimum(shares, MOST_LEVERAGE))
    moves = np.einsum("gka,ga->gk", axes, along_axes) @ root.T
    count = copies[totals.any(axis=1)].sum()
    return (1 - 1 / max(count, 2)) * moves.T @ (moves * copies[:, None]), float(shares.max())


def square_root(covariance: Floats) -> Floats:
    """A matrix with a column for each direction that has variance, whose product with its transpose is `covariance`."""
    errors = np.sqrt(np.maximum(np.diag(covariance), 0))
    scale = np.where(errors > 0, errors, 1)
    values, vectors = np.linalg.eigh(covariance / np.outer(scale, scale))
    kept = values > NO_VARIANCE
    return errors[:, None] * vectors[:, kept] * np.sqrt(values[kept])


def _finite(scores: Floats, inverse_hessian: Floats) -> Floats:
    """Zero the scores of parameters without variance, since at a bound they may be infinite."""
    return np.where(np.diag(inverse_hessian) > 0, scores, 0)
