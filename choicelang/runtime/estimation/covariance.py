"""The three covariances of the estimates, in the parameters as they are reported."""

import numpy as np

from choicelang.runtime.estimation.curvature import spectrum
from choicelang.runtime.estimation.objective import Objective
from choicelang.runtime.estimation.verdict import SINGULAR, Summit
from choicelang.runtime.integration.sequences import Floats


def covariances(objective: Objective, found: Summit) -> tuple[Floats | None, Floats | None, Floats | None]:
    """From the Hessian, from BHHH, and the sandwich."""
    classical = None if found.reason else inverse(found, found.hessian)
    if classical is None:
        return None, None, None
    information = objective.outer_product(found.position) + (0 if objective.penalty is None else objective.penalty)
    enough = objective.likelihood.n_persons > found.interior.sum() or not found.interior.any()
    totals = _cluster_scores(objective, found.position.scores)
    robust = classical @ (totals.T @ totals) @ classical if len(totals) > 1 else None
    return classical, inverse(found, information) if enough else None, robust


def inverse(found: Summit, matrix: Floats) -> Floats | None:
    """The inverse of an information by x, as a covariance by theta."""
    index = np.flatnonzero(found.interior)
    scale, values, vectors = spectrum(matrix[np.ix_(index, index)])
    if (values < SINGULAR).any():
        return None
    jacobian = np.eye(len(matrix)) if found.position.jacobian is None else found.position.jacobian
    root = jacobian[:, index] @ (vectors / np.sqrt(values) / scale[:, None])
    return root @ root.T


def _cluster_scores(objective: Objective, scores: Floats) -> Floats:
    """A frequency stands for independent people, unless a cluster holds them together."""
    likelihood = objective.likelihood
    scores = np.where(objective.coordinates.free, scores, 0)
    if likelihood.clusters is None:
        return scores * (likelihood.weights * np.sqrt(likelihood.frequencies))[:, None]
    labels, clusters = np.unique(likelihood.clusters, return_inverse=True)
    totals = np.zeros((len(labels), scores.shape[1]))
    np.add.at(totals, clusters, scores * objective.importance[:, None])
    return totals
