"""Giving a posterior the spread that sampling weights or clusters leave.

A weighted likelihood is not that of the answers, and a likelihood takes people as independent. Either posterior is
centred rightly, but is too narrow. Its draws are stretched about their mean to the sandwich covariance, as by Shaby
(2014) and Williams and Savitsky (2021).
"""

from collections.abc import Callable

import numpy as np

from choicelang.compiler.graph.node import Array
from choicelang.runtime.bayes.space import Space
from choicelang.runtime.estimation.covariance import SamplingDesign, square_root
from choicelang.runtime.execution.points import Points
from choicelang.runtime.likelihood import Likelihood
from choicelang.runtime.problem import Problem

FEWEST_CLUSTERS = 4  # with fewer, Student's t has no variance
STEP = 1e-3  # standard deviations, for differences
HALVINGS = 10  # of the stretch of a draw that it would make invalid


def needs_sandwich(problem: Problem) -> bool:
    """Whether `errors robust` is asked for, or follows from weights or clusters."""
    likelihood, asked = problem.likelihood, problem.program.model.settings.errors
    return asked == "robust" if asked else likelihood.weighted or likelihood.clusters is not None


def design_of(likelihood: Likelihood) -> SamplingDesign:
    return SamplingDesign(likelihood.weights, likelihood.frequencies, likelihood.clusters)


def with_sandwich_spread(draws: Array, space: Space, likelihood: Likelihood, points: Points | None) -> Array:
    """The draws [chain, draw, parameter], stretched on the scales that have no bounds. `points` suit their mean."""
    flat = draws.reshape(-1, draws.shape[2])
    x = np.array([space.of(values) for values in flat])
    centre, root = x.mean(axis=0), square_root(np.atleast_2d(np.cov(x.T)))

    def inputs_at(places: Array) -> Array:
        return space.inputs.factoring(space.values(space.at(places).inputs))

    ahead, behind = (inputs_at(centre + step * root.T) for step in (STEP, -STEP))
    jacobian = (ahead - behind).T / (2 * STEP)
    stretch = _stretch(lambda inputs: likelihood.evaluate(inputs, points)[1] @ jacobian, ahead, behind, likelihood)
    moves = (x - centre) @ np.linalg.pinv(root).T @ (stretch - np.eye(len(stretch))).T @ root.T
    for _ in range(HALVINGS):
        place = space.at(x + moves)
        if not (invalid := ~np.isfinite(place.log_prior)).any():
            break
        moves[invalid] /= 2
    return np.where(invalid[:, None], flat, space.values(place.inputs)).reshape(draws.shape)


def _stretch(scores_at: Callable[[Array], Array], ahead: Array, behind: Array, likelihood: Likelihood) -> Array:
    """On axes along which the draws have a covariance of I. `ahead` and `behind` are a small step along each.

    What the curvature leaves of the posterior's precision is the prior's, and keeps its part in the spread.
    """
    scores, importance = scores_at((ahead[0] + behind[0]) / 2), likelihood.importance
    scores = scores - np.average(scores, axis=0, weights=importance)
    totals, copies = design_of(likelihood).cluster_totals(scores)
    few_clusters = copies.sum() / (copies.sum() - FEWEST_CLUSTERS + 1)  # the variance of Student's t, times G / (G - 1)
    variance = few_clusters * totals.T @ (totals * copies[:, None])
    slopes = np.array(
        [importance @ (scores_at(one) - scores_at(other)) for one, other in zip(behind, ahead, strict=True)]
    )
    curvature = (slopes + slopes.T) / (4 * STEP)
    variance += _spectral(curvature, lambda values: (1 - values).clip(0, 1))
    if likelihood.weighted and likelihood.dimensions:
        # Weights multiply people's noise too, so these draws are wider than the weighted likelihood's curvature says.
        narrowing = _spectral(curvature, lambda values: 1 / values.clip(1))
        variance = narrowing @ variance @ narrowing
    return _spectral(variance, lambda values: np.sqrt(values.clip(0)))


def _spectral(matrix: Array, function: Callable[[Array], Array]) -> Array:
    """A function of a symmetric matrix, applied to its eigenvalues."""
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * function(values)) @ vectors.T
